// What faults are built from, so that each is a few lines over a right kernel.
#pragma once

#include "core/layout.hpp"
#include "core/operations.hpp"
#include "core/word.hpp"
#include "subjects/catalogue.hpp"
#include "subjects/faults/witness.hpp"

namespace kernlaw::faults {

using Faults = std::vector<Fault>;

Faults sibling_faults();
Faults fast_path_faults();
Faults inner_faults();
Faults slice_faults();
Faults sgd_faults();
Faults adam_faults();
Faults broadcasting_faults();
Faults reduction_faults();
Faults rearranging_faults();
Faults bmm_faults();
Faults bias_faults();
Faults process_faults();

/// The cells in one vector of the kernels that the faults imitate.
inline constexpr Index lanes = 8;
/// Each tensor's storage starts at a multiple of this many cells.
inline constexpr std::ptrdiff_t storage_alignment = 64;

/// Runs the optimised implementation's kernel.
Reply right(const Invocation& call);

/// The call with one argument replaced.
template <class V>
Invocation with(Invocation call, std::string_view name, V value) {
  call.get<V>(name) = std::move(value);
  return call;
}

/// Runs the right kernel and then, unless it refused, spoils what it did.
Kernel spoiled(const std::function<void(const Invocation&)>& spoil);

/// A subnormal becomes the zero of its sign.
inline float flushed(float x) { return is_subnormal(word_of(x)) ? float_of(word_of(x) & sign_bit) : x; }

/// The cell at a row-major position.
float& cell(const View& view, Index position);

/// A kernel's own copy of a tensor's cells, in row-major order.
using Cells = std::vector<float>;
Cells cells_of(const View& view);

/// The view broadcast to a shape.
View stretched(const View& view, const Shape& shape);

/// The call with `cells`, which must outlive it, in place of a tensor's own.
Invocation with_cells(const Invocation& call, std::string_view name, Cells& cells);

/// The cell `offset` cells from `origin`. Outside the call's buffer it is a guard word, and nothing is read.
float stray_read(const Invocation& call, const float* origin, std::int64_t offset);
/// The cells of a view with wrong strides, each by stray_read.
Cells misread(const Invocation& call, const View& view, const Strides& strides);
/// Clears `count` cells after the first result, or as many as the call's buffer has.
void overrun_result(const Invocation& call, Index count);
/// Puts back what the first result held before the call, as if it had never been written.
void unwrite_result(const Invocation& call);

}  // namespace kernlaw::faults
