// "A sum in any order" of docs/verdicts.md, in its order and with its names.
#include "oracle/bit_exact/judge/any_order.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "oracle/arithmetic/arithmetic.hpp"
#include "oracle/arithmetic/rounding.hpp"
#include "oracle/bit_exact/judge/sum_terms.hpp"
#include "oracle/bit_exact/judge/word_set.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw::oracle {
namespace {

struct Sum : SumTerms {
  Sum(const CellExpr& sum, Freedoms allowed)
      : SumTerms(sum, allowed), in{allowed, sum.element}, count(sum.count) {}

  SetArithmetic in;
  /// The divisor, if the sum is a mean.
  std::optional<Index> count;
};

Fixed two_to(int exponent) { return Fixed(1) << (exponent - fixed_exponent); }

Exact rational_of(const Fixed& value) {
  return {boost::multiprecision::mpz_int(value), boost::multiprecision::mpz_int(1) << -fixed_exponent};
}

/// The finite words from `low` to `high`.
WordSet finite_between(Word low, Word high) {
  const std::int64_t first = std::max(ordinal(low), ordinal(largest_finite | sign_bit));
  const std::int64_t last = std::min(ordinal(high), ordinal(largest_finite));
  return first <= last ? WordSet::between(word_at(first), word_at(last)) : WordSet();
}

/// The finite words that the numbers of an interval round to.
WordSet roundings(const Exact& low, const Exact& high) {
  return finite_between(round_to(low), round_to(high));
}

bool has_zero(const WordSet& words) { return words.contains(0) || words.contains(sign_bit); }

// The bound B on the error of a sum.

constexpr unsigned growth_bits = 96;

/// (1 + 2^-u_bits)^n in units of 2^-growth_bits, rounded up. It is cached, as most cells share their n.
Fixed growth(Index n, unsigned u_bits = 24) {
  thread_local std::array<std::tuple<Index, unsigned, Fixed>, 16> cache{};
  auto& [cached_n, cached_bits, power] = cache[(n + u_bits / 2) % cache.size()];
  if (cached_n == n && cached_bits == u_bits) return power;
  const Fixed unit = Fixed(1) << growth_bits;
  power = unit;
  for (Index bit = std::bit_floor(n); bit != 0; bit /= 2) {
    power = (power * power + unit - 1) >> growth_bits;
    if ((n & bit) != 0) power += (power + (1U << u_bits) - 1) >> u_bits;
  }
  cached_n = n;
  cached_bits = u_bits;
  return power;
}

bool can_flush(const Sum& sum) { return sum.in.has(freedom::flush) && sum.q < -126; }

bool truncates(const Sum& sum) { return sum.in.has(freedom::truncate); }
bool has_half_sums(const Sum& sum) { return sum.in.has(freedom::half_sums); }

/// The type that a partial sum may be rounded to.
const DType& narrowest(const Sum& sum) {
  return dtype_of(has_half_sums(sum) ? sum.in.element : Element::float32);
}

/// The type in whose range a partial sum may overflow.
const DType& shortest_range(const Sum& sum) {
  return intermediate_may_overflow(sum.in.element, sum.in.allowed) ? narrowest(sum)
                                                                   : dtype_of(Element::float32);
}

Fixed rounded_up(const Fixed& scaled) { return (scaled + (Fixed(1) << growth_bits) - 1) >> growth_bits; }

Fixed B_in_float32(const Sum& sum, const Fixed& A) {
  const Index n = sum.n;
  const Fixed unit = Fixed(1) << growth_bits;
  const Fixed most_growth = truncates(sum) ? growth(2 * n, 23) : growth(n);
  Fixed scaled;
  if (truncates(sum)) {
    // A small term is truncated at the scale of the largest, whatever their signs, so all magnitudes count.
    scaled = (most_growth - unit) * (sum.P + sum.N + sum.L) + 2 * n * most_growth * two_to(-149);
  } else if (sum.has_exact_products) {
    scaled = (most_growth - unit) * A + n * growth(n - 1) * two_to(-150);
  } else {
    scaled = (growth(n - 1) - unit) * A;
  }
  if (can_flush(sum)) scaled += 2 * n * most_growth * two_to(-126);
  return rounded_up(scaled);
}

/// The most error in a sum whose terms have the total magnitude A, rounded up. n must be at least 1.
Fixed B(const Sum& sum, const Fixed& A) {
  Fixed in_float32 = B_in_float32(sum, A);
  if (!has_half_sums(sum)) return in_float32;
  const DType& half = narrowest(sum);
  // Past this length the growth would overflow a Fixed, and the bound already permits any answer.
  if (sum.n > Index{64} << half.precision()) return A + two_to(129);
  return rounded_up(growth(sum.n, half.precision()) *
                    (A + in_float32 + sum.n * two_to(half.least_exponent()))) -
         A;
}

// The two cases that are tighter than B: an exact sum, and one that is rounded once.

/// Whether no partial sum can be rounded or truncated, so that the answer must be S.
bool is_exact(const Sum& sum) {
  if (sum.n == 0) return true;
  const DType& type = narrowest(sum);
  if (sum.S.low != sum.S.high || sum.q < type.least_exponent() || can_flush(sum)) return false;
  const Fixed& larger = std::max(sum.P, sum.N);
  // Aligned to an addend of 2^(q + 24) or more, a term would lose its last bit in a matrix unit.
  if (truncates(sum) && std::max(larger, sum.L) >= two_to(sum.q + 24)) return false;
  return larger <= two_to(sum.q + type.precision()) &&
         larger < two_to(shortest_range(sum).max_exponent() + 1);
}

/// Whether the sum is two words or one product, and so is rounded once, even by way of float64.
bool has_one_rounding(const Sum& sum) {
  return !truncates(sum) && !has_half_sums(sum) && sum.n <= (sum.has_exact_products ? 1 : 2);
}

bool is_rounded_once(const Sum& sum) { return has_one_rounding(sum) && !sum.count && !can_flush(sum); }

/// The exact sum S, widened on each side by the error that the order of the additions can cause.
FixedInterval permitted_sums(const Sum& sum) {
  if (is_rounded_once(sum) || is_exact(sum)) return sum.S;
  const Fixed slack = B(sum, sum.P + sum.N);
  FixedInterval sums{sum.S.low - slack, sum.S.high + slack};
  // Terms of one sign fix the sign of their sum.
  if (sum.N == 0 && sums.low < 0) sums.low = 0;
  if (sum.P == 0 && sums.high > 0) sums.high = 0;
  return sums;
}

// The documented table of which answers are right: infinities, NaN, zeros and other finite ones.

bool can_arise(const Sum& sum, ValueKinds signed_infinity) {
  if (sum.some_may_be(signed_infinity)) return true;
  const bool is_plus = signed_infinity == value_kind::plus_infinity;
  const DType& type = shortest_range(sum);
  // Rounding overflows from half an ulp past the largest finite value, and truncation from that value itself.
  Fixed overflow = two_to(type.max_exponent() + 1) - two_to(type.max_exponent() - type.precision());
  if (truncates(sum)) overflow = std::min(overflow, fixed(Dyadic::of(largest_finite)));
  if (has_one_rounding(sum)) return is_plus ? sum.S.high >= overflow : sum.S.low <= -overflow;
  const Fixed& A = is_plus ? sum.P : sum.N;
  return !is_exact(sum) && A > 0 && A + B(sum, A) >= overflow;
}

bool admits_infinity(const Sum& sum, ValueKinds signed_infinity) {
  return can_arise(sum, signed_infinity) && sum.all_may_be(value_kind::finite | signed_infinity);
}

bool admits_nan(const Sum& sum) {
  return sum.some_may_be(value_kind::nan) ||
         (can_arise(sum, value_kind::plus_infinity) && can_arise(sum, value_kind::minus_infinity));
}

/// Compares by value, so +0 and -0 count as one number here.
bool admits_finite(const Sum& sum, Word answer) {
  if (!sum.all_may_be(value_kind::finite)) return false;
  const auto [low, high] = permitted_sums(sum);
  if (is_rounded_once(sum)) {
    const WordSet answers = roundings(rational_of(low), rational_of(high));
    return is_zero(answer) ? has_zero(answers) : answers.contains(answer);
  }
  const Fixed value = fixed(Dyadic::of(answer));
  return low <= value && value <= high;
}

bool zero_may_be_negative(const Sum& sum) {
  // With no terms at all, the sum is +0.
  const bool all_minus_zero =
      sum.some_may_be(value_kind::minus_zero) && sum.all_may_be(value_kind::minus_zero);
  return all_minus_zero || sum.q < narrowest(sum).least_exponent() || can_flush(sum);
}

bool admits_as_sum(const Sum& sum, Word answer) {
  if (answer == infinity) return admits_infinity(sum, value_kind::plus_infinity);
  if (answer == (infinity | sign_bit)) return admits_infinity(sum, value_kind::minus_infinity);
  if (is_nan(answer)) return admits_nan(sum);
  if (answer == sign_bit) return admits_finite(sum, answer) && zero_may_be_negative(sum);
  return admits_finite(sum, answer);
}

// The answers of a mean, which is such a sum divided by `count`.

/// The means that the permitted finite sums give. A kernel may divide a float32 sum by the rounded count, or
/// a wider sum by the exact or the rounded count.
WordSet means_of(const Sum& sum) {
  if (*sum.count == 0 || !sum.all_may_be(value_kind::finite)) return {};
  const FixedInterval sums = permitted_sums(sum);
  const Exact low = rational_of(sums.low);
  const Exact high = rational_of(sums.high);
  const Word rounded_count = integer_arithmetic.from_count(*sum.count);
  WordSet means = sum.in.div(sum.in.after_op(roundings(low, high)), sum.in.of_count(*sum.count));
  for (const Exact& count : {Exact(*sum.count), decode(rounded_count)})
    means.insert(sum.in.as_operand(roundings(low / count, high / count)));
  return means;
}

bool admits_as_mean(const Sum& sum, Word answer) {
  if (*sum.count == 0) return is_nan(answer);
  if (!is_finite(answer) && admits_as_sum(sum, answer)) return true;
  const WordSet means = means_of(sum);
  if (is_zero(answer) && zero_may_be_negative(sum)) return has_zero(means);
  if (answer == sign_bit && permitted_sums(sum).low >= 0) return false;
  return means.contains(answer);
}

bool rule_admits(const Sum& sum, Word answer) {
  return sum.count ? admits_as_mean(sum, answer) : admits_as_sum(sum, answer);
}

// The answers in a 16-bit type, which are the right float32 answers rounded once more.

WordSet finite_answers(const Sum& sum) {
  if (sum.count) return means_of(sum);
  if (!sum.all_may_be(value_kind::finite)) return {};
  const auto [low, high] = permitted_sums(sum);
  if (is_rounded_once(sum)) return roundings(rational_of(low), rational_of(high));
  return finite_between(round_to(rational_of(low), binary32, Direction::up),
                        round_to(rational_of(high), binary32, Direction::down));
}

/// Whether some permitted float32 answer rounds to `answer` in the output's dtype. Rounding is monotonic, so
/// it is enough to try `answer` itself, the ends of the permitted range, and the word next to a zero.
bool admits_rounded(const Sum& sum, Word answer) {
  const Element element = sum.in.element;
  if (rule_admits(sum, answer)) return true;
  if (!is_narrow_float(element) || is_nan(answer)) return false;
  if (is_zero(answer) && rule_admits(sum, answer + 1)) return true;
  const WordSet ends = finite_answers(sum);
  for (const Word end : ends.members()) {
    if (integer_arithmetic.round_to_half(end, element) == answer && rule_admits(sum, end)) return true;
  }
  // A wider accumulator may be rounded straight to the type.
  if (!sum.all_may_be(value_kind::finite) || sum.count == Index{0}) return false;
  const FixedInterval sums = permitted_sums(sum);
  return std::ranges::any_of(std::array{sums.low, sums.high}, [&](const Fixed& end) {
    return end != 0 && round_word(rational_of(end) / sum.count.value_or(1), element) == answer;
  });
}

/// Under `half-steps`: the terms are added up apart, and their sum is rounded before it meets the buffer.
WordSet with_buffer_added_last(const CellExpr& expr, Freedoms allowed) {
  CellExpr apart = expr;
  apart.sum(expr.terms.size());
  const Sum terms(apart, allowed);
  WordSet totals = finite_answers(terms);
  for (const Word word : {sign_bit, infinity, infinity | sign_bit, quiet_nan}) {
    if (rule_admits(terms, word)) totals.insert(word);
  }
  return SetArithmetic::stored(terms.in.add(WordSet(expr.a), terms.in.rounded_intermediate(totals)),
                               expr.element);
}

}  // namespace

