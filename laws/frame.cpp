#include "laws/frame.hpp"

#include <fmt/core.h>

#include <cstring>
#include <memory>

#include "core/text.hpp"
#include "core/word.hpp"

namespace kernlaw {
namespace {

/// Tensors start at multiples of this many cells, with at least as many guards on either side.
constexpr Index margin = 64;

Index padded(Index span) { return (span + margin - 1) / margin * margin + margin; }

/// The name of each tensor, in the order of for_each_tensor.
std::vector<std::string> tensor_names(const Call& call) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (std::holds_alternative<Tensor>(call.arguments[i]))
      names.emplace_back(call.operation->parameters[i].name);
    const auto* tape = std::get_if<Tape>(&call.arguments[i]);
    for (std::size_t id = 0; tape != nullptr && id < tape->size(); ++id) {
      names.push_back(fmt::format("tape[{}].value", id));
      if ((*tape)[id].grad) names.push_back(fmt::format("tape[{}].grad", id));
      names.insert(names.end(), (*tape)[id].saved.size(), fmt::format("tape[{}].saved", id));
    }
  }
  return names;
}

/// The addresses from the lowest cell to one past the highest.
std::pair<const float*, const float*> reach_of(const View& view) {
  if (cell_count(view.shape) == 0) return {view.data, view.data};
  std::pair<const float*, const float*> reach{view.data, view.data + 1};
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    (view.strides[axis] < 0 ? reach.first : reach.second) +=
        view.strides[axis] * static_cast<std::int64_t>(view.shape[axis] - 1);
  }
  return reach;
}

}  // namespace

std::string output_name(const Call& call, std::size_t i) {
  if (i < call.operation->results.size()) return std::string(call.operation->results[i]);
  const std::vector<std::string> names = tensor_names(call);
  std::vector<std::string> written_names;
  std::size_t seen = 0;
  for_each_tensor(call, [&](const Tensor&, bool written) {
    if (written) written_names.push_back(names[seen]);
    ++seen;
  });
  return written_names.at(i);
}

Index Frame::reserve(Index span) { return std::exchange(used_, used_ + padded(span)); }

View Frame::place(const Tensor& tensor) {
  const Placement& placed = placements_[placed_++];
  const View view{base_ + reserve(placed.span) + placed.origin, tensor.shape, placed.strides};
  write(view, tensor.cells);
  return view;
}

View Frame::place_result(const Shape& shape) {
  const View view = contiguous(base_ + reserve(cell_count(shape)), shape);
  std::fill_n(view.data, cell_count(shape), float_of(poison_word));
  return view;
}

const Invocation& Frame::lay_out(const Call& call, const std::vector<Shape>& output_shapes) {
  const Operation& operation = *call.operation;
  results_.clear();
  for (std::size_t i = 0; i < operation.results.size(); ++i) {
    results_.push_back(i < output_shapes.size() ? output_shapes[i] : Shape{0});
  }
  for (std::size_t id = 0; operation.find("tape") && id < call.tape().size(); ++id) {
    results_.push_back(output_shapes[id] == call.tape()[id].value.shape ? Shape{0} : output_shapes[id]);
  }

  Index size = margin;
  placements_.clear();
  for_each_tensor(call, [&](const Tensor& tensor, bool) {
    size += padded(placements_.emplace_back(placement(tensor)).span);
  });
  for (const Shape& shape : results_) size += padded(cell_count(shape));
  if (storage_.size() < size + margin) storage_.resize(size + margin);
  void* start = storage_.data();
  std::size_t room = storage_.size() * sizeof(float);
  base_ = static_cast<float*>(std::align(margin * sizeof(float), size * sizeof(float), start, room));
  std::fill_n(base_, size, float_of(guard_word));
  used_ = margin;
  placed_ = 0;

  invocation_.operation = call.operation;
  invocation_.arguments.clear();
  invocation_.results.clear();
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const auto to_argument = [&]<class V>(const V& value) -> Invocation::Value {
      if constexpr (std::is_same_v<V, Tensor>) {
        if (!is_alias(call, i)) return place(value);
        ++placed_;
        return invocation_.arguments.back();
      } else if constexpr (std::is_same_v<V, Tape>) {
        TapeView tape;
        for (const Entry& entry : value) {
          EntryView& view =
              tape.emplace_back(EntryView{entry.operands, entry.recorded_shape, place(entry.value)});
          if (entry.grad) view.grad = place(*entry.grad);
          for (const Tensor& saved : entry.saved) view.saved.push_back(place(saved));
        }
        return tape;
      } else {
        return value;
      }
    };
    invocation_.arguments.push_back(std::visit(to_argument, call.arguments[i]));
  }
  for (const Shape& shape : results_) invocation_.results.push_back(place_result(shape));
  invocation_.buffer = {base_, size};
  pristine_.assign(base_, base_ + size);
  return invocation_;
}

