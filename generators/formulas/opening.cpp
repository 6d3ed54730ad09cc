#include "generators/formulas/opening.hpp"

namespace kernlaw::gen {

Scene scene_at(Index place) {
  using enum RowKind;
  using enum Scene::Twist;
  constexpr std::array<Scene, 16> scenes{{
      {shifted},
      {normal, masked},
      {constant},
      {scaled},
      {limits},
      {normal, stray_nan},
      {nearly_constant},
      {sweep},
      {normal, large_scores},
      {landmarks},
      {far_scaled},
      {sorted, masked},
      {spike},
      {mixed_magnitudes},
      {scaled, large_scalars},
      {shifted, large_scores},
  }};
  Scene scene = scenes[place % scenes.size()];
  scene.is_everywhere = place >= scenes.size();
  return scene;
}

std::vector<Index> opening_extents(Draw& draw, const formulas::Program& program, const Landmarks& landmarks) {
  const std::size_t count = program.parameter_axes;
  std::vector<Index> extents(count);
  std::vector<std::size_t> reduced;
  std::vector<std::size_t> others;
  for (std::size_t axis = 0; axis < count; ++axis) {
    extents[axis] = count > max_rank ? draw.between(1, 2) : draw.between(2, count > 4 ? 3 : 4);
    (landmarks.is_reduced[axis] ? reduced : others).push_back(axis);
  }
  if (reduced.empty()) reduced.swap(others);
  if (reduced.empty()) return extents;
  if (count <= 3 && !others.empty()) extents[others[draw.below(others.size())]] = draw.between(16, 24);
  const Index place = draw.opening.value_or(0);
  if (scene_at(place).twist == Scene::Twist::large_scores) {
    // A score is the larger, the more terms it has.
    for (const std::vector<std::size_t>& axes : landmarks.scored_over) {
      if (!axes.empty() && axes[0] < count) reduced = {axes[0]};
    }
  }
  extents[reduced[(place + place / 16) % reduced.size()]] = draw.pick<Index>({19, 41, 67, 67, 100, 131});
  return extents;
}

}  // namespace kernlaw::gen
