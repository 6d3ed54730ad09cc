// Cases of the slice document.
#pragma once

#include "generators/draw/family.hpp"

namespace kernlaw::gen {

/// Which calls a generator is to give.
enum class Want : std::uint8_t { valid, bad_axis, bad_step, bad_range, bad_shape, invalid };

/// Calls of `bounds` in which the argument `lesser` is at most `greater`, for each such pair.
Family bounds_calls(const std::vector<std::pair<std::string_view, std::string_view>>& at_most);
Family length_calls(Index least_step);

enum class Cells : std::uint8_t { any, some, none };
/// Calls of view, resized, dropped, plan_of or plan, whose shapes need not fit in memory.
/// With Want::valid the axis exists, and the step of a plan_of may still be 0.
Family shape_calls(const Operation& operation, Want want, Cells cells = Cells::any);

/// Calls of slice, narrow, select or one of their gradients.
Family slice_calls(const Operation& operation, Want want);

/// Calls of build or scatter_build whose plan fits its source.
Family build_calls(const Operation& operation, Index least_step);

}  // namespace kernlaw::gen
