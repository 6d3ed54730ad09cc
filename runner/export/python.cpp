// A case as a Python program: its data, and then the modules of the host that call and judge the kernel.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/text.hpp"
#include "formulas/reference.hpp"
#include "runner/export/export.hpp"
#include "runner/formats/own_files.hpp"
#include "subjects/files.hpp"
#include "subjects/python/libraries.hpp"

namespace kernlaw::commands {
namespace {

template <class List>
std::string tuple_of(const List& items) {
  return fmt::format("({}{})", fmt::join(items, ", "), items.size() == 1 ? "," : "");
}

std::string python_words(const Words& words) {
  if (!words.packed.empty()) return "unpack(" + literal_lines(words.packed, "                ", "") + ")";
  std::vector<std::string> items;
  for (const auto& [word, count] : words.runs)
    items.push_back(count == 1 ? word : fmt::format("*[{}] * {}", word, count));
  return "[" + wrapped(items, "                ") + "]";
}

std::string view_of(const Placed& tensor) {
  return fmt::format("View({}, {}, writable={}, first={}, shape={}, strides={}, words={})",
                     string_literal(tensor.name), constant_name(tensor.element),
                     tensor.role == Placed::Role::input ? "False" : "True", tensor.first,
                     tuple_of(tensor.shape), tuple_of(tensor.strides), python_words(tensor.words));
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
      text += fmt::format("                Node({}, {},\n", tuple_of(entry.operands), view_of(*next++));
      text += fmt::format("                     {}),\n", entry.grad ? view_of(*next++) : "None");
      next += std::ssize(entry.saved);
    }
    return text + "            ]";
  }
};

std::string python_call(const PlacedCall& placed) {
  const Operation& operation = *placed.call->operation;
  std::string text =
      fmt::format("        Call(\"{}\", {}, segments={}, guards={}, arguments={{\n", operation.name,
                  constant_name(placed.element), placed.segments, python_words(placed.guards));
  PythonArgument argument{placed.tensors.begin(), is_formula(operation)};
  for (std::size_t i = 0; i < operation.parameters.size(); ++i) {
    const Parameter& parameter = operation.parameters[i];
    argument.is_flag = parameter.kind == Kind::flag;
    text += fmt::format("            \"{}\": {},\n", parameter.name,
                        std::visit(argument, placed.call->arguments[i]));
  }
  text += "        }, results=[\n";
  for (const Placed& result : placed.results) text += "            " + view_of(result) + ",\n";
  return text + "        ]),\n";
}

std::string right_text(const RightTensor& right) {
  std::vector<std::string> cells;
  for (const auto& [position, ranges] : right.also) {
    std::vector<std::string> spans;
    for (const auto& [low, high] : ranges)
      spans.push_back(fmt::format("({}, {})", bits_text(low, right.element), bits_text(high, right.element)));
    cells.push_back(fmt::format("{}: [{}]", position, join(spans, ", ")));
  }
  std::string more;
  if (right.second) more += ", second=" + python_words(*right.second);
  if (right.rejected) more += ", rejected=" + python_words(*right.rejected);
  if (right.rows) more += ", rows=" + python_words(*right.rows);
  if (right.input_holds_poison) more += ", input_holds_poison=True";
  if (const std::optional<RightAsAWhole>& whole = right.whole) {
    more += fmt::format(", whole=Whole({}, {}, root_mean_square={}, worst={}, gain={})",
                        python_words(whole->truth), python_words(whole->must_be_finite),
                        whole->most.root_mean_square, whole->most.worst, whole->most.gain);
  }
  return fmt::format("        Right({}, shape={}, words={}, also={{{}}}{}),\n", string_literal(right.name),
                     tuple_of(right.shape), python_words(right.words), wrapped(cells, "            "), more);
}

/// A function that makes a Case of reproducer/case.py.
std::string case_function(const Reproducer& reproducer) {
  std::string text =
      "def case():\n    from fractions import Fraction\n"
      "    from _kernlaw.reproducer.case import Call, Case, Format, Node, Right, View, Whole, f32, "
      "unpack\n\n";
  for (const Element element : reproducer.dtypes()) {
    text += fmt::format("    {} = Format(\"{}\"", constant_name(element), name_of(element));
    for (const auto& [field, value] : format_fields(element)) text += fmt::format(", {}={}", field, value);
    text += ")\n";
  }
  text += "    calls = [\n";
  for (const PlacedCall& call : reproducer.calls) text += python_call(call);
  text += "    ]\n    right = [\n";
  for (const RightTensor& right : reproducer.right) text += right_text(right);
  std::vector<std::string> refusals;
  for (const Refusal refusal : reproducer.refusals) refusals.push_back(string_literal(name_of(refusal)));
  const std::string& subject = reproducer.example.subject;
  const formulas::Reference* reference = formulas::reference_of(*reproducer.calls.back().call->operation);
  const bool is_loadable =
      python_library(subject) != nullptr || (subject.ends_with(".py") && !subject.starts_with("cmd:"));
  return text +
         fmt::format(
             "    ]\n    return Case({}, \"{}\", calls, refusals=[{}], may_refuse={}, right=right{})\n",
             is_loadable ? "b" + string_literal(subject) : "None", name_of(reproducer.example.failure.kind),
             join(refusals, ", "), reproducer.may_refuse ? "True" : "False",
             reference != nullptr ? ", convention=b" + string_literal(reference->convention) + ".decode()"
                                  : "");
}

}  // namespace

std::string python_program(const Reproducer& reproducer) {
  // Python looks for an encoding in the first two lines, so no text of the user's is there.
  std::string program =
      fmt::format("# {} ({})\n# Run it with: python3 THIS.py [MODULE.py]\n", export_mark, blank_seal);
  for (const std::string& line : reproducer.notes()) program += "# " + line + "\n";
  program += "\n\n" + case_function(reproducer);
  program +=
      "\n\n# The rest is the same for every case: the modules with which kernlaw calls a kernel.\nFILES = "
      "{}\n";
  std::vector<std::string> modules = modules_that_call(reproducer.example.subject);
  modules.insert(modules.begin(), {"reproducer/case", "reproducer/judge", "reproducer/__init__"});
  for (const std::string& module : modules)
    program += fmt::format("\nFILES[\"{}\"] = r'''{}'''\n", module, host_source(module));
  return program +
         fmt::format("\n{}\n\nsys.exit(start(\"reproducer\", FILES).main(case))\n", host_source("bootstrap"));
}

}  // namespace kernlaw::commands
