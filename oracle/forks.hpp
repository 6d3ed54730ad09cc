// A *fork* is a step that rounding may send either of two ways, as when a quantiser rounds its scale up to a
// power of two. Each result has room for both ways, but all the results must go the same one.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "kernlaw/tensor.hpp"

namespace kernlaw::oracle {

/// Ends the message of a disagreement. A stored case is known for one by it.
inline constexpr std::string_view fork_rule =
    "rounding may take a step either of two ways here, but all results must go the same way";

/// A cell of a result that depends on one fork, and on no other of the same step.
struct ForkedCell {
  struct Range {
    float low;
    float high;

    /// A range with no bounds holds NaN too.
    bool holds(float value) const;
  };

  std::size_t output = 0;
  Index position = 0;
  /// For each way, the values that the cell may have.
  std::array<Range, 2> ranges{};
  /// If the cell is a pair of 4-bit floats, the half that the ranges are of. Without it they are of the byte.
  std::optional<std::size_t> half{};

  bool fits(std::size_t way, const std::vector<Tensor>& answers) const;
  /// The answer, moved to the nearest value that the way permits.
  Word nearest_fit(std::size_t way, const std::vector<Tensor>& answers) const;
};

/// The cells that depend on one fork.
using Fork = std::vector<ForkedCell>;

struct Disagreement {
  /// The way that the smallest result took, and a cell that shows it. With no such cell, either way is wrong.
  std::size_t way = 0;
  std::optional<ForkedCell> witness{};
  /// The cells of one other result that do not fit that way, in their order.
  std::vector<ForkedCell> wrong{};
};

/// At the first fork of which neither way gives the answers. Their shapes must be right.
std::optional<Disagreement> find_disagreement(std::span<const Fork> forks,
                                              const std::vector<Tensor>& answers);

}  // namespace kernlaw::oracle
