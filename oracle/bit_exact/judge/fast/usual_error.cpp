#include "oracle/bit_exact/judge/fast/usual_error.hpp"

#include <cmath>

#include "oracle/bit_exact/judge/fast/half.hpp"
#include "oracle/bit_exact/judge/fast/hardware.hpp"

namespace kernlaw::oracle::fast {
namespace {

struct Suspect {
  Index cell = 0;
  double error = 0;
  double usual_error = 0;
};

/// Compares answers with the usual error of the sums that one evaluation mode gives.
class Yardstick {
 public:
  Yardstick(const Bulk& slab, const Way& way, Freedoms allowed, const AnyOrderBounds& tallies)
      : slab_(slab),
        way_(way),
        allowed_(allowed),
        tallies_(tallies),
        divisor_(static_cast<double>(slab.count.value_or(1))),
        underflow_((allowed & freedom::flush) != 0 ? 0x1p-125 : 0x1p-149),
        divides_(slab.count || slab.term == Term::Form::quotient ||
                 slab.term == Term::Form::divisor_gradient) {}

  /// Returns nothing if the answer is within the usual error, or if float32 may overflow.
  std::optional<Suspect> measure(Index cell, Word answer) {
    constexpr double u = 0x1p-24;
    // The most error that any permitted division adds, to a mean or to each term.
    constexpr double division_error = 12 * u;
    const double S = tallies_.S(cell);
    const double A = tallies_.A(cell);
    // Unless float32 itself overflows, only rounding to float16 gives an infinity, and NaN takes two of
    // those.
    if (!std::isfinite(A) || (!is_finite(answer) && (!has_short_range(slab_.element) || A >= 0x1p127)))
      return std::nullopt;
    if (is_nan(answer)) answer = S < 0 ? infinity : infinity | sign_bit;
    const double n = std::max<double>(tallies_.n(cell), most_terms_without_doubt);
    const double error =
        std::abs(float_of(unrounded_near(answer, S / divisor_, slab_.element)) * divisor_ - S);
    double besides = (divides_ ? division_error * A : 0) + (n + divisor_) * underflow_;
    double usual = 4 * std::sqrt(n) * u * A;
    if (has(freedom::truncate) && slab_.term == Term::Form::product) usual += 2 * n * u * std::abs(S);
    if (is_narrow_float(slab_.element) && has(freedom::half_steps | freedom::half_sums)) {
      const DType& half = dtype_of(slab_.element);
      const double half_u = std::ldexp(1.0, -half.precision());
      constexpr double most_steps = 6;
      besides +=
          (has(freedom::half_sums) ? 4 * std::sqrt(n) : most_steps) * half_u * A + n * float_of(half.least);
    }
    usual += besides;
    if (error <= usual) return std::nullopt;
    if (in_order_.empty()) {
      in_order_.resize(slab_.cells());
      Bulk unrounded = slab_;
      unrounded.element = Element::float32;
      evaluate_slab(unrounded, way_, in_order_.data());
    }
    if (is_finite(in_order_[cell]))
      usual = std::max(usual, 2 * std::abs(float_of(in_order_[cell]) * divisor_ - S) + besides);
    if (error <= usual) return std::nullopt;
    return Suspect{cell, error / divisor_, usual / divisor_};
  }

 private:
  bool has(Freedoms some) const { return (allowed_ & some) != 0; }

  const Bulk& slab_;
  const Way& way_;
  const Freedoms allowed_;
  const AnyOrderBounds& tallies_;
  const double divisor_;
  const double underflow_;
  const bool divides_;
  /// The sums in the documented order. They are seldom needed, so they are computed on first use.
  std::vector<Word> in_order_;
};

}  // namespace

void add_unusual_cells(const Bulk& slab, Index first, const Word* answer, const std::vector<Way>& ways,
                       Freedoms allowed, AnyOrderBounds& bounds, UnusualCells& found) {
  std::vector<Suspect> suspects;
  Yardstick likeliest(slab, ways.front(), allowed, bounds);
  for (Index cell = 0, cells = slab.cells(); cell < cells; ++cell) {
    if (const std::optional<Suspect> suspect = likeliest.measure(cell, answer[cell]))
      suspects.push_back(*suspect);
  }
  for (auto way = ways.begin() + 1; way != ways.end() && !suspects.empty(); ++way) {
    if (way->nudge != 0 || way->inner_nudge != 0) continue;
    bounds.tally(slab, *way);
    Yardstick other(slab, *way, allowed, bounds);
    std::erase_if(suspects,
                  [&](const Suspect& suspect) { return !other.measure(suspect.cell, answer[suspect.cell]); });
  }
  for (const Suspect& suspect : suspects) {
    if (found.count == 0 || suspect.error / suspect.usual_error > found.error / found.usual_error)
      found = {found.count, first + suspect.cell, suspect.error, suspect.usual_error};
    ++found.count;
  }
}

}  // namespace kernlaw::oracle::fast
