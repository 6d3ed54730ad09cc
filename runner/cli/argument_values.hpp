// The NAME=VALUE arguments of eval and verify. Each function throws an InputError that names the argument.
#pragma once

#include "runner/cli/argument_files.hpp"

namespace kernlaw {

/// The value of a parameter that is neither a tensor nor a tape.
Value parse_value(const Operation& operation, const Parameter& parameter, std::string_view text,
                  const ArrayReader& read_array = read_array_file);

/// A valid call of a public operation, from one NAME=VALUE for each parameter, in any order. Its type is
/// `dtype`, or else that of its files, or else float32.
Call parse_call(std::string_view operation, const std::vector<std::string>& assignments,
                std::optional<Element> dtype, const ArrayReader& read_array = read_array_file);

/// The result of that name. A list or a number is of type `element`. A file keeps its own, right or wrong.
Tensor parse_result(const std::string& name, std::string_view text, Element element,
                    std::optional<Element> dtype, const ArrayReader& read_array = read_array_file);

}  // namespace kernlaw
