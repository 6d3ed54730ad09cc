// One call laid out in one buffer: guards around and between all cells, and poison in the results.
#pragma once

#include <memory>

#include "laws/engine/failures/failure.hpp"
#include "laws/memory/buffer_plan.hpp"

namespace kernlaw {

/// What a call's i-th output is called in messages: "out", "p", "tape[2].value".
std::string output_name(const Call& call, std::size_t i);

class Frame {
 public:
  /// `output_shapes` are the right shapes of the call's Outcome::tensors, or none if it has no results.
  /// The buffer is the subject's, if one is given and has one. The call must last until `collect`.
  const Invocation& lay_out(const Call& call, const std::vector<Shape>& output_shapes,
                            Subject* subject = nullptr);

  /// Reads the answer. Throws Failure if a result has the wrong shape or anything else was written.
  Outcome collect(const Call& call, Reply& reply, bool is_valid);

  /// The type of the guards. Places in the buffer count its cells.
  Element unit() const { return plan_.unit; }
  /// The cell of the buffer from which the guards are those of results.
  Index results_from() const { return plan_.results_from; }

 private:
  /// Memory that is kept from call to call, and is not initialised.
  class Storage {
   public:
    /// At an aligned address. What it held is lost.
    std::byte* reserve(Index bytes);

   private:
    std::unique_ptr<std::byte[]> bytes_;
    Index size_ = 0;
  };

  /// A large tensor with no guard among its cells. It needs no guards under it, and no pristine copy.
  struct Solid {
    CellRange range;
    /// What an input holds. Null for a tensor that is written. An input whose cells are not words is never
    /// solid.
    const Word* cells = nullptr;
  };

  Element result_dtype(const Call& call, std::size_t i) const;
  void find_solids(const Call& call);
  template <class Visit>
  void for_each_range_between_solids(Visit visit) const;
  Index bytes_of(Index cells) const { return cells * dtype_of(unit()).bytes; }
  Index cell_at(const View& view) const { return (address_of(view) - base_) / bytes_of(1); }
  View pristine_view(const View& view) const;
  void fill(CellRange range, Word word, Element dtype);
  void guard_other_floats(const Call& call);
  View place(const Tensor& tensor);
  TapeView place(const Tape& tape);
  View place_result(const Shape& shape, Element dtype);
  Tensor take(const View& view);
  void mark_unwritten(const Call& call, Tensor& result) const;
  bool is_unchanged() const;
  [[noreturn]] void blame_change(const Call& call);

  Storage storage_;
  Storage pristine_storage_;
  std::byte* base_ = nullptr;
  /// The buffer as it was before the call, but for the solids.
  std::byte* pristine_ = nullptr;
  Invocation invocation_;
  std::vector<Shape> results_;
  BufferPlan plan_;
  std::vector<Solid> solids_;
  std::size_t placed_ = 0;
};

}  // namespace kernlaw
