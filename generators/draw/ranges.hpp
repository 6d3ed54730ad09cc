// Brings drawn extents into the ranges that a subject takes.
#pragma once

#include "core/limits.hpp"
#include "generators/draw/draw.hpp"

namespace kernlaw::gen {

/// Each extent is rounded into its range. Where axes are limited, one that lies outside is drawn again across
/// the range, and the others are shortened. A target's extents are only rounded.
void fit_extents(Draw& draw, std::span<Index> extents, std::span<const ExtentRange> ranges);

/// The same for the extents of these axes of a signature.
Shape limited_axes(Draw& draw, const Signature& signature, const Axes& axes, Shape extents);

/// A shape of `argument` with at least this rank, also if a target has fewer axes.
Shape shape_of_rank(Draw& draw, std::string_view argument, std::size_t least_rank);

/// Lengthens an axis to `least` or more, at the cost of the others.
Shape lengthened(Draw& draw, Shape shape, std::string_view argument, std::size_t axis, Index least);

/// The value of a position or a count: the fixed one, or else the drawn one brought within the limits.
Index limited_index(const Draw& draw, std::string_view name, Index drawn);

/// The case is planned, and no operand of it may be broadcast.
inline bool keeps_one_shape(const Draw& draw) { return draw.target != nullptr && draw.target->one_shape; }

}  // namespace kernlaw::gen
