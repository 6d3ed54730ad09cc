// The input is an operation's name and its NAME=VALUE arguments, one to a line.
#include "runner/cli/argument_values.hpp"

#include <sstream>

#include "tools/fuzz/target.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace kernlaw;
  const ArrayReader opens_no_file = [](const std::filesystem::path&) { return Tensor{{}, {0}}; };
  std::istringstream input(std::string(data, size));
  std::string operation;
  std::getline(input, operation);
  std::vector<std::string> assignments;
  for (std::string line; std::getline(input, line);) assignments.push_back(line);
  fuzz::accepted([&] { return parse_call(operation, assignments, opens_no_file); });

  // The last value is also read as every kind of parameter, so that no kind waits for a name to be guessed.
  const std::string last = assignments.empty() ? operation : assignments.back();
  for (int kind = 0; kind <= static_cast<int>(Kind::rational); ++kind) {
    const auto value = fuzz::accepted([&] {
      return parse_value({"x", static_cast<Kind>(kind)}, last.substr(last.find('=') + 1), opens_no_file);
    });
    if (const Tensor* tensor = value ? std::get_if<Tensor>(&*value) : nullptr)
      fuzz::require(tensor->cells.size() == cell_count(tensor->shape), "the cells do not fill the shape");
  }
  return 0;
}
