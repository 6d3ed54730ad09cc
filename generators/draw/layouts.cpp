// How the tensors of a case lie in memory.
#include <cmath>

#include "core/layout.hpp"
#include "generators/draw/draw.hpp"

namespace kernlaw::gen {
namespace {

/// The rank of an output if its signature fixes it, and otherwise a guess: the highest among the arguments.
std::size_t likely_rank(const Call& call, const Operand& output) {
  if (const auto* axes = output.get<Axes>()) return axes->size();
  std::size_t rank = 1;
  for (const Value& value : call.arguments) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) rank = std::max(rank, tensor->shape.size());
    if (const auto* shape = std::get_if<Shape>(&value)) rank = std::max(rank, shape->size());
  }
  return rank;
}

/// A result's axes count back from the last.
Layout reversed_axes(Layout layout, std::size_t rank) {
  std::reverse(layout.axes.begin(), layout.axes.begin() + static_cast<std::ptrdiff_t>(rank));
  return layout;
}

/// For a subject that takes only aligned rows. A result's extents are not known, so its rows are all padded.
void align_every_row(const Limits& limits, Call& call) {
  const Signature& signature = signature_of(*call.operation);
  if (is_only_padded(limits.layouts)) {
    for_each_tensor(call, [&](Tensor& tensor, bool) {
      const Index alignment = alignment_in_cells(limits, tensor.element);
      if (!has_aligned_rows(tensor, alignment)) align_rows(tensor.layout, tensor.shape.size(), alignment);
    });
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      if (signature.parameters[i].is_contiguous) std::get<Tensor>(call.arguments[i]).layout = {};
    }
    tie_views(call);
  }
  for (std::size_t i = 0; i < call.operation->results.size() && is_only_padded(limits.out_layouts); ++i) {
    const std::size_t rank = likely_rank(call, signature.outputs[i]);
    Layout layout = result_layout(call, i, rank);
    align_rows(layout, rank, alignment_in_cells(limits, output_element(call, i)));
    call.arrangement.results.resize(call.operation->results.size());
    call.arrangement.results[i] = reversed_axes(layout, rank);
  }
}

}  // namespace

Layout Draw::layout(const Shape& shape, bool written) {
  if (target != nullptr) return planned_layout(shape.size(), written);
  if (plain_layouts_ || one_in(4)) return {};
  // One trait or any set of them, but for the last, which takes two tensors.
  const auto traits = static_cast<unsigned>(
      one_in(2) ? 1U << below(std::countr_zero(unsigned{aliased_layout})) : below(aliased_layout));
  // A stride of 0 would undo the values of an opening.
  return layout_with(traits & (written || opening ? ~broadcast_layout : ~0U), shape.size(),
                     scope.limits.layouts);
}

Layout Draw::planned_layout(std::size_t rank, bool written) {
  const bool is_first = layouts_drawn_++ == 0;
  const Operands operands = target->operands;
  if ((operands == Operands::some && one_in(4)) || (operands == Operands::first && !is_first) ||
      (operands == Operands::all_but_first && is_first))
    return {};
  Traits wanted = target->layouts;
  if (operands == Operands::mixed) {
    wanted = pick({trait::offset, trait::permuted, trait::stepped, trait::stepped}) &
             traits_among(scope.limits.layouts) << trait::first_layout_bit;
    if (wanted == trait::stepped && !one_in(3)) wanted = trait::padded;
  }
  Layout layout;
  if ((wanted & trait::padded) != 0) {
    pad_rows(layout, rank);
  } else if ((wanted & trait::permuted) != 0 && operands != Operands::some && rank >= 2) {
    // A batch of heads is often a view with its heads and its tokens exchanged.
    const std::size_t outer = rank >= 4 && one_in(2) ? rank - 3 : rank - 2;
    for (std::size_t axis = outer; axis < rank; ++axis) layout.axes[axis].depth = axis == outer + 1 ? 0 : 1;
  } else {
    const unsigned traits = wanted >> trait::first_layout_bit;
    layout = layout_with(traits & (written ? ~broadcast_layout : ~0U), rank, scope.limits.layouts);
  }
  return layout;
}

