// A case as a folder of arrays, with the command that verifies a kernel's results.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/text.hpp"
#include "formulas/library.hpp"
#include "formulas/reference.hpp"
#include "laws/memory/frame.hpp"
#include "oracle/freedoms.hpp"
#include "runner/cli/commands/tools.hpp"
#include "runner/export/export.hpp"
#include "runner/formats/npy.hpp"
#include "runner/formats/own_files.hpp"

namespace kernlaw::commands {
namespace {

std::string layout_line(const std::string& file, const Tensor& tensor) {
  const Placement placed = placement(tensor);
  return fmt::format("{}: shape {}, strides [{}], offset {}", file, show(tensor.shape),
                     fmt::join(placed.strides, ", "), placed.origin);
}

/// Saves the tensors of one call, and gives each argument as verify reads it.
struct ArgumentSaver {
  std::map<std::string, std::string>& files;
  /// A line for each tensor, since a .npy file holds no layout.
  std::vector<std::string>& layouts;
  std::string prefix;
  std::string name;

  std::string save(const std::string& tensor_name, const Tensor& tensor) const {
    std::string file = npy_file_name(prefix + tensor_name);
    files[file] = npy_bytes(tensor);
    layouts.push_back(layout_line(file, tensor));
    return file;
  }

  std::string operator()(Index index) const { return std::to_string(index); }
  std::string operator()(Scalar scalar) const {
    return scalar.given ? fmt::format("{}", *scalar.given) : hex(scalar.word);
  }
  std::string operator()(const Shape& shape) const { return fmt::format("[{}]", fmt::join(shape, ",")); }
  std::string operator()(const Ids& ids) const { return fmt::format("[{}]", fmt::join(ids, ",")); }
  std::string operator()(const Natural& number) const { return number.get_str(); }
  std::string operator()(const Rational& number) const { return number.get_str(); }
  std::string operator()(const Tensor& tensor) const { return save(name, tensor); }
  std::string operator()(const Tape& tape) const {
    std::vector<std::string> entries;
    for (const Entry& entry : tape) {
      const std::string stem = name + std::to_string(entries.size());
      const std::string value = save(stem + ".value", entry.value);
      entries.push_back(fmt::format(R"({{"operands":{},"value":"{}","grad":{}}})", (*this)(entry.operands),
                                    value,
                                    entry.grad ? '"' + save(stem + ".grad", *entry.grad) + '"' : "null"));
    }
    return "[" + join(entries, ",") + "]";
  }
};

/// In place of the line for a tensor with cells of its own.
std::string overlap_line(const std::string& line, const Call& call, std::size_t i) {
  const Layout& layout = std::get<Tensor>(call.arguments[i]).layout;
  const std::string file = line.substr(0, line.find(':'));
  if (layout.overlap == Overlap::transposed)
    return file + ": a view of the tensor before it, with the last two axes exchanged";
  return fmt::format("{}: a view of the tensor before it, starting one place {} along axis {}", file,
                     layout.overlap == Overlap::ahead ? "later" : "earlier", layout.shifted_axis);
}

std::string save_call(const Call& call, ArgumentSaver saver) {
  std::string words(call.operation->name);
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    saver.name = call.operation->parameters[i].name;
    words += " " + shell_word(saver.name + "=" + std::visit(saver, call.arguments[i]));
    if (is_alias(call, i))
      saver.layouts.back() = saver.layouts.back().substr(0, saver.layouts.back().find(':')) +
                             ": the very same view as the tensor before it";
    if (overlaps_previous(call, i)) saver.layouts.back() = overlap_line(saver.layouts.back(), call, i);
  }
  return words;
}

/// A reference's labels, such as "grad of x", make poor names of files.
std::string output_identifier(const Call& call, std::size_t i) {
  return is_formula(*call.operation) && formulas::reference_of(*call.operation) != nullptr
             ? signature_of(*call.operation).outputs.at(i).name
             : output_name(call, i);
}

}  // namespace

