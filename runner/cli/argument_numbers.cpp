#include "runner/cli/argument_numbers.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <utility>

#include "core/advice.hpp"
#include "core/dtype.hpp"
#include "core/operations.hpp"
#include "core/text.hpp"
#include "core/word.hpp"
#include "oracle/arithmetic/rounding.hpp"

namespace kernlaw {
namespace {

InputError not_a_number(std::string_view text) {
  return InputError{
      excerpt(text) +
      " is not a number such as 0.1, 1e-8, 9/10 or 0x3dcccccd, a list, or a .npy or .safetensors file"};
}

InputError too_many_bits(std::string_view text) {
  return InputError{excerpt(text) + " is past the limit of 4,096 bits in a numerator or denominator"};
}

bool take(std::string_view& rest, std::string_view one_of) {
  const bool found = !rest.empty() && one_of.find(rest.front()) != std::string_view::npos;
  if (found) rest.remove_prefix(1);
  return found;
}

bool take_minus(std::string_view& rest) { return !take(rest, "+") && take(rest, "-"); }

std::string_view take_digits(std::string_view& rest) {
  const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789"));
  rest.remove_prefix(digits.size());
  return digits;
}

std::optional<Word> hex_word(std::string_view text, Element dtype) {
  if (!text.starts_with("0x") && !text.starts_with("0X")) return std::nullopt;
  const char* end = text.data() + text.size();
  Word bits = 0;
  // Fewer digits could be meant as a whole number, such as 0x10 for 16.
  if (text.size() != 2 + 2 * dtype_of(dtype).bytes ||
      std::from_chars(text.data() + 2, end, bits, 16).ptr != end) {
    throw InputError(fmt::format(
        "{} is not a {}'s bits in hex, which have {} digits, such as {}{}", excerpt(text), name_of(dtype),
        std::array{"two", "four", "eight"}.at(std::countr_zero(dtype_of(dtype).bytes)), hex(one, dtype),
        text.size() == 6 && dtype == default_dtype ? "; a 16-bit tensor needs " + advise("dtype") : ""));
  }
  return word_from_bits(bits, dtype);
}

/// A decimal or a fraction: digits * 10^exponent / denominator.
struct Written {
  bool negative = false;
  /// With no zero at either end, so empty for zero.
  std::string digits;
  std::int64_t exponent = 0;
  mpz_class denominator = 1;

