#include "generators/draw/edge_words.hpp"

namespace kernlaw::gen {
namespace {

EdgeWords edges_of_type(Element dtype) {
  const DType& format = dtype_of(dtype);
  // Counted in the type's own bits.
  const auto value = [dtype](Word bits) { return word_from_bits(bits, dtype); };
  const Word binade = 1U << format.fraction_bits;
  return {0,
          0,
          value(1),
          value(2),
          value(binade / 2),
          value(binade - 1),
          value(binade),
          value(binade + 1),
          power_of_two_word(-format.precision()),
          one - format.word_step(),
          one,
          one + format.word_step(),
          power_of_two_word(format.precision()),
          power_of_two_word(format.max_exponent()),
          format.largest,
          format.largest};
}

}  // namespace

const EdgeWords& finite_edge_words(Element dtype) {
  static const auto edges = [] {
    std::array<EdgeWords, dtype_table.size()> all{};
    for (const Element each : float_dtypes()) all[static_cast<std::size_t>(each)] = edges_of_type(each);
    return all;
  }();
  return edges[static_cast<std::size_t>(dtype)];
}

}  // namespace kernlaw::gen