bool admits_in_any_order(const CellExpr& sum, Word answer, Freedoms allowed) {
  if (admits_rounded(Sum(sum, allowed), answer)) return true;
  return sum.from_buffer && (allowed & freedom::half_steps) != 0 &&
         with_buffer_added_last(sum, allowed).contains(answer);
}

std::string describe_any_order(const CellExpr& expr, Freedoms allowed) {
  const Sum sum(expr, allowed);
  if (sum.count == Index{0}) return "a mean of no cells is 0 / 0, which is NaN in any order";
  std::vector<std::string> permitted;
  if (const std::optional<WordRange> range =
          SetArithmetic::stored(finite_answers(sum), expr.element).finite_range()) {
    permitted.push_back(show_word(range->first, expr.element));
    if (range->second != range->first) permitted.back() += " to " + show_word(range->second, expr.element);
  }
  for (const Word word : {infinity, infinity | sign_bit, quiet_nan}) {
    if (admits_rounded(sum, word)) permitted.push_back(decimal(word));
  }
  if (permitted.empty()) return {};
  std::string any_order = "any order permits " + join(permitted, ", or ");
  if (!sum.all_may_be(value_kind::finite)) return any_order;
  const Exact middle = rational_of((sum.S.low + sum.S.high) / 2) / sum.count.value_or(1);
  return fmt::format("the exact value is {}{}, and {}", sum.S.low == sum.S.high ? "" : "about ",
                     std::bit_cast<double>(round_to(middle, binary64)), any_order);
}

}  // namespace kernlaw::oracle
