#include "oracle/bit_exact/judge/word_set.hpp"

#include "oracle/arithmetic/arithmetic.hpp"
#include "oracle/arithmetic/rounding.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw::oracle {
namespace {

const Arithmetic& f32 = integer_arithmetic;

/// Collects the results of one operation on every choice of operands.
class Results {
 public:
  Results(const SetArithmetic& arithmetic, bool wide)
      : flushes_(arithmetic.has(freedom::flush)), wide_(wide) {}

  /// `exact` gives the unrounded value, and is called only where the operands are finite.
  template <class ExactValue>
  void add(Word word, bool finite_operands, ExactValue exact) {
    words_.insert(word);
    if (finite_operands && is_infinite(word)) overflows_.insert(word - 1);
    // Hardware may decide that a result is tiny before rounding it up to the smallest normal.
    if (flushes_ && (is_subnormal(word) ||
                     (magnitude(word) == smallest_normal && abs(exact()) < decode(smallest_normal)))) {
      words_.insert(word & sign_bit);
    }
  }

  WordSet done() {
    if (!wide_) return words_;
    // If only part of a range of operands overflows, some operand in it gives the largest finite word.
    if (words_.finite_range() || overflows_.members().size() == 2) words_.insert(overflows_);
    words_.widen();
    return words_;
  }

 private:
  bool flushes_;
  bool wide_;
  WordSet words_;
  WordSet overflows_;
};

template <class Each>
WordSet for_each_pair(const SetArithmetic& arithmetic, const WordSet& a, const WordSet& b, Each each) {
  const WordSet left = arithmetic.as_operand(a);
  const WordSet right = arithmetic.as_operand(b);
  Results results(arithmetic, a.is_wide() || b.is_wide());
  for (const Word x : left.members()) {
    for (const Word y : right.members()) each(results, x, y, is_finite(x) && is_finite(y));
  }
  return results.done();
}

bool is_in_range(const WordSet& words, Element dtype) {
  return std::ranges::none_of(words.members(), [&](Word word) {
    return is_finite(word) && magnitude(word) > dtype_of(dtype).largest;
  });
}

WordSet joined(WordSet words, const WordSet& others) {
  words.insert(others);
  return words;
}

WordSet fused(const SetArithmetic& arithmetic, const WordSet& a, const WordSet& b, const WordSet& c,
              bool by_float64) {
  const WordSet addends = arithmetic.as_operand(c);
  WordSet left = a;
  if (c.is_wide()) left.widen();
  return for_each_pair(arithmetic, left, b, [&](Results& results, Word x, Word y, bool finite) {
    for (const Word z : addends.members()) {
      const auto exact = [&] { return Exact(decode(x) * decode(y) + decode(z)); };
      const Word word = f32.fma(x, y, z);
      results.add(word, finite && is_finite(z), exact);
      if (by_float64 && finite && is_finite(z) && exact() != 0) {
        const Exact wide = decode(round_to(exact(), binary64), binary64);
        results.add(round_to(wide), true, exact);
        if (is_narrow_float(arithmetic.element))
          results.add(round_word(wide, arithmetic.element), false, exact);
      }
    }
  });
}

void add_near_quotients(Results& results, const Exact& quotient) {
  const Word below = std::min<Word>(round_to(abs(quotient), binary32, Direction::down), largest_finite - 1);
  const Exact ulp = decode(below + 1) - decode(below);
  const Exact slack = ulp * 5 / 2;  // `approx-div` permits 2.5 ulp.
  const Word low = round_to(quotient - slack, binary32, Direction::up);
  const Word high = round_to(quotient + slack, binary32, Direction::down);
  const auto exact = [&] { return quotient; };
  for (std::int64_t place = ordinal(low); place <= ordinal(high); ++place)
    results.add(word_at(place), true, exact);
  if (is_infinite(round_to(abs(quotient) + slack)))
    results.add(infinity | (quotient < 0 ? sign_bit : 0), true, exact);
}

/// The ulp doubles at a power of two, so the error there reaches nearer to zero than that of a quotient just
/// below. This adds those words, the only ones that the range's ends `least` and `most` do not cover.
void add_near_power_of_two(Results& results, const Exact& least, const Exact& most) {
  if (least <= 0 && most >= 0) return;
  const bool is_negative = most < 0;
  const Word below = round_to(abs(is_negative ? most : least), binary32, Direction::down);
  const Word power = (below & infinity) + smallest_normal;
  if (!is_finite(power)) return;
  const Exact quotient = decode(is_negative ? power | sign_bit : power);
  if (least <= quotient && quotient <= most) add_near_quotients(results, quotient);
}

WordSet divided(const SetArithmetic& arithmetic, const WordSet& a, const WordSet& b) {
  std::optional<std::pair<Exact, Exact>> span;
  return for_each_pair(arithmetic, a, b, [&](Results& results, Word x, Word y, bool finite) {
    const auto exact = [&] { return Exact(decode(x) / decode(y)); };
    results.add(f32.div(x, y), finite && !is_zero(y), exact);
    if (!arithmetic.has(freedom::approx_div) || !finite || is_zero(y)) return;
    const Exact quotient = exact();
    add_near_quotients(results, quotient);
    if (!a.is_wide() && !b.is_wide()) return;
    if (!span) span.emplace(quotient, quotient);
    span->first = std::min(span->first, quotient);
    span->second = std::max(span->second, quotient);
    add_near_power_of_two(results, span->first, span->second);
  });
}

}  // namespace

