// The table of element types, and a cell's bits in each. In a Tensor every cell is the float32 of its value.
#pragma once

#include <span>
#include <string>

#include "core/word.hpp"
#include "kernlaw/call.hpp"

namespace kernlaw {

struct ElementFormat {
  std::string_view name;
  Index bytes;
  int exponent_bits;
  int fraction_bits;
  /// As float32 words: the least subnormal, the least normal and the largest finite value.
  Word least;
  Word least_normal;
  Word largest;

  constexpr int max_exponent() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr int min_exponent() const { return 1 - max_exponent(); }
  /// The exponent of the least subnormal.
  constexpr int least_exponent() const { return min_exponent() - fraction_bits; }
  constexpr int precision() const { return fraction_bits + 1; }
  /// From one normal value's float32 word to the next one's.
  constexpr Word word_step() const { return smallest_normal >> fraction_bits; }
};

/// In the order of Element.
inline constexpr std::array<ElementFormat, 4> element_formats{{
    {"float32", 4, 8, 23, 1, smallest_normal, largest_finite},
    {"bfloat16", 2, 8, 7, 0x00010000, smallest_normal, 0x7f7f0000},
    {"float16", 2, 5, 10, word_of(0x1p-24F), word_of(0x1p-14F), word_of(65504.0F)},
    {"int64", 8, 8, 23, 1, smallest_normal, largest_finite},
}};
/// An int64 cell is held as a float32, so it is at most this in magnitude.
inline constexpr Index max_integer_cell = Index{1} << 24;

/// Throws InputError past that limit.
Word word_of_integer(std::int64_t integer);

/// The types that a run may have.
inline constexpr std::array all_elements{Element::float32, Element::bfloat16, Element::float16};

constexpr const ElementFormat& format_of(Element element) {
  return element_formats[static_cast<std::size_t>(element)];
}
constexpr bool is_half(Element element) {
  return element == Element::bfloat16 || element == Element::float16;
}

/// Takes "bf16", "fp16", "half", "torch.bfloat16" and their like. Throws InputError, which lists the types.
Element element_named(std::string_view name);
std::vector<std::string> names_of(std::span<const Element> elements);

/// The float32 word of a 16-bit cell. A NaN keeps its payload, and stays signalling.
Word word_from_half(HalfBits bits, Element element);
/// The reverse. Any other word is cut toward zero, and so the guard and the poison become the type's own.
HalfBits half_from_word(Word word, Element element);
/// The same for many, whose finite words must be values of the type.
void words_from_halves(const HalfBits* bits, Index count, Element element, Word* words);
void halves_from_words(const Word* words, Index count, Element element, HalfBits* bits);

/// The type's next value toward zero, or the word itself if it is one. This is no rounding of a result.
inline Word cut_to(Word word, Element element) {
  return is_half(element) ? word_from_half(half_from_word(word, element), element) : word;
}
void cut_to(std::span<Word> words, Element element);
inline bool is_value_of(Element element, Word word) {
  if (element != Element::int64) return cut_to(word, element) == word;
  return magnitude(word) <= word_of(float{max_integer_cell}) &&
         word_of(static_cast<float>(static_cast<std::int64_t>(float_of(word)))) == word;
}

}  // namespace kernlaw
