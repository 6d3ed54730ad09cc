#include "oracle/any_order.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "oracle/arithmetic.hpp"
#include "oracle/long_accumulator.hpp"
#include "oracle/reach.hpp"
#include "oracle/rounding.hpp"

namespace kernlaw::oracle {
namespace {

Fixed power_of_two(int exponent) { return Fixed(1) << (exponent - fixed_exponent); }

Exact exact(const Fixed& value) {
  return {boost::multiprecision::mpz_int(value), boost::multiprecision::mpz_int(1) << -fixed_exponent};
}

/// What one term may be. It has several values where a freedom acts on it before it is added.
class Choices {
 public:
  void add_word(Word word) {
    if (is_finite(word)) return add(Dyadic::of(word));
    (is_nan(word) ? nan : has_sign(word) ? minus_infinity : plus_infinity) = true;
  }
  void add_words(const Reach& words) {
    for (const Word word : words.members()) add_word(word);
  }
  void add_exact_product(Word a, Word b) {
    is_finite(a) && is_finite(b) ? add(Dyadic::product(a, b)) : add_word(integer_arithmetic.mul(a, b));
    is_product = true;
  }
  void add_exact_products(const Reach& a, const Reach& b) {
    for (const Word x : a.members()) {
      for (const Word y : b.members()) add_exact_product(x, y);
    }
  }

  Dyadic low;
  Dyadic high;
  int grain = INT32_MAX;
  bool finite = false;
  bool varies = false;
  bool nan = false;
  bool plus_infinity = false;
  bool minus_infinity = false;
  bool minus_zero = false;
  bool is_product = false;

 private:
  void add(const Dyadic& value) {
    minus_zero = minus_zero || (value.negative && value.significand == 0);
    if (value.significand != 0) grain = std::min(grain, value.grain());
    if (!std::exchange(finite, true)) {
      low = high = value;
    } else if (const Fixed size = fixed(value); size < fixed(low) || size > fixed(high)) {
      (size < fixed(low) ? low : high) = value;
      varies = true;
    }
  }
};

Choices choices_of(const Term& term, const Reaches& in, bool is_matrix_product) {
  const bool fuses = in.has(freedom::fma);
  Choices choices;
  const auto add_product = [&](const Reach& a, const Reach& b) {
    fuses ? choices.add_exact_products(in.as_operand(a), in.as_operand(b)) : choices.add_words(in.mul(a, b));
  };
  switch (term.form) {
    case Term::Form::word:
      choices.add_word(term.a);
      break;
    case Term::Form::negated:
      choices.add_word(integer_arithmetic.sub(0, term.a));
      break;
    case Term::Form::product:
      if ((in.allowed & (freedom::flush | freedom::tf32)) == 0) {
        fuses ? choices.add_exact_product(term.a, term.b)
              : choices.add_word(integer_arithmetic.mul(term.a, term.b));
      } else {
        is_matrix_product ? add_product(in.matrix_operand(term.a), in.matrix_operand(term.b))
                          : add_product(Reach(term.a), Reach(term.b));
      }
      break;
    case Term::Form::quotient:
      choices.add_words(in.div(Reach(term.a), Reach(term.b)));
      if (fuses && in.has(freedom::reciprocal)) add_product(Reach(term.a), in.inverse(Reach(term.b)));
      break;
    case Term::Form::divisor_gradient: {
      const Reach slope = in.div(in.div(Reach(term.b), Reach(term.c)), Reach(term.c));
      fuses ? add_product(Reach(term.a ^ sign_bit), slope)
            : choices.add_words(in.sub(Reach(0), in.mul(Reach(term.a), slope)));
      break;
    }
  }
  return choices;
}

constexpr unsigned growth_bits = 96;

/// (1 + u)^n in units of 2^-growth_bits, rounded up.
const Fixed& growth(Index n) {
  thread_local std::array<std::pair<Index, Fixed>, 8> cache{};
  auto& [cached_n, power] = cache[n % cache.size()];
  if (cached_n == n && power != 0) return power;
  const Fixed unit = Fixed(1) << growth_bits;
  power = unit;
  for (int bit = std::bit_width(n); bit-- > 0;) {
    power = (power * power + unit - 1) >> growth_bits;
    if ((n >> bit & 1U) != 0) power += (power + (1U << 24) - 1) >> 24;
  }
  cached_n = n;
  return power;
}

/// What is known of a sum once its terms have been counted.
class Rule {
 public:
  Rule(const Formula& sum, Freedoms allowed) : in_{allowed}, count_(sum.count) {
    if (sum.from_buffer) add(choices_of({Term::Form::word, sum.a}, in_, false));
    for (const Term& term : sum.terms) add(choices_of(term, in_, !sum.from_buffer));
    const Fixed positive = high_positive_.total();
    const Fixed negative = low_negative_.total();
    low_ = (varies_ ? low_positive_.total() : positive) - negative;
    high_ = positive - (varies_ ? high_negative_.total() : negative);
    middle_ = (low_ + high_) / 2;
    flushes_ = in_.has(freedom::flush) && grain_ < -126;

    const Fixed& larger = std::max(positive, negative);
    const bool is_exact =
        nonzero_ == 0 ||
        (!flushes_ && grain_ >= -149 && larger <= power_of_two(grain_ + 24) && larger < power_of_two(128));
    // One product, or two words, meet in one rounding. Rounding a sum first to float64 changes nothing.
    rounds_once_ = !flushes_ && !count_ && nonzero_ <= (has_products_ ? 1 : 2);
    if (!is_exact || varies_) {
      static const Fixed overflow = power_of_two(128) - power_of_two(103);
      plus_infinity_ = plus_infinity_ || (positive + bound(positive) >= overflow);
      minus_infinity_ = minus_infinity_ || (negative + bound(negative) >= overflow);
      const Fixed slack = rounds_once_ ? Fixed(0) : bound(positive + negative);
      low_ -= slack;
      high_ += slack;
    }
    minus_zero_ = (all_minus_zero_ && (sum.from_buffer || !sum.terms.empty())) || grain_ < -149 || flushes_;
  }

