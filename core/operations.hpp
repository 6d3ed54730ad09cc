// The registry of operations. It starts with the rows of operations.def, each an object op::NAME.
#pragma once

#include "core/signature.hpp"

namespace kernlaw {

namespace op {
#define OPERATION(name, parameters, results) extern const Operation name;
#define INNER OPERATION
#include "core/operations.def"
#undef OPERATION
#undef INNER
}  // namespace op

/// Public operations and inner definitions, in the order of the table, and then those registered since.
const std::vector<const Operation*>& all_operations();

/// The operation lasts as long as the program. Throws InputError if the name is taken.
/// Call it before any run: the registry is read without a lock.
const Operation& register_operation(Signature signature);

/// The same, but an operation of that name gives up its place in the registry. It too lasts.
const Operation& replace_operation(Signature signature);

/// Null if there is none of that name.
const Operation* find_operation(std::string_view name);

/// The largest tensor that needs no asking. See core/room.hpp for larger ones.
inline constexpr Index max_cells = Index{1} << 28;
/// The limits on what users hand us.
inline constexpr Index cell_limit = Index{1} << 32;
inline constexpr Index max_adam_step = 1'000'000'000;
inline constexpr std::size_t max_number_bits = 4096;

/// Throws InputError if an argument is missing, of the wrong type, inconsistent or past a limit.
void validate(const Call& call);

/// The number of rows that start:stop:step takes from an axis.
Index sliced_extent(Index extent, Index start, Index stop, Index step);

}  // namespace kernlaw
