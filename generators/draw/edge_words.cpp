#include "generators/draw/edge_words.hpp"

namespace kernlaw::gen {
namespace {

EdgeWords edges_of_type(Element element) {
  const ElementFormat& format = format_of(element);
  // Counted in the type's own bits.
  const auto value = [element](Word bits) {
    return is_half(element) ? word_from_half(static_cast<HalfBits>(bits), element) : bits;
  };
  const Word binade = 1U << format.fraction_bits;
  const auto two_to = [](int exponent) { return static_cast<Word>(127 + exponent) * smallest_normal; };
  return {0,
          0,
          value(1),
          value(2),
          value(binade / 2),
          value(binade - 1),
          value(binade),
          value(binade + 1),
          two_to(-format.precision()),
          one - format.word_step(),
          one,
          one + format.word_step(),
          two_to(format.precision()),
          two_to(format.max_exponent()),
          format.largest,
          format.largest};
}

}  // namespace

const EdgeWords& finite_edge_words(Element element) {
  static const std::array<EdgeWords, all_elements.size()> edges = [] {
    std::array<EdgeWords, all_elements.size()> all{};
    std::ranges::transform(all_elements, all.begin(), edges_of_type);
    return all;
  }();
  return edges[static_cast<std::size_t>(element)];
}

}  // namespace kernlaw::gen
