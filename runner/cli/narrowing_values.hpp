// The texts of --op, --axis, --set and --shape. Each function throws InputError with the cause.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

struct Assignment {
  std::string name;
  std::string value;
};

/// "eps=1e-5", without the spaces around either side. `form` is what the option takes, for the message.
Assignment parse_assignment(std::string_view text, std::string_view form);
/// "n=128", "n=16..4096" or "n=16..4096/16".
AxisLimit parse_axis_limit(std::string_view text);
/// "n=257,k=300".
std::map<std::string, Index> parse_extents(std::string_view text);
/// An argument that is no tensor. An axis may count from the end.
FixedArgument parse_fixed(const Operation& operation, const Parameter& parameter, const std::string& text);

}  // namespace kernlaw
