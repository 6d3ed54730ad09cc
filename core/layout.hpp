// From a Layout to strides, and moving cells between tensors and views.
#pragma once

#include <utility>

#include "core/dtype.hpp"
#include "core/signature.hpp"

namespace kernlaw {

/// A tensor without an offset starts at a multiple of this many bytes.
inline constexpr Index aligned_bytes = 256;
constexpr Index aligned_cells(Element dtype) { return aligned_bytes / dtype_of(dtype).bytes; }

/// The cells of which a view's start must be a multiple.
inline Index alignment_in_cells(const Limits& limits, Element dtype) {
  return std::max<Index>(1, limits.alignment / dtype_of(dtype).bytes);
}

/// A stride is far from 2^far_log2 cells on, if the layout asks for such a pitch.
inline constexpr int far_log2 = 20;
/// The cells that a tensor may span: if it has no far stride, and else without its holes and with them.
inline constexpr Index max_dense_span = Index{1} << 33;
inline constexpr Index max_live_span = Index{1} << 30;
inline constexpr Index max_far_span = Index{1} << 34;

struct Placement {
  Strides strides;
  /// Cells from the aligned address before the tensor to the cell whose coordinates are all 0.
  Index origin = 0;
  /// Cells from that aligned address to the end of the tensor.
  Index span = 0;
  /// The tensor has a far stride, so the buffer of its call is sparse.
  bool is_far = false;
};

Placement placement(const Tensor& tensor);

/// Only then can a stride be far.
bool has_pitch(const Layout& layout);

/// A tensor as slices that have no far stride.
struct Slices {
  /// The shape with an extent of 1 on each axis whose stride is not far.
  Shape grid;
  /// From a slice's lowest cell to its highest.
  Index span = 1;
};
Slices slices_of(const Shape& shape, const Strides& strides);

/// The limit that the tensor's span is past, such as "2^30 cells", or else nothing.
std::string_view exceeded_span_limit(const Shape& shape, const Placement& placed);

/// The LayoutTraits that the tensor's layout has.
unsigned layout_traits(const Tensor& tensor);

/// The LayoutTraits that a tensor may have, where Limits name these layouts.
constexpr unsigned traits_among(unsigned layouts) {
  return (layouts & any_layout) | ((layouts & padded_layout) != 0 ? stepped_layout : 0U);
}
constexpr bool is_only_padded(unsigned layouts) {
  return (layouts & (padded_layout | stepped_layout)) == padded_layout;
}
/// The axis along which cells lie closest, or `rank` if every step is 0.
std::size_t innermost_axis(const Layout& layout, std::size_t rank);
/// Whether the innermost stride is 1 or -1, or there is none.
bool has_unit_stride(const Layout& layout, std::size_t rank);
/// Whether a tensor's layout is among those that Limits name. Its alignment is not looked at.
bool is_among(unsigned layouts, const Tensor& tensor);

/// The cells of which every stride but the innermost must be a multiple, where Limits name these layouts.
inline Index row_alignment(const Limits& limits, unsigned layouts, Element dtype) {
  return is_only_padded(layouts) ? alignment_in_cells(limits, dtype) : 1;
}
bool has_aligned_rows(const Tensor& tensor, Index alignment);
/// Pads the rows so, whatever the extents.
void align_rows(Layout& layout, std::size_t rank, Index alignment);

/// The argument in whose cells the call's i-th result lies, given its shape. Null if it has its own.
const Tensor* reused_argument(const Call& call, std::size_t i, const Shape& shape);
/// Whether an argument is a read-only tensor with a cell of its own at each position.
bool can_be_reused(const Call& call, std::size_t argument);

/// Makes an edited tensor valid again: cells that share an address become equal, and far strides that now
/// span too much go.
void settle(Tensor& tensor);

/// Whether argument i is marked as, and can be, the same view as the tensor before it.
bool is_alias(const Call& call, std::size_t i);

/// Whether argument i is marked as, and is, a transposed or shifted view of the tensor before it.
bool overlaps_previous(const Call& call, std::size_t i);

/// The distance in cells from the tensor before it to a shifted view. 0 for any other tensor.
std::int64_t shift_of(const Tensor& tensor);

/// Makes it a tensor with cells of its own.
void untie(Layout& layout);

/// The shape with its last two extents exchanged. Its rank is at least 2.
Shape transposed_shape(Shape shape);

/// The layout of the call's i-th result if that has this rank, with its axes in their usual order.
Layout result_layout(const Call& call, std::size_t i, std::size_t rank);

/// The LayoutTraits that the call's results have, if their ranks are high enough.
unsigned result_traits(const Call& call);

/// Whether the subject takes the call's result layouts, and the addresses that shifts and a fence lead to.
bool arranged_within(const Limits& limits, const Call& call);

/// Gives each view of another argument the cells that it shares, or unties it if the shapes no longer fit.
void tie_views(Call& call);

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

/// Calls visit(pointer) with the member of the view that its cells' size selects.
template <class AnyView, class Visit>
auto with_first_cell(AnyView& view, Visit visit) {
  switch (dtype_of(view.element).bytes) {
    case 1:
      return visit(view.bytes);
    case 2:
      return visit(view.halves);
    case 4:
      return is_float(view.element) ? visit(view.data) : visit(view.int32s);
    default:
      return visit(view.integers);
  }
}

/// The address of the cell whose coordinates are all 0, whatever its type.
inline std::byte* address_of(const View& view) {
  return with_first_cell(view, [](auto* cell) { return reinterpret_cast<std::byte*>(cell); });
}
View view_at(std::byte* address, const Shape& shape, const Strides& strides, Element dtype);

/// The tensor's own words, in row-major order, as float32.
inline ConstView view_of(const Tensor& tensor) {
  return contiguous(reinterpret_cast<const float*>(tensor.cells.data()), tensor.shape);
}

/// A contiguous tensor of the view's cells.
Tensor read(const ConstView& view);
void write(const View& view, std::span<const Word> cells);
/// Copies between two views of the same shape, strides and type.
void copy_cells(const ConstView& from, const View& to);

/// The call's tape, or null if it has none.
template <class T>
const std::vector<BasicEntry<T>>* tape_in(const BasicCall<T>& call) {
  for (const auto& argument : call.arguments) {
    if (const auto* tape = std::get_if<std::vector<BasicEntry<T>>>(&argument)) return tape;
  }
  return nullptr;
}
inline Tape* tape_in(Call& call) { return const_cast<Tape*>(tape_in(std::as_const(call))); }

/// Visits each tensor of a call, those in a tape too: visit(tensor, is_written).
template <class AnyCall, class Visit>
void for_each_tensor(AnyCall& call, Visit visit) {
  using T = std::conditional_t<std::is_base_of_v<Call, AnyCall>, Tensor, View>;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (auto* tensor = std::get_if<T>(&call.arguments[i])) {
      visit(*tensor, call.operation->parameters[i].kind == Kind::updated);
    } else if (auto* tape = std::get_if<std::vector<BasicEntry<T>>>(&call.arguments[i])) {
      for (auto& entry : *tape) {
        visit(entry.value, true);
        if (entry.grad) visit(*entry.grad, false);
        for (auto& saved : entry.saved) visit(saved, false);
      }
    }
  }
}

