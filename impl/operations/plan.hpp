// The slice document's arithmetic on extents.
#pragma once

#include "kernlaw/impl.hpp"

namespace kernlaw::impl {

struct Bounds {
  Index low;
  Index high;
};

/// A row-major shape seen as [outer, extent, inner] around one axis.
struct AxisView {
  Index outer;
  Index extent;
  Index inner;
  /// False if outer or inner is past 64 bits, and so means nothing.
  bool fits = true;
};

/// The indices start, start + step and so on, `length` of them.
struct Run {
  Index start;
  Index step;
  Index length;
};

struct Plan {
  AxisView view;
  Run run;
};

struct Planned {
  Plan plan;
  Shape output;
};

Bounds bounds(Index extent, Index start, Index stop);
Index length(Bounds range, Index step);
AxisView view(const Shape& shape, Index dim);
Shape resized(Shape shape, Index dim, Index extent);
Shape dropped(Shape shape, Index dim);
Plan plan_of(const Shape& shape, Index dim, Index start, Index stop, Index step);
tl::expected<Planned, Refusal> plan(const Shape& shape, Index dim, Index start, Index stop, Index step);

}  // namespace kernlaw::impl
