// A case as a Python program. It treats a module as the Python host does.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/text.hpp"
#include "runner/export/export.hpp"
#include "runner/export/python_adapter.hpp"
#include "runner/export/python_text.hpp"
#include "runner/formats/own_files.hpp"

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
