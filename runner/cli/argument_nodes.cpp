#include "runner/cli/argument_nodes.hpp"

#include <fmt/format.h>

#include "runner/cli/argument_files.hpp"
#include "runner/cli/argument_numbers.hpp"

namespace kernlaw {
namespace {

constexpr std::string_view blank = " \t\r\n";
constexpr std::size_t max_depth = 64;

class NodeReader {
 public:
  explicit NodeReader(std::string_view text) : rest_(text) {}

  Node read() {
    Node root = node(0);
    skip_blank();
    if (!rest_.empty()) throw expected("the end");
    return root;
  }

 private:
  InputError expected(std::string_view what) const {
    return InputError{fmt::format("expected {} at {}", what, rest_.empty() ? "the end" : excerpt(rest_))};
  }
  void skip_blank() { rest_.remove_prefix(std::min(rest_.find_first_not_of(blank), rest_.size())); }
  bool accept(char token) {
    skip_blank();
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(1);
    return found;
  }

  std::string atom() {
    if (!accept('"')) {
      const std::string_view bare = rest_.substr(0, rest_.find_first_of(" \t\r\n,:[](){}\""));
      if (bare.empty()) throw expected("a value");
      rest_.remove_prefix(bare.size());
      return std::string(bare);
    }
    std::string text;
    for (; !rest_.starts_with('"'); rest_.remove_prefix(1)) {
      if (rest_.starts_with('\\')) {
        if (rest_.find_first_of("\"\\/", 1) != 1) throw expected("one of the escapes \\\", \\\\ and \\/");
        rest_.remove_prefix(1);
      }
      if (rest_.empty()) throw expected("a closing quote");
      text += rest_.front();
    }
    rest_.remove_prefix(1);
    return text;
  }

  Node node(std::size_t depth) {
    // Round brackets are how Python prints a shape.
    const char closer = accept('[') ? ']' : accept('(') ? ')' : accept('{') ? '}' : '\0';
    if (closer == '\0') return {Node::Form::atom, atom()};
    if (depth == max_depth) throw InputError("it is nested past the limit of 64 levels");
    Node parent{closer == '}' ? Node::Form::object : Node::Form::list};
    while (!accept(closer)) {
      std::string key = closer == '}' ? atom() : "";
      if (closer == '}' && !accept(':')) throw expected("':'");
      parent.items.emplace_back(node(depth + 1)).key = std::move(key);
      if (accept(closer)) break;
      if (!accept(',')) throw expected(fmt::format("',' or '{}'", closer));
    }
    return parent;
  }

  std::string_view rest_;
};

}  // namespace

Node parse_node(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  return names_a_file(text) ? Node{Node::Form::atom, std::string(text)} : NodeReader(text).read();
}

}  // namespace kernlaw