/// Reads cells that the subject may write and puts the old ones back, so that any change left is a fault.
Tensor Frame::take(const View& view) {
  Tensor tensor = read(view);
  copy_cells({pristine_.data() + (view.data - base_), view.shape, view.strides}, view.data);
  return tensor;
}

Outcome Frame::collect(const Call& call, Reply& reply, bool is_valid) {
  Outcome outcome{std::nullopt, {}, std::move(reply.numbers)};
  if (reply.status == Reply::Status::refused) outcome.refusal = reply.refusal;
  reply.shapes.resize(invocation_.results.size());
  const auto check_shape = [&](std::size_t i, const Shape& right) {
    if (!reply.shapes[i] || *reply.shapes[i] == right) return;
    throw Failure{FailureKind::wrong_shape,
                  fmt::format("{} has shape {}, and should have {}", output_name(call, i),
                              show(*reply.shapes[i]), show(right))};
  };

  for (std::size_t i = 0; i < call.operation->results.size(); ++i) {
    Tensor result = take(invocation_.results[i]);
    if (outcome.refusal || !is_valid) continue;
    check_shape(i, result.shape);
    outcome.tensors.push_back(std::move(result));
  }
  for_each_tensor(invocation_, [&](const View& view, bool written) {
    if (!written) return;
    const std::size_t i = outcome.tensors.size();
    outcome.tensors.push_back(take(view));
    if (i >= reply.shapes.size() || !reply.shapes[i]) return;
    const View& room = invocation_.results[i];
    if (room.shape == Shape{0} && *reply.shapes[i] != Shape{0}) check_shape(i, view.shape);
    check_shape(i, room.shape);
    outcome.tensors.back() = take(room);
  });
  if (std::memcmp(base_, pristine_.data(), pristine_.size() * sizeof(float)) != 0) blame_change(call);
  return outcome;
}

void Frame::blame_change(const Call& call) const {
  std::vector<std::string> names = tensor_names(call);
  std::vector<View> views;
  for_each_tensor(invocation_, [&](const View& view, bool) { views.push_back(view); });
  for (std::size_t i = 0; i < views.size(); ++i) {
    const View& view = views[i];
    Mismatch changed{names[i],
                     read(ConstView{pristine_.data() + (view.data - base_), view.shape, view.strides}),
                     read(view)};
    for (Index position = 0; position < changed.actual.cells.size(); ++position) {
      if (changed.actual.cells[position] != changed.expected.cells[position])
        changed.wrong.push_back(position);
    }
    if (!changed.wrong.empty())
      throw Failure{FailureKind::changed_input, "the input " + names[i] + " was changed", {}, changed};
  }
  for (std::size_t i = 0; i < invocation_.results.size(); ++i) {
    views.push_back(invocation_.results[i]);
    names.push_back(output_name(call, i));
  }

  const float* stray = base_;
  while (word_of(*stray) == word_of(pristine_[stray - base_])) ++stray;
  std::pair<std::ptrdiff_t, std::string> nearest{PTRDIFF_MAX, ""};
  for (std::size_t i = 0; i < views.size(); ++i) {
    const auto [low, high] = reach_of(views[i]);
    const std::ptrdiff_t distance = stray < low ? low - stray : std::max<std::ptrdiff_t>(0, stray - high + 1);
    const std::string where = distance == 0
                                  ? "between the cells of"
                                  : fmt::format("{} {} {}", distance, distance == 1 ? "cell" : "cells",
                                                stray < low ? "before" : "past the end of");
    nearest = std::min(nearest, {distance, where + " " + names[i]});
  }
  throw Failure{FailureKind::stray_write,
                fmt::format("{} was written {}", show_word(word_of(*stray)), nearest.second)};
}

}  // namespace kernlaw
