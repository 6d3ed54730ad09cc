// The extents of a formula's axes in one call, and the work that they make.
#pragma once

#include "formulas/program.hpp"

namespace kernlaw::formulas {

struct Sizes {
  /// Of each of Program::axes.
  std::vector<Index> extents;
  /// For each parameter, its value if it is an integer or a flag.
  std::vector<Index> integers;

  Shape shape_of(std::span<const std::size_t> axes) const;
  Shape shape_of(const Definition& definition) const {
    return shape_of(std::span(definition.index_axes).first(definition.rank));
  }
};

/// Positions are exact below this magnitude, also as doubles.
inline constexpr std::int64_t position_limit = std::int64_t{1} << 53;

/// One of the steps from `plus` to `remainder`. Nothing for a division by 0, or a result past the limit.
std::optional<std::int64_t> combined(Op op, std::int64_t a, std::int64_t b);

/// A position or a condition that depends on sizes alone.
std::optional<std::int64_t> value_of(const Node& node, const Sizes& sizes);

/// Of a position, or of a condition as 0 and 1.
struct Bounds {
  std::int64_t least;
  std::int64_t most;
};
/// Bounds a reduction's mask, given bounds on each index.
Bounds range_of(const Node& node, const Call& call, const Sizes& sizes,
                const std::function<Bounds(std::size_t)>& of_index);

/// What a rule's extent would be if one of its axes were 1. 0 if that is no extent.
Index extent_without(const AxisRule& rule, std::size_t axis, Sizes sizes);

/// Sets the fixed axes, and those that follow from others. False if one is no extent, or a requirement is not
/// met.
bool derive(const Program& program, Sizes& sizes);

/// Gives each hidden factor the value that comes nearest to the extent that its rule has now.
void solve_hidden(const Program& program, Sizes& sizes);

/// The position at which each source of a `pick` starts, and last the number of all their cells.
std::vector<Index> pick_starts(const Program& program, const Node& pick, const Sizes& sizes);
/// Which of those sources holds a position that is in range.
inline std::size_t source_at(const std::vector<Index>& starts, Index position) {
  return std::ranges::upper_bound(starts, position) - starts.begin() - 1;
}

/// Why a call does not fit its formula.
struct Misfit {
  Refusal refusal;
  std::string cause;
};

/// The sizes of a call, from its arguments. Index structures must be valid, unless they have no cells yet.
std::variant<Sizes, Misfit> sizes_of(const Call& call);

/// The fast judge works out so many cells of a running sum together, and tallies the terms before them anew.
inline constexpr Index running_cells = 1 << 16;

/// About how many steps on single cells the fast judge takes.
double work_of(const Program& program, const Sizes& sizes);
double work_of(const Definition& definition, const Sizes& sizes);

/// No call of a formula is judged that takes more steps, which is some minutes' worth.
inline constexpr double most_work_in_a_call = 0x1p37;

/// Throws InputError if the call is a formula's, and past that limit or the limit on a result's cells.
void require_judgeable(const Call& call);

/// The multiply-adds of a matrix product that takes about as long to judge.
Index multiply_adds_like(const Program& program, const Sizes& sizes);

/// The rows, the terms and the columns of each matrix product, as one of the parameters' axes for each.
/// Products along the same three axes are listed once.
std::vector<std::vector<std::size_t>> matrix_products(const Program& program);

/// The cells of the largest parameter or output.
Index most_cells_in(const Program& program, const Sizes& sizes);

/// The most terms that any reduction has, or 0 if there is none.
Index longest_reduction(const Program& program, const Sizes& sizes);

}  // namespace kernlaw::formulas
