// Where each float type has its edges, as the palettes need to know.
#pragma once

#include "core/dtype.hpp"

namespace kernlaw::gen {

/// The exponent from which a word is drawn to reach all of a type's subnormals. A float32 word has one
/// exponent field for all of its own, and of bfloat16's.
constexpr int lowest_exponent(const DType& format) {
  return std::max(format.least_exponent(), dtype_of(Element::float32).min_exponent() - 1);
}

constexpr Word half_ulp_of_largest(const DType& format) {
  return (format.largest & infinity) - format.precision() * smallest_normal;
}

using EdgeWords = std::array<Word, 16>;

/// Zero, the ends of the subnormals, 1 and its neighbours, where whole numbers end, and the largest value.
const EdgeWords& finite_edge_words(Element dtype);

}  // namespace kernlaw::gen
