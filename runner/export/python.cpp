// A case as a Python program. It treats a module as the Python host does.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "core/text.hpp"
#include "runner/export/export.hpp"
#include "runner/export/python_text.hpp"
#include "runner/formats/own_files.hpp"
#include "subjects/files.hpp"

namespace kernlaw::commands {
namespace {

using python_text::harness;
using python_text::preamble;

template <class List>
std::string tuple_of(const List& items) {
  return fmt::format("({}{})", fmt::join(items, ", "), items.size() == 1 ? "," : "");
}

std::string python_words(const Words& words) {
  if (!words.packed.empty()) return "unpack(" + literal_lines(words.packed, "            ", "") + ")";
  std::vector<std::string> items;
  for (const auto& [word, count] : words.runs)
    items.push_back(count == 1 ? word : fmt::format("*[{}] * {}", word, count));
  return "[" + wrapped(items, "            ") + "]";
}

std::string view_of(const Placed& tensor) {
  return fmt::format("View(\"{}\", \"{}\", {}, first={}, shape={}, strides={}, words={})", tensor.name,
                     name_of(tensor.element), tensor.role == Placed::Role::input ? "False" : "True",
                     tensor.first, tuple_of(tensor.shape), tuple_of(tensor.strides),
                     python_words(tensor.words));
}

struct PythonArgument {
  std::vector<Placed>::const_iterator next;
  bool is_of_formula = false;
  bool is_flag = false;