std::string write_arrays(const Counterexample& example, const std::filesystem::path& folder, bool overwrite) {
  const Call& call = failing_call(example);
  std::map<std::string, std::string> files;
  std::vector<std::string> layouts;
  std::vector<std::string> earlier;
  for (const Call* before : earlier_calls(example)) {
    earlier.push_back(save_call(*before, {files, layouts, fmt::format("before{}.", earlier.size() + 1)}));
  }
  const bool is_of_reference = formulas::reference_of(*call.operation) != nullptr;
  if (is_of_reference) recorded_model_of(call, oracle::Criterion::cells);
  const Outcome right = oracle::answer(call);
  const std::string arguments = save_call(call, {files, layouts});
  std::string command = "kernlaw verify " + (is_of_reference ? "case.json" : arguments);
  const std::size_t results = std::max(right.tensors.size(), call.operation->results.size());
  for (std::size_t i = 0; i < results; ++i)
    command += " --result " + npy_file_name("result." + output_identifier(call, i));
  for (std::size_t i = 0; i < right.tensors.size(); ++i)
    files[npy_file_name("expected." + output_identifier(call, i))] = npy_bytes(right.tensors[i]);
  for (std::size_t i = 0; i < std::min(right.tensors.size(), call.operation->results.size()); ++i) {
    const Shape& shape = right.tensors[i].shape;
    const Tensor result{shape, {}, result_layout(call, i, shape.size())};
    if (result.layout != Layout{})
      layouts.push_back(layout_line(npy_file_name("result." + output_identifier(call, i)), result));
  }
  const Element element = element_of(call);
  if (element != default_dtype) command += fmt::format(" --dtype {}", name_of(element));
  if (is_of_reference) {
    files["case.json"] = case_file_text(example);
    // Only a case that needed the model kernel's runs has them.
    if (example.law->criterion == oracle::Criterion::cells) command += " --worst-case";
  } else if (is_formula(*call.operation) && !formulas::is_shipped(formulas::program_of(*call.operation))) {
    files["formula.kl"] = formulas::program_of(*call.operation).text;
    command += " --formulas formula.kl";
  }
  if (example.allowed != freedom::none) command += " --allow " + allow_text(example.allowed);

  std::string script =
      fmt::format("# {}\n# {} failed on {}:\n#   {}\n", export_mark, label_of(*example.law, example.element),
                  string_literal(example.subject), string_literal(example.failure.message));
  if (is_of_reference) script += "# The call: " + arguments + "\n";
  if (is_accuracy_law(*example.law))
    script +=
        "# While only the accuracy law rejects the results, they are inconclusive and the status is 2.\n";
  if (right.refusal) {
    script += fmt::format("# The kernel must refuse this call with {}, so every result fails.\n",
                          name_of(*right.refusal));
  }
  if (const DType& format = dtype_of(element); !numpy_has(format)) {
    script += fmt::format(
        "# NumPy has no {}, so the files hold its bits as uint{}. A result may be saved so too.\n",
        format.name, format.bits);
  }
  for (const std::string& line : fence_notes(example)) script += "# " + line + "\n";
  if (!earlier.empty())
    script += "# These calls must come first, in the same memory:\n#   " + join(earlier, "\n#   ") + "\n";
  if (!layouts.empty()) {
    script +=
        "# The files are row-major. The kernel got these views, in cells from a 256-byte boundary:\n#   " +
        join(layouts, "\n#   ") + "\n";
  }
  script += "cd -- \"$(dirname -- \"$0\")\" || exit 2\n" + command + "\n";

  std::vector<FileContent> contents{{folder / "verify.sh", std::move(script)}};
  for (auto& [name, bytes] : files) contents.push_back({folder / name, std::move(bytes)});
  save_listed_files(folder, std::move(contents), "export", overwrite);
  return command;
}

}  // namespace kernlaw::commands
