#include "oracle/reach.hpp"

#include "oracle/arithmetic.hpp"
#include "oracle/rounding.hpp"

namespace kernlaw::oracle {
namespace {

const Arithmetic& f32 = integer_arithmetic;

/// Collects the results of one operation on every choice of operands.
class Results {
 public:
  Results(const Reaches& domain, bool wide) : flushes_(domain.has(freedom::flush)), wide_(wide) {}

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

  Reach done() {
    if (!wide_) return words_;
    // Between an operand that overflows and one that does not lie those that give the largest finite word.
    if (words_.finite_range() || overflows_.members().size() == 2) words_.insert(overflows_);
    words_.widen();
    return words_;
  }

 private:
  bool flushes_;
  bool wide_;
  Reach words_;
  Reach overflows_;
};

template <class Each>
Reach for_each_pair(const Reaches& domain, const Reach& a, const Reach& b, Each each) {
  const Reach left = domain.as_operand(a);
  const Reach right = domain.as_operand(b);
  Results results(domain, a.is_wide() || b.is_wide());
  for (const Word x : left.members()) {
    for (const Word y : right.members()) each(results, x, y, is_finite(x) && is_finite(y));
  }
  return results.done();
}

Reach fused(const Reaches& domain, const Reach& a, const Reach& b, const Reach& c, bool by_float64) {
  const Reach addends = domain.as_operand(c);
  Reach left = a;
  if (c.is_wide()) left.widen();
  return for_each_pair(domain, left, b, [&](Results& results, Word x, Word y, bool finite) {
    for (const Word z : addends.members()) {
      const auto exact = [&] { return Exact(decode(x) * decode(y) + decode(z)); };
      const Word word = f32.fma(x, y, z);
      results.add(word, finite && is_finite(z), exact);
      if (by_float64 && finite && is_finite(z) && exact() != 0) {
        results.add(round_to(decode(round_to(exact(), binary64), binary64)), true, exact);
      }
    }
  });
}

void add_near_quotients(Results& results, const Exact& quotient) {
  const Word below = std::min<Word>(round_to(abs(quotient), binary32, Direction::down), largest_finite - 1);
  const Exact slack = (decode(below + 1) - decode(below)) * 5 / 2;
  const Word low = round_to(quotient - slack, binary32, Direction::up);
  const Word high = round_to(quotient + slack, binary32, Direction::down);
  const auto exact = [&] { return quotient; };
  for (std::int64_t place = ordinal(low); place <= ordinal(high); ++place)
    results.add(word_at(place), true, exact);
  if (is_infinite(round_to(abs(quotient) + slack)))
    results.add(infinity | (quotient < 0 ? sign_bit : 0), true, exact);
}

Reach divided(const Reaches& domain, const Reach& a, const Reach& b) {
  return for_each_pair(domain, a, b, [&](Results& results, Word x, Word y, bool finite) {
    const auto exact = [&] { return Exact(decode(x) / decode(y)); };
    results.add(f32.div(x, y), finite && !is_zero(y), exact);
    if (domain.has(freedom::approx_div) && finite && !is_zero(y)) add_near_quotients(results, exact());
  });
}

}  // namespace

Reach Reach::between(Word low, Word high) {
  Reach words(low);
  words.insert(high);
  words.widen();
  return words;
}

void Reach::insert(Word word) {
  if (is_nan(word)) word = quiet_nan;
  if (std::ranges::count(members(), word) > 0) return;
  if (count_ == words_.size()) widen();
  words_[count_++] = word;
}

void Reach::insert(const Reach& other) {
  for (const Word word : other.members()) insert(word);
  if (wide_ || other.wide_) widen();
}

void Reach::widen() {
  const std::optional<WordRange> range = finite_range();
  Reach wide;
  for (const Word word : members()) {
    if (!is_finite(word)) wide.insert(word);
  }
  if (range) {
    // Zeros are kept as members, since zero times infinity is unlike its neighbours.
    for (const Word word : {range->first, range->second, Word{0}, sign_bit}) {
      if (ordinal(range->first) <= ordinal(word) && ordinal(word) <= ordinal(range->second))
        wide.insert(word);
    }
  }
  *this = wide;
  wide_ = true;
}

std::optional<WordRange> Reach::finite_range() const {
  std::optional<WordRange> range;
  for (const Word word : members()) {
    if (!is_finite(word)) continue;
    if (!range) range = {word, word};
    if (ordinal(word) < ordinal(range->first)) range->first = word;
    if (ordinal(word) > ordinal(range->second)) range->second = word;
  }
  return range;
}

bool Reach::contains(Word word) const {
  if (!wide_ || !is_finite(word)) return std::ranges::count(members(), is_nan(word) ? quiet_nan : word) > 0;
  const std::optional<WordRange> range = finite_range();
  return range && ordinal(range->first) <= ordinal(word) && ordinal(word) <= ordinal(range->second);
}

Reach negated(const Reach& words) {
  Reach result;
  for (const Word word : words.members()) result.insert(word ^ sign_bit);
  if (words.is_wide()) result.widen();
  return result;
}

Reach Reaches::of_count(Index count) { return Reach(f32.from_count(count)); }

Reach Reaches::matrix_operand(Word word) const {
  Reach words(word);
  if (!has(freedom::tf32)) return words;
  constexpr Word last_kept = 1U << 13;
  const Word cut = word & ~(last_kept - 1);
  words.insert(cut);
  if (is_finite(word) && (word & last_kept / 2) != 0) words.insert(cut + last_kept);
  return words;
}

Reach Reaches::as_operand(const Reach& words) const {
  Reach taken = words;
  for (const Word word : words.members()) {
    if (has(freedom::flush) && is_subnormal(word)) taken.insert(word & sign_bit);
  }
  return taken;
}

Reach Reaches::add(const Reach& a, const Reach& b) const {
  return for_each_pair(*this, a, b, [](Results& results, Word x, Word y, bool finite) {
    results.add(f32.add(x, y), finite, [&] { return Exact(decode(x) + decode(y)); });
  });
}

Reach Reaches::sub(const Reach& a, const Reach& b) const { return add(a, negated(b)); }

Reach Reaches::mul(const Reach& a, const Reach& b) const {
  return for_each_pair(*this, a, b, [](Results& results, Word x, Word y, bool finite) {
    results.add(f32.mul(x, y), finite, [&] { return Exact(decode(x) * decode(y)); });
  });
}

Reach Reaches::inverse(const Reach& b) const { return divided(*this, of(one), b); }

Reach Reaches::div(const Reach& a, const Reach& b) const {
  Reach words = divided(*this, a, b);
  if (has(freedom::reciprocal)) words.insert(mul(a, inverse(b)));
  return words;
}

Reach Reaches::add_product(const Reach& sum, const Reach& a, const Reach& b) const {
  Reach words = add(sum, mul(a, b));
  if (has(freedom::fma)) words.insert(fused(*this, a, b, sum, false));
  return words;
}

Reach Reaches::add_negated_product(const Reach& sum, const Reach& a, const Reach& b) const {
  Reach words = add(sum, sub(of(0), mul(a, b)));
  if (!has(freedom::fma)) return words;
  words.insert(fused(*this, negated(a), b, sum, false));
  words.insert(add(sum, fused(*this, negated(a), b, of(0), false)));
  return words;
}

Reach Reaches::add_quotient(const Reach& sum, const Reach& a, const Reach& b) const {
  Reach words = add(sum, div(a, b));
  if (has(freedom::fma | freedom::reciprocal)) words.insert(fused(*this, a, inverse(b), sum, false));
  return words;
}

Reach Reaches::fold(Reach sum, std::span<const Term> terms, bool is_matrix_product) const {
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

Reach Reaches::descend(const Reach& p, const Reach& lr, const Reach& g) const {
  Reach words = sub(p, mul(lr, g));
  if (has(freedom::fma)) words.insert(fused(*this, negated(lr), g, p, has(freedom::reorder)));
  return words;
}

}  // namespace kernlaw::oracle
