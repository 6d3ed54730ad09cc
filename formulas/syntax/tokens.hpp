#pragma once

#include <cstdint>
#include <vector>

#include "formulas/syntax/source.hpp"

namespace kernlaw::formulas {

inline constexpr std::size_t most_nesting = 64;

struct Token {
  enum class Form : std::uint8_t { name, number, symbol, line_end, file_end };
  Form form;
  std::string_view text;
  std::size_t at;
};

/// A line ends only where no bracket is open, and empty lines leave no token. Throws InputError.
std::vector<Token> tokens_of(const Source& source);

}  // namespace kernlaw::formulas
