#include "core/dtype.hpp"

#include <fmt/format.h>

#include <cctype>
#include <sstream>

#include "core/simd/float16.hpp"
#include "core/text.hpp"

namespace kernlaw {
namespace {

/// The table can state more than the conversions below, the oracle's rounding and the sentinels implement.
constexpr bool is_implemented(const DType& format) {
  if (format.kind != DType::Class::floating) return format.kind == DType::Class::integer && format.bits == 64;
  return format.specials == DType::Specials::ieee && format.overflow == DType::Overflow::infinity &&
         format.bits == 1 + format.exponent_bits + format.fraction_bits && format.exponent_bits <= 8 &&
         format.fraction_bits >= 2 && (format.bits == 8 || format.bits == 16 || format.bits == 32);
}
static_assert(std::ranges::all_of(dtype_table, is_implemented));

constexpr Word either(bool first, Word a, Word b) {
  const Word mask = -static_cast<Word>(first);
  return (a & mask) | (b & ~mask);
}

/// One type's conversions. They have no branches, so that loops over them are vectorised. Their float
/// arithmetic is exact and meets no subnormal that matters, so the floating-point mode cannot change it.
template <Element dtype>
struct Codec {
  static constexpr DType format = dtype_of(dtype);
  using Cell = std::tuple_element_t<std::countr_zero(format.bytes),
                                    std::tuple<std::uint8_t, std::uint16_t, std::uint32_t, std::int64_t>>;

  static constexpr int missing_bits = 32 - format.bits;
  static constexpr int dropped_bits = 23 - format.fraction_bits;
  static constexpr Word fraction = (1U << format.fraction_bits) - 1;
  static constexpr Word top_exponent = ((1U << format.exponent_bits) - 1) << format.fraction_bits;
  /// The difference between float32's exponent field and the type's, for one value.
  static constexpr Word rebias = (127 - format.bias()) * smallest_normal;

  static Word widen(Cell cell) {
    if constexpr (is_integer(dtype)) {
      return word_of(static_cast<float>(cell));
    } else if constexpr (!has_short_range(dtype)) {
      return Word{cell} << missing_bits;
    } else {
      const auto size = static_cast<std::int32_t>(cell & (top_exponent | fraction));
      const Word subnormal = word_of(static_cast<float>(size) * float_of(format.least));
      const Word other =
          (static_cast<Word>(size) << dropped_bits) + rebias + either(size >= int{top_exponent}, rebias, 0);
      return (Word{cell} << missing_bits & sign_bit) | either(size <= int{fraction}, subnormal, other);
    }
  }

