#include "oracle/bit_exact/judge/fast/half.hpp"

#include <cmath>

#include "oracle/bit_exact/judge/fast/simd/loops.hpp"

namespace kernlaw::oracle::fast {

void round_cells(Word* cells, Index count, Element dtype) {
  if (is_narrow_float(dtype)) loops().round_to_half(cells, count, dtype_of(dtype));
}

Word unrounded_near(Word answer, double target, Element dtype) {
  if (!is_narrow_float(dtype) || is_nan(answer) || std::isnan(target)) return answer;
  // For finding ties, infinity counts as the power of two after the type's largest value.
  const auto value_of = [dtype](int bits) {
    const double value = float_of(word_from_bits(bits, dtype));
    return std::min(value, std::ldexp(1.0, dtype_of(dtype).max_exponent() + 1));
  };
  const int bits = bits_from_word(magnitude(answer), dtype);
  const auto tie_with = [&](int other) {
    return word_of(static_cast<float>((value_of(bits) + value_of(other)) / 2));
  };
  // The range leaves out the ties at both ends, so it does not matter which way they round.
  const Word least = bits == 0 ? 1 : tie_with(bits - 1) + 1;
  const Word most = is_infinite(answer) ? largest_finite : tie_with(bits + 1) - 1;
  const double size =
      std::clamp<double>(has_sign(answer) ? -target : target, float_of(least), float_of(most));
  return (answer & sign_bit) | word_of(static_cast<float>(size));
}

}  // namespace kernlaw::oracle::fast