  bool admits(Word answer) const {
    if (is_nan(answer)) return nan_ || (plus_infinity_ && minus_infinity_);
    if (answer == infinity && plus_infinity_ && spares_plus_infinity_) return true;
    if (answer == (infinity | sign_bit) && minus_infinity_ && spares_minus_infinity_) return true;
    if (!finite_ || (answer == sign_bit && !minus_zero_ && !(count_ && low_ < 0))) return false;
    if (count_ || rounds_once_) {
      // A sum that starts from +0 turns a -0 into +0.
      const Reach answers = finite_answers();
      return answers.contains(answer) ||
             (is_zero(answer) && minus_zero_ && answers.contains(answer ^ sign_bit));
    }
    if (is_infinite(answer)) return false;
    const Fixed value = fixed(Dyadic::of(answer));
    return low_ <= value && value <= high_;
  }

  std::string describe() const {
    std::vector<std::string> permitted;
    if (const std::optional<WordRange> range = finite_ ? finite_answers().finite_range() : std::nullopt) {
      permitted.push_back(range->first == range->second
                              ? show_word(range->first)
                              : fmt::format("{} to {}", show_word(range->first), show_word(range->second)));
    }
    for (const Word word : {infinity, infinity | sign_bit, quiet_nan}) {
      if (admits(word)) permitted.push_back(decimal(word));
    }
    std::string any_order = "any order permits " + join(permitted, ", or ");
    if (!finite_) return any_order;
    const auto value =
        std::bit_cast<double>(round_to(exact(middle_) / std::max<Index>(count_.value_or(1), 1), binary64));
    return fmt::format("the exact value is {}{}, and {}", varies_ ? "about " : "", value, any_order);
  }

 private:
  void add(const Choices& term) {
    nan_ = nan_ || term.nan;
    plus_infinity_ = plus_infinity_ || term.plus_infinity;
    minus_infinity_ = minus_infinity_ || term.minus_infinity;
    spares_plus_infinity_ = spares_plus_infinity_ && (term.finite || term.plus_infinity);
    spares_minus_infinity_ = spares_minus_infinity_ && (term.finite || term.minus_infinity);
    finite_ = finite_ && term.finite;
    all_minus_zero_ = all_minus_zero_ && term.minus_zero;
    if (!term.finite || (term.low.significand == 0 && term.high.significand == 0)) return;
    ++nonzero_;
    has_products_ = has_products_ || term.is_product;
    varies_ = varies_ || term.varies;
    grain_ = std::min(grain_, term.grain);
    (term.low.negative ? low_negative_ : low_positive_).add(term.low);
    (term.high.negative ? high_negative_ : high_positive_).add(term.high);
  }

  /// How far rounding can move a sum of terms whose magnitudes add up to `size`. Never rounded down.
  Fixed bound(const Fixed& size) const {
    const Index n = std::max<Index>(nonzero_, 1);
    const Fixed unit = Fixed(1) << growth_bits;
    Fixed scaled = (growth(has_products_ ? n : n - 1) - unit) * size;
    if (has_products_) scaled += growth(n - 1) * n * power_of_two(-150);
    // Each term, and each partial sum, may lose less than the smallest normal.
    if (flushes_) scaled += growth(n) * (2 * n) * power_of_two(-126);
    return (scaled + unit - 1) >> growth_bits;
  }

  Reach finite_answers() const {
    const Exact low = exact(low_);
    const Exact high = exact(high_);
    if (!count_ && !rounds_once_)
      return between(round_to(low, binary32, Direction::up), round_to(high, binary32, Direction::down));
    if (!count_) return between(round_to(low), round_to(high));
    if (*count_ == 0) return {};
    Reach means = in_.div(between(round_to(low), round_to(high)), Reaches::of_count(*count_));
    for (const Exact& count : {Exact(*count_), decode(integer_arithmetic.from_count(*count_))}) {
      means.insert(in_.as_operand(between(round_to(low / count), round_to(high / count))));
    }
    return means;
  }

  /// The finite words from one to the other.
  static Reach between(Word low, Word high) {
    const std::int64_t first = std::max(ordinal(low), ordinal(largest_finite | sign_bit));
    const std::int64_t last = std::min(ordinal(high), ordinal(largest_finite));
    return first <= last ? Reach::between(word_at(first), word_at(last)) : Reach();
  }

  Reaches in_;
  std::optional<Index> count_;
  LongAccumulator low_positive_, low_negative_, high_positive_, high_negative_;
  /// The finite sums that are permitted, as real numbers.
  Fixed low_, middle_, high_;
  Index nonzero_ = 0;
  int grain_ = INT32_MAX;
  bool has_products_ = false;
  bool varies_ = false;
  bool flushes_ = false;
  bool rounds_once_ = false;
  bool finite_ = true;
  bool nan_ = false;
  bool plus_infinity_ = false;
  bool minus_infinity_ = false;
  /// No term must be NaN or the other infinity.
  bool spares_plus_infinity_ = true;
  bool spares_minus_infinity_ = true;
  bool all_minus_zero_ = true;
  bool minus_zero_ = false;
};

}  // namespace

bool admits_in_any_order(const Formula& sum, Word answer, Freedoms allowed) {
  return Rule(sum, allowed).admits(answer);
}

std::string describe_any_order(const Formula& sum, Freedoms allowed) { return Rule(sum, allowed).describe(); }

}  // namespace kernlaw::oracle