  static Cell narrow(Word word) {
    if constexpr (is_integer(dtype)) {
      return static_cast<Cell>(float_of(word));
    } else if constexpr (!has_short_range(dtype)) {
      return static_cast<Cell>(word >> missing_bits);
    } else {
      const auto size = static_cast<std::int32_t>(magnitude(word));
      const bool is_tiny = size < int{format.least_normal};
      constexpr float per_least = float_of(power_of_two_word(-format.least_exponent()));
      const auto subnormal = static_cast<std::int32_t>(float_of(either(is_tiny, size, 0)) * per_least);
      const Word normal = (either(size > int{format.largest}, format.largest, size) - rebias) >> dropped_bits;
      const Word not_finite = top_exponent | (word >> dropped_bits & fraction);
      const Word bits = either(is_tiny, subnormal, either(size >= int{infinity}, not_finite, normal));
      return static_cast<Cell>((word & sign_bit) >> missing_bits | bits);
    }
  }
};

/// Calls visit(codec) with the type's Codec.
template <class Visit>
auto with_codec(Element dtype, Visit visit) {
  switch (dtype) {
#define DTYPE(name, ...) \
  case Element::name:    \
    return visit(Codec<Element::name>());
#include "kernlaw/dtypes.def"
#undef DTYPE
  }
  throw std::logic_error("a dtype is not in the table");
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

/// Processors have instructions for this one.
using Float16Codec = Codec<Element::float16>;

bool are_normal_or_zero(std::span<const Word> words, const DType& format) {
  const Word least = format.least_normal;
  const Word span = format.largest - least;
  Word others = 0;
  for (const Word word : words) others |= magnitude(word) - least <= span ? 0 : magnitude(word);
  return others == 0;
}

}  // namespace

std::string_view name_of(Element dtype) { return dtype_of(dtype).name; }

bool numpy_has(const DType& format) {
  return format.name ==
         fmt::format("{}{}", format.kind == DType::Class::floating ? "float" : "int", format.bits);
}

std::vector<Element> float_dtypes() {
  std::vector<Element> dtypes;
  for (std::size_t row = 0; row < dtype_table.size(); ++row) {
    if (is_float(static_cast<Element>(row))) dtypes.push_back(static_cast<Element>(row));
  }
  return dtypes;
}

std::optional<Element> find_dtype(const std::function<bool(const DType&)>& matches) {
  const auto row = std::ranges::find_if(dtype_table, matches) - dtype_table.begin();
  return row < std::ssize(dtype_table) ? std::optional(static_cast<Element>(row)) : std::nullopt;
}

Element float_dtype_named(std::string_view name) {
  // What follows the last dot, as in torch.bfloat16 and np.float16.
  std::string bare(name.substr(name.rfind('.') + 1));
  for (char& letter : bare) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const std::optional<Element> found = find_dtype([&](const DType& row) {
    std::istringstream others{std::string(row.other_names)};
    for (std::string other; others >> other;) {
      if (other == bare) return true;
    }
    return row.name == bare;
  });
  if (found && is_float(*found)) return *found;
  throw InputError(
      fmt::format("unknown dtype '{:.100}'; the choices are {}", name, join(names_of(float_dtypes()), ", ")));
}

Element dtype_named(std::string_view name) {
  const std::optional<Element> found = find_dtype([&](const DType& row) { return row.name == name; });
  return found ? *found : float_dtype_named(name);
}

std::vector<std::string> names_of(std::span<const Element> dtypes) {
  std::vector<std::string> names;
  for (const Element dtype : dtypes) names.emplace_back(name_of(dtype));
  return names;
}

Word word_of_integer(std::int64_t integer) {
  constexpr auto most = static_cast<std::int64_t>(max_integer_cell);
  if (integer < -most || integer > most)
    throw InputError("the position " + std::to_string(integer) + " is past the limit of 2^24");
  return word_of(static_cast<float>(integer));
}

Word word_from_bits(Word bits, Element dtype) {
  return with_codec(dtype, [bits]<class C>(C) { return C::widen(static_cast<typename C::Cell>(bits)); });
}

Word bits_from_word(Word word, Element dtype) {
  // Cut to two fraction bits, poison_word would be infinity.
  if (word == poison_word) word = sentinels_of(dtype).poison;
  return with_codec(dtype, [word]<class C>(C) { return static_cast<Word>(C::narrow(word)); });
}

void words_from_cells(const void* cells, Index count, Element dtype, Word* words) {
  with_codec(dtype, [=]<class C>(C) {
    const auto* from = static_cast<const typename C::Cell*>(cells);
    if constexpr (std::is_same_v<C, Float16Codec>) {
      convert_in_blocks<widen_float16_numbers, C::widen>(from, count, words);
    } else {
      for (Index i = 0; i < count; ++i) words[i] = C::widen(from[i]);
    }
  });
}

void cells_from_words(const Word* words, Index count, Element dtype, void* cells) {
  with_codec(dtype, [=]<class C>(C) {
    auto* to = static_cast<typename C::Cell*>(cells);
    if constexpr (std::is_same_v<C, Float16Codec>) {
      convert_in_blocks<narrow_float16_numbers, C::narrow>(words, count, to);
    } else {
      for (Index i = 0; i < count; ++i) to[i] = C::narrow(words[i]);
    }
  });
}

void cut_to(std::span<Word> words, Element dtype) {
  if (!is_narrow_float(dtype)) return;
  if (!has_short_range(dtype) || are_normal_or_zero(words, dtype_of(dtype))) {
    const Word kept = ~(dtype_of(dtype).word_step() - 1);
    for (Word& word : words) word &= kept;
    return;
  }
  with_codec(dtype, [words]<class C>(C) {
    for (Word& word : words) word = C::widen(C::narrow(word));
  });
}

bool is_value_of(Element dtype, Word word) {
  if (is_float(dtype)) return cut_to(word, dtype) == word;
  return magnitude(word) <= word_of(float{max_integer_cell}) &&
         word_of(static_cast<float>(static_cast<std::int64_t>(float_of(word)))) == word;
}

}  // namespace kernlaw
