#include "generators/sizes/pair_map.hpp"

namespace kernlaw::gen {

PairSet::PairSet(const std::vector<Factor>& factors) {
  std::size_t classes = 0;
  for (const Factor& factor : factors) {
    if (factor.is_layout) layout_ = before_.size();
    before_.push_back(classes);
    starts_.push_back(rows.size());
    rows.resize(rows.size() + classes);
    classes += factor.classes.size();
  }
}

void PairSet::add(const Levels& levels) {
  const bool is_contiguous = !layout_ || levels[*layout_] == 0;
  for (std::size_t j = 0; j < levels.size(); ++j) {
    for (std::size_t i = 0; i < j && levels[j] != no_level; ++i) {
      if (levels[i] != no_level && (is_contiguous || i == layout_ || j == layout_))
        add(i, levels[i], j, levels[j]);
    }
  }
}

void PairSet::remove(const PairSet& other) {
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] &= ~other.rows[i];
}

PairSet& PairSet::operator+=(const PairSet& other) {
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] |= other.rows[i];
  return *this;
}

Index PairSet::count() const {
  Index pairs = 0;
  for (const std::uint64_t row : rows) pairs += std::popcount(row);
  return pairs;
}

PairMap& PairMap::operator+=(const PairMap& other) {
  if (factors.empty()) return *this = other;
  if (factors != other.factors) return *this;
  due += other.due;
  met += other.met;
  return *this;
}

}  // namespace kernlaw::gen