WordSet WordSet::between(Word low, Word high) {
  WordSet words(low);
  words.insert(high);
  words.widen();
  return words;
}

void WordSet::insert(Word word) {
  if (is_nan(word)) word = quiet_nan;
  if (std::ranges::count(members(), word) > 0) return;
  if (count_ == words_.size()) widen();
  words_[count_] = word;
  ++count_;
}

void WordSet::insert(const WordSet& other) {
  for (const Word word : other.members()) insert(word);
  if (wide_ || other.wide_) widen();
}

void WordSet::widen() {
  const std::optional<WordRange> range = finite_range();
  WordSet wide;
  for (const Word word : members()) {
    if (!is_finite(word)) wide.insert(word);
  }
  if (range) {
    // Zeros stay explicit members, since zero times infinity is NaN, unlike the products of its neighbours.
    for (const Word word : {range->first, range->second, Word{0}, sign_bit}) {
      if (ordinal(range->first) <= ordinal(word) && ordinal(word) <= ordinal(range->second))
        wide.insert(word);
    }
  }
  *this = wide;
  wide_ = true;
}

std::optional<WordRange> WordSet::finite_range() const {
  std::optional<WordRange> range;
  for (const Word word : members()) {
    if (!is_finite(word)) continue;
    if (!range) range = {word, word};
    if (ordinal(word) < ordinal(range->first)) range->first = word;
    if (ordinal(word) > ordinal(range->second)) range->second = word;
  }
  return range;
}

bool WordSet::contains(Word word) const {
  if (!wide_ || !is_finite(word)) return std::ranges::count(members(), is_nan(word) ? quiet_nan : word) > 0;
  const std::optional<WordRange> range = finite_range();
  return range && ordinal(range->first) <= ordinal(word) && ordinal(word) <= ordinal(range->second);
}

WordSet negated(const WordSet& words) {
  WordSet result;
  for (const Word word : words.members()) result.insert(word ^ sign_bit);
  if (words.is_wide()) result.widen();
  return result;
}

// A count too large for the dtype is never rounded to it, and nor is its reciprocal. That would lose most or
// all of a mean, and a widened set would then admit everything in between.
WordSet SetArithmetic::of_count(Index count) const {
  const WordSet words = of(f32.from_count(count));
  return is_in_range(words, element) ? after_op(words) : words;
}

WordSet SetArithmetic::stored(const WordSet& words, Element type) {
  if (!is_narrow_float(type)) return words;
  WordSet rounded;
  for (const Word word : words.members()) rounded.insert(f32.round_to_half(word, type));
  const std::optional<WordRange> range = words.finite_range();
  if (!words.is_wide() || !range) return rounded;
  // Between a word that overflows and one that does not lies the type's largest value.
  const Word low = f32.round_to_half(range->first, type);
  const Word high = f32.round_to_half(range->second, type);
  for (const Word end : {low, high}) {
    if (is_infinite(end) && low != high) rounded.insert((end & sign_bit) | dtype_of(type).largest);
  }
  rounded.widen();
  return rounded;
}

WordSet SetArithmetic::rounded_intermediate(const WordSet& words) const {
  if (intermediate_may_overflow(element, allowed)) return stored(words, element);
  WordSet rounded;
  for (const Word word : words.members()) {
    const Word half = f32.round_to_half(word, element);
    rounded.insert(is_infinite(half) ? word : half);
  }
  if (words.is_wide()) rounded.widen();
  return rounded;
}

WordSet SetArithmetic::after_op(const WordSet& words) const {
  return has(freedom::half_steps) ? joined(words, rounded_intermediate(words)) : words;
}

