// The table of dtypes, the properties that code may ask of one, and a cell's bits in each.
// In a Tensor every cell is the float32 word of its value.
#pragma once

#include <span>
#include <string>

#include "core/word.hpp"
#include "kernlaw/call.hpp"

namespace kernlaw {

/// One row of kernlaw/dtypes.def, and the constants that follow from it.
struct DType {
  enum class Class : std::uint8_t { floating, integer, truth };
  /// How infinity and NaN are encoded.
  enum class Specials : std::uint8_t {
    ieee,      // The top exponent is theirs: infinity with a fraction of 0, and otherwise NaN.
    nan_only,  // There is no infinity, and NaN has every exponent and fraction bit set.
    none,      // Every code is a number.
  };
  /// What a result past the largest value becomes.
  enum class Overflow : std::uint8_t { infinity, nan, saturate, wrap };

  std::string_view name;
  int bits;
  Class kind;
  int exponent_bits;
  int fraction_bits;
  Specials specials;
  Overflow overflow;
  /// The codes in the headers of the files that numpy.save and safetensors write.
  std::string_view npy_code;
  std::string_view safetensors_code;
  /// Separated by spaces.
  std::string_view other_names;

  Index bytes = (bits + 7) / 8;
  /// As float32 words: the least subnormal, the least normal and the largest finite value. 0 unless it is a
  /// float, as is all that follows.
  Word least = kind == Class::floating ? power_of_two_word(least_exponent()) : 0;
  Word least_normal = kind == Class::floating ? power_of_two_word(min_exponent()) : 0;
  Word largest = kind == Class::floating ? power_of_two_word(max_exponent() + 1) -
                                               word_step() * (specials == Specials::nan_only ? 2 : 1)
                                         : 0;

  constexpr int bias() const { return (1 << exponent_bits) / 2 - 1; }
  constexpr int max_exponent() const { return specials == Specials::ieee ? bias() : bias() + 1; }
  constexpr int min_exponent() const { return 1 - bias(); }
  /// The exponent of the least subnormal.
  constexpr int least_exponent() const { return min_exponent() - fraction_bits; }
  constexpr int precision() const { return fraction_bits + 1; }
  /// From one normal value's float32 word to the next one's.
  constexpr Word word_step() const { return smallest_normal >> fraction_bits; }
};

/// In the order of Element.
inline constexpr std::array dtype_table{
#define DTYPE(name, bits, kind, exponent_bits, fraction_bits, specials, overflow, ...) \
  DType{#name,                                                                         \
        bits,                                                                          \
        DType::Class::kind,                                                            \
        exponent_bits,                                                                 \
        fraction_bits,                                                                 \
        DType::Specials::specials,                                                     \
        DType::Overflow::overflow,                                                     \
        __VA_ARGS__},
#include "kernlaw/dtypes.def"
#undef DTYPE
};

constexpr const DType& dtype_of(Element dtype) { return dtype_table[static_cast<std::size_t>(dtype)]; }

/// The type of a run that names none. Labels and files leave its name out.
inline constexpr Element default_dtype = Element::float32;
/// The type in which every step and sum is taken to be done.
inline constexpr Element accumulator_dtype = Element::float32;
/// The types of the bit-exact operations and of impl. Formulas take any float.
inline constexpr std::array bit_exact_dtypes{Element::float32, Element::bfloat16, Element::float16};

constexpr bool is_float(Element dtype) { return dtype_of(dtype).kind == DType::Class::floating; }
constexpr bool is_integer(Element dtype) { return dtype_of(dtype).kind == DType::Class::integer; }
/// A float that is narrower than the accumulator, so that storing a result rounds it once more.
constexpr bool is_narrow_float(Element dtype) {
  return is_float(dtype) && dtype_of(dtype).bits < dtype_of(accumulator_dtype).bits;
}
/// A float that overflows where the accumulator is far from doing so.
constexpr bool has_short_range(Element dtype) {
  return is_float(dtype) && dtype_of(dtype).max_exponent() < dtype_of(accumulator_dtype).max_exponent();
}
/// It has so few codes that one tensor can hold them all.
constexpr bool is_enumerable(Element dtype) { return dtype_of(dtype).bits <= 16; }
constexpr bool has_bit_exact_operations(Element dtype) {
  return std::ranges::count(bit_exact_dtypes, dtype) > 0;
}

/// Whether NumPy has the type without ml_dtypes. The names of its own are a class and a width.
bool numpy_has(const DType& format);

/// The types that a run, or a formula's tensor of values, may have.
std::vector<Element> float_dtypes();
/// The first type whose row `matches`.
std::optional<Element> find_dtype(const std::function<bool(const DType&)>& matches);
/// Takes "bf16", "fp16", "half", "torch.bfloat16" and their like. Throws InputError, which lists the floats.
Element float_dtype_named(std::string_view name);
/// The same, and the exact name of any other type.
Element dtype_named(std::string_view name);
std::vector<std::string> names_of(std::span<const Element> dtypes);

/// An integer cell is held as a float32, so it is at most this in magnitude.
inline constexpr Index max_integer_cell = Index{1} << 24;
/// Throws InputError past that limit.
Word word_of_integer(std::int64_t integer);

/// The float32 word of a float's cell. A NaN keeps its payload, and stays signalling. Bits beyond the type's
/// width are ignored.
Word word_from_bits(Word bits, Element dtype);
/// The reverse. A word that is no value of the type is cut toward zero, and poison_word gives its poison.
Word bits_from_word(Word word, Element dtype);
/// The same for consecutive cells in memory, of any type. The finite words must be values of the type.
void words_from_cells(const void* cells, Index count, Element dtype, Word* words);
void cells_from_words(const Word* words, Index count, Element dtype, void* cells);

/// A float's next value toward zero, or the word itself if it is one. This is no rounding of a result.
inline Word cut_to(Word word, Element dtype) {
  return is_narrow_float(dtype) ? word_from_bits(bits_from_word(word, dtype), dtype) : word;
}
void cut_to(std::span<Word> words, Element dtype);
bool is_value_of(Element dtype, Word word);

/// What lies around inputs, around results, and in results not yet written, as values of one float type.
struct Sentinels {
  Word guard;
  Word result_guard;
  Word poison;
};

/// They are three signalling NaNs where the type has as many. With two fraction bits it has only one of each
/// sign, for the guard and the poison. The result guard is then a rare number, because a kernel that runs
/// past its input may turn that guard into any NaN, and its store past the result must still change
/// something.
constexpr Sentinels sentinels_of(Element dtype) {
  const DType& format = dtype_of(dtype);
  const Word kept = ~(format.word_step() - 1);
  if (format.fraction_bits > 2) return {guard_word & kept, result_guard_word & kept, poison_word & kept};
  const Word signalling = infinity | format.word_step();
  return {.guard = signalling,
          .result_guard = sign_bit | format.least_normal | format.word_step(),
          .poison = sign_bit | signalling};
}

}  // namespace kernlaw
