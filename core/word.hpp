// Questions about a float32 that its bits answer.
#pragma once

#include "kernlaw/tensor.hpp"

namespace kernlaw {

inline constexpr Word sign_bit = 0x80000000;
inline constexpr Word infinity = 0x7f800000;
inline constexpr Word quiet_nan = 0x7fc00000;
inline constexpr Word largest_finite = 0x7f7fffff;
inline constexpr Word smallest_normal = 0x00800000;
inline constexpr Word one = 0x3f800000;

/// What lies around and between cells, and in results not yet written. All are signalling NaNs, so any
/// arithmetic on one changes it and spoils what it enters.
inline constexpr Word guard_word = 0x7fa5a5a5;
/// Results have a guard of their own, or a copy that ran on past both tensors would change nothing.
inline constexpr Word result_guard_word = 0x7fb65a5a;
inline constexpr Word poison_word = 0x7f9badd1;

/// The word of 2^exponent, from 2^-149 up to 2^128, which is infinity.
constexpr Word power_of_two_word(int exponent) {
  return exponent < -126 ? Word{1} << (exponent + 149) : static_cast<Word>(127 + exponent) * smallest_normal;
}

constexpr Word magnitude(Word word) { return word & ~sign_bit; }
constexpr bool has_sign(Word word) { return (word & sign_bit) != 0; }
constexpr bool is_nan(Word word) { return magnitude(word) > infinity; }
constexpr bool is_infinite(Word word) { return magnitude(word) == infinity; }
constexpr bool is_finite(Word word) { return magnitude(word) < infinity; }
constexpr bool is_zero(Word word) { return magnitude(word) == 0; }
constexpr bool is_subnormal(Word word) { return !is_zero(word) && magnitude(word) < smallest_normal; }

/// The same answer to arithmetic: the same bits, or both NaN.
constexpr bool same_number(Word a, Word b) { return a == b || (is_nan(a) && is_nan(b)); }

/// A word's place among all words that are not NaN. -0 comes just before +0.
constexpr std::int64_t ordinal(Word word) {
  return has_sign(word) ? -1 - std::int64_t{magnitude(word)} : std::int64_t{word};
}
constexpr Word word_at(std::int64_t place) {
  return place < 0 ? sign_bit | static_cast<Word>(-1 - place) : static_cast<Word>(place);
}

}  // namespace kernlaw
