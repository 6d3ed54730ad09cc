// A large case, as it is planned.
#pragma once

#include "generators/sizes/geometry.hpp"
#include "generators/sizes/pair_map.hpp"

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
  /// It has only a few distinct slices along each axis that allows that.
  bool has_repeats = false;
  /// For a case of the covering, its class in each factor.
  Levels levels{};
};

}  // namespace kernlaw::gen
