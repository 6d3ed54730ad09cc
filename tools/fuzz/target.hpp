// What the fuzz targets share. A reader may throw InputError; anything else that stops it is a finding.
#pragma once

#include <optional>

#include "kernlaw/call.hpp"

namespace kernlaw::fuzz {

/// What the reader gives, or nothing if it rejects its input.
template <class Reader>
auto accepted(Reader reader) -> std::optional<decltype(reader())> {
  try {
    return reader();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

inline void require(bool holds, const char* otherwise) {
  if (!holds) throw std::logic_error(otherwise);
}

}  // namespace kernlaw::fuzz
