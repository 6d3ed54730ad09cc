#include "oracle/bit_exact/judge/fast/half.hpp"

#include <cmath>

#include "oracle/bit_exact/judge/fast/simd/loops.hpp"

namespace kernlaw::oracle::fast {

void round_cells(Word* cells, Index count, Element element) {
  if (is_half(element)) loops().round_to_half(cells, count, format_of(element));
}

Word unrounded_near(Word answer, double target, Element element) {
  if (!is_half(element) || is_nan(answer) || std::isnan(target)) return answer;
  // Rounding takes an infinity for the next power of two.
  const auto value_of = [element](int bits) {
    const double value = float_of(word_from_half(static_cast<HalfBits>(bits), element));
    return std::min(value, std::ldexp(1.0, format_of(element).max_exponent() + 1));
  };
  const int bits = half_from_word(magnitude(answer), element);
  const auto tie_with = [&](int other) {
    return word_of(static_cast<float>((value_of(bits) + value_of(other)) / 2));
  };
  // The ties themselves are left out, whichever way they go.
  const Word least = bits == 0 ? 1 : tie_with(bits - 1) + 1;
  const Word most = is_infinite(answer) ? largest_finite : tie_with(bits + 1) - 1;
  const double size =
      std::clamp<double>(has_sign(answer) ? -target : target, float_of(least), float_of(most));
  return (answer & sign_bit) | word_of(static_cast<float>(size));
}

}  // namespace kernlaw::oracle::fast
