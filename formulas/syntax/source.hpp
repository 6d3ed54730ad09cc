// The text of some formulas, and errors that point into it.
#pragma once

#include <string>
#include <string_view>

namespace kernlaw::formulas {

inline constexpr std::size_t most_source_bytes = 64 << 20;

struct Source {
  /// What messages call it: a file's path.
  std::string name;
  std::string text;

  /// Throws InputError, which names the line and the column of that byte, and shows the line.
  [[noreturn]] void fail(std::size_t at, std::string_view message) const;
};

}  // namespace kernlaw::formulas
