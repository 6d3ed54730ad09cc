// Numbers from their text, never by way of a double. Each function throws InputError with the cause.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

/// A cell's bits in hex, nan or inf; or a decimal or a fraction, rounded once to the type's nearest value.
Word parse_word(std::string_view text, Element dtype);
/// The exact value of a decimal, a fraction or a finite hex word.
Rational parse_rational(std::string_view text);
Rational exact_value(Word word);
/// A whole number, 0 or more.
Natural parse_natural(std::string_view text);

/// The start of a user's text in quotes, for a message.
std::string excerpt(std::string_view text);

}  // namespace kernlaw