/// Visits those that have the run's type, which are all but some of a formula's: visit(tensor).
template <class AnyCall, class Visit>
void for_each_tensor_of_run_type(AnyCall& call, Visit visit) {
  if (!is_formula(*call.operation)) return for_each_tensor(call, [&](auto& tensor, bool) { visit(tensor); });
  auto operand = call.operation->signature->parameters.begin();
  for_each_tensor(call, [&](auto& tensor, bool) {
    while (!operand->is_tensor()) ++operand;
    if (!(operand++)->element) visit(tensor);
  });
}

/// The type of the call's tensors and results, but for those with one of their own. It is float32 if there
/// are none.
template <class AnyCall>
Element element_of(const AnyCall& call) {
  Element dtype = default_dtype;
  for_each_tensor_of_run_type(call, [&](const auto& tensor) { dtype = tensor.element; });
  return dtype;
}

/// Gives those tensors that type, of which their cells must be values.
inline void set_element(Call& call, Element dtype) {
  for_each_tensor_of_run_type(call, [&](Tensor& tensor) { tensor.element = dtype; });
}

/// The type of the call's i-th output.
template <class AnyCall>
Element output_element(const AnyCall& call, std::size_t i) {
  const Element of_run = element_of(call);
  return is_formula(*call.operation) ? call.operation->signature->outputs[i].element.value_or(of_run)
                                     : of_run;
}

/// The call that an invocation stands for, with contiguous tensors.
Call read(const Invocation& invocation);

}  // namespace kernlaw
