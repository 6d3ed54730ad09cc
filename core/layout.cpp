#include "core/layout.hpp"

#include <cstdlib>
#include <cstring>

namespace kernlaw {
namespace {

/// For each axis, the number of axes that lie inside it.
std::array<std::uint8_t, max_rank> axes_inside(const Layout& layout, std::size_t rank) {
  std::array<std::uint8_t, max_rank> inside{};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    for (std::size_t later = axis + 1; later < rank; ++later)
      ++inside[layout.axes[later].depth >= layout.axes[axis].depth ? axis : later];
  }
  return inside;
}

/// Most tensors are, and this spares them the general walks over their axes.
bool is_row_major(const Layout& layout) {
  static constexpr Layout plain;
  return std::memcmp(layout.axes.data(), plain.axes.data(), sizeof(plain.axes)) == 0;
}

/// The traits of the first `rank` axes. They are permuted if is_out_of_order(a depth, the one before it).
template <class Order>
unsigned axis_traits(const Layout& layout, std::size_t rank, Order is_out_of_order) {
  if (is_row_major(layout)) return 0;
  unsigned traits = 0;
  // Layouts are drawn at random, so branches here would be mispredicted.
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const AxisLayout along = layout.axes[axis];
    const std::uint8_t previous = layout.axes[std::max<std::size_t>(axis, 1) - 1].depth;
    traits |= permuted_layout * unsigned{is_out_of_order(along.depth, previous)} |
              stepped_layout * unsigned{(std::abs(along.step) >> 1 | along.gap | along.pitch_log2) != 0} |
              reversed_layout * unsigned{along.step < 0} | broadcast_layout * unsigned{along.step == 0};
  }
  return traits;
}

bool is_shift(Overlap overlap) { return overlap == Overlap::ahead || overlap == Overlap::behind; }

/// A case that is built to a plan has no cells at first.
bool has_cells(const Tensor& tensor) { return tensor.cells.size() == cell_count(tensor.shape); }

std::optional<Tensor> transposed_view(const Tensor& previous, const Tensor& tensor) {
  const std::size_t rank = previous.shape.size();
  if (rank < 2 || tensor.shape != transposed_shape(previous.shape)) return std::nullopt;
  Tensor view{tensor.shape, {}, previous.layout, previous.element};
  view.layout.overlap = Overlap::transposed;
  const auto inside = axes_inside(previous.layout, rank);
  for (std::size_t axis = 0; axis < rank; ++axis)
    view.layout.axes[axis].depth = static_cast<std::uint8_t>(rank - 1 - inside[axis]);
  std::swap(view.layout.axes[rank - 2], view.layout.axes[rank - 1]);
  if (!has_cells(previous)) return view;
  ConstView cells = view_of(previous);
  cells.shape = view.shape;
  std::swap(cells.strides[rank - 2], cells.strides[rank - 1]);
  view.cells = read(cells).cells;
  return view;
}

/// The cells that `previous` does not cover stay those of `tensor`. A far tensor has no shifted view.
std::optional<Tensor> shifted_view(const Tensor& previous, const Tensor& tensor) {
  if (tensor.shape != previous.shape || tensor.shape.empty() || cell_count(tensor.shape) == 0)
    return std::nullopt;
  const std::size_t axis = std::min<std::size_t>(tensor.layout.shifted_axis, tensor.shape.size() - 1);
  if (tensor.shape[axis] == 1 || previous.layout.axes[axis].step == 0) return std::nullopt;
  const Placement placed = placement(previous);
  if (placed.is_far) return std::nullopt;
  Tensor view{tensor.shape, {}, previous.layout, previous.element};
  view.layout.overlap = tensor.layout.overlap;
  view.layout.shifted_axis = static_cast<std::uint8_t>(axis);
  if (!has_cells(previous) || !has_cells(tensor)) return view;
  const std::int64_t shift = shift_of(view);
  std::vector<float> memory(placed.span + std::abs(shift));
  const View first{memory.data() + placed.origin - std::min<std::int64_t>(shift, 0), view.shape,
                   placed.strides};
  const View second{first.data + shift, view.shape, placed.strides};
  write(second, tensor.cells);
  write(first, previous.cells);
  view.cells = read(second).cells;
  return view;
}

