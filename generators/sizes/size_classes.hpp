// The classes of size that a full run must reach, for bit-exact operations and formulas alike.
#pragma once

#include "generators/sizes/size_target.hpp"

namespace kernlaw::gen {

/// How many of the classes a law gets. A law that only compares several calls with each other gets a sample.
enum class SizeDepth : std::uint8_t { none, sample, all };

/// `round` counts from 0. Later rounds have larger cases.
std::vector<SizeTarget> size_targets(const Geometry& geometry, SizeDepth depth, Index round, Draw& draw);

/// Many cases of a user's extents, by axis name or place. None if the operation lacks one of the axes.
std::vector<SizeTarget> shape_targets(const Geometry& geometry, const std::map<std::string, Index>& extents,
                                      Draw& draw);

/// Whether the class is one of the user's own shapes.
inline bool is_users_shape(std::string_view size_class) { return size_class.starts_with("--shape"); }
/// Whether the class takes an offset past 2^31.
inline bool has_far_offsets(std::string_view size_class) {
  return size_class.starts_with("a far stride") || size_class.starts_with("contiguous, past 2^31");
}

}  // namespace kernlaw::gen
