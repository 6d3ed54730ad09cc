// Says what a kernel changed that it had no right to.
#include <fmt/format.h>

#include <cstring>

#include "core/signature.hpp"
#include "core/tensor_names.hpp"
#include "core/text.hpp"
#include "laws/memory/frame.hpp"

namespace kernlaw {

void Frame::blame_changed_input(const Call& call) {
  for (const auto& [range, cells] : dense_ranges_) {
    const void* before = cells != nullptr ? static_cast<const void*>(cells) : base_ + bytes_of(range.first);
    std::memcpy(pristine_ + bytes_of(range.first), before, bytes_of(range.count));
  }
  const std::vector<std::string> names = tensor_names(call);
  std::size_t next = 0;
  for_each_tensor(invocation_, [&](const View& view, bool) {
    Mismatch changed{label_of(*call.operation, names[next++]), read(pristine_view(view)), read(view)};
    for (Index position = 0; position < changed.actual.cells.size(); ++position) {
      if (changed.actual.cells[position] != changed.expected.cells[position])
        changed.wrong.push_back(position);
    }
    if (!changed.wrong.empty())
      throw Failure{FailureKind::changed_input, "the input " + changed.tensor + " was changed", {}, changed};
  });
}

void Frame::blame_change(const Call& call) {
  if (corners_.empty()) blame_changed_input(call);
  for (const CellRange segment : guarded_ranges_) {
    std::byte* end = base_ + bytes_of(segment.end());
    const Index first = bytes_of(segment.first);
    const std::byte* changed = std::mismatch(base_ + first, end, pristine_ + first).first;
    if (changed != end) blame_stray(call, changed - base_, true);
  }
  // Only a thread that the kernel left running can undo a change.
  throw Failure{FailureKind::stray_write, "memory was written after the call had returned"};
}

/// A hole reads as zeros, so a page that is still all zeros does not tell whether it was read or written.
void Frame::blame_hole(const Call& call, Index page) const {
  const std::span bytes(base_ + page, page_bytes());
  const auto written = std::ranges::find_if(bytes, [](std::byte byte) { return byte != std::byte{0}; });
  blame_stray(call, written == bytes.end() ? page : &*written - base_, written != bytes.end());
}

void Frame::blame_stray(const Call& call, Index byte, bool is_write) const {
  // A page before a tensor is met at its end.
  if (!is_write && watches_fence_ && !call.arrangement.fence->after &&
      plan_.unmapped.holds(byte / bytes_of(1)))
    byte += page_bytes() - 1;
  std::vector<std::string> names = tensor_names(call);
  for (std::size_t i = 0; i < invocation_.results.size(); ++i) names.push_back(output_name(call, i));
  // A wrapped offset may land nearer to another tensor than to its own, so the territory comes first.
  std::tuple<bool, Index, std::string> nearest{true, UINT64_MAX, ""};
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Position& position = plan_.positions[i];
    const Index bytes = dtype_of(position.dtype).bytes;
    const Index stray = byte / bytes;
    const Index low = bytes_of(position.reach.first) / bytes;
    const Index end = bytes_of(position.reach.end()) / bytes;
    const Index distance = stray < low ? low - stray : stray < end ? 0 : stray - end + 1;
    const Word written = read(view_at(base_ + stray * bytes, {}, {}, position.dtype)).cells.front();
    const std::string what = is_write ? show_word(written, position.dtype) + " was written"
                             : byte % page_bytes() == 0
                                 ? "a cell was read, or 0 was written, in the page that starts"
                                 : "a cell was read, or 0 was written, in the page that ends";
    const std::string where = distance == 0
                                  ? "between the cells of"
                                  : fmt::format("{} {} {}", distance, distance == 1 ? "cell" : "cells",
                                                stray < low ? "before" : "past the end of");
    const bool is_its_own = plan_.is_sparse && position.territory.holds(byte / bytes_of(1));
    nearest = std::min(nearest, {!is_its_own, distance,
                                 fmt::format("{} {} {}", what, where, label_of(*call.operation, names[i]))});
  }
  throw Failure{FailureKind::stray_write, std::get<std::string>(nearest)};
}

}  // namespace kernlaw
