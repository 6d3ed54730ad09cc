// Each row of operations.def as an object, op::NAME.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

namespace op {
#define OPERATION(name, parameters, results) extern const Operation name;
#define INNER OPERATION
#include "core/operations.def"
#undef OPERATION
#undef INNER
}  // namespace op

/// Public operations and inner definitions, in the order of the table.
const std::vector<const Operation*>& all_operations();

/// The limits on what users hand us.
inline constexpr Index max_cells = Index{1} << 28;
inline constexpr Index max_index = UINT32_MAX;
inline constexpr Index max_adam_step = 1'000'000'000;
inline constexpr std::size_t max_number_bits = 4096;

/// Throws InputError if an argument is missing, of the wrong type, inconsistent or past a limit.
void validate(const Call& call);

}  // namespace kernlaw
