#include "laws/engine/sizes/size_coverage.hpp"

namespace kernlaw {
namespace {

std::size_t first_row(std::size_t i, std::size_t j) { return (j * (j + 1) / 2 + i) * ExtentMap::bins; }
unsigned bin_of(Index extent) { return std::min<unsigned>(std::bit_width(extent), ExtentMap::bins) - 1; }

}  // namespace

void ExtentMap::add(const gen::Extents& extents) {
  if (rows.empty()) rows.resize(first_row(0, extents.size()));
  for (std::size_t j = 0; j < extents.size(); ++j) {
    for (std::size_t i = 0; i <= j && extents[j] != 0; ++i) {
      if (extents[i] != 0) rows[first_row(i, j) + bin_of(extents[i])] |= 1U << bin_of(extents[j]);
    }
  }
}

ExtentMap& ExtentMap::operator+=(const ExtentMap& other) {
  rows.resize(std::max(rows.size(), other.rows.size()));
  for (std::size_t i = 0; i < other.rows.size(); ++i) rows[i] |= other.rows[i];
  return *this;
}

std::uint32_t ExtentMap::row(std::size_t i, std::size_t j, unsigned bin) const {
  return first_row(i, j) + bin < rows.size() ? rows[first_row(i, j) + bin] : 0;
}

std::uint32_t ExtentMap::along(std::size_t axis) const {
  std::uint32_t reached = 0;
  for (unsigned bin = 0; bin < bins; ++bin) reached |= row(axis, axis, bin);
  return reached;
}

void SizeTally::note(const std::string& size_class, SizeState state) {
  SizeState& noted = classes[size_class];
  noted = std::max(noted, state);
}

std::vector<std::string> SizeTally::classes_that_are(SizeState state) const {
  std::vector<std::string> names;
  for (const auto& [name, noted] : classes) {
    if (noted == state) names.push_back(name);
  }
  return names;
}

SizeTally& SizeTally::operator+=(const SizeTally& other) {
  cases += other.cases;
  failures += other.failures;
  for (const auto& [name, state] : other.classes) note(name, state);
  pairs += other.pairs;
  return *this;
}

}  // namespace kernlaw
