// The input is an operation's name and its NAME=VALUE arguments, one to a line.
#include "runner/cli/argument_values.hpp"

#include <sstream>

#include "tools/fuzz/array.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace kernlaw;
  const ArrayReader opens_no_file = [](const auto&...) { return Tensor{{}, {0}}; };
  std::istringstream input(std::string(data, size));
  std::string operation;
  std::getline(input, operation);
  std::vector<std::string> assignments;
  for (std::string line; std::getline(input, line);) assignments.push_back(line);
  // The last value is also read as every kind of parameter, so that no kind waits for a name to be guessed.
  const std::string last = assignments.empty() ? operation : assignments.back();
  const std::string value = last.substr(last.find('=') + 1);
  for (int kind = 0; kind <= static_cast<int>(Kind::rational); ++kind)
    fuzz::accepted([&] {
      return parse_value(operation_named("add"), {"x", static_cast<Kind>(kind)}, value, opens_no_file);
    });
  for (const std::optional<Element> dtype : fuzz::dtypes) {
    fuzz::accepted([&] { return parse_call(operation, assignments, dtype, opens_no_file); });
    const auto tensor = fuzz::accepted(
        [&] { return parse_result("out", value, dtype.value_or(Element::float32), dtype, opens_no_file); });
    if (tensor) fuzz::require_sound(*tensor);
  }
  return 0;
}
