// A case as a folder of arrays, with the command that verifies a kernel's results.
#include <fmt/format.h>

#include <sstream>

#include "core/text.hpp"
#include "laws/frame.hpp"
#include "oracle/freedoms.hpp"
#include "runner/commands/export.hpp"
#include "runner/commands/tools.hpp"
#include "runner/files.hpp"
#include "runner/npy.hpp"

namespace kernlaw::commands {
namespace {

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
    const Placement placed = placement(tensor);
    layouts.push_back(fmt::format("{}: shape {}, strides [{}], offset {}", file, show(tensor.shape),
                                  fmt::join(placed.strides, ", "), placed.origin));
    return file;
  }

  std::string operator()(Index index) const { return std::to_string(index); }
  std::string operator()(Scalar scalar) const { return hex(scalar.word); }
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

std::string save_call(const Call& call, ArgumentSaver saver) {
  std::string words(call.operation->name);
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    saver.name = call.operation->parameters[i].name;
    words += " " + shell_word(saver.name + "=" + std::visit(saver, call.arguments[i]));
    if (is_alias(call, i))
      saver.layouts.back() = saver.layouts.back().substr(0, saver.layouts.back().find(':')) +
                             ": the very same view as the tensor before it";
  }
  return words;
}

/// Begins the line of verify.sh that lists them, since an array has no room for a mark.
constexpr std::string_view own_arrays_mark = "\n# A later export may replace these arrays: ";

std::set<std::string> own_arrays(const std::filesystem::path& script_file) {
  if (std::error_code unknown; !std::filesystem::exists(script_file, unknown)) return {};
  const std::string script = read_file(script_file);
  const std::size_t mark = script.find(own_arrays_mark);
  if (mark == std::string::npos) return {};
  const std::size_t first = mark + own_arrays_mark.size();
  std::istringstream names(script.substr(first, script.find('\n', first) - first));
  return {std::istream_iterator<std::string>(names), {}};
}

}  // namespace

std::string write_arrays(const Counterexample& example, const std::filesystem::path& folder) {
  const Call& call = failing_call(example);
  std::map<std::string, std::string> files;
  std::vector<std::string> layouts;
  std::vector<std::string> earlier;
  for (const Call& before : example.before) {
    if (before.operation->inner) continue;
    earlier.push_back(save_call(before, {files, layouts, fmt::format("before{}.", earlier.size() + 1)}));
  }
  const Outcome right = oracle::answer(call);
  std::string command = "kernlaw verify " + save_call(call, {files, layouts});
  const std::size_t results = std::max(right.tensors.size(), call.operation->results.size());
  for (std::size_t i = 0; i < results; ++i)
    command += " --result " + npy_file_name("result." + output_name(call, i));
  for (std::size_t i = 0; i < right.tensors.size(); ++i)
    files[npy_file_name("expected." + output_name(call, i))] = npy_bytes(right.tensors[i]);
  if (example.allowed != freedom::none) command += " --allow " + join(names_of(example.allowed), ",");

  std::string script = fmt::format("# {}\n# {} failed on {}:\n#   {}\n", export_mark, example.law->name,
                                   string_literal(example.subject), string_literal(example.failure.message));
  if (right.refusal) {
    script += fmt::format("# The kernel must refuse this call with {}, so every result fails.\n",
                          name_of(*right.refusal));
  }
  if (!earlier.empty()) script += "# These calls must come first:\n#   " + join(earlier, "\n#   ") + "\n";
  if (!layouts.empty()) {
    script +=
        "# The files are row-major. The kernel got these views, in cells from a 256-byte boundary:\n#   " +
        join(layouts, "\n#   ") + "\n";
  }
  script += "cd -- \"$(dirname -- \"$0\")\" || exit 2\n" + command + "\n";

  const std::filesystem::path script_file = folder / "verify.sh";
  check_exported(script_file);
  std::set<std::string> ours = own_arrays(script_file);
  for (const auto& file : files) {
    if (ours.insert(file.first).second) check_exported(folder / file.first);
  }
  script += fmt::format("{}{}\n", own_arrays_mark, fmt::join(ours, " "));
  // The script marks the arrays as ours, so it is written first.
  write_file(script_file, script);
  for (const auto& [name, bytes] : files) write_file(folder / name, bytes);
  return command;
}

}  // namespace kernlaw::commands