/// The tensor before argument i, if both are read-only tensors.
const Tensor* previous_input(const Call& call, std::size_t i) {
  const std::vector<Parameter>& parameters = call.operation->parameters;
  if (i == 0 || parameters[i].kind != Kind::tensor || parameters[i - 1].kind != Kind::tensor) return nullptr;
  if (is_formula(*call.operation)) {
    const Operand& own = signature_of(*call.operation).parameters[i];
    const Operand& previous = signature_of(*call.operation).parameters[i - 1];
    if (own.element || previous.element || own.domain != previous.domain) return nullptr;
    if (own.is_contiguous || previous.is_contiguous) return nullptr;
  }
  return &std::get<Tensor>(call.arguments[i - 1]);
}

/// What argument i must be to overlap the one before it as it says, if it can.
std::optional<Tensor> overlapping_view(const Call& call, std::size_t i) {
  const Tensor* previous = previous_input(call, i);
  if (previous == nullptr) return std::nullopt;
  const auto& tensor = std::get<Tensor>(call.arguments[i]);
  if (tensor.layout.overlap == Overlap::none) return std::nullopt;
  // A view of a view could share cells with a tensor two places back.
  if (previous->layout.same_as_previous || previous->layout.overlap != Overlap::none) return std::nullopt;
  return is_shift(tensor.layout.overlap) ? shifted_view(*previous, tensor)
                                         : transposed_view(*previous, tensor);
}

}  // namespace

Placement placement(const Tensor& tensor) {
  const auto& axes = tensor.layout.axes;
  const std::size_t rank = tensor.shape.size();
  const Index count = cell_count(tensor.shape);
  if (is_row_major(tensor.layout) && count <= max_dense_span)
    return {view_of(tensor).strides, tensor.layout.offset, tensor.layout.offset + count};
  const bool empty = count == 0;
  std::array<std::uint8_t, max_rank> inside_out{};
  const auto inside = axes_inside(tensor.layout, rank);
  Placement placed{{}, tensor.layout.offset, tensor.layout.offset + Index{empty ? 0U : 1U}};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    inside_out[inside[axis]] = static_cast<std::uint8_t>(axis);
    placed.strides.push_back(0);
  }
  std::int64_t run = 1;
  // The axes outside a far one are far too, even if its own extent is 1.
  bool is_run_far = false;
  for (std::size_t i = 0; i < rank; ++i) {
    const std::size_t axis = inside_out[i];
    if (axes[axis].step == 0) continue;
    const auto extent = static_cast<std::int64_t>(empty ? 1 : tensor.shape[axis]);
    constexpr std::int64_t too_far = 2 * max_far_span;
    if (const int log2 = axes[axis].pitch_log2; log2 != 0) {
      const std::int64_t pitch = log2 < 62 ? std::int64_t{1} << log2 : too_far;
      run = (run + pitch - 1) & -pitch;
      is_run_far = is_run_far || log2 >= far_log2;
    }
    placed.is_far = placed.is_far || (is_run_far && extent > 1);
    const std::int64_t distance = std::min(run, too_far) * std::abs(axes[axis].step);
    if (distance >= too_far) {
      placed = {placed.strides, 0, UINT64_MAX, placed.is_far};
      break;
    }
    placed.strides[axis] = run * axes[axis].step;
    placed.span += static_cast<Index>(distance * (extent - 1));
    if (axes[axis].step < 0) placed.origin += static_cast<Index>(distance * (extent - 1));
    run = distance * extent + axes[axis].gap;
  }
  return placed;
}

bool has_pitch(const Layout& layout) {
  return !is_row_major(layout) && std::ranges::any_of(layout.axes, std::identity(), &AxisLayout::pitch_log2);
}

Slices slices_of(const Shape& shape, const Strides& strides) {
  Slices slices{shape};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Index distance = std::abs(strides[axis]);
    if (distance >= Index{1} << far_log2) continue;
    slices.grid[axis] = 1;
    slices.span += distance * (shape[axis] - 1);
  }
  return slices;
}

std::string_view exceeded_span_limit(const Shape& shape, const Placement& placed) {
  if (placed.span <= max_live_span) return {};
  if (!placed.is_far) return placed.span > max_dense_span ? "2^33 cells" : "";
  if (placed.span > max_far_span) return "2^34 cells, with its holes";
  const Slices slices = slices_of(shape, placed.strides);
  return cell_count(slices.grid) * slices.span > max_live_span ? "2^30 cells, without its holes" : "";
}

