// The classes of size that a full run must reach, for bit-exact operations and formulas alike.
#pragma once

#include "generators/draw/draw.hpp"
#include "generators/sizes/geometry.hpp"

namespace kernlaw::gen {

/// The values in a large case. The first four kinds are small whole numbers times one power of two, so that
/// sums in any order are exact and one lost term shows however many there are.
enum class Values : std::uint8_t {
  exact,
  ones_and_twos,
  small,
  large,
  ordinary,
  sparse,
  sprinkled,
  any,
  every_value,
  every_value_inverted
};

/// A case that a class of size asks for, before it is fitted to the subject's limits.
struct SizeTarget : Target {
  std::string size_class;
  Values values = Values::exact;
  /// The fitted case still counts for its class if no extent is below `least`, the extents in `exactly` that
  /// are not 0 are met, and its largest tensor has from 2^power to under twice as many cells.
  Extents least;
  Extents exactly;
  std::optional<unsigned> power;
  /// Chooses among a family's variants, such as the axis of a sum.
  Index turn = 0;
};

/// How many of the classes a law gets. A law that only compares several calls with each other gets a sample.
enum class SizeDepth : std::uint8_t { none, sample, all };

/// `round` counts from 0. Later rounds have larger cases.
std::vector<SizeTarget> size_targets(const Geometry& geometry, SizeDepth depth, Index round, Draw& draw);

/// Many cases of a user's extents, by axis name or place. None if the operation lacks one of the axes.
std::vector<SizeTarget> shape_targets(const Geometry& geometry, const std::map<std::string, Index>& extents,
                                      Draw& draw);

/// Whether the class is one of the user's own shapes.
inline bool is_users_shape(std::string_view size_class) { return size_class.starts_with("--shape"); }

}  // namespace kernlaw::gen