void Draw::pad_rows(Layout& layout, std::size_t rank) {
  const std::size_t innermost = innermost_axis(layout, rank);
  if (rank < 2 || innermost == rank) return;
  layout.axes[innermost].gap = pick<std::uint8_t>({1, 3, 8, 8, 16, 64});
  // The rows of one matrix may be apart from those of the next too.
  if (rank > 2 && one_in(3)) layout.axes[below(rank)].gap = pick<std::uint8_t>({8, 24, 64});
}

Layout Draw::layout_with(unsigned traits, std::size_t rank, unsigned taken) {
  traits &= traits_among(taken);
  Layout layout;
  const Index unit = alignment_in_cells(scope.limits, scope.element);
  if ((traits & offset_layout) != 0 && unit <= UINT8_MAX) {
    layout.offset = static_cast<std::uint8_t>(unit * between(1, std::min<Index>(19, UINT8_MAX / unit)));
    // A planned case may be its class's only one, so it is as misaligned as can be.
    if (target != nullptr && layout.offset / unit % 2 == 0) layout.offset -= unit;
  }
  if (rank == 0) return layout;
  const auto some_axis = [&]() -> AxisLayout& { return layout.axes[one_in(3) ? rank - 1 : below(rank)]; };
  if ((traits & permuted_layout) != 0) {
    const bool column_major = one_in(3);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      layout.axes[axis].depth = static_cast<std::uint8_t>(column_major ? rank - axis : below(rank));
    }
  }
  const int most_axes = size >= Size::large ? 1 : 2;
  for (int i = one_in(2) ? 1 : most_axes; i > 0; --i) {
    if ((traits & stepped_layout) != 0 && !is_only_padded(taken)) {
      // Padded rows are a class of their own among the planned cases.
      if (target != nullptr && target->operands != Operands::some) {
        layout.axes[rank - 1].step = 2;
      } else if (one_in(3)) {
        some_axis().gap = pick<std::uint8_t>({1, 1, 2, 3, 8});
      } else {
        some_axis().step = pick<std::int8_t>({2, 2, 3});
      }
    }
    if ((traits & reversed_layout) != 0) {
      AxisLayout& along = some_axis();
      along.step = static_cast<std::int8_t>(-std::abs(along.step));
    }
    if ((traits & broadcast_layout) != 0) layout.axes[below(rank)].step = 0;
  }
  if ((traits & stepped_layout) != 0 && is_only_padded(taken)) pad_rows(layout, rank);
  return layout;
}

/// Extents that are drawn one by one seldom let argument i be the transpose of the one before it. This gives
/// the call such extents, where that keeps it as valid as it was.
void Draw::reshape_for_transpose(Call& call, std::size_t i) {
  const Shape previous = std::get<Tensor>(call.arguments[i - 1]).shape;
  const std::size_t rank = previous.size();
  const bool has_named_axes = is_formula(*call.operation) || !signature_of(*call.operation).axes.empty();
  if (rank < 2 || cell_count(previous) == 0 || (has_named_axes && !axis_extents(call))) return;
  const Index rows = previous[rank - 2];
  const Index columns = previous.back();
  Call reshaped = call;
  // A product with the transpose may have the longer side twice.
  if (has_named_axes && std::max(rows, columns) <= 8 * std::min(rows, columns)) {
    reshaped.arguments[i] = Tensor{transposed_shape(previous)};
    if (axis_extents(reshaped)) {
      call.arguments[i] = tensor(transposed_shape(previous));
      return;
    }
  }
  Shape square = previous;
  square.back() = static_cast<Index>(std::sqrt(static_cast<double>(rows * columns)));
  square[rank - 2] = square.back();
  for (std::size_t j = 0; j < call.arguments.size(); ++j) {
    const Kind kind = call.operation->parameters[j].kind;
    if (kind == Kind::axis || kind == Kind::flag || kind == Kind::scalar) continue;
    const auto* operand = std::get_if<Tensor>(&call.arguments[j]);
    if (operand == nullptr || (!has_named_axes && operand->shape != previous)) return;
    reshaped.arguments[j] = tensor(square, kind == Kind::updated);
  }
  if (!has_named_axes || axis_extents(reshaped)) call = std::move(reshaped);
}

