// Where a failure's wrong cells lie and what they hold, which is how a known failure tells its own kind.
#pragma once

#include "laws/engine/failures/failure.hpp"

namespace kernlaw {

/// Bit i is set if mark i is true of every wrong cell.
using Footprint = std::uint32_t;
inline constexpr std::size_t mark_count = 27;

/// None for a failure that shows no cells.
Footprint footprint_of(const Failure& failure);
std::vector<std::string> mark_names(Footprint footprint);
/// Throws InputError, with the nearest name, if there is no such mark.
Footprint footprint_named(const std::vector<std::string>& names);

/// What some failures have in common.
struct SharedFootprint {
  Footprint lacked_by_some = 0;
  /// For each mark, the failures that could have lacked it. A single cell is both the first and the last.
  std::array<Index, mark_count> evidence{};

  void add(const Failure& failure);
  SharedFootprint& operator+=(const SharedFootprint& other);
  /// The marks that all have, and too many for that to be chance.
  Footprint marks() const;
};

}  // namespace kernlaw