unsigned layout_traits(const Tensor& tensor) {
  const Layout& layout = tensor.layout;
  unsigned traits =
      (layout.offset != 0 ? offset_layout : 0U) | (layout.same_as_previous ? aliased_layout : 0U);
  if (layout.overlap != Overlap::none) traits |= aliased_layout;
  if (is_shift(layout.overlap)) traits |= offset_layout;
  return traits | axis_traits(layout, tensor.shape.size(), std::less());
}

std::size_t innermost_axis(const Layout& layout, std::size_t rank) {
  std::size_t innermost = rank;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (layout.axes[axis].step == 0) continue;
    if (innermost == rank || layout.axes[axis].depth >= layout.axes[innermost].depth) innermost = axis;
  }
  return innermost;
}

bool has_unit_stride(const Layout& layout, std::size_t rank) {
  const std::size_t axis = innermost_axis(layout, rank);
  return axis == rank || (std::abs(layout.axes[axis].step) == 1 && layout.axes[axis].pitch_log2 == 0);
}

bool is_among(unsigned layouts, const Tensor& tensor) {
  return (layout_traits(tensor) & ~traits_among(layouts)) == 0 &&
         (!is_only_padded(layouts) || has_unit_stride(tensor.layout, tensor.shape.size()));
}

bool has_aligned_rows(const Tensor& tensor, Index alignment) {
  if (alignment == 1 || cell_count(tensor.shape) == 0) return true;
  const Strides strides = placement(tensor).strides;
  const std::size_t innermost = innermost_axis(tensor.layout, strides.size());
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (axis != innermost && std::abs(strides[axis]) % alignment != 0) return false;
  }
  return true;
}

void align_rows(Layout& layout, std::size_t rank, Index alignment) {
  const std::size_t innermost = innermost_axis(layout, rank);
  const auto log2 = static_cast<std::uint8_t>(std::countr_zero(alignment));
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (axis != innermost) layout.axes[axis].pitch_log2 = std::max(layout.axes[axis].pitch_log2, log2);
  }
}

bool can_be_reused(const Call& call, std::size_t argument) {
  const auto traits_at = [&](std::size_t i) {
    const auto* tensor = i < call.arguments.size() ? std::get_if<Tensor>(&call.arguments[i]) : nullptr;
    return tensor != nullptr ? layout_traits(*tensor) : 0;
  };
  return argument < call.arguments.size() && call.operation->parameters[argument].kind == Kind::tensor &&
         (traits_at(argument) & (broadcast_layout | aliased_layout)) == 0 &&
         (traits_at(argument + 1) & aliased_layout) == 0 && call.arrangement.repeats.empty();
}

const Tensor* reused_argument(const Call& call, std::size_t i, const Shape& shape) {
  const std::optional<Reuse>& reuse = call.arrangement.reuse;
  if (!reuse || reuse->result != i || i >= call.operation->results.size() ||
      !can_be_reused(call, reuse->argument))
    return nullptr;
  const auto& tensor = std::get<Tensor>(call.arguments[reuse->argument]);
  const bool is_alike = tensor.shape == shape && tensor.element == output_element(call, i);
  return is_alike && cell_count(shape) > 0 ? &tensor : nullptr;
}

void settle(Tensor& tensor) {
  if (has_pitch(tensor.layout) && !exceeded_span_limit(tensor.shape, placement(tensor)).empty()) {
    for (AxisLayout& along : tensor.layout.axes) along.pitch_log2 = 0;
  }
  if ((layout_traits(tensor) & broadcast_layout) == 0 || tensor.cells.empty()) return;
  ConstView view = view_of(tensor);
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.layout.axes[axis].step == 0) view.strides[axis] = 0;
  }
  tensor.cells = read(view).cells;
}

bool is_alias(const Call& call, std::size_t i) {
  const Tensor* previous = previous_input(call, i);
  if (previous == nullptr) return false;
  const auto& tensor = std::get<Tensor>(call.arguments[i]);
  return tensor.layout.same_as_previous && tensor.shape == previous->shape && tensor.cells == previous->cells;
}

