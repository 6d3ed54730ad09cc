#include "core/dtype.hpp"

#include <fmt/format.h>

#include <cctype>
#include <sstream>

#include "core/advice.hpp"
#include "core/simd/float16.hpp"
#include "core/text.hpp"

namespace kernlaw {
namespace {

constexpr Word either(bool first, Word a, Word b) {
  const Word mask = -static_cast<Word>(first);
  return (a & mask) | (b & ~mask);
}

template <Element dtype>
using CellOf = std::tuple_element_t<std::countr_zero(dtype_of(dtype).bytes),
                                    std::tuple<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>>;

/// An IEEE type's conversions. They have no branches, so that loops over them are vectorised. Their float
/// arithmetic is exact and meets no subnormal that matters, so the floating-point mode cannot change it.
template <Element dtype>
struct IeeeCodec {
  static constexpr DType format = dtype_of(dtype);
  using Cell = CellOf<dtype>;

  static constexpr int missing_bits = 32 - format.bits;
  static constexpr int dropped_bits = 23 - format.fraction_bits;
  static constexpr Word fraction = (1U << format.fraction_bits) - 1;
  static constexpr Word top_exponent = ((1U << format.exponent_bits) - 1) << format.fraction_bits;
  /// The difference between float32's exponent field and the type's, for one value.
  static constexpr Word rebias = (127 - format.bias()) * smallest_normal;

