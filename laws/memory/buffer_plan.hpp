// Where the tensors of one call lie in its buffer, and which segments of the buffer are live.
#pragma once

#include "core/layout.hpp"

namespace kernlaw {

/// Cells of the plan's unit, counted from the start of the buffer.
struct CellRange {
  Index first = 0;
  Index count = 0;

  Index end() const { return first + count; }
  bool holds(Index cell) const { return cell >= first && cell < end(); }
};

/// Where one tensor lies.
struct Position {
  /// Of the cell whose coordinates are all 0.
  Index origin = 0;
  /// In its own cells.
  Strides strides;
  /// From its lowest cell to its highest.
  CellRange reach;
  /// The reach and the guards that are the tensor's own, with any holes among them.
  CellRange territory;
  Element dtype = Element::float32;
  /// It has no cell but those of an earlier tensor.
  bool shares_cells = false;
};

struct BufferPlan {
  /// The narrowest of the call's types. The guards are of this type, except next to a float of another.
  Element unit = Element::float32;
  /// In the order of for_each_tensor, and then the results.
  std::vector<Position> positions;
  Index size = 0;
  /// From here on lie only the results and their guards.
  Index results_from = 0;
  CellRange unmapped;
  /// The live segments, in order: the whole buffer, unless a tensor has a far stride.
  std::vector<CellRange> segments;
  bool is_sparse = false;

  Index bytes_of(Index cells) const { return cells * dtype_of(unit).bytes; }
};

/// The unit is a power of two.
constexpr Index rounded_up(Index cells, Index unit) { return (cells + unit - 1) & ~(unit - 1); }
Index page_bytes();

/// What `within` cannot tell: whether the subject takes the call's fence, its far strides, and its results as
/// they lie at these shapes. `output_shapes` begin with those of its results.
bool takes_buffer(const SubjectInfo& subject, const Call& call, const std::vector<Shape>& output_shapes);
/// On this system, as it is set up.
bool takes_fences(const SubjectInfo& subject);
bool takes_far_strides(const SubjectInfo& subject);

/// Fills `plan`, whose storage is reused. Throws InputError if a result's layout spans too many cells.
void plan_buffer(const Call& call, const std::vector<Shape>& result_shapes, BufferPlan& plan);

}  // namespace kernlaw
