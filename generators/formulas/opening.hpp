// The script of a formula's first cases, with the most telling first.
#pragma once

#include "generators/formulas/landmarks.hpp"
#include "generators/formulas/rows.hpp"

namespace kernlaw::gen {

struct Scene {
  enum class Twist : std::uint8_t { none, masked, large_scalars, large_scores, stray_nan };

  RowKind rows = RowKind::normal;
  Twist twist = Twist::none;
  /// Every tensor has such rows, and not just one.
  bool is_everywhere = false;
};

Scene scene_at(Index place);

/// For each axis of the parameters. The reduced axes take turns at being long, and there are many rows, each
/// of which is a trial of its own.
std::vector<Index> opening_extents(Draw& draw, const formulas::Program& program, const Landmarks& landmarks);

}  // namespace kernlaw::gen
