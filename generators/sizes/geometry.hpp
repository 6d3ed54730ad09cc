// The axes along which an operation's calls can be large.
#pragma once

#include "generators/draw/draw.hpp"

namespace kernlaw::gen {

/// Some of the axes, as indices into Extents.
using AxisList = std::vector<std::size_t>;

/// The product of the extents, or UINT64_MAX if that overflows.
Index volume(const Extents& extents);

/// The named axes along which each slice of every output follows from that slice of the arguments alone.
AxisList independent_axes(const Operation& operation);

class Geometry {
 public:
  explicit Geometry(const Operation& operation);

  bool has_named_axes() const { return !tensors_.empty(); }
  bool is_formula() const { return formula_ != nullptr; }
  /// Whether the operation is a bit-exact product, such as bmm, which has more work than cells.
  bool is_product() const { return !is_formula() && !products_.empty(); }
  /// The signature's, or else "first", "middle" and "last".
  const Axes& axis_names() const { return names_; }
  /// The axes of each argument and then of each result. Empty where the rank varies.
  const std::vector<AxisList>& tensors() const { return tensors_; }
  /// The sides of each matrix product: the axes that are no batch axes. There are at least three.
  const std::vector<AxisList>& products() const { return products_; }

  /// Where the rank varies, the shape of the largest argument.
  Extents extents_of(const Call& call) const;
  /// One for each of `axis_names`, and 0 for an axis that the rank lacks. "middle" is the longest inner axis.
  Extents by_name(const Extents& extents) const;

  /// The most cells that fixed axes give to a tensor whose other axes are these.
  Index fixed_cells(const AxisList& axes) const;
  /// The number of cells in the largest tensor.
  Index cells(const Extents& extents) const;
  /// The multiply-adds of a product. For a formula, those of a product that is as much work.
  Index steps(const Extents& extents) const;
  /// About how long a case takes to draw, run and judge, in units of one cell.
  Index cost(const Extents& extents) const;

  /// The extents of the distinct slices, for a case that has repeats wherever it can.
  Extents corner_of(const Extents& extents) const;
  Index cost_with_repeats(const Extents& extents) const;
  bool can_repeat() const { return !independent_.empty(); }

 private:
  void find_products();

  const formulas::Program* formula_ = nullptr;
  Axes names_{"first", "middle", "last"};
  std::vector<AxisList> tensors_;
  /// For each of `tensors_`, the product of its fixed extents.
  std::vector<Index> fixed_cells_;
  std::vector<AxisList> products_;
  AxisList independent_;
  /// For each named axis, an argument that has it and its place in that argument's shape.
  std::vector<std::pair<std::size_t, std::size_t>> sources_;
};

}  // namespace kernlaw::gen
