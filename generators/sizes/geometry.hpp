// The axes along which an operation's calls can be large.
#pragma once

#include "core/operations.hpp"

namespace kernlaw::gen {

/// Extents are those of the signature's axes in their order, or where the rank varies, one tensor's shape.
class Geometry {
 public:
  explicit Geometry(const Operation& operation);

  bool has_named_axes() const { return !tensors_.empty(); }
  /// Null unless the operation is a formula's. Then only its first eight axes count.
  const formulas::Program* formula() const { return formula_; }
  /// The signature's, or else "first", "middle" and "last".
  const Axes& axis_names() const { return names_; }
  /// The axes that some tensor lacks. With three or more, a call is a product: it has more work than cells.
  std::vector<std::size_t> sides() const;
  /// The axes of each tensor, results too, as places among the extents.
  const std::vector<Shape>& tensors() const { return tensors_; }

  /// Where the rank varies, the shape of the largest argument.
  Shape extents_of(const Call& call) const;
  /// One for each of `axis_names`, and 0 for an axis that the rank lacks. "middle" is the longest inner axis.
  Shape by_name(const Shape& extents) const;

  /// Of the largest tensor.
  Index cells(const Shape& extents) const;
  /// The multiply-adds of a product, or what is as much work.
  Index steps(const Shape& extents) const;
  /// About how long it takes to draw, run and judge, in cells.
  Index cost(const Shape& extents) const;

 private:
  const formulas::Program* formula_ = nullptr;
  Axes names_{"first", "middle", "last"};
  std::vector<Shape> tensors_;
  /// For each named axis, an argument that has it and its place there.
  std::vector<std::pair<std::size_t, std::size_t>> sources_;
};

}  // namespace kernlaw::gen
