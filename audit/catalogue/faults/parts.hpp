// What faults are built from, so that each is a few lines over a right kernel.
#pragma once

#include "audit/catalogue/catalogue.hpp"
#include "audit/catalogue/faults/witness.hpp"
#include "core/layout.hpp"
#include "core/operations.hpp"
#include "core/word.hpp"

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
Faults cell_count_faults();
Faults long_sum_faults();
Faults tile_faults();
Faults stale_faults();
Faults view_faults();
Faults stray_faults();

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

/// Calls visit(cell of first, cell of each other) in row-major order. The views have one shape.
template <class Visit, class... Views>
void for_each_cell(Visit visit, View first, Views... others) {
  const Shape& shape = first.shape;
  if (cell_count(shape) == 0) return;
  if (shape.empty()) return visit(*first.data, *others.data...);
  std::size_t inner = shape.size() - 1;
  while (inner > 0 && shape[inner] == 1) --inner;
  const auto length = static_cast<std::int64_t>(shape[inner]);
  const auto move_along = [&](std::size_t axis, std::int64_t steps) {
    first.data += steps * first.strides[axis];
    ((others.data += steps * others.strides[axis]), ...);
  };
  std::array<Index, max_rank> at{};
  while (true) {
    const bool contiguous = ((first.strides[inner] == 1) && ... && (others.strides[inner] == 1));
    if (contiguous) {
      for (std::int64_t i = 0; i < length; ++i) visit(first.data[i], others.data[i]...);
    } else {
      for (std::int64_t i = 0; i < length; ++i)
        visit(first.data[i * first.strides[inner]], others.data[i * others.strides[inner]]...);
    }
    std::size_t axis = inner;
    for (; axis > 0 && at[axis - 1] + 1 == shape[axis - 1]; --axis)
      move_along(axis - 1, -static_cast<std::int64_t>(std::exchange(at[axis - 1], 0)));
    if (axis == 0) return;
    ++at[axis - 1];
    move_along(axis - 1, 1);
  }
}

/// Copies cells between views of one shape.
void assign(const View& to, const View& from);
void clear(const View& view);

/// The part of a view from `start` on along an axis. It is empty if the axis is no longer than that.
View from_on(View view, std::size_t axis, Index start);
/// The view with two axes exchanged.
View swapped(View view, std::size_t first, std::size_t second);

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