bool overlaps_previous(const Call& call, std::size_t i) {
  const std::optional<Tensor> view = overlapping_view(call, i);
  return view && *view == std::get<Tensor>(call.arguments[i]);
}

std::int64_t shift_of(const Tensor& tensor) {
  const Layout& layout = tensor.layout;
  if (!is_shift(layout.overlap) || layout.shifted_axis >= tensor.shape.size()) return 0;
  const std::int64_t stride = placement(tensor).strides[layout.shifted_axis];
  return layout.overlap == Overlap::ahead ? stride : -stride;
}

void untie(Layout& layout) {
  layout.same_as_previous = false;
  layout.overlap = Overlap::none;
  layout.shifted_axis = 0;
}

Shape transposed_shape(Shape shape) {
  std::swap(shape[shape.size() - 2], shape.back());
  return shape;
}

Layout result_layout(const Call& call, std::size_t i, std::size_t rank) {
  if (i >= call.arrangement.results.size()) return {};
  const Layout& from_last = call.arrangement.results[i];
  Layout layout{.offset = from_last.offset};
  for (std::size_t axis = 0; axis < rank; ++axis) layout.axes[axis] = from_last.axes[rank - 1 - axis];
  return layout;
}

unsigned result_traits(const Call& call) {
  unsigned traits = 0;
  for (const Layout& from_last : call.arrangement.results)
    traits |= (from_last.offset != 0 ? offset_layout : 0U) | axis_traits(from_last, max_rank, std::greater());
  return traits;
}

bool arranged_within(const Limits& limits, const Call& call) {
  const Arrangement& arrangement = call.arrangement;
  const unsigned traits = result_traits(call);
  if ((traits & ~traits_among(limits.out_layouts)) != 0) return false;
  if (const std::optional<Reuse>& reuse = arrangement.reuse) {
    if ((limits.out_layouts & aliased_layout) == 0) return false;
    if (can_be_reused(call, reuse->argument) &&
        !is_among(limits.out_layouts, std::get<Tensor>(call.arguments[reuse->argument])))
      return false;
  }
  if (!arrangement.fence && limits.alignment == 1) return true;
  const Element element = element_of(call);
  const Index alignment = alignment_in_cells(limits, element);
  const auto is_aligned = [&](std::int64_t cells) {
    return static_cast<Index>(std::abs(cells)) % alignment == 0;
  };
  if (const std::optional<Fence>& fence = arrangement.fence) {
    const bool is_result = [&] {
      std::size_t tensors = 0;
      for_each_tensor(call, [&](const Tensor&, bool) { ++tensors; });
      return fence->tensor >= tensors;
    }();
    const bool takes_offset = ((is_result ? limits.out_layouts : limits.layouts) & offset_layout) != 0;
    if (!is_aligned(fence->alignment) || (!takes_offset && fence->alignment != aligned_cells(element)))
      return false;
  }
  if (alignment == 1) return true;
  // Where a reversed result starts depends on extents that only the oracle knows.
  if ((traits & reversed_layout) != 0) return false;
  const auto starts_aligned = [&](const Value& value) {
    const auto* tensor = std::get_if<Tensor>(&value);
    return tensor == nullptr || is_aligned(shift_of(*tensor));
  };
  return std::ranges::all_of(arrangement.results, is_aligned, &Layout::offset) &&
         std::ranges::all_of(call.arguments, starts_aligned);
}

void tie_views(Call& call) {
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    auto* tensor = std::get_if<Tensor>(&call.arguments[i]);
    if (tensor == nullptr) continue;
    const Tensor* previous = previous_input(call, i);
    if (tensor->layout.same_as_previous && previous != nullptr && previous->shape == tensor->shape) {
      *tensor = *previous;
      untie(tensor->layout);
      tensor->layout.same_as_previous = true;
    } else if (std::optional<Tensor> view = overlapping_view(call, i)) {
      *tensor = std::move(*view);
    } else {
      untie(tensor->layout);
    }
  }
}

bool is_huge_and_empty(const Shape& shape, Index most) {
  if (cell_count(shape) != 0) return false;
  Shape others = shape;
  std::replace(others.begin(), others.end(), Index{0}, Index{1});
  return cell_count(others) > most;
}

Shape coordinates(Index position, const Shape& shape) {
  Shape at = shape;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    at[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return at;
}

}  // namespace kernlaw
