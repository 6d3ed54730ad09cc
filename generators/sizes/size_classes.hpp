// The classes of size that a full run must reach, each with the cases that are built for it.
#pragma once

#include "generators/draw/draw.hpp"
#include "generators/sizes/geometry.hpp"

namespace kernlaw::gen {

/// What a large case's cells are. The first four are small whole numbers times one power of two, so that sums
/// in any order are exact and one lost term shows however many there are.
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

/// A case as it is wished for, before the subject's limits have their say.
struct SizeWish {
  std::string size_class;
  Target target;
  Values values = Values::exact;
  /// The case is of its class if no extent is below `least`, those of `exactly` that are not 0 are met, and
  /// its largest tensor has from 2^power to under twice as many cells.
  Shape least;
  Shape exactly;
  std::optional<unsigned> power;
  /// Chooses among a family's variants, such as the axis of a sum.
  Index turn = 0;
};

/// A law that makes several calls for a case, and needs no judge, gets a sample.
enum class SizeDepth : std::uint8_t { none, sample, all };

/// `round` counts from 0, and later rounds climb further.
std::vector<SizeWish> size_wishes(const Geometry& geometry, SizeDepth depth, Index round, Draw& draw);

/// What that gives for a formula.
std::vector<SizeWish> formula_wishes(const Geometry& geometry, SizeDepth depth, Index round, Draw& draw);

/// Many cases of a user's extents, by axis name or place. None if the operation lacks one of the axes.
std::vector<SizeWish> shape_wishes(const Geometry& geometry, const std::map<std::string, Index>& extents,
                                   Draw& draw);

/// Whether the class is one of the user's own shapes.
inline bool is_users_shape(std::string_view size_class) { return size_class.starts_with("--shape"); }

}  // namespace kernlaw::gen
