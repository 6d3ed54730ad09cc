// What right kernels are built from. Most leave invalid calls to the implementation.
#pragma once

#include "audit/catalogue/correct_kernels.hpp"
#include "audit/catalogue/faults/parts.hpp"

namespace kernlaw::right_kernels {

using faults::Cells;
using faults::cells_of;
using faults::for_each_cell;
using faults::right;
using faults::stretched;
using faults::tensor;

using RightKernels = std::vector<RightKernel>;

RightKernels sums();
RightKernels products();
RightKernels cellwise();
RightKernels checks();

/// Adding 1 to it changes nothing, and adding 2 does.
inline constexpr float big = 0x1p24F;

/// Calls `compute` on each call whose result has cells, which only a valid call's has.
inline Kernel computing(const std::function<void(const Invocation&)>& compute) {
  return [compute](const Invocation& call) {
    if (cell_count(call.results[0].shape) == 0) return right(call);
    compute(call);
    return Reply{};
  };
}

template <class... Arguments>
std::function<Call()> shown_by(const Operation& operation, const Arguments&... arguments) {
  return [calls = faults::witness(operation, arguments...)] { return calls().front(); };
}

}  // namespace kernlaw::right_kernels
