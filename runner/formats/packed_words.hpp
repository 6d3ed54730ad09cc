// Many 32-bit words as text: little-endian, compressed by zlib, in base64.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

/// A longer list than this is packed wherever it is written.
inline constexpr std::size_t most_listed_words = 4096;

std::string packed(std::span<const Word> words);

/// Throws InputError unless the text holds just `count` words. Memory is taken only for what it does hold.
std::vector<Word> unpacked(std::string_view text, Index count, std::string_view what);

}  // namespace kernlaw