void Draw::maybe_tie(Call& call, std::size_t i) {
  const bool is_one_view = opens_with_one_view() && !is_formula(*call.operation);
  const auto chosen = [&](Traits view, unsigned layout, Index odds) {
    return (scope.limits.layouts & layout) != 0 && (target != nullptr ? wants(view)
                                                    : opening         ? is_one_view && view == trait::aliased
                                                                      : one_in(odds));
  };
  const auto operand = [&](std::size_t which) -> Tensor& { return std::get<Tensor>(call.arguments[which]); };
  const Shape shape = operand(i - 1).shape;
  const bool is_alike = operand(i).shape == shape;
  if (is_alike && chosen(trait::aliased, aliased_layout, 6)) {
    operand(i).layout.same_as_previous = true;
  } else if (is_alike && !shape.empty() && chosen(trait::shifted_view, offset_layout, 8)) {
    std::size_t axis = one_in(2) ? shape.size() - 1 : below(shape.size());
    if (shape[axis] == 1) axis = std::ranges::max_element(shape) - shape.begin();
    operand(i).layout.overlap = one_in(2) ? Overlap::ahead : Overlap::behind;
    operand(i).layout.shifted_axis = static_cast<std::uint8_t>(axis);
  } else if (shape.size() >= 2 && chosen(trait::transposed_view, permuted_layout, 10)) {
    const bool may_reshape = target == nullptr && size <= Size::medium && !is_formula(*call.operation);
    if (may_reshape && operand(i).shape != transposed_shape(shape)) reshape_for_transpose(call, i);
    operand(i).layout.overlap = Overlap::transposed;
  } else {
    return;
  }
  tie_views(call);
}

Call Draw::maybe_aliased(Call call) {
  const std::vector<Parameter>& parameters = call.operation->parameters;
  for (std::size_t i = 1; i < parameters.size() && (scope.limits.layouts & aliased_layout) != 0; ++i) {
    if (parameters[i].kind == Kind::tensor && parameters[i - 1].kind == Kind::tensor) maybe_tie(call, i);
  }
  return call;
}

Layout Draw::result_layout(std::size_t rank) {
  unsigned taken = traits_among(scope.limits.out_layouts) & ~(broadcast_layout | aliased_layout);
  if (alignment_in_cells(scope.limits, scope.element) > 1) taken &= ~reversed_layout;
  if (rank < 2) taken &= ~permuted_layout;
  if (rank == 0) taken &= offset_layout;
  if (target != nullptr && target->transposes_result && (taken & permuted_layout) != 0) {
    Layout transposed;
    transposed.axes[1].depth = 1;
    return transposed;
  }
  // An offset alone leaves the strides as they were, which a case that is built to a plan must not.
  const unsigned needed = target != nullptr && taken != offset_layout ? taken & ~offset_layout : taken;
  unsigned traits = 0;
  while (taken != 0 && (traits & needed) == 0)
    traits = static_cast<unsigned>(below(broadcast_layout)) & taken;
  return reversed_axes(layout_with(traits, rank, scope.limits.out_layouts), rank);
}

void Draw::add_far_stride(Call& call) const {
  const auto [which, axis] = *target->far;
  // Past 2^32 cells in all, so that an offset wraps whether it is signed or not.
  const auto pitch_for = [](Index slices) {
    return static_cast<std::uint8_t>(std::clamp<int>(33 - std::bit_width(slices - 1), far_log2, 30));
  };
  std::size_t seen = 0;
  for_each_tensor(call, [&](Tensor& tensor, bool) {
    if (seen++ != which || axis >= tensor.shape.size() || tensor.shape[axis] < 2) return;
    Shape outer;
    std::copy_n(tensor.shape.begin(), axis + 1, std::back_inserter(outer));
    tensor.layout.axes[axis].pitch_log2 = pitch_for(cell_count(outer));
  });
  if (which < seen || which - seen >= call.operation->results.size()) return;
  call.arrangement.results.resize(call.operation->results.size());
  call.arrangement.results[which - seen].axes[axis].pitch_log2 = pitch_for(std::ranges::max(target->extents));
}

