#include "laws/memory/frame.hpp"

#include <fmt/format.h>

#include <cstring>

#include "core/repeats.hpp"
#include "core/signature.hpp"
#include "core/tensor_names.hpp"
#include "core/text.hpp"
#include "laws/memory/guards.hpp"

namespace kernlaw {
namespace {

/// Below this many cells, a tensor is not worth treating apart from its guards.
constexpr Index least_dense_cells = 512;

}  // namespace

std::string output_name(const Call& call, std::size_t i) {
  if (i < call.operation->results.size()) return label_of(*call.operation, call.operation->results[i]);
  const std::vector<std::string> names = tensor_names(call);
  std::vector<std::string> written_names;
  std::size_t seen = 0;
  for_each_tensor(call, [&](const Tensor&, bool written) {
    if (written) written_names.push_back(names[seen]);
    ++seen;
  });
  return label_of(*call.operation, written_names.at(i - call.operation->results.size()));
}

void Frame::leave_unguarded(CellRange range) {
  const auto around = std::ranges::upper_bound(guarded_ranges_, range.first, {}, &CellRange::first) - 1;
  const CellRange after{range.end(), around->end() - range.end()};
  around->count = range.first - around->first;
  guarded_ranges_.insert(around + 1, after);
}

void Frame::find_dense_ranges(const Call& call) {
  dense_ranges_.clear();
  const auto is_small = [](const Position& position) { return position.reach.count < least_dense_cells; };
  if (std::ranges::all_of(plan_.positions, is_small)) return;
  std::size_t next = 0;
  const auto consider = [&](const Shape& shape, const Word* cells) {
    const Position& position = plan_.positions[next++];
    const CellRange range = position.reach;
    if (is_small(position) || bytes_of(range.count) != cell_count(shape) * dtype_of(position.dtype).bytes)
      return;
    if (!dense_ranges_.empty() && range.first < dense_ranges_.back().range.end()) return;
    if (cells != nullptr &&
        (position.dtype != Element::float32 || position.strides != contiguous(cells, shape).strides))
      return;
    dense_ranges_.push_back({range, cells});
    leave_unguarded(range);
  };
  const std::optional<Reuse>& reuse = call.arrangement.reuse;
  const Tensor* reused = reuse && reuse->result < results_.size()
                             ? reused_argument(call, reuse->result, results_[reuse->result])
                             : nullptr;
  if (corners_.empty()) {
    for_each_tensor(call, [&](const Tensor& tensor, bool written) {
      consider(tensor.shape, written || &tensor == reused ? nullptr : tensor.cells.data());
    });
  } else {
    const Call whole = whole_outline(call);
    for_each_tensor(whole, [&](const Tensor& tensor, bool) { consider(tensor.shape, nullptr); });
  }
  // Not the output buffers of a tape's entries, which must stay as they are unless a value moves there.
  for (std::size_t i = 0; i < call.operation->results.size(); ++i) consider(results_[i], nullptr);
}

View Frame::pristine_view(const View& view) const {
  return view_at(pristine_ + (address_of(view) - base_), view.shape, view.strides, view.element);
}

View Frame::place(const Tensor& tensor, const Shape& whole) {
  const Position& position = plan_.positions[placed_++];
  View view = view_at(base_ + bytes_of(position.origin), tensor.shape, position.strides, tensor.element);
  if (!position.shares_cells) write(view, tensor.cells);
  if (corners_.empty()) return view;
  view.shape = whole;
  fill_repeats(view, tensor.shape);
  return view;
}

TapeView Frame::place(const Tape& tape) {
  TapeView views;
  views.reserve(tape.size());
  for (const Entry& entry : tape) {
    EntryView& view = views.emplace_back(EntryView{entry.operands, entry.recorded_shape, place(entry.value)});
    if (entry.grad) view.grad = place(*entry.grad);
    for (const Tensor& saved : entry.saved) view.saved.push_back(place(saved));
  }
  return views;
}

View Frame::place_result(const Shape& shape) {
  const Position& position = plan_.positions[placed_++];
  View view = view_at(base_ + bytes_of(position.origin), shape, position.strides, position.dtype);
  if (cell_count(shape) != 0 && !position.shares_cells) fill_poison(plan_, base_, position, view);
  return view;
}

const Invocation& Frame::lay_out(const Call& call, const std::vector<Shape>& output_shapes,
                                 Subject* subject) {
  const Operation& operation = *call.operation;
  results_.clear();
  // Of a refused call, the only outputs are those written in place.
  const bool gives_results = output_shapes.size() >= signature_of(operation).outputs.size();
  for (std::size_t i = 0; i < operation.results.size(); ++i) {
    results_.push_back(gives_results ? output_shapes[i] : Shape{0});
  }
  corners_.clear();
  if (!call.arrangement.repeats.empty()) {
    corners_ = output_shapes;
    for (std::size_t i = 0; i < results_.size(); ++i)
      results_[i] = whole_shape(call, signature_of(operation).outputs[i], results_[i]);
  }
  const Tape* tape = tape_in(call);
  for (std::size_t id = 0; tape != nullptr && id < tape->size(); ++id) {
    results_.push_back(output_shapes[id] == (*tape)[id].value.shape ? Shape{0} : output_shapes[id]);
  }

  if (corners_.empty()) {
    plan_buffer(call, results_, plan_);
  } else {
    plan_buffer(whole_outline(call), results_, plan_);
  }
  const auto floats_in = [&](Index cells) { return bytes_of(cells) / sizeof(float); };
  const std::span<float> shared =
      subject != nullptr ? subject->shared_buffer(floats_in(plan_.size)) : std::span<float>();
  is_shared_ = !shared.empty();
  // Sending a buffer down a pipe would touch the hole.
  watches_fence_ = plan_.unmapped.count != 0 && subject != nullptr && !subject->info().unmaps_fences &&
                   (is_shared_ || (subject->info().is_in_process && storage_.has_room_for_holes(plan_)));
  base_ = is_shared_ ? std::as_writable_bytes(shared).data() : storage_.reserve(plan_, watches_fence_);
  pristine_ = pristine_storage_.reserve(plan_);
  guarded_ranges_ = plan_.segments;
  if (watches_fence_) leave_unguarded(plan_.unmapped);
  find_dense_ranges(call);
  fill_guards(plan_, base_, guarded_ranges_);
  placed_ = 0;

  invocation_.operation = call.operation;
  invocation_.arguments.clear();
  invocation_.results.clear();
  const auto add_argument = [&]<class V>(const V& value) {
    if constexpr (std::is_same_v<V, Tensor>) {
      const Operand& parameter = signature_of(operation).parameters[invocation_.arguments.size()];
      invocation_.arguments.emplace_back(
          corners_.empty() ? place(value) : place(value, whole_shape(call, parameter, value.shape)));
    } else if constexpr (std::is_same_v<V, Tape>) {
      invocation_.arguments.emplace_back(place(value));
    } else {
      invocation_.arguments.emplace_back(value);
    }
  };
  for (const Value& argument : call.arguments) std::visit(add_argument, argument);
  for (const Shape& shape : results_) invocation_.results.push_back(place_result(shape));
  invocation_.buffer = {reinterpret_cast<float*>(base_), floats_in(plan_.size)};
  const auto floats_of = [&](CellRange range) {
    return invocation_.buffer.subspan(floats_in(range.first), floats_in(range.count));
  };
  invocation_.unmapped = floats_of(watches_fence_ ? CellRange{} : plan_.unmapped);
  if (watches_fence_) make_hole(fence_page());
  invocation_.segments.clear();
  if (plan_.is_sparse) {
    std::ranges::transform(plan_.segments, std::back_inserter(invocation_.segments), floats_of);
    if (!is_shared_) storage_.sparse().clear_holes(invocation_.segments);
    // The copies of earlier calls would otherwise add up.
    pristine_storage_.sparse().clear_holes({});
  }
  for (const CellRange range : guarded_ranges_)
    std::memcpy(pristine_ + bytes_of(range.first), base_ + bytes_of(range.first), bytes_of(range.count));
  return invocation_;
}

void Frame::erase_tensors() { fill_guards(plan_, base_, plan_.segments); }

/// Reads cells that the subject may write and puts the old ones back, so that any change left is a fault.
Tensor Frame::take(const View& view, std::size_t output) {
  Tensor tensor = read(corners_.empty() ? view : corner_of(view, corners_[output]));
  if (!corners_.empty()) extremes_[output] = extreme_repeats(view, tensor.shape);
  if (tensor.cells.empty()) return tensor;
  const auto holds_view = [&](const DenseRange& dense) {
    return dense.range.holds((address_of(view) - base_) / bytes_of(1));
  };
  if (std::ranges::none_of(dense_ranges_, holds_view)) copy_cells(pristine_view(view), view);
  return tensor;
}

void Frame::check_repeated_inputs(const Call& call) const {
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const Parameter& parameter = call.operation->parameters[i];
    if (parameter.kind != Kind::tensor) continue;
    const auto& corner = std::get<Tensor>(call.arguments[i]);
    const auto& view = std::get<View>(invocation_.arguments[i]);
    if (read(corner_of(view, corner.shape)).cells == corner.cells &&
        extreme_repeats(view, corner.shape).empty())
      continue;
    throw Failure{FailureKind::changed_input,
                  "the input " + label_of(*call.operation, parameter.name) + " was changed"};
  }
}

