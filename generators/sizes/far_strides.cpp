#include "generators/sizes/far_strides.hpp"

#include <fmt/format.h>

#include "core/layout.hpp"

namespace kernlaw::gen {
namespace {

/// At a stride of 2^30, the third slice is past a signed offset and the fifth past an unsigned one.
constexpr Index far_slices = 5;
constexpr std::size_t most_far_tensors = 8;

/// The places in Extents of an operand's axes. A fixed axis has none.
std::vector<std::optional<std::size_t>> places_in(const Operand& operand, const ShapeSpace& space) {
  std::vector<std::optional<std::size_t>> places;
  const Axes& names = space.geometry().axis_names();
  if (const Axes* axes = operand.get<Axes>()) {
    for (const std::string& axis : *axes) {
      const std::size_t place = std::ranges::find(names, axis) - names.begin();
      places.push_back(place < names.size() ? std::optional(place) : std::nullopt);
    }
  } else {
    for (const FreeAxis& axis : space.axes()) places.emplace_back(axis.place);
  }
  return places;
}

/// The far axis gets its slices. Those outside it would multiply the span, so they stay short.
std::optional<Extents> far_extents(const ShapeSpace& space,
                                   std::span<const std::optional<std::size_t>> places, std::size_t far_axis,
                                   Draw& draw) {
  Choice choice = space.base();
  AxisList kept;
  const bool is_free = std::ranges::count(space.axes(), places[far_axis], &FreeAxis::place) > 0;
  for (std::size_t i = 0; i < choice.size(); ++i) {
    const FreeAxis& axis = space.axes()[i];
    const std::size_t at = std::ranges::find(places, axis.place) - places.begin();
    const bool is_far = at == far_axis || (!is_free && axis.is_hidden);
    choice[i] = axis.range.rounded(is_far                            ? far_slices
                                   : at < far_axis || !axis.is_inner ? 1
                                                                     : draw.between(3, 9));
    if (is_far) kept.push_back(i);
  }
  std::optional<Extents> extents = space.mended(choice, kept);
  return extents ? extents : space.extents_of(space.base());
}

}  // namespace

std::vector<SizeTarget> far_stride_targets(const ShapeSpace& space, Draw& draw) {
  const Limits& limits = space.scope().limits;
  const Signature& signature = signature_of(space.operation());
  std::vector<SizeTarget> targets;
  if (limits.max_index < max_index || space.axes().empty()) return targets;
  std::size_t tensor = 0;
  const auto add = [&](const Operand& operand, unsigned layouts, bool is_result) {
    const auto places = places_in(operand, space);
    const bool is_taken = (traits_among(layouts) & stepped_layout) != 0 && !operand.is_contiguous;
    for (std::size_t axis = 0; axis < places.size() && is_taken && tensor < most_far_tensors; ++axis) {
      if (axis + 1 == places.size() && is_only_padded(layouts)) continue;
      const std::optional<Extents> extents = far_extents(space, places, axis, draw);
      if (!extents) continue;
      SizeTarget& size = targets.emplace_back(space.target(
          fmt::format("a far stride on axis {} of {}", axis, operand.shown_name()), *extents, draw));
      size.layouts = trait::far_stride;
      size.far = {tensor, is_result ? places.size() - 1 - axis : axis};
      size.has_repeats = false;
      size.values = space.geometry().is_formula() ? Values::ordinary : Values::exact;
    }
    ++tensor;
  };
  for (const Operand& parameter : signature.parameters) {
    if (parameter.is_tensor()) add(parameter, limits.layouts, false);
  }
  for (std::size_t i = 0; i < space.operation().results.size(); ++i)
    add(signature.outputs[i], limits.out_layouts, true);
  return targets;
}

}  // namespace kernlaw::gen
