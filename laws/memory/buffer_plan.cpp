#include "laws/memory/buffer_plan.hpp"

#include <unistd.h>

#include "core/operations.hpp"
#include "core/repeats.hpp"
#include "core/shared_memory.hpp"
#include "laws/memory/far_ranges.hpp"

namespace kernlaw {
namespace {

/// The guards on either side of what is written, and of that if they are to be wide.
constexpr Index output_guards = 256;
constexpr Index least_wide_guards = 1024;

/// A whole row, and a tile of rows as far as that at most doubles the tensor.
Index wide_guards(const Shape& shape, const Placement& placed) {
  constexpr Index tile_rows = 128;
  constexpr Index most_tile_cells = Index{1} << 18;
  Index pitch = 0;
  int real_axes = 0;
  for (std::size_t axis = shape.size(); axis-- > 0 && real_axes < 2;) {
    if (shape[axis] <= 1) continue;
    ++real_axes;
    pitch = std::max<Index>(pitch, std::abs(placed.strides[axis]));
  }
  const Index tile = std::min({tile_rows * pitch, placed.span, most_tile_cells});
  return std::max({least_wide_guards, pitch, tile});
}

Element narrowest_dtype(const Call& call) {
  Element narrowest = element_of(call);
  if (!is_formula(*call.operation)) return narrowest;
  const Signature& signature = signature_of(*call.operation);
  for (const auto* operands : {&signature.parameters, &signature.outputs}) {
    for (const Operand& operand : *operands) {
      if (operand.element && dtype_of(*operand.element).bytes < dtype_of(narrowest).bytes)
        narrowest = *operand.element;
    }
  }
  return narrowest;
}

class Planner {
 public:
  Planner(const Call& call, BufferPlan& plan)
      : arrangement_(call.arrangement),
        plan_(plan),
        aligned_(aligned_cells(plan.unit)),
        page_(page_bytes() >> std::countr_zero(dtype_of(plan.unit).bytes)),
        fence_alignment_(
            call.arrangement.fence ? call.arrangement.fence->alignment * width_of(element_of(call)) : 1) {
    plan_.positions.clear();
    plan_.unmapped = {};
    plan_.segments.clear();
    plan_.is_sparse = false;
    plan_.size = input_guards();
    // A fence keeps its tensor at the edge of a page, so nothing less than a page would move it.
    if (arrangement_.moved) plan_.size += arrangement_.fence ? page_ : aligned_;
  }

  /// On either side.
  Index input_guards() const { return aligned_; }

  /// Places a tensor, and those after it that view its memory.
  void add(const Tensor& tensor, Index guards_if_narrow, bool is_written,
           std::span<const Tensor* const> views = {}) {
    Placement placed = placement(tensor);
    if (const std::string_view limit = exceeded_span_limit(tensor.shape, placed); !limit.empty())
      throw InputError("the layout of a result spans more than the limit of " + std::string(limit));
    const std::vector<FarRange> far =
        placed.is_far ? far_ranges(tensor.shape, placed, tensor.element) : std::vector<FarRange>();
    const Index width = width_of(tensor.element);
    const Index wide = is_written && arrangement_.wide_guards && !placed.is_far
                           ? width * wide_guards(tensor.shape, placed)
                           : 0;
    const Index offset = width * tensor.layout.offset;
    placed.origin *= width;
    placed.span *= width;
    // Only the first of the views can be shifted. The others repeat it.
    const std::int64_t shift =
        views.empty() ? 0 : shift_of(*views.front()) * static_cast<std::int64_t>(width);
    const Index shift_below = rounded_up(std::max<std::int64_t>(0, -shift), aligned_);
    const Index lowest = shift_below + offset + std::min<std::int64_t>(0, shift);
    const Index end = shift_below + placed.span + std::max<std::int64_t>(0, shift);
    const Index guards = wide != 0 ? rounded_up(wide, aligned_) : width * guards_if_narrow;
    const std::optional<Fence>& fence = arrangement_.fence;
    const std::size_t place = plan_.positions.size();
    const bool is_fenced =
        fence && fence->tensor >= place && fence->tensor <= place + views.size() && lowest < end;
    if (placed.is_far) begin_far(far, width);
    const Index base =
        shift_below + (is_fenced ? reserve_fenced(lowest, end, guards, width) : reserve(end, guards));

    const CellRange reach{base + offset, placed.span - offset};
    const Index margin = width * aligned_ / 2;
    const CellRange territory = placed.is_far ? end_far(far, base + placed.origin, width)
                                              : CellRange{reach.first - margin, reach.count + 2 * margin};
    plan_.positions.push_back({base + placed.origin, placed.strides, reach, territory, tensor.element});
    for (const Tensor* view : views) {
      Position position = plan_.positions.back();
      position.shares_cells = true;
      if (!view->layout.same_as_previous) {
        position = {position.origin + shift,
                    placement(*view).strides,
                    {reach.first + shift, reach.count},
                    {territory.first + shift, territory.count},
                    tensor.element,
                    shift == 0};
      }
      plan_.positions.push_back(position);
    }
  }