  /// Only for an exponent that is known to be small.
  Rational magnitude() const {
    if (digits.empty()) return 0;
    mpz_class power;
    mpz_ui_pow_ui(power.get_mpz_t(), 10, std::abs(exponent));
    const mpz_class whole(digits, 10);
    Rational value =
        exponent < 0 ? Rational(whole, denominator * power) : Rational(whole * power, denominator);
    value.canonicalize();
    return value;
  }
};

bool fits(const mpz_class& number) { return mpz_sizeinbase(number.get_mpz_t(), 2) <= max_number_bits; }

std::int64_t take_exponent(std::string_view& rest, std::string_view text) {
  // Far past any exponent that matters, and past the length of any text.
  constexpr std::int64_t saturated = std::int64_t{1} << 40;
  const bool negative = take_minus(rest);
  const std::string_view digits = take_digits(rest);
  if (digits.empty()) throw not_a_number(text);
  std::int64_t exponent = 0;
  for (const char digit : digits) exponent = std::min(saturated, exponent * 10 + (digit - '0'));
  return negative ? -exponent : exponent;
}

Written parse_written(std::string_view text) {
  std::string_view rest = text;
  Written number{take_minus(rest), std::string(take_digits(rest))};
  if (!number.digits.empty() && take(rest, "/")) {
    const std::string below(take_digits(rest));
    if (below.empty()) throw not_a_number(text);
    number.denominator = mpz_class(below, 10);
    if (number.denominator == 0) throw InputError(excerpt(text) + " has a denominator of 0");
    if (!fits(number.denominator) || !fits(mpz_class(number.digits, 10))) throw too_many_bits(text);
  } else {
    const std::string_view fraction = take(rest, ".") ? take_digits(rest) : "";
    number.digits += fraction;
    number.exponent = (take(rest, "eE") ? take_exponent(rest, text) : 0) - std::ssize(fraction);
  }
  if (number.digits.empty() || !rest.empty()) throw not_a_number(text);
  number.digits.erase(0, number.digits.find_first_not_of('0'));
  for (; number.digits.ends_with('0'); ++number.exponent) number.digits.pop_back();
  return number;
}

}  // namespace

std::string excerpt(std::string_view text) {
  constexpr std::size_t most_shown = 60;
  std::string shown(text.substr(0, most_shown));
  std::ranges::replace_if(
      shown, [](unsigned char letter) { return letter < ' '; }, ' ');
  return fmt::format("'{}{}'", shown, text.size() > most_shown ? "..." : "");
}

Word parse_word(std::string_view text, Element dtype) {
  // A fraction within the limits has fewer digits than this, and float32 ends at 10^39 and 10^-46.
  constexpr std::int64_t out_of_reach = 2000;
  if (is_pair(dtype)) {
    if (const std::optional<Word> word = hex_word(text, dtype)) return *word;
    throw InputError(excerpt(text) + " is not a pair of 4-bit floats, which is given as a byte such as 0x2f");
  }
  if (dtype == Element::boolean && (boost::iequals(text, "true") || boost::iequals(text, "false")))
    return word_of_integer(boost::iequals(text, "true") ? 1 : 0);
  if (is_integer(dtype)) {
    std::int64_t integer = 0;
    if (std::from_chars(text.begin(), text.end(), integer) == std::from_chars_result{text.end(), {}})
      return word_of_integer(integer);
    throw InputError(excerpt(text) + " is not a whole number");
  }
  if (const std::optional<Word> word = hex_word(text, dtype)) return *word;
  std::string_view rest = text;
  const Word sign = take_minus(rest) ? sign_bit : 0;
  if (boost::iequals(rest, "nan")) return sign | quiet_nan;
  if (boost::iequals(rest, "inf") || boost::iequals(rest, "infinity")) return sign | infinity;
  const Written number = parse_written(text);
  const std::int64_t decade = std::ssize(number.digits) + number.exponent;
  if (decade > out_of_reach && !number.digits.empty()) return sign | infinity;
  const bool is_nothing = number.digits.empty() || decade < -out_of_reach;
  const Word size = is_nothing ? 0 : oracle::round_word(oracle::Exact(number.magnitude().get_mpq_t()), dtype);
  // A type that lacks the infinity of an overflow is then refused.
  return size == 0 && dtype_of(dtype).specials == DType::Specials::nan_for_zero ? 0 : sign | size;
}

Rational exact_value(Word word) {
  if (!is_finite(word)) throw InputError("an exact number must be finite");
  return Rational(oracle::decode(word).backend().data());
}

Rational parse_rational(std::string_view text) {
  if (const std::optional<Word> word = hex_word(text, Element::float32)) return exact_value(*word);
  const Written number = parse_written(text);
  // The digits end in no zero, so they cancel at most the twos or the fives of a power of ten.
  if (!number.digits.empty() && std::cmp_greater(std::abs(number.exponent), max_number_bits))
    throw too_many_bits(text);
  const Rational value = number.magnitude();
  if (!fits(value.get_num()) || !fits(value.get_den())) throw too_many_bits(text);
  return number.negative ? Rational(-value) : value;
}

Natural parse_natural(std::string_view text) {
  const bool is_decimal =
      text.find_first_not_of("+-.0123456789eE") == std::string_view::npos && !text.empty();
  const Rational value = is_decimal ? parse_rational(text) : -1;
  if (value < 0 || value.get_den() != 1)
    throw InputError(excerpt(text) + " is not a whole number, 0 or more");
  return value.get_num();
}

}  // namespace kernlaw
