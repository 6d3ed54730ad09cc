#include "oracle/bit_exact/judge/fast/usual_error.hpp"

#include <cmath>

#include "oracle/bit_exact/judge/fast/half.hpp"
#include "oracle/bit_exact/judge/fast/hardware.hpp"
#include "oracle/error_model.hpp"

namespace kernlaw::oracle::fast {
namespace {

struct UnusualSum {
  Index cell = 0;
  double error = 0;
  double usual_error = 0;
};

/// Compares answers with the usual error of the sums that one evaluation mode gives.
struct UsualErrorCheck {
  const Bulk& slab;
  const EvalMode& mode;
  const Freedoms allowed;
  const AnyOrderBounds& totals;
  /// The sums in the documented order. They are seldom needed, so they are computed on first use.
  std::vector<Word> in_order{};

  bool has(Freedoms some) const { return (allowed & some) != 0; }

  /// Returns nothing if the answer is within the usual error, or if float32 may overflow.
  std::optional<UnusualSum> measure(Index cell, Word answer) {
    // The most error that any permitted division adds, to a mean or to each term.
    constexpr double division_error = 12 * u;
    const bool divides =
        slab.count || slab.term == Term::Form::quotient || slab.term == Term::Form::divisor_gradient;
    const auto divisor = static_cast<double>(slab.count.value_or(1));
    const double S = totals.S(cell);
    const double A = totals.A(cell);
    // Unless float32 overflows, only rounding to float16 gives an infinity, and a NaN takes two of those.
    if (!std::isfinite(A) || (!is_finite(answer) && (!has_short_range(slab.element) || A >= 0x1p127)))
      return std::nullopt;
    if (is_nan(answer)) answer = S < 0 ? infinity : infinity | sign_bit;
    const double n = std::max<double>(totals.n(cell), usual_error_min_terms);
    const double error = std::abs(float_of(unrounded_near(answer, S / divisor, slab.element)) * divisor - S);
    double besides =
        (divides ? division_error * A : 0) + (n + divisor) * (has(freedom::flush) ? 0x1p-125 : 0x1p-149);
    // The error model gives the float32 part. Roundings to 16 bits differ from a formula's, and come below.
    const UsualError in_float32 =
        ErrorModel{.allowed = allowed}.usual_in_sum({.has_products = slab.term == Term::Form::product}, n);
    double usual = in_float32.of_magnitude * A + in_float32.of_sum * std::abs(S);
    if (is_narrow_float(slab.element) && has(freedom::half_steps | freedom::half_sums)) {
      const DType& half = dtype_of(slab.element);
      const double half_u = std::ldexp(1.0, -half.precision());
      constexpr double most_roundings = 6;
      besides += (has(freedom::half_sums) ? 4 * std::sqrt(n) : most_roundings) * half_u * A +
                 n * float_of(half.least);
    }
    usual += besides;
    if (error <= usual) return std::nullopt;
    if (in_order.empty()) {
      in_order.resize(slab.cells());
      Bulk unrounded = slab;
      unrounded.element = Element::float32;
      evaluate_slab(unrounded, mode, in_order.data());
    }
    if (is_finite(in_order[cell]))
      usual = std::max(usual, 2 * std::abs(float_of(in_order[cell]) * divisor - S) + besides);
    if (error <= usual) return std::nullopt;
    return UnusualSum{cell, error / divisor, usual / divisor};
  }
};

}  // namespace

void add_unusual_cells(const Bulk& slab, Index first, const Word* answer, const std::vector<EvalMode>& modes,
                       Freedoms allowed, AnyOrderBounds& bounds, UnusualCells& found) {
  std::vector<UnusualSum> suspects;
  UsualErrorCheck likeliest{slab, modes.front(), allowed, bounds};
  for (Index cell = 0, cells = slab.cells(); cell < cells; ++cell) {
    if (const std::optional<UnusualSum> suspect = likeliest.measure(cell, answer[cell]))
      suspects.push_back(*suspect);
  }
  for (auto mode = modes.begin() + 1; mode != modes.end() && !suspects.empty(); ++mode) {
    if (mode->ulp_offset != 0 || mode->inner_ulp_offset != 0) continue;
    bounds.accumulate(slab, *mode);
    UsualErrorCheck other{slab, *mode, allowed, bounds};
    std::erase_if(suspects, [&](const UnusualSum& suspect) {
      return !other.measure(suspect.cell, answer[suspect.cell]);
    });
  }
  for (const UnusualSum& suspect : suspects) {
    if (found.count == 0 || suspect.error / suspect.usual_error > found.error / found.usual_error)
      found = {found.count, first + suspect.cell, suspect.error, suspect.usual_error};
    ++found.count;
  }
}

}  // namespace kernlaw::oracle::fast
