#include "core/dtype.hpp"

#include <fmt/format.h>

#include <cctype>
#include <map>

#include "core/simd/float16.hpp"
#include "core/text.hpp"

namespace kernlaw {
namespace {

// These four have no branches, so that loops over them are vectorised. Their float arithmetic is exact and
// meets no subnormal that matters, so the floating-point mode cannot change it.

constexpr int float16_dropped_bits = 23 - 10;
constexpr Word float16_infinity = 0x7c00;
constexpr Word float16_fraction = 0x03ff;
/// The difference between the two formats' exponent fields for one value.
constexpr Word float16_rebias = (127 - 15) * smallest_normal;

constexpr Word either(bool first, Word a, Word b) {
  const Word mask = -static_cast<Word>(first);
  return (a & mask) | (b & ~mask);
}

inline Word from_bfloat16(HalfBits bits) { return Word{bits} << 16; }

inline HalfBits to_bfloat16(Word word) { return static_cast<HalfBits>(word >> 16); }

inline Word from_float16(HalfBits bits) {
  const std::int32_t size = bits & 0x7fff;
  const Word shifted = static_cast<Word>(size) << float16_dropped_bits;
  const Word subnormal = word_of(static_cast<float>(size) * 0x1p-24F);
  const Word other = shifted + float16_rebias + either(size >= int{float16_infinity}, float16_rebias, 0);
  return (from_bfloat16(bits) & sign_bit) | either(size <= int{float16_fraction}, subnormal, other);
}

inline HalfBits to_float16(Word word) {
  constexpr ElementFormat format = format_of(Element::float16);
  const auto size = static_cast<std::int32_t>(magnitude(word));
  const bool is_tiny = size < int{format.least_normal};
  const auto subnormal = static_cast<std::int32_t>(float_of(either(is_tiny, size, 0)) * 0x1p24F);
  const Word in_range = either(size > int{format.largest}, format.largest, size);
  const Word normal = (in_range - float16_rebias) >> float16_dropped_bits;
  const Word not_finite = float16_infinity | (word >> float16_dropped_bits & float16_fraction);
  const Word bits = either(is_tiny, subnormal, either(size >= int{infinity}, not_finite, normal));
  return static_cast<HalfBits>((word & sign_bit) >> 16 | bits);
}

/// A block at a time, so that one NaN slows little.
template <auto convert_numbers, auto convert_any, class From, class To>
void convert_in_blocks(const From* from, Index count, To* to) {
  constexpr Index block = 16 * float16_run;
  for (Index first = 0; first < count; first += block) {
    const Index end = std::min(count, first + block);
    const Index whole = (end - first) / float16_run * float16_run;
    const bool is_done = whole > 0 && convert_numbers(from + first, whole, to + first);
    for (Index i = is_done ? first + whole : first; i < end; ++i) to[i] = convert_any(from[i]);
  }
}

bool are_normal_or_zero(std::span<const Word> words, const ElementFormat& format) {
  const Word least = format.least_normal;
  const Word span = format.largest - least;
  Word others = 0;
  for (const Word word : words) others |= magnitude(word) - least <= span ? 0 : magnitude(word);
  return others == 0;
}

}  // namespace

std::string_view name_of(Element element) { return format_of(element).name; }

Element element_named(std::string_view name) {
  using enum Element;
  static const std::map<std::string, Element> spellings{
      {"float32", float32},   {"fp32", float32},  {"f32", float32},     {"float", float32},
      {"bfloat16", bfloat16}, {"bf16", bfloat16}, {"float16", float16}, {"fp16", float16},
      {"f16", float16},       {"half", float16}};
  // What follows the last dot, as in torch.bfloat16 and np.float16.
  std::string bare(name.substr(name.rfind('.') + 1));
  for (char& letter : bare) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto found = spellings.find(bare);
  if (found != spellings.end()) return found->second;
  throw InputError(
      fmt::format("unknown dtype '{:.100}'; the choices are {}", name, join(names_of(all_elements), ", ")));
}

std::vector<std::string> names_of(std::span<const Element> elements) {
  std::vector<std::string> names;
  for (const Element element : elements) names.emplace_back(name_of(element));
  return names;
}

Word word_of_integer(std::int64_t integer) {
  constexpr auto most = static_cast<std::int64_t>(max_integer_cell);
  if (integer < -most || integer > most)
    throw InputError("the position " + std::to_string(integer) + " is past the limit of 2^24");
  return word_of(static_cast<float>(integer));
}

Word word_from_half(HalfBits bits, Element element) {
  return element == Element::bfloat16 ? from_bfloat16(bits) : from_float16(bits);
}

HalfBits half_from_word(Word word, Element element) {
  return element == Element::bfloat16 ? to_bfloat16(word) : to_float16(word);
}

void words_from_halves(const HalfBits* bits, Index count, Element element, Word* words) {
  if (element == Element::bfloat16) {
    for (Index i = 0; i < count; ++i) words[i] = from_bfloat16(bits[i]);
  } else {
    convert_in_blocks<widen_float16_numbers, from_float16>(bits, count, words);
  }
}

void halves_from_words(const Word* words, Index count, Element element, HalfBits* bits) {
  if (element == Element::bfloat16) {
    for (Index i = 0; i < count; ++i) bits[i] = to_bfloat16(words[i]);
  } else {
    convert_in_blocks<narrow_float16_numbers, to_float16>(words, count, bits);
  }
}

void cut_to(std::span<Word> words, Element element) {
  if (!is_half(element)) return;
  if (element == Element::bfloat16 || are_normal_or_zero(words, format_of(element))) {
    const Word kept = ~(format_of(element).word_step() - 1);
    for (Word& word : words) word &= kept;
  } else {
    for (Word& word : words) word = from_float16(to_float16(word));
  }
}

}  // namespace kernlaw
