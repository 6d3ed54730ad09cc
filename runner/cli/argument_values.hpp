// The NAME=VALUE arguments of eval and verify. Each function throws an InputError that names the argument.
#pragma once

#include "runner/formats/npy.hpp"

namespace kernlaw {

/// Reads the array in a file that a value names.
using ArrayReader = std::function<Tensor(const std::filesystem::path&)>;

Value parse_value(const Parameter& parameter, std::string_view text,
                  const ArrayReader& read_array = read_npy);

/// A valid call of a public operation, from one NAME=VALUE for each parameter, in any order.
Call parse_call(std::string_view operation, const std::vector<std::string>& assignments,
                const ArrayReader& read_array = read_npy);

}  // namespace kernlaw