/// Only an input with the result's own axes: no kernel can transpose in place by accident.
void Draw::maybe_reuse_input(Call& call) {
  const Signature& signature = signature_of(*call.operation);
  std::vector<Reuse> choices;
  for (std::size_t result = 0; result < std::min<std::size_t>(call.operation->results.size(), UINT8_MAX);
       ++result) {
    for (std::size_t i = 0; i < std::min<std::size_t>(call.arguments.size(), UINT8_MAX); ++i) {
      const Axes* own = signature.parameters[i].get<Axes>();
      const Axes* results = signature.outputs[result].get<Axes>();
      if (can_be_reused(call, i) &&
          (own == nullptr || results == nullptr ? own == results : *own == *results) &&
          signature.parameters[i].element == signature.outputs[result].element)
        choices.push_back({static_cast<std::uint8_t>(result), static_cast<std::uint8_t>(i)});
    }
  }
  if (choices.empty()) return;
  call.arrangement.reuse = choices[below(choices.size())];
  auto& input = std::get<Tensor>(call.arguments[call.arrangement.reuse->argument]);
  if (!is_among(scope.limits.out_layouts, input)) input.layout = {};
}

void Draw::maybe_add_fence(Call& call) {
  if (scope.fence_odds == 0 || !one_in(scope.fence_odds)) return;
  const Limits& limits = scope.limits;
  Index tensors = 0;
  for_each_tensor(call, [&](const Tensor&, bool) { ++tensors; });
  const Index results = call.operation->results.size();
  // Guards catch stray writes, so it is mostly inputs that need a fence.
  const bool is_result = results > 0 && (tensors == 0 || one_in(6));
  const Index which = is_result ? tensors + below(results) : below(tensors);
  if (tensors + results == 0 || which > UINT8_MAX) return;
  // A case that is planned to be contiguous must stay on a kernel's path for aligned tensors.
  const bool may_move = ((is_result ? limits.out_layouts : limits.layouts) & offset_layout) != 0 &&
                        (target == nullptr || target->layouts != 0);
  // It counts cells of the call's type, which is not the run's if every tensor has one of its own.
  const Element dtype = signature_of(*call.operation).takes_tensors() ? scope.element : default_dtype;
  const Index alignment = may_move ? alignment_in_cells(limits, dtype) : aligned_cells(dtype);
  call.arrangement.fence =
      Fence{static_cast<std::uint8_t>(which), !one_in(3), static_cast<std::uint16_t>(alignment)};
}

void Draw::lay_out_results(Call& call) {
  Arrangement& arrangement = call.arrangement;
  arrangement.wide_guards = target != nullptr || size != Size::small || one_in(16);
  const Limits& limits = scope.limits;
  if ((limits.out_layouts & ~aliased_layout) != 0 &&
      (target != nullptr ? wants(trait::strided_result) : one_in(3))) {
    arrangement.results.clear();
    for (const Operand& output : signature_of(*call.operation).outputs) {
      if (!output.is_in_place()) arrangement.results.push_back(result_layout(likely_rank(call, output)));
    }
  }
  if ((limits.out_layouts & aliased_layout) != 0 &&
      (target != nullptr ? wants(trait::reused_input) : one_in(3)))
    maybe_reuse_input(call);
  if (target != nullptr && target->far) {
    add_far_stride(call);
  } else {
    maybe_add_fence(call);
  }
  if (limits.alignment > 1) align_every_row(limits, call);
  if (result_traits(call) == 0) arrangement.results.clear();
}

}  // namespace kernlaw::gen
