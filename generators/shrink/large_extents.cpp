// The search for the threshold of each extent.
#include <set>

#include "core/layout.hpp"
#include "core/limits.hpp"
#include "generators/shrink/large.hpp"

namespace kernlaw::gen {
namespace {

/// A position or a count can keep an extent from shrinking, as the length of a `narrow` does.
void add_integer_dials(const Call& call, std::vector<Dial>& dials) {
  const std::vector<Operand>& parameters = signature_of(*call.operation).parameters;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (parameters[i].kind != Kind::position && parameters[i].kind != Kind::count) continue;
    const auto set = [i](Call& smaller, Index value) { smaller.arguments[i] = value; };
    dials.push_back({.least = parameters[i].range().least,
                     .value = [i](const Call& now) { return std::get<Index>(now.arguments[i]); },
                     .set_bare = set,
                     .keep_first = set});
  }
}

/// The longest first. Each goes down to the number of its distinct slices.
std::vector<Dial> repeat_dials(const Call& call) {
  std::vector<Dial> dials;
  for (std::size_t i = 0; i < call.arrangement.repeats.size(); ++i) {
    const auto set = [i](Call& smaller, Index value) { smaller.arrangement.repeats[i].extent = value; };
    const std::string& axis = signature_of(*call.operation).axes[call.arrangement.repeats[i].axis];
    dials.push_back({.least = axis_extents(call)->at(axis),
                     .value = [i](const Call& now) { return now.arrangement.repeats[i].extent; },
                     .set_bare = set,
                     .keep_first = set});
  }
  std::ranges::stable_sort(dials, std::greater(), [&](const Dial& dial) { return dial.value(call); });
  return dials;
}

/// The distance to the next lower value that the limits admit, or 0 if there is none.
Index step_of(const Dial& dial, Call call, const Limits& limits) {
  constexpr Index longest_step = Index{1} << 16;
  for_each_tensor(call, [](Tensor& tensor, bool) { tensor.cells.clear(); });
  const Index value = dial.value(call);
  for (Index step = 1; step <= std::min(longest_step, value - dial.least); ++step) {
    dial.set_bare(call, value - step);
    if (within(limits, call)) return step;
  }
  return 0;
}

/// The candidates that did not fail, by their extents and integers.
using Passes = std::set<std::vector<Index>>;

std::vector<Index> sizes_in(const Call& call) {
  std::vector<Index> sizes = shapes_in(call);
  for (const Value& argument : call.arguments) {
    if (const auto* index = std::get_if<Index>(&argument)) sizes.push_back(*index);
  }
  return sizes;
}

/// The search along one dial. It tries only values that are whole steps below the one that it starts from.
class ThresholdSearch {
 public:
  ThresholdSearch(Descent& descent, const Dial& dial, Index step, Passes& passes)
      : descent_(descent), dial_(dial), step_(step), passes_(passes) {}

  void run() {
    if (!descent_.fits(with_first(value() - step_)) || try_first(dial_.least)) return;
    const Index start = value();
    // Most bugs start at an extent just past the end of a tile.
    const Index passing = bisect_ladder(1, [](Index tile) { return tile + 1; });
    if (try_first(value() - step_)) {
      bisect_above(passing);
    } else if (value() == start) {
      // The failure may need what is left over after the whole tiles, which may be 6 or 12 wide too.
      const auto same_remainder = [start](Index tile) { return tile + start % tile; };
      bisect_ladder(2, same_remainder);
      if (value() == start) bisect_ladder(3, same_remainder);
    }
    // If the failure needs one cell, that cell is in the last slice by now, so the earlier ones may go.
    if (!dial_.keep_last) return;
    while (try_last(value() / 2) && !try_last(dial_.least)) {
    }
  }

 private:
  Index value() const { return dial_.value(descent_.call()); }
  Index rounded_up(Index wanted) const {
    return wanted >= value() ? value() : value() - (value() - wanted) / step_ * step_;
  }
  Call with_first(Index length) const {
    return edited(descent_.call(), [&](Call& call) { dial_.keep_first(call, length); });
  }

  bool try_first(Index wanted) {
    const Index length = rounded_up(std::max(wanted, dial_.least));
    if (length == value() || !descent_.has_budget()) return false;
    Call candidate = with_first(length);
    std::vector<Index> sizes = sizes_in(candidate);
    if (sizes == sizes_in(descent_.call()) || passes_.contains(sizes)) return false;
    if (descent_.move_to(std::move(candidate))) return true;
    passes_.insert(std::move(sizes));
    return false;
  }

  bool try_last(Index wanted) {
    const Index length = rounded_up(std::max(wanted, dial_.least));
    return length < value() && descent_.try_edit([&](Call& call) { dial_.keep_last(call, length); });
  }

  /// Bisects the rungs for tiles that double from `first_tile`. Returns the highest that did not fail.
  Index bisect_ladder(Index first_tile, const std::function<Index(Index tile)>& rung) {
    std::vector<Index> rungs;
    for (Index tile = first_tile; tile < value(); tile *= 2) {
      if (rounded_up(rung(tile)) < value()) rungs.push_back(rounded_up(rung(tile)));
    }
    rungs.erase(std::unique(rungs.begin(), rungs.end()), rungs.end());
    std::size_t low = 0;
    for (std::size_t high = rungs.size(); low < high;) {
      const std::size_t middle = (low + high) / 2;
      if (try_first(rungs[middle])) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low == 0 ? dial_.least : rungs[low - 1];
  }

  void bisect_above(Index passing) {
    while (passing + step_ < value() && descent_.has_budget()) {
      const Index middle = std::min(rounded_up((passing + value()) / 2), value() - step_);
      if (!try_first(middle)) passing = middle;
    }
  }

  Descent& descent_;
  const Dial& dial_;
  const Index step_;
  Passes& passes_;
};

/// Returns whether any dial went down.
bool turn_dials(Descent& descent, const Limits& limits, Passes& passes) {
  std::vector<Dial> dials = repeat_dials(descent.call());
  std::ranges::move(extent_dials(descent.call()), std::back_inserter(dials));
  add_integer_dials(descent.call(), dials);
  bool moved = false;
  for (const Dial& dial : dials) {
    const Index start = dial.value(descent.call());
    if (start <= dial.least || !descent.has_budget()) continue;
    const Index step = step_of(dial, descent.call(), limits);
    if (step == 0) continue;
    ThresholdSearch(descent, dial, step, passes).run();
    moved = moved || dial.value(descent.call()) != start;
  }
  return moved;
}

}  // namespace

bool Descent::try_edit(const Edit& edit) {
  if (!has_budget()) return false;
  Call candidate = edited(call(), edit);
  return candidate != call() && move_to(std::move(candidate));
}

bool Descent::try_each(void (*add_edits)(const Call&, std::vector<Edit>&)) {
  bool moved = false;
  std::vector<Edit> edits;
  add_edits(call(), edits);
  for (std::size_t i = 0; i < edits.size();) {
    if (try_edit(edits[i])) {
      moved = true;
      edits.clear();
      add_edits(call(), edits);
    } else {
      ++i;
    }
  }
  return moved;
}

void shrink_extents(Descent& descent, const Limits& limits) {
  Passes passes;
  descent.try_each(add_tape_edits);
  for (bool moved = true; moved && descent.has_budget();) {
    moved = turn_dials(descent, limits, passes);
    if (descent.call().arrangement.repeats.empty() && descent.try_each(add_axis_edits)) moved = true;
  }
}

}  // namespace kernlaw::gen
