// The values of options, from their text. Each function throws InputError with the cause.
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

struct Assignment {
  std::string name;
  std::string value;
};

/// "eps=1e-5", without the spaces around either side. `form` is what the option takes, for the message.
Assignment parse_assignment(const std::string& text, std::string_view form);
/// "n=128", "n=16..4096" or "n=16..4096/16".
AxisLimit parse_axis_limit(const std::string& text);
/// "n=257,k=300".
std::map<std::string, Index> parse_extents(const std::string& text);
/// An argument that is no tensor. An axis may count from the end.
FixedArgument parse_fixed(const Operation& operation, const Parameter& parameter, const std::string& text);

}  // namespace kernlaw
