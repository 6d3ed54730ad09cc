// Draws the extents of an operation's large cases.
#pragma once

#include "generators/draw/draw.hpp"
#include "generators/sizes/geometry.hpp"

namespace kernlaw::gen {

/// A default run climbs to 2 to this power of cells.
inline constexpr unsigned default_power = 22;

inline constexpr unsigned least_power = 7;
inline constexpr unsigned highest_power = 25;
inline constexpr std::array<Index, 7> model_widths{768, 1600, 4096, 5120, 7168, 14336, 32000};
inline constexpr std::array<Traits, 9> large_layouts{trait::offset,
                                                     permuted_layout << trait::first_layout_bit,
                                                     stepped_layout << trait::first_layout_bit,
                                                     reversed_layout << trait::first_layout_bit,
                                                     trait::broadcast,
                                                     trait::aliased,
                                                     trait::transposed_view,
                                                     trait::shifted_view,
                                                     trait::strided_result};

class Extents {
 public:
  Extents(const Geometry& geometry, Draw& draw);

  /// Those that the subject takes, rising.
  const std::vector<std::size_t>& ranks() const { return ranks_; }
  /// Those from 2 to `highest` that the subject takes, or else its lowest.
  std::vector<std::size_t> low_ranks(std::size_t highest) const;
  std::vector<std::size_t> everyday_ranks() const { return low_ranks(3); }

  const std::vector<std::size_t>& sides() const { return sides_; }
  bool is_product() const { return sides_.size() >= 3; }
  bool is_side(std::size_t axis) const { return is_product() && std::ranges::count(sides_, axis) > 0; }

  /// A little past the bound, and no multiple of 2 or 3, so that it leaves a tail on any tile.
  Index ragged(Index bound);
  /// The ranks share the octave between them. At the top, where cells are dear, they keep to its start.
  Index cells_on_rung(unsigned power, std::size_t rank);
  /// At least that many cells, on axes that are all longer than 1.
  Shape spread(Index cells, std::size_t rank);
  /// With 2^power cells or a few more in the largest tensor.
  Shape of_tensor(unsigned power, std::size_t rank, bool is_square);
  Shape of_product(unsigned power, bool is_square);
  /// Fills the extents that are 0 with up to `most`.
  Shape with_small(Shape extents, Index most);

 private:
  /// A side whose square, times `batch`, has 2^power cells or a few more.
  Index square_side(unsigned power, Index batch);

  const std::vector<std::size_t> sides_;
  Draw& draw_;
  std::vector<std::size_t> ranks_;
};

}  // namespace kernlaw::gen
