#include "generators/sizes/size_plan.hpp"

#include <cmath>

#include "core/layout.hpp"
#include "core/limits.hpp"
#include "core/repeats.hpp"

namespace kernlaw::gen {
namespace {

/// After this many draws without the layout, the subject's limits are taken to exclude it.
constexpr int layout_tries = 24;

bool meets(const SizeTarget& target, const Extents& extents, Index cells) {
  if (extents.size() != target.extents.size()) return false;
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] < target.least[axis]) return false;
    if (target.exactly[axis] != 0 && extents[axis] != target.exactly[axis]) return false;
  }
  return !target.power || cells >> *target.power == 1;
}

/// The largest whole number n for which any sum of `terms` products up to n * n is exact in float32.
Index largest_exact(Index terms) {
  return std::clamp<Index>(static_cast<Index>(std::sqrt(0x1p24 / (static_cast<double>(terms) + 1))), 2, 127);
}

void choose_cells(Draw& draw, Values values, Index terms) {
  draw.exact_most = values == Values::ones_and_twos ? 2 : largest_exact(terms);
  if (values == Values::small) draw.exact_scale = draw.pick({-14, -20, -30, -40});
  if (values == Values::large) draw.exact_scale = draw.pick({12, 20, 30});
  // Few sums of such products would fit in a type with the range of float16.
  if (has_short_range(draw.scope.element)) {
    draw.exact_scale = values == Values::large ? -2 : -4;
    if (values == Values::small) draw.exact_scale = draw.pick({-7, -10, -12});
  }
  if (values <= Values::large) draw.palette = Palette::exact;
  if (values == Values::ordinary) draw.palette = Palette::ordinary;
  if (values == Values::sparse) draw.palette = Palette::sparse;
  if (values == Values::sprinkled) draw.palette = Palette::sprinkled;
  if (values == Values::any) draw.choose_palette();
  if (values == Values::every_value) draw.palette = Palette::every_value;
  if (values == Values::every_value_inverted) draw.palette = Palette::every_value_inverted;
}

}  // namespace

Call SizePlanner::outline(const PlannedCase& planned, Draw& draw) const {
  draw.target = &planned.target;
  Call call = family_.draw(draw);
  draw.lay_out_results(call);
  bool has_views = false;
  for_each_tensor(call, [&](const Tensor& tensor, bool) {
    has_views = has_views || (layout_traits(tensor) & aliased_layout) != 0;
  });
  if (!planned.target.has_repeats || !geometry_.can_repeat() || has_views) return call;
  const Extents whole = geometry_.extents_of(call);
  const Extents corner = geometry_.corner_of(whole);
  for (std::size_t axis = 0; axis < whole.size(); ++axis) {
    if (corner[axis] < whole[axis]) repeat_along(call, axis, corner[axis]);
  }
  return call;
}

Call SizePlanner::outline(const PlannedCase& planned) const {
  Draw draw(planned.seed, Size::large, planned.target.turn, scope_);
  return outline(planned, draw);
}

Call SizePlanner::build(const PlannedCase& planned) const {
  Draw draw(planned.seed, Size::large, planned.target.turn, scope_);
  Call call = outline(planned, draw);
  // An operation that only copies keeps its distinct cells, which show a wrong index best.
  if (draw.palette != Palette::distinct || planned.target.values >= Values::every_value) {
    const Extents judged =
        call.arrangement.repeats.empty() ? planned.extents : geometry_.corner_of(planned.extents);
    choose_cells(draw, planned.target.values,
                 geometry_.is_product() ? std::ranges::max(judged) : volume(judged));
  }
  family_.refill(draw, call);
  return call;
}

Extents SizePlanner::fitted_extents(const PlannedCase& planned) const {
  Draw draw(planned.seed, Size::large, planned.target.turn, scope_);
  const Call call = outline(planned, draw);
  // Where the rank varies, the target may be the shape of a result, as with cat.
  if (!geometry_.has_named_axes()) return {draw.target_as_limited.begin(), draw.target_as_limited.end()};
  return geometry_.extents_of(call);
}

/// Where limits on some axes have changed the number of cells, scales the other axes to make up for it.
void SizePlanner::fit_to_power(PlannedCase& planned) const {
  const Index least = Index{1} << *planned.target.power;
  Extents& wanted = planned.target.extents;
  for (std::size_t step = 0; step < 8 * wanted.size() && planned.extents.size() == wanted.size(); ++step) {
    const Index cells = geometry_.cells(planned.extents);
    if (cells >= least && cells < 2 * least) return;
    Index& extent = wanted[step % wanted.size()];
    const Index now = planned.extents[step % wanted.size()];
    extent = cells < least ? std::min(max_cells, now * std::clamp<Index>(least / (cells + 1), 2, 8))
                           : std::max<Index>(1, now / std::clamp<Index>(cells / (2 * least), 2, 8));
    planned.extents = fitted_extents(planned);
  }
}

std::optional<PlannedCase> SizePlanner::plan(SizeTarget target, std::uint64_t seed) const {
  if (target.power && Index{1} << *target.power > scope_.max_cells) return std::nullopt;
  for (std::size_t axis = 0; axis < target.extents.size(); ++axis) {
    if (target.least[axis] != 0 || target.exactly[axis] != 0) target.kept.insert(axis);
  }
  PlannedCase planned{std::move(target), seed};
  const bool is_fitted = planned.target.is_fitted && geometry_.has_named_axes();
  planned.extents = is_fitted ? planned.target.extents : fitted_extents(planned);
  if (planned.target.power) fit_to_power(planned);
  const Index cells = geometry_.cells(planned.extents);
  planned.is_of_its_class = meets(planned.target, planned.extents, cells);
  // A shape that the user names has been held to max_cells already, if that was set too.
  if (cells == 0 || (cells > scope_.max_cells && !is_users_shape(planned.target.size_class)))
    return std::nullopt;
  if (!planned.is_of_its_class &&
      geometry_.cost(planned.extents) > 2 * geometry_.cost(planned.target.extents))
    return std::nullopt;
  std::optional<PlannedCase> found = with_layouts(std::move(planned));
  if (found) found->cost = cost_of(found->target, found->extents);
  return found;
}

std::optional<PlannedCase> SizePlanner::with_layouts(PlannedCase planned) const {
  const Traits layouts = planned.target.layouts;
  for (int attempt = 0; attempt < layout_tries; ++attempt, ++planned.seed) {
    const Call call = outline(planned);
    if (!within(scope_.limits, call) || (traits_of(call) & layouts) != layouts) continue;
    if (!geometry_.is_formula()) return planned;
    // A formula's extents come from a random search, so this seed may have given others.
    planned.extents = geometry_.extents_of(call);
    planned.is_of_its_class = meets(planned.target, planned.extents, geometry_.cells(planned.extents));
    return planned;
  }
  return std::nullopt;
}

}  // namespace kernlaw::gen
