// From a Layout to strides, and moving cells between tensors and views.
#pragma once

#include "kernlaw/call.hpp"

namespace kernlaw {

struct Placement {
  Strides strides;
  /// Cells from the aligned address before the tensor to the cell whose coordinates are all 0.
  Index origin = 0;
  /// Cells from that aligned address to the end of the tensor.
  Index span = 0;
};

Placement placement(const Tensor& tensor);

/// The LayoutTraits that the tensor's layout has.
unsigned layout_traits(const Tensor& tensor);

/// Makes cells that share an address equal.
void settle(Tensor& tensor);

/// Whether argument i is marked as, and can be, the same view as the tensor before it.
bool is_alias(const Call& call, std::size_t i);

/// Steps to the next coordinates in row-major order. False once they wrap round.
inline bool advance(Shape& at, const Shape& shape) {
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (++at[axis] < shape[axis]) return true;
    at[axis] = 0;
  }
  return false;
}

/// Whether the shape is empty, and its other extents multiply to more than `most`.
bool is_huge_and_empty(const Shape& shape, Index most);

/// The coordinates of a row-major position.
Shape coordinates(Index position, const Shape& shape);

/// A contiguous tensor of the view's cells.
Tensor read(const ConstView& view);
void write(const View& view, std::span<const Word> cells);
/// Copies a view's cells to the view of the same shape and strides at `to`.
void copy_cells(const ConstView& from, float* to);

/// Visits each tensor of a call, those in a tape too: visit(tensor, is_written).
template <class AnyCall, class Visit>
void for_each_tensor(AnyCall& call, Visit visit) {
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (auto* tensor = std::get_if<6>(&call.arguments[i])) {
      visit(*tensor, call.operation->parameters[i].kind == Kind::updated);
    } else if (auto* tape = std::get_if<7>(&call.arguments[i])) {
      for (auto& entry : *tape) {
        visit(entry.value, true);
        if (entry.grad) visit(*entry.grad, false);
        for (auto& saved : entry.saved) visit(saved, false);
      }
    }
  }
}

/// The call that an invocation stands for, with contiguous tensors.
Call read(const Invocation& invocation);

}  // namespace kernlaw
