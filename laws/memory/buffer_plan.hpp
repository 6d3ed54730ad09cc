// Where the tensors of one call lie in its buffer, and how much room the guards get.
#pragma once

#include "core/layout.hpp"

namespace kernlaw {

/// Cells of the plan's unit, counted from the start of the buffer.
struct CellRange {
  Index first = 0;
  Index count = 0;

  Index end() const { return first + count; }
};

/// Where one tensor lies.
struct Position {
  /// Of the cell whose coordinates are all 0.
  Index origin = 0;
  /// In its own cells.
  Strides strides;
  /// From its lowest cell to its highest.
  CellRange reach;
  /// It has no cell but those of the tensor before it.
  bool repeats_previous = false;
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
};

/// Fills `plan`, whose storage is reused. Throws InputError if a result's layout spans too many cells.
void plan_buffer(const Call& call, const std::vector<Shape>& result_shapes, BufferPlan& plan);

}  // namespace kernlaw
