// The inner definitions of the bias gradient, through which conv_bias_backward runs.
#pragma once

#include "kernlaw/impl.hpp"

namespace kernlaw::impl {

/// Consecutive places of a plane, which are numbered in row-major order.
struct Range {
  Index start;
  Index length;
};

/// How a plane is cut into ranges of at most `group` cells. The group is not 0.
class BiasRanges {
 public:
  BiasRanges(Index rows, Index columns, Index group);

  Index size() const { return size_; }
  Range operator[](Index i) const;
  /// How many ranges from i on are equally long and lie back to back, in whole rows or within one.
  Index alike_from(Index i) const;

 private:
  /// The cells that are cut on their own: a whole plane, or one row that is longer than the group.
  Index span_ = 0;
  Index length_ = 0;
  Index per_span_ = 0;
  Index size_ = 0;
};

/// Fills `sums`, which is [images, channels, ranges], with left folds from +0.0: those of the planes from
/// `image` and `channel` on, over the alike ranges from `first` on. Several threads may call it at once.
using BiasReader = std::function<void(Index image, Index channel, Range first, const View& sums)>;

/// The reader of the cells of d as they are. It refers to d.
BiasReader plain_reader(const ConstView& d);

/// Stores the sums of `remaining` channels of a source of shape d, from `index` on, at `position` on.
Refused bias_written(const Shape& d, const BiasReader& reader, const View& result, Index group,
                     Index remaining, Index index, Index position);

}  // namespace kernlaw::impl
