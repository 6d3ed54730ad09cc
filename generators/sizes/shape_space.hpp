// The extents that can be chosen freely in an operation's calls, and what a choice of them costs.
#pragma once

#include "generators/sizes/axis_classes.hpp"
#include "generators/sizes/size_target.hpp"

namespace kernlaw::gen {

/// A default run's tensors have at most this many cells, but for the result of a product.
inline constexpr Index most_covered_cells = Index{1} << 25;

/// An axis that follows from no other. It may be a hidden factor, such as the heads in a group.
struct FreeAxis {
  std::string name;
  /// Its place among a formula's axes, or else in Extents.
  std::size_t place = 0;
  ExtentRange range;
  /// It is the last axis of some tensor, or is one of the last two.
  bool is_last = false;
  bool is_inner = false;
  bool is_hidden = false;
  std::vector<AxisClass> classes{};
};

/// An extent for each free axis.
using Choice = std::vector<Index>;

/// The geometry and the scope must outlive it. Where the rank varies, the space is that of one low rank.
class ShapeSpace {
 public:
  /// `may_repeat` is false for a law that needs every row to be its own.
  ShapeSpace(const Operation& operation, const Geometry& geometry, const Scope& scope, bool may_repeat);

  const Operation& operation() const { return operation_; }
  const Geometry& geometry() const { return geometry_; }
  const Scope& scope() const { return scope_; }
  const std::vector<FreeAxis>& axes() const { return axes_; }
  bool can_repeat() const { return can_repeat_; }
  /// With so many axes there are heads or windows, and none is as wide as a model.
  bool has_heads() const { return axes_.size() > 4; }
  /// Short on every axis, but with two terms in a sum and two rows in a matrix.
  const Choice& base() const { return base_; }

  /// Nothing if the choice breaks a formula's rules or the limits.
  std::optional<Extents> extents_of(const Choice& choice) const;
  /// The same, after lengthening axes other than the `kept` ones if the rules need that.
  std::optional<Extents> mended(Choice& choice, const AxisList& kept) const;
  /// As Geometry counts it. UINT64_MAX if a tensor would have over `most_cells`.
  Index cost(const Extents& extents, Index most_cells = most_covered_cells) const;
  Index cost_of_choice(const Choice& choice) const;

  /// A contiguous case of exactly these extents, with values that show a lost term.
  SizeTarget target(std::string size_class, const Extents& extents, Draw& draw) const;

 private:
  void add_named_axes();
  void add_placed_axes();

  const Operation& operation_;
  const Geometry& geometry_;
  const Scope& scope_;
  const bool can_repeat_;
  std::vector<FreeAxis> axes_;
  /// For each of Extents.
  std::vector<ExtentRange> ranges_;
  Choice base_;
};

}  // namespace kernlaw::gen
