#include <fmt/format.h>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "formulas/folding.hpp"
#include "laws/memory/frame.hpp"
#include "oracle/model.hpp"
#include "runner/cli/argument_values.hpp"
#include "runner/cli/commands/tools.hpp"
#include "runner/formats/files.hpp"
#include "runner/formats/npy.hpp"
#include "runner/formats/own_files.hpp"

namespace kernlaw::commands {
namespace {

constexpr Index most_shown_when_saved = 8;

void print_cells(const std::string& name, const Tensor& tensor, Index most_shown) {
  if (tensor.shape.empty())
    return fmt::print("{} = {}\n", name, show_word(tensor.cells.front(), tensor.element));
  fmt::print("{} has shape {}\n", name, show(tensor.shape));
  const Index shown = std::min<Index>(tensor.cells.size(), most_shown);
  for (Index i = 0; i < shown; ++i)
    fmt::print("{}{} = {}\n", name, show(coordinates(i, tensor.shape)),
               show_word(tensor.cells[i], tensor.element));
  if (shown < tensor.cells.size()) fmt::print("... {} cells in all\n", tensor.cells.size());
}

/// Written cell by cell, since a tree of JSON would take many times the memory of a large result.
void print_json(const Call& call, const Outcome& outcome) {
  const auto print_list = [](std::string_view key, const Tensor& tensor, const auto& text) {
    fmt::print(",\n   \"{}\": [", key);
    for (Index i = 0; i < tensor.cells.size(); ++i)
      fmt::print("{}\"{}\"", i > 0 ? ", " : "", text(tensor.cells[i]));
    fmt::print("]");
  };
  fmt::print(R"({{"format": 1, "operation": "{}", "refusal": {}, "results": [)", call.operation->name,
             outcome.refusal ? fmt::format("\"{}\"", name_of(*outcome.refusal)) : "null");
  for (std::size_t i = 0; i < outcome.tensors.size(); ++i) {
    const Tensor& tensor = outcome.tensors[i];
    fmt::print("{}\n  {{\"name\": \"{}\", \"dtype\": \"{}\", \"shape\": {}", i > 0 ? "," : "",
               output_name(call, i), name_of(tensor.element), show(tensor.shape));
    print_list("decimals", tensor, decimal);
    print_list("words", tensor, [&](Word word) { return hex(word, tensor.element); });
    fmt::print("}}");
  }
  fmt::print("]}}\n");
}

}  // namespace

std::pair<Call, Outcome> evaluated(const CallOptions& options) {
  Call call = parse_call(options.operation, options.arguments, options.dtype, options.read_array);
  const std::vector<Shape> unfolded = formulas::fold_arguments(call);
  Outcome outcome = oracle::answer(call);
  for (std::size_t i = 0; i < unfolded.size(); ++i) outcome.tensors[i].shape = unfolded[i];
  const auto is_small = [](const Tensor& tensor) { return tensor.cells.size() <= most_confirmed_cells; };
  if (largest_argument(call) <= most_confirmed_cells && std::ranges::all_of(outcome.tensors, is_small))
    oracle::confirm(call);
  return {std::move(call), std::move(outcome)};
}

int eval(const EvalOptions& options) {
  const auto [call, outcome] = evaluated(options);
  std::vector<FileContent> arrays;
  std::vector<std::filesystem::path> saved;
  for (std::size_t i = 0; !options.out.empty() && i < outcome.tensors.size(); ++i) {
    saved.push_back(std::filesystem::path(options.out) / npy_file_name("expected." + output_name(call, i)));
    arrays.push_back({saved.back(), npy_bytes(outcome.tensors[i])});
  }
  if (!arrays.empty()) save_listed_files(options.out, std::move(arrays), "eval", options.overwrite);
  if (options.as_json) {
    print_json(call, outcome);
    return 0;
  }
  if (outcome.refusal) fmt::print("refused: {}\n", name_of(*outcome.refusal));
  const Element dtype = element_of(call);
  if (dtype != default_dtype && !outcome.tensors.empty()) fmt::print("dtype: {}\n", name_of(dtype));
  for (std::size_t i = 0; i < outcome.tensors.size(); ++i)
    print_cells(output_name(call, i), outcome.tensors[i], saved.empty() ? max_cells : most_shown_when_saved);
  for (std::size_t i = 0; i < saved.size(); ++i) {
    const DType& format = dtype_of(outcome.tensors[i].element);
    fmt::print("saved {}{}\n", saved[i].string(),
               numpy_has(format)
                   ? ""
                   : fmt::format(" as uint{}; read it back with --dtype {}", format.bits, format.name));
  }
  return 0;
}

}  // namespace kernlaw::commands
