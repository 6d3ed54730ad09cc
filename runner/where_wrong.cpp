#include <fmt/core.h>

#include <set>

#include "core/layout.hpp"
#include "core/text.hpp"
#include "runner/renderings.hpp"

namespace kernlaw {
namespace {

/// "the last 3", "the first", "every 2nd from 1", "2 to 5". Empty if the places follow no such pattern.
template <class Places>
std::string pattern_of(const Places& places, Index extent) {
  const Index first = *places.begin();
  const Index last = *places.rbegin();
  const std::string count = places.size() == 1 ? "" : fmt::format(" {}", places.size());
  if (last - first + 1 == places.size()) {
    if (last + 1 == extent || first == 0) return (first == 0 ? "the first" : "the last") + count;
    return first == last ? fmt::format("number {}", first) : fmt::format("numbers {} to {}", first, last);
  }
  const Index step = *std::next(places.begin()) - first;
  const bool is_regular =
      std::ranges::all_of(places, [&](Index place) { return (place - first) % step == 0; });
  return is_regular && places.size() > 2 && (extent - first + step - 1) / step == places.size()
             ? fmt::format("one in every {}, from number {},", step, first)
             : "";
}

}  // namespace

std::string where_wrong(const Mismatch& mismatch) {
  const Shape& shape = mismatch.actual.shape;
  const Index cells = cell_count(shape);
  const std::vector<Index>& wrong = mismatch.wrong;
  if (wrong.size() <= 1) return {};
  if (wrong.size() == cells) return fmt::format("all {} cells", cells);

  std::vector<std::set<Index>> rows(shape.size());
  for (const Index position : wrong) {
    const Shape at = coordinates(position, shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) rows[axis].insert(at[axis]);
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::string pattern = pattern_of(rows[axis], shape[axis]);
    if (pattern.empty() || shape[axis] == cells || cells / shape[axis] * rows[axis].size() != wrong.size())
      continue;
    return axis + 1 == shape.size()
               ? pattern + " of each row"
               : fmt::format("{} of the {} slices along axis {}", pattern, shape[axis], axis);
  }
  if (const std::string pattern = pattern_of(wrong, cells); !pattern.empty())
    return fmt::format("{} of the {} cells", pattern, cells);
  Shape low;
  Shape high;
  for (const std::set<Index>& along : rows) {
    low.push_back(*along.begin());
    high.push_back(*along.rbegin());
  }
  return fmt::format("{} of the {} cells, between {} and {}", wrong.size(), cells, show(low), show(high));
}

}  // namespace kernlaw
