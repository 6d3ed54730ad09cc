// The syntax of a value on the command line.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

/// JSON in which a number keeps its text, and may be nan, inf, a hex word or a fraction.
struct Node {
  enum class Form : std::uint8_t { atom, list, object };

  Form form = Form::atom;
  std::string text;
  std::vector<Node> items;
  /// Of an object's member.
  std::string key;
};

/// The name of a file is one atom, whatever it holds. Throws InputError with the cause.
Node parse_node(std::string_view text);

}  // namespace kernlaw