  /// Places a result in the cells of an argument.
  void reuse(std::size_t position) {
    plan_.positions.push_back(Position(plan_.positions[position]));
    plan_.positions.back().shares_cells = true;
  }

  /// Ends the list of segments.
  void finish() {
    if (plan_.is_sparse) plan_.size = rounded_up(plan_.size, page_);
    plan_.segments.push_back({dense_from_, plan_.size - dense_from_});
    if (!plan_.is_sparse) return;
    std::ranges::sort(plan_.segments, {}, &CellRange::first);
    std::vector<CellRange> merged;
    for (const CellRange segment : plan_.segments) {
      if (merged.empty() || merged.back().end() < segment.first) merged.push_back(segment);
      merged.back().count = std::max(merged.back().end(), segment.end()) - merged.back().first;
    }
    plan_.segments = std::move(merged);
  }

 private:
  /// Ends the dense segment so far, and leaves a hole for the ranges that lie below a far tensor's origin.
  void begin_far(const std::vector<FarRange>& ranges, Index width) {
    plan_.is_sparse = true;
    plan_.size = rounded_up(plan_.size, page_);
    plan_.segments.push_back({dense_from_, plan_.size - dense_from_});
    dense_from_ = plan_.size;
    if (arrangement_.moved) plan_.size += page_;
    plan_.size += rounded_up(width * -std::ranges::min(ranges, {}, &FarRange::first).first, page_);
  }

  /// Makes the pages of the ranges live, and gives the tensor's territory. A dense segment follows it.
  CellRange end_far(const std::vector<FarRange>& ranges, Index origin, Index width) {
    for (const FarRange& range : ranges) {
      const Index first = (origin + width * range.first) / page_ * page_;
      const Index end = rounded_up(origin + width * range.end, page_);
      plan_.segments.push_back({first, end - first});
      plan_.size = std::max(rounded_up(plan_.size, page_), end);
    }
    const Index first = std::exchange(dense_from_, plan_.size);
    const CellRange territory{first, plan_.size - first};
    plan_.size += input_guards();
    return territory;
  }

  /// The units that one cell takes.
  Index width_of(Element dtype) const {
    return dtype == plan_.unit ? 1 : dtype_of(dtype).bytes / dtype_of(plan_.unit).bytes;
  }

  /// A stray row before a tensor meets the near guards first, so those far before it add little.
  Index guards_before(Index guards) const { return std::min(guards, Index{1} << 16) - input_guards(); }

  /// Gives an aligned start for `cells`. The buffer so far ends in at least an input's guards.
  Index reserve(Index cells, Index guards) {
    const Index start = plan_.size + guards_before(guards);
    plan_.size = start + rounded_up(cells, aligned_) + guards;
    return start;
  }

  /// The same, with the start moved so that `lowest` or `end` is as near an unmapped page as it may be.
  Index reserve_fenced(Index lowest, Index end, Index guards, Index width) {
    const Index unit = std::max(fence_alignment_, width);
    if (arrangement_.fence->after) {
      plan_.unmapped = {rounded_up(plan_.size + guards_before(guards) + end, page_), page_};
      plan_.size = plan_.unmapped.end() + input_guards();
      return plan_.unmapped.first - rounded_up(end, unit);
    }
    plan_.unmapped = {rounded_up(plan_.size, page_), page_};
    const Index start = plan_.unmapped.end() - lowest / unit * unit;
    plan_.size = rounded_up(start + end, aligned_) + guards;
    return start;
  }

