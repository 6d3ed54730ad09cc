// What right kernels are built from. Most let the implementation validate, and then write every cell anew.
#pragma once

#include "subjects/faults/parts.hpp"
#include "subjects/right_kernels.hpp"

namespace kernlaw::right_kernels {

using faults::cell;
using faults::Cells;
using faults::cells_of;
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

/// Calls `compute` on each valid call whose result has cells.
inline Kernel computing(const std::function<void(const Invocation&)>& compute) {
  return faults::spoiled([compute](const Invocation& call) {
    if (cell_count(call.results[0].shape) > 0) compute(call);
  });
}

template <class... Arguments>
std::function<Call()> shown_by(const Operation& operation, const Arguments&... arguments) {
  return [calls = faults::witness(operation, arguments...)] { return calls().front(); };
}

}  // namespace kernlaw::right_kernels
