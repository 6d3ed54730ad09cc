// Calls whose tensors repeat a few distinct slices. Such a call holds the "corner" of each tensor, which is
// its first slices along each repeated axis. A subject gets the "whole" tensor. See Repeat.
#pragma once

#include "core/layout.hpp"

namespace kernlaw {

inline constexpr Index most_distinct_slices = 255;
/// No call with a larger tensor is written out. A default run has none.
inline constexpr Index most_written_cells = Index{5} << 24;

/// The whole shape of a parameter or an output of the call.
Shape whole_shape(const Call& call, const Operand& operand, Shape corner);
/// The call with whole shapes and no repeats, and so far no cells.
Call whole_outline(const Call& call);
/// The same with its cells. A subject gets the same bytes from either.
Call written_out(const Call& call);
/// The opposite of whole_outline: cuts a call that has no cells to at most `distinct` slices along an axis.
void repeat_along(Call& outline, std::size_t axis, Index distinct);

View corner_of(View whole, const Shape& corner);
/// Fills a view from its corner.
void fill_repeats(const View& whole, const Shape& corner);
/// Nothing if every cell is the one that it repeats. Otherwise up to three corners: of the lowest finite
/// repeat of each cell, of the highest, and of one that is not finite. What a kernel may give for a cell is
/// an interval, so if these are right then so are the rest.
std::vector<Tensor> extreme_repeats(const View& whole, const Shape& corner);

}  // namespace kernlaw
