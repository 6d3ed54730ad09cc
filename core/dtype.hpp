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
  /// A `pair` is a byte that holds two values of float4_e2m1fn, the first in its low half.
  enum class Class : std::uint8_t { floating, integer, truth, pair };
  /// How infinity and NaN are encoded.
  enum class Specials : std::uint8_t {
    ieee,          // The top exponent is theirs: infinity with a fraction of 0, and otherwise NaN.
    nan_only,      // There is no infinity, and NaN has every exponent and fraction bit set.
    nan_for_zero,  // There is no infinity, NaN has the code of -0, and the bias is one more than usual.
    none,          // Every code is a number.
  };

  std::string_view name;
  int bits;
  Class kind;
  bool is_signed;
  int exponent_bits;
  int fraction_bits;
  Specials specials;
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
  Word largest = kind == Class::floating
                     ? power_of_two_word(max_exponent() + 1) - word_step() * (loses_last_fraction() ? 2 : 1)
                     : 0;

  constexpr bool has_infinity() const { return specials == Specials::ieee; }
  constexpr bool has_nan() const { return specials != Specials::none; }
  /// A float with no fraction is a power of two, and has no subnormals.
  constexpr bool has_zero() const { return kind != Class::floating || fraction_bits > 0; }
  constexpr bool loses_last_fraction() const { return specials == Specials::nan_only && has_zero(); }
  constexpr int bias() const {
    return (1 << exponent_bits) / 2 - (specials == Specials::nan_for_zero ? 0 : 1);
  }
  constexpr int max_exponent() const {
    return (1 << exponent_bits) - (has_infinity() || !has_zero() ? 2 : 1) - bias();
  }
  constexpr int min_exponent() const { return (has_zero() ? 1 : 0) - bias(); }
  /// The exponent of the least subnormal.
  constexpr int least_exponent() const { return min_exponent() - fraction_bits; }
  constexpr int precision() const { return fraction_bits + 1; }
  /// From one normal value's float32 word to the next one's.
  constexpr Word word_step() const { return smallest_normal >> fraction_bits; }
};

/// In the order of Element.
inline constexpr std::array dtype_table{
// C++ has the name `bool` for itself.
#define DTYPE(name, bits, kind, is_signed, exponent_bits, fraction_bits, specials, ...) \
  DType{DType::Class::kind == DType::Class::truth ? "bool" : #name,                     \
        bits,                                                                           \
        DType::Class::kind,                                                             \
        is_signed,                                                                      \
        exponent_bits,                                                                  \
        fraction_bits,                                                                  \
        DType::Specials::specials,                                                      \
        __VA_ARGS__},
#include "kernlaw/dtypes.def"
#undef DTYPE
};

constexpr const DType& dtype_of(Element dtype) { return dtype_table[static_cast<std::size_t>(dtype)]; }

/// The type of a run that names none. Labels and files leave its name out.
inline constexpr Element default_dtype = Element::float32;
/// The type in which every step and sum is taken to be done.
inline constexpr Element accumulator_dtype = Element::float32;
/// The types of the bit-exact operations and of impl.
inline constexpr std::array bit_exact_dtypes{Element::float32, Element::bfloat16, Element::float16};

constexpr bool is_float(Element dtype) { return dtype_of(dtype).kind == DType::Class::floating; }
/// Its cells are held as whole numbers. Those of a pair are its bytes.
constexpr bool is_integer(Element dtype) { return !is_float(dtype); }
constexpr bool is_pair(Element dtype) { return dtype_of(dtype).kind == DType::Class::pair; }
/// The type of each value in a pair.
inline constexpr Element paired_dtype = Element::float4_e2m1fn;
/// A quantiser's type. No kernel keeps more precision than such a type has, as one may in place of 16 bits.
constexpr bool is_quantised(Element dtype) { return is_integer(dtype) || dtype_of(dtype).bits <= 8; }
/// A float with a sign and a zero, of at least a byte. A whole run may have such a type.
constexpr bool is_run_dtype(Element dtype) {
  return is_float(dtype) && dtype_of(dtype).is_signed && dtype_of(dtype).bits >= 8;
}
/// An 8-bit float that a matrix unit takes.
constexpr bool is_fp8_dtype(Element dtype) { return is_run_dtype(dtype) && is_quantised(dtype); }
/// A float that is narrower than the accumulator, so that storing a result rounds it once more.
constexpr bool is_narrow_float(Element dtype) {
  return is_float(dtype) && dtype_of(dtype).bits < dtype_of(accumulator_dtype).bits;
}
/// A float that overflows where the accumulator is far from doing so.
constexpr bool has_short_range(Element dtype) {
  return is_float(dtype) && dtype_of(dtype).max_exponent() < dtype_of(accumulator_dtype).max_exponent();
}
/// float16, whose overflow and underflow have freedoms of their own.
constexpr bool is_short_half(Element dtype) { return has_short_range(dtype) && !is_quantised(dtype); }
/// It has so few codes that one tensor can hold them all.
constexpr bool is_enumerable(Element dtype) { return dtype_of(dtype).bits <= 16; }
constexpr bool has_bit_exact_operations(Element dtype) {
  return std::ranges::count(bit_exact_dtypes, dtype) > 0;
}

