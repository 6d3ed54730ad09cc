// Which sizes a law's cases have reached.
#pragma once

#include "generators/sizes/geometry.hpp"
#include "generators/sizes/pair_map.hpp"

namespace kernlaw {

/// A two-dimensional histogram for each pair of axes, with one bit for each pair of power-of-two bins.
class ExtentMap {
 public:
  /// Extents from 2^(bins - 1) on share the last bin.
  static constexpr unsigned bins = 26;

  /// One extent for each axis. An axis that the case lacks has 0.
  void add(const gen::Extents& extents);
  ExtentMap& operator+=(const ExtentMap& other);

  /// Bit b is set if axis j was in [2^b, 2^(b+1)) while axis i was in bin `bin`. i <= j.
  std::uint32_t row(std::size_t i, std::size_t j, unsigned bin) const;
  /// The same for one axis alone.
  std::uint32_t along(std::size_t axis) const;

  /// Every row, by j, i and bin. It is empty until a case is added.
  std::vector<std::uint32_t> rows;
};

/// What became of a class of size. When its cases differ, the state that is later in this list is kept. A
/// far stride is `unmapped` if the address space is capped, or the subject takes no sparse buffer.
enum class SizeState : std::uint8_t {
  outside_limits,
  unmapped,
  not_tried,
  too_slow,
  declined,
  blunt,
  reached
};
inline constexpr std::array<std::string_view, 7> size_state_names{
    "outside_limits", "unmapped", "not_tried", "too_slow", "declined", "blunt", "reached"};

/// The cases that were built to the plan of sizes, which are counted apart from the drawn ones.
struct SizeTally {
  Index cases = 0;
  Index failures = 0;
  std::map<std::string, SizeState> classes;
  gen::PairMap pairs{};

  void note(const std::string& size_class, SizeState state);
  std::vector<std::string> classes_that_are(SizeState state) const;
  SizeTally& operator+=(const SizeTally& other);
};

}  // namespace kernlaw
