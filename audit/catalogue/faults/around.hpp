// Valid calls of many operations around one operand, for the faults that they share.
#pragma once

#include "audit/catalogue/faults/parts.hpp"

namespace kernlaw::faults {

using Operations = std::vector<const Operation*>;

/// For example "sum-axis-" and the kind.
std::string fault_name(const Operation& operation, std::string_view kind);

/// The name of the first tensor that the operation only reads.
std::string_view first_operand(const Operation& operation);

/// One row of that length and step, at the lowest rank above 0 that the first operand may have.
Pattern row(const Operation& operation, Index length, std::int8_t step = 1);

/// A small valid call whose first operand is x, and whose answer depends on the last cell of x.
Witness around(const Operation& operation, const Pattern& x);

bool is_contiguous(const View& view);

/// The first tensor that the call writes, in place or afresh.
const View& first_output(const Invocation& call);

/// Never stores the last cell of the first output.
Reply stop_one_short(const Invocation& call);

using Condition = std::function<bool(const Invocation&)>;

/// A kernel with a path of its own for some calls. The others are answered correctly.
Kernel only_where(const Condition& condition, const Kernel& wrong);

/// Reads the first operand as `mistake` leaves its view. The shape must stay.
Kernel misreading(const std::function<void(const Invocation&, View&)>& mistake);

}  // namespace kernlaw::faults