WordSet SetArithmetic::after_addition(const WordSet& words) const {
  return has(freedom::half_sums) ? joined(words, rounded_intermediate(words)) : words;
}

WordSet SetArithmetic::matrix_operand(Word word) const {
  WordSet words(word);
  if (has(freedom::half_flush) && has_short_range(element) &&
      magnitude(word) < dtype_of(element).least_normal)
    words.insert(word & sign_bit);
  if (!has(freedom::tf32)) return words;
  constexpr int dropped_bits = 23 - 10;  // The fraction bits of float32, less those of tf32.
  constexpr Word last_kept = 1U << dropped_bits;
  const Word cut = word & ~(last_kept - 1);
  words.insert(cut);
  if (is_finite(word) && (word & last_kept / 2) != 0) words.insert(cut + last_kept);
  return words;
}

WordSet SetArithmetic::as_operand(const WordSet& words) const {
  WordSet taken = words;
  for (const Word word : words.members()) {
    if (has(freedom::flush) && is_subnormal(word)) taken.insert(word & sign_bit);
  }
  return taken;
}

WordSet SetArithmetic::add(const WordSet& a, const WordSet& b) const {
  return after_addition(for_each_pair(*this, a, b, [](Results& results, Word x, Word y, bool finite) {
    results.add(f32.add(x, y), finite, [&] { return Exact(decode(x) + decode(y)); });
  }));
}

WordSet SetArithmetic::sub(const WordSet& a, const WordSet& b) const { return add(a, negated(b)); }

WordSet SetArithmetic::mul(const WordSet& a, const WordSet& b) const {
  return after_op(for_each_pair(*this, a, b, [](Results& results, Word x, Word y, bool finite) {
    results.add(f32.mul(x, y), finite, [&] { return Exact(decode(x) * decode(y)); });
  }));
}

WordSet SetArithmetic::inverse(const WordSet& b) const {
  const WordSet words = divided(*this, of(one), b);
  return is_in_range(b, element) ? after_op(words) : words;
}

WordSet SetArithmetic::div(const WordSet& a, const WordSet& b) const {
  WordSet words = after_op(divided(*this, a, b));
  if (has(freedom::reciprocal)) words.insert(mul(a, inverse(b)));
  return words;
}

WordSet SetArithmetic::add_product(const WordSet& sum, const WordSet& a, const WordSet& b) const {
  WordSet words = add(sum, mul(a, b));
  if (has(freedom::fma)) words.insert(after_addition(fused(*this, a, b, sum, false)));
  return words;
}

WordSet SetArithmetic::add_negated_product(const WordSet& sum, const WordSet& a, const WordSet& b) const {
  WordSet words = add(sum, sub(of(0), mul(a, b)));
  if (!has(freedom::fma)) return words;
  words.insert(after_addition(fused(*this, negated(a), b, sum, false)));
  words.insert(add(sum, fused(*this, negated(a), b, of(0), false)));
  return words;
}

WordSet SetArithmetic::add_quotient(const WordSet& sum, const WordSet& a, const WordSet& b) const {
  WordSet words = add(sum, div(a, b));
  if (has(freedom::fma | freedom::reciprocal))
    words.insert(after_addition(fused(*this, a, inverse(b), sum, false)));
  return words;
}

WordSet SetArithmetic::fold(WordSet sum, std::span<const Term> terms, bool is_matrix_product) const {
  for (const Term& term : terms) {
    switch (term.form) {
      case Term::Form::word:
        sum = add(sum, of(term.a));
        break;
      case Term::Form::negated:
        sum = add(sum, sub(of(0), of(term.a)));
        break;
      case Term::Form::product:
        sum = is_matrix_product ? add_product(sum, matrix_operand(term.a), matrix_operand(term.b))
                                : add_product(sum, of(term.a), of(term.b));
        break;
      case Term::Form::quotient:
        sum = add_quotient(sum, of(term.a), of(term.b));
        break;
      case Term::Form::divisor_gradient:
        sum = add_negated_product(sum, of(term.a), div(div(of(term.b), of(term.c)), of(term.c)));
        break;
    }
  }
  return sum;
}

WordSet SetArithmetic::descend(const WordSet& p, const WordSet& lr, const WordSet& g) const {
  WordSet words = sub(p, mul(lr, g));
  if (has(freedom::fma)) words.insert(fused(*this, negated(lr), g, p, has(freedom::reorder)));
  return words;
}

}  // namespace kernlaw::oracle
