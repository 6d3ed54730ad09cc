// Draws the extents of large cases.
#pragma once

#include "generators/draw/draw.hpp"

namespace kernlaw::gen {

/// A default run climbs to 2 to this power of cells.
inline constexpr unsigned default_power = 22;

/// A little past the bound, and no multiple of 2 or 3, so that it leaves a tail on any tile.
Index ragged(Draw& draw, Index bound);

/// From 2^power to twice as many cells. Each `part` has its own eighth of that range, so that several cases
/// cover it. From 2^20 on, cells are costly, and all stay near the start.
Index cells_in_octave(Draw& draw, unsigned power, std::size_t part);

/// A shape with at least that many cells, whose extents are all over 1.
Shape spread(Draw& draw, Index cells, std::size_t rank);

/// The side of a square with a few more than that many cells.
Index square_side(Draw& draw, Index cells);

}  // namespace kernlaw::gen