/// Whether NumPy has the type without ml_dtypes. The names of its own are a class and a width.
bool numpy_has(const DType& format);

std::vector<Element> all_dtypes();
/// The types that a run may have.
std::vector<Element> float_dtypes();
/// The first type whose row `matches`.
std::optional<Element> find_dtype(const std::function<bool(const DType&)>& matches);
/// For a name of several types, such as fp8 or e4m3, a message that lists them. Otherwise empty.
std::string ambiguity_of(const std::string& name);
/// Takes "bf16", "fp16", "half", "torch.bfloat16" and their like. Throws InputError, which lists the choices.
Element dtype_named(std::string_view name);
/// The same, for the type of a run.
Element float_dtype_named(std::string_view name);
std::vector<std::string> names_of(std::span<const Element> dtypes);

/// An integer cell is held as a float32, so a valid one is at most this in magnitude.
inline constexpr Index max_integer_cell = Index{1} << 24;
/// Exact up to that limit. A larger integer, as in a wrong answer, gives a word that is past the limit too.
Word word_of_integer(std::int64_t integer);

/// The least and the largest finite value that a cell may have.
std::pair<float, float> limits_of(Element dtype);

/// The float32 word of a cell. A NaN keeps its payload, and stays signalling. Bits beyond the type's
/// width are ignored.
Word word_from_bits(Word bits, Element dtype);
/// The reverse. A word that is no value of the type is cut toward zero, and poison_word gives its poison.
Word bits_from_word(Word word, Element dtype);
/// The same for consecutive cells in memory, of any type. The finite words must be values of the type.
void words_from_cells(const void* cells, Index count, Element dtype, Word* words);
void cells_from_words(const Word* words, Index count, Element dtype, void* cells);

/// A float's next value toward zero, or the word itself if it is one. What a type lacks becomes its nearest
/// in magnitude. This is no rounding of a result.
inline Word cut_to(Word word, Element dtype) {
  return is_narrow_float(dtype) ? word_from_bits(bits_from_word(word, dtype), dtype) : word;
}
void cut_to(std::span<Word> words, Element dtype);
bool is_value_of(Element dtype, Word word);

/// The two values in a cell of float4_e2m1fn_x2, and the reverse.
inline std::array<Word, 2> halves_of_pair(Word pair) {
  const auto byte = static_cast<Word>(float_of(pair));
  return {word_from_bits(byte % 16, paired_dtype), word_from_bits(byte / 16, paired_dtype)};
}
inline Word pair_of(Word first, Word second) {
  return word_of(static_cast<float>(bits_from_word(first, paired_dtype) % 16 +
                                    bits_from_word(second, paired_dtype) % 16 * 16));
}

/// What lies around inputs, around results, and in results not yet written, as values of one type.
struct Sentinels {
  Word guard;
  Word result_guard;
  Word poison;
};

/// They are three signalling NaNs where the type has as many. A float with fewer has NaN for the guard and
/// the poison. The result guard is then a rare number, because a kernel that runs past its input may turn
/// that guard into any NaN, and its store past the result must still change something. An integer's are
/// large.
constexpr Sentinels sentinels_of(Element dtype) {
  const DType& format = dtype_of(dtype);
  if (is_integer(dtype)) {
    const auto topped_by = [&](std::uint64_t top) {
      return word_of(static_cast<float>(top << 48 >> (64 - format.bits)));
    };
    return {topped_by(0x7565), topped_by(0x365a), topped_by(0x5bad)};
  }
  const Word kept = ~(format.word_step() - 1);
  if (format.bits > 8) return {guard_word & kept, result_guard_word & kept, poison_word & kept};
  const Word nan = format.has_infinity() ? infinity | format.word_step() : quiet_nan;
  const bool has_two_nans = format.has_infinity() || format.loses_last_fraction();
  return {.guard = nan,
          .result_guard = format.is_signed ? sign_bit | (format.least_normal + format.word_step())
                                           : power_of_two_word(-101),
          .poison = has_two_nans ? sign_bit | nan : nan};
}

/// Whether no right kernel stores the type's poison, so that a cell which holds it was never written. In
/// other types such a cell is just a wrong one.
constexpr bool has_own_poison(Element dtype) {
  return dtype_of(dtype).has_infinity() || dtype_of(dtype).bits >= 32;
}

}  // namespace kernlaw
