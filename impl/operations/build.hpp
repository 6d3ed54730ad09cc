// The slice document's two builds, and the kernels under them.
#pragma once

#include "impl/operations/plan.hpp"

namespace kernlaw::impl {

/// Copies the run along an axis of `source` to `out`, which is not empty. The run fits the axis.
void gather(const ConstView& source, std::size_t axis, const Run& run, const View& out);

/// Copies `source` to the run along an axis of `out`, and writes +0.0 elsewhere. The run fits the axis, its
/// step is positive, and `out` is not empty.
void scatter(const ConstView& source, std::size_t axis, const Run& run, const View& out);

/// Slot j of a build stands for position base + j, and holds +0.0 from position `count` on.
struct Window {
  Index count;
  Index base = 0;
  /// How many times the slots are halved into tasks, before the kernel divides each as it sees fit.
  Index splits = 0;
};

/// `source` has rank 1. Its size is a power of two if any index passes it, since indices wrap round.
void build(const Plan& plan, const Window& window, const ConstView& source, std::span<float> slots);
void scatter_build(const Plan& plan, const Window& window, const ConstView& source, std::span<float> slots);

}  // namespace kernlaw::impl