bool Frame::is_unchanged() const {
  const auto holds = [&](CellRange range, const void* cells) {
    return cells == nullptr || std::memcmp(base_ + bytes_of(range.first), cells, bytes_of(range.count)) == 0;
  };
  return std::ranges::all_of(
             guarded_ranges_,
             [&](CellRange range) { return holds(range, pristine_ + bytes_of(range.first)); }) &&
         std::ranges::all_of(dense_ranges_,
                             [&](const DenseRange& dense) { return holds(dense.range, dense.cells); });
}

Outcome Frame::collect(const Call& call, Reply& reply, bool is_valid) {
  Outcome outcome{std::nullopt, {}, std::move(reply.numbers)};
  if (reply.status == Reply::Status::refused) outcome.refusal = reply.refusal;
  outcome.tensors.reserve(invocation_.results.size());
  extremes_.assign(corners_.size(), {});
  const auto tells_shape = [&](std::size_t i) { return i < reply.shapes.size() && reply.shapes[i]; };
  const auto check_shape = [&](std::size_t i, const Shape& right) {
    if (!tells_shape(i) || *reply.shapes[i] == right) return;
    throw Failure{FailureKind::wrong_shape,
                  fmt::format("{} has shape {}, and should have {}", output_name(call, i),
                              show(*reply.shapes[i]), show(right))};
  };

  for (std::size_t i = 0; i < call.operation->results.size(); ++i) {
    Tensor result = take(invocation_.results[i], i);
    if (outcome.refusal || !is_valid) continue;
    check_shape(i, invocation_.results[i].shape);
    outcome.tensors.push_back(std::move(result));
  }
  for_each_tensor(invocation_, [&](const View& view, bool written) {
    if (!written) return;
    const std::size_t i = outcome.tensors.size();
    outcome.tensors.push_back(take(view, i));
    if (tape_in(call) == nullptr || !tells_shape(i)) return;
    const View& output_buffer = invocation_.results[i];
    if (output_buffer.shape == Shape{0} && *reply.shapes[i] != Shape{0}) check_shape(i, view.shape);
    check_shape(i, output_buffer.shape);
    outcome.tensors.back() = take(output_buffer, i);
  });
  if (!corners_.empty()) check_repeated_inputs(call);
  if (!is_unchanged()) blame_change(call);
  if (watches_fence_ && is_touched(fence_page())) blame_hole(call, bytes_of(plan_.unmapped.first));
  if (plan_.is_sparse) {
    const std::optional<Index> page =
        is_shared_ ? reply.touched_hole : storage_.sparse().touched_hole(invocation_.segments);
    if (page) blame_hole(call, *page);
  }
  for (Tensor& tensor : outcome.tensors) mark_unwritten(call, tensor);
  other_answers_.clear();
  for (std::size_t i = 0; i < extremes_.size() && !outcome.refusal; ++i) {
    if (other_answers_.size() < extremes_[i].size()) other_answers_.resize(extremes_[i].size(), outcome);
    for (std::size_t j = 0; j < extremes_[i].size(); ++j) {
      mark_unwritten(call, extremes_[i][j]);
      other_answers_[j].tensors[i] = std::move(extremes_[i][j]);
    }
  }
  return outcome;
}

}  // namespace kernlaw
