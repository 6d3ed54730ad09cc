// The values of options, from their text. Each throws an InputError that names the option.
#pragma once

#include <chrono>

#include "kernlaw/call.hpp"

namespace kernlaw {

Index parse_count(std::string_view option, const std::string& text, Index least, Index most = UINT64_MAX);
/// "250ms", "10s", "5m", "1.5h"; a bare number is seconds.
std::chrono::milliseconds parse_duration(std::string_view option, const std::string& text);
/// "512M", "4G", "1GiB"; a bare number is bytes. At least 1 MiB.
Index parse_bytes(std::string_view option, const std::string& text);
/// A number, or "random" to draw one and print it.
std::uint64_t parse_seed(const std::string& text);

}  // namespace kernlaw