  const Arrangement& arrangement_;
  BufferPlan& plan_;
  const Index aligned_;
  const Index page_;
  const Index fence_alignment_;
  /// The start of the segment that is not yet in the list.
  Index dense_from_ = 0;
};

}  // namespace

Index page_bytes() {
  static const auto bytes = static_cast<Index>(sysconf(_SC_PAGESIZE));
  return bytes;
}

bool takes_fences(const SubjectInfo& subject) {
  return subject.takes_fences && (subject.unmaps_fences || memory_has_holes());
}

bool takes_far_strides(const SubjectInfo& subject) { return subject.takes_sparse && can_map_far_strides(); }

bool takes_buffer(const SubjectInfo& subject, const Call& call, const std::vector<Shape>& output_shapes) {
  bool takes = !call.arrangement.fence || takes_fences(subject);
  const auto check_far = [&](const Tensor& tensor, bool /*is_written*/) {
    if (!has_pitch(tensor.layout)) return;
    const Placement placed = placement(tensor);
    if (placed.is_far && !(subject.takes_sparse && exceeded_span_limit(tensor.shape, placed).empty()))
      takes = false;
  };
  if (!subject.takes_sparse) for_each_tensor(call, check_far);
  const Limits& limits = subject.offers.at(call.operation);
  if (call.arrangement.results.empty() && !is_only_padded(limits.out_layouts)) return takes;
  for (std::size_t i = 0; i < std::min(call.operation->results.size(), output_shapes.size()); ++i) {
    const Shape shape = whole_shape(call, signature_of(*call.operation).outputs[i], output_shapes[i]);
    const Tensor* reused = reused_argument(call, i, shape);
    const Tensor result{shape, {}, reused != nullptr ? reused->layout : result_layout(call, i, shape.size())};
    check_far(result, true);
    if (!is_only_padded(limits.out_layouts)) continue;
    takes = takes && has_unit_stride(result.layout, shape.size()) &&
            has_aligned_rows(result, alignment_in_cells(limits, output_element(call, i)));
  }
  return takes;
}

void plan_buffer(const Call& call, const std::vector<Shape>& result_shapes, BufferPlan& plan) {
  plan.unit = narrowest_dtype(call);
  Planner planner(call, plan);
  const Index input_guards = planner.input_guards();
  const std::vector<Value>& arguments = call.arguments;
  const std::optional<Reuse>& reuse = call.arrangement.reuse;
  const Tensor* reused = reuse && reuse->result < result_shapes.size()
                             ? reused_argument(call, reuse->result, result_shapes[reuse->result])
                             : nullptr;
  std::size_t reused_position = 0;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(&arguments[i])) {
      if (tensor == reused) reused_position = plan.positions.size();
      const bool is_written = call.operation->parameters[i].kind == Kind::updated || tensor == reused;
      std::vector<const Tensor*> views;
      while (i + 1 < arguments.size() && (is_alias(call, i + 1) || overlaps_previous(call, i + 1)))
        views.push_back(&std::get<Tensor>(arguments[++i]));
      planner.add(*tensor, is_written ? output_guards : input_guards, is_written, views);
    } else if (const auto* tape = std::get_if<Tape>(&arguments[i])) {
      for (const Entry& entry : *tape) {
        planner.add(entry.value, input_guards, true);
        if (entry.grad) planner.add(*entry.grad, input_guards, false);
        for (const Tensor& saved : entry.saved) planner.add(saved, input_guards, false);
      }
    }
  }
  plan.results_from = plan.size;
  for (std::size_t i = 0; i < result_shapes.size(); ++i) {
    const Shape& shape = result_shapes[i];
    if (reused != nullptr && i == reuse->result) {
      planner.reuse(reused_position);
    } else if (i < call.operation->results.size()) {
      const Layout layout = cell_count(shape) == 0 ? Layout{} : result_layout(call, i, shape.size());
      const Element dtype = is_formula(*call.operation) ? output_element(call, i) : plan.unit;
      planner.add({shape, {}, layout, dtype}, output_guards, true);
    } else {
      // The output buffer of a tape's entry.
      planner.add({shape, {}, {}, plan.unit}, input_guards, cell_count(shape) != 0);
    }
  }
  planner.finish();
}

}  // namespace kernlaw
