#include "laws/memory/frame.hpp"

#include <fmt/format.h>

#include <cstring>
#include <cwchar>
#include <memory>

#include "core/signature.hpp"
#include "core/tensor_names.hpp"
#include "core/text.hpp"
#include "core/word.hpp"

namespace kernlaw {
namespace {

// The C library fills and searches wide characters with the widest vectors that the machine has.
static_assert(sizeof(wchar_t) == sizeof(Word));

/// Below this many cells, a tensor is not worth treating apart from its guards.
constexpr Index least_solid_cells = 512;

/// From the lowest cell to one past the highest, of a view that starts at cell `origin` of its type.
std::pair<std::int64_t, std::int64_t> reach_of(const View& view, std::int64_t origin) {
  if (cell_count(view.shape) == 0) return {origin, origin};
  std::pair reach{origin, origin + 1};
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
  return written_names.at(i - call.operation->results.size());
}

std::byte* Frame::Storage::reserve(Index bytes) {
  // A kernel in this process may write a little past its guards, and should then not harm the heap.
  constexpr Index spare = Index{1} << 16;
  if (size_ < bytes + spare) {
    bytes_.reset();
    size_ = 0;
    bytes_ = std::make_unique_for_overwrite<std::byte[]>(bytes + bytes / 4 + spare);
    size_ = bytes + bytes / 4 + spare;
  }
  void* start = bytes_.get();
  std::size_t room = size_;
  return static_cast<std::byte*>(std::align(aligned_bytes, bytes, start, room));
}

/// Only a formula mixes types. For any other call this spares a walk over its tensors, once for each result.
Element Frame::result_dtype(const Call& call, std::size_t i) const {
  return is_formula(*call.operation) ? output_element(call, i) : unit();
}

void Frame::find_solids(const Call& call) {
  solids_.clear();
  const auto is_small = [](const Position& position) { return position.reach.count < least_solid_cells; };
  if (std::ranges::all_of(plan_.positions, is_small)) return;
  std::size_t next = 0;
  const auto consider = [&](const Shape& shape, Element dtype, const Word* cells) {
    const Position& position = plan_.positions[next++];
    if (dtype != unit()) return;
    if (position.reach.count < least_solid_cells || position.reach.count != cell_count(shape)) return;
    if (!solids_.empty() && position.reach.first < solids_.back().range.end()) return;
    if (cells != nullptr &&
        (dtype_of(dtype).bytes != sizeof(Word) || position.strides != contiguous(cells, shape).strides))
      return;
    solids_.push_back({position.reach, cells});
  };
  for_each_tensor(call, [&](const Tensor& tensor, bool written) {
    consider(tensor.shape, tensor.element, written ? nullptr : tensor.cells.data());
  });
  // Not the rooms of a tape's entries, which must stay as they are unless a value moves there.
  for (std::size_t i = 0; i < call.operation->results.size(); ++i)
    consider(results_[i], result_dtype(call, i), nullptr);
}

template <class Visit>
void Frame::for_each_range_between_solids(Visit visit) const {
  Index first = 0;
  for (const Solid& solid : solids_) {
    visit(CellRange{first, solid.range.first - first});
    first = solid.range.end();
  }
  visit(CellRange{first, plan_.size - first});
}

View Frame::pristine_view(const View& view) const {
  return view_at(pristine_ + (address_of(view) - base_), view.shape, view.strides, view.element);
}

void Frame::fill(CellRange range, Word word, Element dtype) {
  if (range.count == 0) return;
  Word pattern = bits_from_word(word, dtype);
  for (int width = dtype_of(dtype).bits; width < 32; width *= 2) pattern |= pattern << width;
  const auto pattern_bytes = std::bit_cast<std::array<std::byte, sizeof(Word)>>(pattern);
  // The cells at either end may share a word with some that are not ours to fill.
  Index first = bytes_of(range.first);
  Index end = bytes_of(range.end());
  for (; first < end && first % sizeof(Word) != 0; ++first)
    base_[first] = pattern_bytes[first % sizeof(Word)];
  for (; first < end && end % sizeof(Word) != 0; --end)
    base_[end - 1] = pattern_bytes[(end - 1) % sizeof(Word)];
  std::wmemset(reinterpret_cast<wchar_t*>(base_) + first / sizeof(Word), std::bit_cast<wchar_t>(pattern),
               (end - first) / sizeof(Word));
}

/// Read as a float of another type, the unit's guard may be a number, which a mask of 0 would hide. So such a
/// tensor gets guards of its own type, half way to its neighbours.
void Frame::guard_other_floats(const Call& call) {
  std::size_t next = 0;
  const auto guard = [&](Element dtype, Word Sentinels::*sentinel) {
    const CellRange reach = plan_.positions[next++].reach;
    if (!is_float(dtype) || dtype == unit()) return;
    const Index margin = aligned_cells(unit()) / 2 * dtype_of(dtype).bytes / bytes_of(1);
    fill({reach.first - margin, reach.count + 2 * margin}, sentinels_of(dtype).*sentinel, dtype);
  };
  for_each_tensor(call, [&](const Tensor& tensor, bool) { guard(tensor.element, &Sentinels::guard); });
  for (std::size_t i = 0; i < results_.size(); ++i) guard(result_dtype(call, i), &Sentinels::result_guard);
}

View Frame::place(const Tensor& tensor) {
  const Position& position = plan_.positions[placed_++];
  View view = view_at(base_ + bytes_of(position.origin), tensor.shape, position.strides, tensor.element);
  if (!position.repeats_previous) write(view, tensor.cells);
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

View Frame::place_result(const Shape& shape, Element dtype) {
  const Position& position = plan_.positions[placed_++];
  View view = view_at(base_ + bytes_of(position.origin), shape, position.strides, dtype);
  if (cell_count(shape) == 0) return view;
  if (bytes_of(position.reach.count) == cell_count(shape) * dtype_of(dtype).bytes) {
    fill(position.reach, sentinels_of(dtype).poison, dtype);
  } else {
    write(view, std::vector<Word>(cell_count(shape), sentinels_of(dtype).poison));
  }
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
  const Tape* tape = tape_in(call);
  for (std::size_t id = 0; tape != nullptr && id < tape->size(); ++id) {
    results_.push_back(output_shapes[id] == (*tape)[id].value.shape ? Shape{0} : output_shapes[id]);
  }

  plan_buffer(call, results_, plan_);
  const auto floats_in = [&](Index cells) { return bytes_of(cells) / sizeof(float); };
  const std::span<float> shared =
      subject != nullptr ? subject->shared_buffer(floats_in(plan_.size)) : std::span<float>();
  base_ = shared.empty() ? storage_.reserve(bytes_of(plan_.size)) : std::as_writable_bytes(shared).data();
  pristine_ = pristine_storage_.reserve(bytes_of(plan_.size));
  find_solids(call);
  const Sentinels sentinels = sentinels_of(unit());
  for_each_range_between_solids([&](CellRange range) {
    const Index split = std::clamp(plan_.results_from, range.first, range.end());
    fill({range.first, split - range.first}, sentinels.guard, unit());
    fill({split, range.end() - split}, sentinels.result_guard, unit());
  });
  if (is_formula(operation)) guard_other_floats(call);
  placed_ = 0;

  invocation_.operation = call.operation;
  invocation_.arguments.clear();
  invocation_.results.clear();
  const auto add_argument = [&]<class V>(const V& value) {
    if constexpr (std::is_same_v<V, Tensor> || std::is_same_v<V, Tape>) {
      invocation_.arguments.emplace_back(place(value));
    } else {
      invocation_.arguments.emplace_back(value);
    }
  };
  for (const Value& argument : call.arguments) std::visit(add_argument, argument);
  for (std::size_t i = 0; i < results_.size(); ++i)
    invocation_.results.push_back(place_result(results_[i], result_dtype(call, i)));
  invocation_.buffer = {reinterpret_cast<float*>(base_), floats_in(plan_.size)};
  invocation_.unmapped =
      invocation_.buffer.subspan(floats_in(plan_.unmapped.first), floats_in(plan_.unmapped.count));
  for_each_range_between_solids([&](CellRange range) {
    std::memcpy(pristine_ + bytes_of(range.first), base_ + bytes_of(range.first), bytes_of(range.count));
  });
  return invocation_;
}

/// Reads cells that the subject may write and puts the old ones back, so that any change left is a fault.
Tensor Frame::take(const View& view) {
  Tensor tensor = read(view);
  if (tensor.cells.empty()) return tensor;
  const bool is_solid = std::ranges::any_of(solids_, [&](const Solid& solid) {
    return cell_at(view) >= solid.range.first && cell_at(view) < solid.range.end();
  });
  if (!is_solid) copy_cells(pristine_view(view), view);
  return tensor;
}

/// A narrow cell that still holds its poison becomes poison_word, by which the judge knows it. A narrow float
/// has so few NaNs that an input may hold that one too, and then the cell may be a copy of the input's.
void Frame::mark_unwritten(const Call& call, Tensor& result) const {
  if (!is_narrow_float(result.element)) return;
  const Word poison = sentinels_of(result.element).poison;
  const auto holds_poison = [poison](const Tensor& tensor) {
    const auto* cells = reinterpret_cast<const wchar_t*>(tensor.cells.data());
    return !tensor.cells.empty() &&
           std::wmemchr(cells, std::bit_cast<wchar_t>(poison), tensor.cells.size()) != nullptr;
  };
  if (!holds_poison(result)) return;
  bool is_an_input = false;
  for_each_tensor(call, [&](const Tensor& input, bool) { is_an_input = is_an_input || holds_poison(input); });
  if (!is_an_input) std::ranges::replace(result.cells, poison, poison_word);
}

bool Frame::is_unchanged() const {
  const auto holds = [&](CellRange range, const void* cells) {
    return std::memcmp(base_ + bytes_of(range.first), cells, bytes_of(range.count)) == 0;
  };
  bool unchanged = true;
  for_each_range_between_solids(
      [&](CellRange range) { unchanged = unchanged && holds(range, pristine_ + bytes_of(range.first)); });
  return unchanged && std::ranges::all_of(solids_, [&](const Solid& solid) {
           return solid.cells == nullptr || holds(solid.range, solid.cells);
         });
}

Outcome Frame::collect(const Call& call, Reply& reply, bool is_valid) {
  Outcome outcome{std::nullopt, {}, std::move(reply.numbers)};
  if (reply.status == Reply::Status::refused) outcome.refusal = reply.refusal;
  outcome.tensors.reserve(invocation_.results.size());
  const auto tells_shape = [&](std::size_t i) { return i < reply.shapes.size() && reply.shapes[i]; };
  const auto check_shape = [&](std::size_t i, const Shape& right) {
    if (!tells_shape(i) || *reply.shapes[i] == right) return;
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
    if (tape_in(call) == nullptr || !tells_shape(i)) return;
    const View& room = invocation_.results[i];
    if (room.shape == Shape{0} && *reply.shapes[i] != Shape{0}) check_shape(i, view.shape);
    check_shape(i, room.shape);
    outcome.tensors.back() = take(room);
  });
  if (!is_unchanged()) blame_change(call);
  for (Tensor& tensor : outcome.tensors) mark_unwritten(call, tensor);
  return outcome;
}

void Frame::blame_change(const Call& call) {
  for (const auto& [range, cells] : solids_) {
    const void* before = cells != nullptr ? static_cast<const void*>(cells) : base_ + bytes_of(range.first);
    std::memcpy(pristine_ + bytes_of(range.first), before, bytes_of(range.count));
  }
  std::vector<std::string> names = tensor_names(call);
  std::vector<View> views;
  for_each_tensor(invocation_, [&](const View& view, bool) { views.push_back(view); });
  for (std::size_t i = 0; i < views.size(); ++i) {
    const View& view = views[i];
    Mismatch changed{names[i], read(pristine_view(view)), read(view)};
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

  const std::byte* changed = std::mismatch(base_, base_ + bytes_of(plan_.size), pristine_).first;
  std::pair<std::ptrdiff_t, std::string> nearest{PTRDIFF_MAX, ""};
  for (std::size_t i = 0; i < views.size(); ++i) {
    const Element dtype = views[i].element;
    const auto bytes = static_cast<std::int64_t>(dtype_of(dtype).bytes);
    const std::int64_t stray = (changed - base_) / bytes;
    const Word written = read(view_at(base_ + stray * bytes, {}, {}, dtype)).cells.front();
    const auto [low, high] = reach_of(views[i], (address_of(views[i]) - base_) / bytes);
    const std::ptrdiff_t distance = stray < low ? low - stray : std::max<std::ptrdiff_t>(0, stray - high + 1);
    const std::string where = distance == 0
                                  ? "between the cells of"
                                  : fmt::format("{} {} {}", distance, distance == 1 ? "cell" : "cells",
                                                stray < low ? "before" : "past the end of");
    nearest = std::min(
        nearest, {distance, fmt::format("{} was written {} {}", show_word(written, dtype), where, names[i])});
  }
  throw Failure{FailureKind::stray_write, nearest.second};
}

}  // namespace kernlaw
