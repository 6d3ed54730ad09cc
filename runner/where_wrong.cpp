#include <fmt/core.h>

#include "core/layout.hpp"
#include "core/text.hpp"
#include "runner/renderings.hpp"

namespace kernlaw {
namespace {

/// The coordinates along one axis at which some cell is wrong.
struct Spread {
  Index extent = 0;
  Index count = 0;
  Index low = 0;
  Index high = 0;
  /// The distance from each to the next, or 0 if that varies.
  Index step = 1;

  void add_next(Index at) {
    if (count == 0) low = at;
    if (count > 0) step = count == 1 || at - high == step ? at - high : 0;
    high = at;
    ++count;
  }
  bool is_run() const { return step == 1; }
  bool is_head() const { return is_run() && low == 0; }
  bool is_tail() const { return is_run() && high + 1 == extent; }
  /// Any two are evenly spaced, so a period needs three, and must go on to both ends.
  bool is_periodic() const { return step > 1 && count > 2 && low < step && high + step >= extent; }
};

std::vector<Spread> spreads_of(const Mismatch& mismatch) {
  const Shape& shape = mismatch.actual.shape;
  std::vector<std::vector<bool>> hit;
  for (const Index extent : shape) hit.emplace_back(extent);
  for (const Index position : mismatch.wrong) {
    const Shape at = coordinates(position, shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) hit[axis][at[axis]] = true;
  }
  std::vector<Spread> spreads;
  for (const std::vector<bool>& along : hit) {
    Spread& spread = spreads.emplace_back(Spread{along.size()});
    for (Index at = 0; at < along.size(); ++at) {
      if (along[at]) spread.add_next(at);
    }
  }
  return spreads;
}

std::string every(const Spread& spread, std::string_view what) {
  constexpr std::array<std::string_view, 4> endings{"th", "st", "nd", "rd"};
  const Index units = spread.step % 10;
  const bool is_teen = spread.step / 10 % 10 == 1;
  return fmt::format("every {}{} {}{}", spread.step, endings.at(is_teen || units > 3 ? 0 : units), what,
                     spread.low == 0 ? "" : fmt::format(", from {}", spread.low));
}

// Each of the next three is empty if it sees no pattern.
std::string in_each_row(const Spread& spread) {
  const std::string many = spread.count == 1 ? "cell" : std::to_string(spread.count);
  if (spread.is_tail()) return fmt::format("the last {} of each row", many);
  if (spread.is_head()) return fmt::format("the first {} of each row", many);
  if (spread.count == 1) return fmt::format("cell {} of each row", spread.low);
  if (spread.is_run()) return fmt::format("cells {} to {} of each row", spread.low, spread.high);
  return spread.is_periodic() ? every(spread, "cell of the last axis") : "";
}

std::string whole_rows(const Spread& spread, std::size_t axis) {
  if (spread.count == 1) return fmt::format("all of row {} of axis {}", spread.low, axis);
  if (spread.is_tail()) return fmt::format("all of rows {} on of axis {}", spread.low, axis);
  if (spread.is_run()) return fmt::format("all of rows {} to {} of axis {}", spread.low, spread.high, axis);
  return spread.is_periodic() ? "all of " + every(spread, fmt::format("row of axis {}", axis)) : "";
}

std::string in_flat_order(const Mismatch& mismatch) {
  Spread spread{cell_count(mismatch.actual.shape)};
  for (const Index position : mismatch.wrong) spread.add_next(position);
  if (spread.is_tail()) return fmt::format("the last {} cells", spread.count);
  if (spread.is_head()) return fmt::format("the first {} cells", spread.count);
  const std::string_view order = mismatch.actual.shape.size() > 1 ? " in row-major order" : "";
  if (spread.is_run()) return fmt::format("cells {} to {}{}", spread.low, spread.high, order);
  return spread.is_periodic() ? every(spread, fmt::format("cell{}", order)) : "";
}

}  // namespace

std::string where_wrong(const Mismatch& mismatch) {
  const Index count = mismatch.wrong.size();
  const Index total = cell_count(mismatch.actual.shape);
  if (count < 2) return "";
  if (count == total) return fmt::format("all {} cells", count);

  const std::vector<Spread> spreads = spreads_of(mismatch);
  std::vector<std::string> box;
  Index box_cells = 1;
  for (std::size_t axis = 0; axis < spreads.size(); ++axis) {
    const Spread& spread = spreads[axis];
    const Index slice_cells = total / spread.extent;
    if (slice_cells > 1 && spread.count * slice_cells == count) {
      std::string phrase = axis + 1 == spreads.size() ? in_each_row(spread) : whole_rows(spread, axis);
      if (!phrase.empty()) return phrase;
    }
    box.push_back(spread.count == 1 ? std::to_string(spread.low)
                                    : fmt::format("{}..{}", spread.low, spread.high));
    box_cells *= spread.high - spread.low + 1;
  }
  if (std::string phrase = in_flat_order(mismatch); !phrase.empty()) return phrase;
  if (box_cells == count) return fmt::format("the {} cells of the block [{}]", count, join(box, ", "));
  return fmt::format("{} of {} cells, within [{}]", count, total, join(box, ", "));
}

}  // namespace kernlaw
