// One call laid out in one buffer: guards around and between all cells, and poison in the results.
// Only the buffer's live segments are filled, copied and compared.
#pragma once

#include <utility>

#include "laws/engine/failures/failure.hpp"
#include "laws/memory/storage.hpp"

namespace kernlaw {

/// What a call's i-th output is called in messages: "out", "p", "tape[2].value".
std::string output_name(const Call& call, std::size_t i);

class Frame {
 public:
  /// `output_shapes` are the right shapes of the call's Outcome::tensors, or none if it has no results.
  /// If the call has repeats, they are those of the corners, as are the tensors of its answers.
  /// The buffer is the subject's, if one is given and has one. The call must last until `collect`.
  const Invocation& lay_out(const Call& call, const std::vector<Shape>& output_shapes,
                            Subject* subject = nullptr);

  /// Reads the answer. Throws Failure if a result has the wrong shape or anything else was written.
  Outcome collect(const Call& call, Reply& reply, bool is_valid);
  /// After `collect`: where the repeats of a cell differ, answers that hold the extremes among them.
  std::vector<Outcome> take_other_answers() { return std::exchange(other_answers_, {}); }

  /// The type of the guards. Places in the buffer count its cells.
  Element unit() const { return plan_.unit; }
  /// Puts guards in place of every tensor's cells, for a reproducer, which stores the two apart.
  void erase_tensors();

 private:
  /// A large tensor with no guard among its cells. It needs no guards under it, and no pristine copy.
  struct DenseRange {
    CellRange range;
    /// What an input holds. Null for a tensor that is written or has repeats. Any other input whose cells
    /// are not words has no dense range.
    const Word* cells = nullptr;
  };

  void find_dense_ranges(const Call& call);
  /// Takes a range out of the guarded ones.
  void leave_unguarded(CellRange range);
  Index bytes_of(Index cells) const { return plan_.bytes_of(cells); }
  View pristine_view(const View& view) const;
  View place(const Tensor& tensor, const Shape& whole);
  View place(const Tensor& tensor) { return place(tensor, tensor.shape); }
  TapeView place(const Tape& tape);
  View place_result(const Shape& shape);
  Tensor take(const View& view, std::size_t output);
  void check_repeated_inputs(const Call& call) const;
  std::span<std::byte> fence_page() const {
    return {base_ + bytes_of(plan_.unmapped.first), bytes_of(plan_.unmapped.count)};
  }
  bool is_unchanged() const;
  /// Returns if no input was changed.
  void blame_changed_input(const Call& call);
  [[noreturn]] void blame_change(const Call& call);
  [[noreturn]] void blame_hole(const Call& call, Index page) const;
  [[noreturn]] void blame_stray(const Call& call, Index byte, bool is_write) const;

  Storage storage_;
  Storage pristine_storage_;
  std::byte* base_ = nullptr;
  /// The guarded ranges as they were before the call, at the same offsets.
  std::byte* pristine_ = nullptr;
  /// The buffer is the subject's, which then watches its holes.
  bool is_shared_ = false;
  /// The fence is a hole that we watch, since the subject does not unmap it.
  bool watches_fence_ = false;
  Invocation invocation_;
  /// The shapes of the outputs' corners, if the call has repeats.
  std::vector<Shape> corners_;
  std::vector<Outcome> other_answers_;
  /// For each output, the extremes of its repeats.
  std::vector<std::vector<Tensor>> extremes_;
  std::vector<Shape> results_;
  BufferPlan plan_;
  std::vector<DenseRange> dense_ranges_;
  /// The live segments without the dense ranges.
  std::vector<CellRange> guarded_ranges_;
  std::size_t placed_ = 0;
};

}  // namespace kernlaw