  std::string operator()(Index index) const {
    return !is_flag ? std::to_string(index) : index != 0 ? "True" : "False";
  }
  std::string operator()(Scalar scalar) const {
    const std::string number = "f32(" + hex(scalar.word) + ")";
    return is_of_formula ? "float(" + number + ")" : number;
  }
  std::string operator()(const Shape& shape) const { return tuple_of(shape); }
  std::string operator()(const Ids& ids) const { return tuple_of(ids); }
  std::string operator()(const Natural& number) const { return number.get_str(); }
  std::string operator()(const Rational& number) const {
    return fmt::format("Fraction({}, {})", number.get_num().get_str(), number.get_den().get_str());
  }
  std::string operator()(const Tensor& /*tensor*/) { return view_of(*next++); }
  std::string operator()(const Tape& tape) {
    std::string text = "[\n";
    for (const Entry& entry : tape) {
      text += fmt::format("            Node({}, {},\n", tuple_of(entry.operands), view_of(*next++));
      text += fmt::format("                 {}),\n", entry.grad ? view_of(*next++) : "None");
      next += std::ssize(entry.saved);
    }
    return text + "        ]";
  }
};

std::string python_call(const PlacedCall& placed) {
  const Operation& operation = *placed.call->operation;
  std::string text =
      fmt::format("    Call(\"{}\", \"{}\", ({}, {}), {}, {}, [\n", operation.name, name_of(placed.element),
                  hex(guard_word, placed.element), hex(result_guard_word, placed.element),
                  placed.results_from, placed.buffer_cells);
  PythonArgument argument{placed.tensors.begin(), is_formula(operation)};
  for (std::size_t i = 0; i < operation.parameters.size(); ++i) {
    const Parameter& parameter = operation.parameters[i];
    const Value& value = placed.call->arguments[i];
    argument.is_flag = parameter.kind == Kind::flag;
    const bool names_itself = std::holds_alternative<Tensor>(value) || std::holds_alternative<Tape>(value);
    text += fmt::format("        {},{}\n", std::visit(argument, value),
                        names_itself ? "" : fmt::format("  # {}", parameter.name));
  }
  text += "    ], results=[";
  // A tape's values are assigned, so they need no room of their own.
  for (std::size_t i = 0; i < operation.results.size(); ++i)
    text += fmt::format("\n        {},{}", view_of(placed.results[i]),
                        i + 1 == operation.results.size() ? "\n    " : "");
  return text + (operation.find("out") ? "], has_own_out=True),\n" : "]),\n");
}

std::string right_text(const RightTensor& right, Element element) {
  std::vector<std::string> cells;
  for (const auto& [position, ranges] : right.also) {
    std::vector<std::string> spans;
    for (const auto& [low, high] : ranges)
      spans.push_back(is_nan(low) ? "ANY_NAN"
                                  : fmt::format("({}, {})", hex(low, element), hex(high, element)));
    cells.push_back(fmt::format("{}: [{}]", position, join(spans, ", ")));
  }
  std::string for_each_cell;
  if (right.second) for_each_cell += ", second=" + python_words(*right.second);
  if (right.rejected) for_each_cell += ", rejected=" + python_words(*right.rejected);
  return fmt::format("    Right(\"{}\", \"{}\", shape={}, words={}, also={{{}}}{}),\n", right.name,
                     name_of(right.element), tuple_of(right.shape), python_words(right.words),
                     wrapped(cells, "        "), for_each_cell);
}

bool is_name_letter(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

/// Whether the code has the name, other than as an attribute or as part of a longer one.
bool mentions(std::string_view code, std::string_view name) {
  for (std::size_t at = code.find(name); at != std::string_view::npos; at = code.find(name, at + 1)) {
    const std::size_t end = at + name.size();
    const bool starts = at == 0 || (!is_name_letter(code[at - 1]) && code[at - 1] != '.');
    if (starts && (end == code.size() || !is_name_letter(code[end]))) return true;
  }
  return false;
}

/// The imports of a shipped adapter, and those of its definitions that the code in `uses` leads to.
std::string adapter_excerpt(std::string_view source, std::string uses) {
  struct Statement {
    std::string_view text;
    bool kept = false;
  };
  std::vector<Statement> statements;
  for (std::size_t start = 0, end = 0; start < source.size(); start = end) {
    do {
      end = std::min(source.find('\n', end), source.size() - 1) + 1;
    } while (end < source.size() && !is_name_letter(source[end]));
    const std::string_view text = source.substr(start, end - start);
    const bool is_import = text.starts_with("import ") || text.starts_with("from ");
    statements.push_back({text, is_import && !mentions(text, "__future__")});
  }
  for (bool grew = true; std::exchange(grew, false);) {
    for (Statement& statement : statements) {
      const std::string_view text = statement.text;
      const std::string_view head = text.substr(text.starts_with("def ") ? 4 : 0);
      const std::string_view name(head.begin(), std::ranges::find_if_not(head, is_name_letter));
      const bool defines = text.starts_with("def ") || head.substr(name.size()).starts_with(" = ");
      if (statement.kept || !defines || !mentions(uses, name)) continue;
      uses += text;
      statement.kept = grew = true;
    }
  }
  std::string kept;
  for (const Statement& statement : statements) kept += statement.kept ? statement.text : "";
  return kept.substr(0, kept.find_last_not_of('\n') + 1) + "\n";
}

std::optional<std::string> adapter_of(const Reproducer& reproducer) {
  const std::string& subject = reproducer.example.subject;
  const std::set<std::string> shipped{"numpy", "torch", "torch:foreach", "torch:fused"};
  if (!shipped.contains(subject)) return std::nullopt;
  const std::string library = subject.substr(0, subject.find(':'));
  const bool has_formula = is_formula(*reproducer.calls.back().call->operation);
  const std::string choice = subject == library
                                 ? ""
                                 : fmt::format("choose_{}(\"{}\")\n", has_formula ? "adamw" : "sgd",
                                               subject.substr(library.size() + 1));
  std::string uses = "ARRAYS " + choice;
  for (const PlacedCall& placed : reproducer.calls) uses += fmt::format(" {} ", placed.call->operation->name);
  const auto excerpt_of = [&](const char* part) {
    return adapter_excerpt(host_source(library + part), uses);
  };
  return excerpt_of("_adapter") + (has_formula ? "\n" + excerpt_of("_formulas") : "") + choice;
}

}  // namespace

std::string python_program(const Reproducer& reproducer) {
  const std::string& subject = reproducer.example.subject;
  const std::optional<std::string> adapter = adapter_of(reproducer);
  std::set<std::string_view> features = reproducer.features();
  features.insert(adapter ? "adapter" : "module");

  // Python looks for an encoding in the first two lines, so no text of the user's is there.
  std::string program =
      fmt::format("# {} ({})\n# Run it with: python3 THIS.py [MODULE.py]\n", export_mark, blank_seal);
  for (const std::string& line : reproducer.notes()) program += "# " + line + "\n";
  program += select_lines(preamble, features);
  for (const auto& [name, value] : reproducer.constants()) program += fmt::format("{} = {}\n", name, value);
  program += "ANY_NAN = (QUIET_NAN, QUIET_NAN)\n\n\n";
  if (adapter) program += "# How kernlaw calls the library.\n" + *adapter + "\n\n";
  const bool is_module = subject.ends_with(".py") && !subject.starts_with("cmd:");
  program += fmt::format("SUBJECT = {}\n", adapter     ? "\"\"  # The functions above."
                                           : is_module ? "os.fsdecode(b" + string_literal(subject) + ")"
                                                       : "None");
  program += reproducer.calls.size() > 1 ? "# The last call is judged.\nCALLS = [\n" : "CALLS = [\n";
  for (const PlacedCall& call : reproducer.calls) program += python_call(call);
  std::vector<std::string> refusals;
  for (const Refusal refusal : reproducer.refusals) refusals.push_back(string_literal(name_of(refusal)));
  program += "]\n# If there are any, the call must be refused, with one of these kinds or with none.\n";
  program += "REFUSALS = [" + join(refusals, ", ") + "]\nRIGHT = [\n";
  for (const RightTensor& right : reproducer.right) program += right_text(right, reproducer.element);
  return program + "]\n" + select_lines(harness, features);
}

}  // namespace kernlaw::commands
