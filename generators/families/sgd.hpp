// Cases of the SGD document: rates, tapes and lists of parameters.
#pragma once

#include "generators/draw/family.hpp"

namespace kernlaw::gen {

enum class Rate : std::uint8_t { any, accepted, refused };

/// What an entry's gradient slot holds.
enum class Slot : std::uint8_t {
  unset,
  /// Unset, or a gradient shaped like the value.
  alike,
  /// A gradient that broadcasts with the value, which has its recorded shape.
  broadcasting,
  /// Unset, or a gradient that broadcasts.
  usable,
  clashing,
  any,
};

enum class Params : std::uint8_t {
  none,
  /// Leaves only.
  accepted,
  /// At least one id that is unknown or no leaf.
  refused,
  /// Accepted, and one of them has a gradient that does not broadcast.
  failing,
  /// At least one id, and a count that need not be the tape's length.
  any,
};

enum class NamedEntry : std::uint8_t { held, unknown };

struct TapeRecipe {
  Rate rate = Rate::any;
  Slot slot = Slot::any;
  Params params = Params::accepted;
  NamedEntry target = NamedEntry::held;
  Size largest = Size::small;
};

/// Calls of any operation that takes a tape.
Family tape_calls(const Operation& operation, const TapeRecipe& recipe);

Family rate_calls(Rate rate);

/// Calls of descend_cells whose p and g have one shape, at any rate.
Family cell_calls();
Family update_calls();
Family invalid_update_calls();

/// Two shapes that do not broadcast.
std::pair<Shape, Shape> clashing_shapes(Draw& draw, std::string_view argument);

}  // namespace kernlaw::gen