  static Word widen(Cell cell) {
    if constexpr (!has_short_range(dtype)) {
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
    if constexpr (!has_short_range(dtype)) {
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

/// The conversions of a float that has no infinity, and fits in a byte.
template <Element dtype>
struct FiniteCodec {
  static constexpr DType format = dtype_of(dtype);
  using Cell = std::uint8_t;

  static constexpr Word sign = format.is_signed ? 1U << (format.bits - 1) : 0;
  static constexpr Word nan = format.specials == DType::Specials::nan_for_zero ? sign
                              : format.loses_last_fraction()                   ? sign - 1
                                                                               : 0xff;

  /// A byte with more bits than the type has counts as NaN.
  static constexpr Word word_at(Word code) {
    const Word own_sign = (code & sign) != 0 ? sign_bit : 0;
    if (code == nan || code >> format.bits != 0) return quiet_nan;
    const Word size = code & ~sign;
    if (size == nan) return own_sign | quiet_nan;
    const auto field = static_cast<int>(size >> format.fraction_bits);
    if (field == 0 && format.has_zero())
      return own_sign | word_of(static_cast<float>(size) * float_of(format.least));
    return own_sign | (power_of_two_word(field - format.bias()) +
                       size % (1U << format.fraction_bits) * format.word_step());
  }
  static constexpr auto words = [] {
    std::array<Word, 256> all{};
    for (Word code = 0; code < all.size(); ++code) all[code] = word_at(code);
    return all;
  }();

  static Word widen(Cell cell) { return words[cell]; }

  static Cell narrow(Word word) {
    const Word own_sign = has_sign(word) ? sign : 0;
    if (is_nan(word)) return static_cast<Cell>(nan | own_sign);
    const Word size = std::min(magnitude(word), format.largest);
    const Word code = format.has_zero() && size < format.least_normal
                          ? static_cast<Word>(float_of(size) / float_of(format.least))
                          : (size + (format.bias() - 127) * smallest_normal) / format.word_step();
    return static_cast<Cell>((code | own_sign) == nan ? 0 : code | own_sign);
  }
};

template <Element dtype>
struct IntegerCodec {
  using Cell = CellOf<dtype>;
  using Value = std::conditional_t<dtype_of(dtype).is_signed, std::make_signed_t<Cell>, Cell>;

  static Word widen(Cell cell) {
    const auto value = static_cast<Value>(cell);
    return sizeof(Cell) < sizeof(Word) ? word_of(static_cast<float>(value)) : word_of_integer(value);
  }
  static Cell narrow(Word word) {
    using Wide = std::conditional_t<sizeof(Cell) < sizeof(Word), std::int32_t, std::int64_t>;
    return static_cast<Cell>(
        static_cast<Wide>(float_of(word == poison_word ? sentinels_of(dtype).poison : word)));
  }
};

template <Element dtype>
using Codec = std::conditional_t<
    is_integer(dtype), IntegerCodec<dtype>,
    std::conditional_t<dtype_of(dtype).has_infinity(), IeeeCodec<dtype>, FiniteCodec<dtype>>>;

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
  return format.kind == DType::Class::floating ? format.name == fmt::format("float{}", format.bits)
                                               : format.kind != DType::Class::pair;
}

std::vector<Element> all_dtypes() {
  std::vector<Element> dtypes;
  for (std::size_t row = 0; row < dtype_table.size(); ++row) dtypes.push_back(static_cast<Element>(row));
  return dtypes;
}

std::vector<Element> float_dtypes() {
  std::vector<Element> dtypes = all_dtypes();
  std::erase_if(dtypes, std::not_fn(is_run_dtype));
  return dtypes;
}

std::optional<Element> find_dtype(const std::function<bool(const DType&)>& matches) {
  const auto row = std::ranges::find_if(dtype_table, matches) - dtype_table.begin();
  return row < std::ssize(dtype_table) ? std::optional(static_cast<Element>(row)) : std::nullopt;
}

std::string ambiguity_of(const std::string& name) {
  const std::string family = name.starts_with("fp")  ? "float" + name.substr(2)
                             : name.starts_with('e') ? "_" + name
                                                     : name;
  std::vector<std::string> candidates = names_of(all_dtypes());
  std::erase_if(candidates, [&](const std::string& each) { return each.find(family) == std::string::npos; });
  if (family.size() < 5 || candidates.size() < 2) return "";
  return fmt::format("the type '{}' is ambiguous; it may be {}", name, join(candidates, ", "));
}

Element dtype_named(std::string_view name) {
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
  if (found) return *found;
  if (const std::string ambiguity = ambiguity_of(bare); !ambiguity.empty()) throw InputError(ambiguity);
  throw InputError(
      fmt::format("unknown dtype '{:.100}'; the choices are {}", name, join(names_of(all_dtypes()), ", ")));
}

Element float_dtype_named(std::string_view name) {
  const Element dtype = dtype_named(name);
  if (is_run_dtype(dtype)) return dtype;
  throw InputError(fmt::format("a whole run cannot be of {}; {} gives it to single tensors of a formula",
                               name_of(dtype), advise("dtype-of")));
}

std::vector<std::string> names_of(std::span<const Element> dtypes) {
  std::vector<std::string> names;
  for (const Element dtype : dtypes) names.emplace_back(name_of(dtype));
  return names;
}

Word word_of_integer(std::int64_t integer) {
  constexpr auto most = static_cast<std::int64_t>(max_integer_cell);
  // 2^24 + 1 would round to the limit, and 2^63 - 1 past int64.
  if (integer == most + 1 || integer == -most - 1) integer += integer / most;
  return word_of(std::min(static_cast<float>(integer), 0x1.fffffep62F));
}

std::pair<float, float> limits_of(Element dtype) {
  const DType& format = dtype_of(dtype);
  const float largest = float_of(format.largest);
  if (is_float(dtype)) return {format.is_signed ? -largest : float_of(format.least), largest};
  if (format.kind == DType::Class::truth) return {0, 1};
  if (format.bits > 24) return {-float{max_integer_cell}, float{max_integer_cell}};
  const auto codes = static_cast<float>(1 << format.bits);
  return format.is_signed ? std::pair(-codes / 2, codes / 2 - 1) : std::pair(0.0F, codes - 1);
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
  if (dtype_of(dtype).has_infinity() &&
      (!has_short_range(dtype) || are_normal_or_zero(words, dtype_of(dtype)))) {
    const Word kept = ~(dtype_of(dtype).word_step() - 1);
    for (Word& word : words) word &= kept;
    return;
  }
  with_codec(dtype, [words]<class C>(C) {
    for (Word& word : words) word = C::widen(C::narrow(word));
  });
}

bool is_value_of(Element dtype, Word word) {
  if (is_float(dtype)) return cut_to(word, dtype) == word && (!is_nan(word) || dtype_of(dtype).has_nan());
  const auto [least, most] = limits_of(dtype);
  const float value = float_of(word);
  return least <= value && value <= most &&
         word_of(static_cast<float>(static_cast<std::int64_t>(value))) == word;
}

}  // namespace kernlaw
