#include "impl/operations/bias.hpp"

#include <cmath>

#include "impl/traversal/elementwise.hpp"
#include "impl/traversal/fold.hpp"
#include "impl/traversal/parallel.hpp"
#include "impl/traversal/views.hpp"

namespace kernlaw::impl {
namespace {

using std::int64_t;

constexpr auto most_planes = static_cast<Index>(tuning::bias_planes);
constexpr auto most_channels = static_cast<Index>(tuning::bias_channels);
constexpr auto most_ranges = static_cast<Index>(tuning::bias_ranges);

/// Adds neighbouring pairs again and again, as the terms arrive. It holds a sum for each bit of their count.
class PairedSum {
 public:
  void add(float term) {
    for (Index carry = count_++; (carry & 1U) != 0; carry >>= 1U) term = waiting_[--depth_] + term;
    waiting_[depth_++] = term;
  }

  /// The sum of at least one term. The next term begins a new sum.
  float take() {
    float sum = waiting_[--depth_];
    while (depth_ > 0) sum = waiting_[--depth_] + sum;
    count_ = 0;
    return sum;
  }

 private:
  std::array<float, 64> waiting_;
  std::size_t depth_ = 0;
  Index count_ = 0;
};

/// Fills `out`, of at most most_channels cells, with the sums of the channels from `channel` on.
void sum_channels(const BiasReader& reader, const BiasRanges& ranges, Index images, Index channel,
                  const View& out) {
  const Index channels = out.shape[0];
  std::array<PairedSum, most_channels> of_channel;
  std::array<PairedSum, most_planes> of_plane;
  std::array<float, most_planes * most_ranges> sums;
  for (Index image = 0, together = 0; image < images; image += together) {
    together = std::min(most_planes / channels, images - image);
    const Index planes = together * channels;
    for (Index range = 0, alike = 0; range < ranges.size(); range += alike) {
      alike = std::min(most_ranges, ranges.alike_from(range));
      reader(image, channel, ranges[range], contiguous(sums.data(), {together, channels, alike}));
      for (Index plane = 0; plane < planes; ++plane) {
        for (Index i = 0; i < alike; ++i) of_plane[plane].add(sums[plane * alike + i]);
      }
    }
    for (Index plane = 0; plane < planes; ++plane) of_channel[plane % channels].add(of_plane[plane].take());
  }
  for (Index i = 0; i < channels; ++i) {
    const float sum = of_channel[i].take();
    sums[i] = std::isnan(sum) ? float_of(0x7fc00000) : sum;
  }
  kernels().copy({1, static_cast<int64_t>(channels)}, {first_cell(out), 0, out.strides[0]},
                 {sums.data(), 0, 1});
}

}  // namespace

BiasRanges::BiasRanges(Index rows, Index columns, Index group) {
  if (rows == 0 || columns == 0) return;
  const bool whole_rows = columns <= group;
  span_ = whole_rows ? rows * columns : columns;
  length_ = whole_rows ? group - group % columns : group;
  per_span_ = (span_ - 1) / length_ + 1;
  size_ = whole_rows ? per_span_ : rows * per_span_;
}

Range BiasRanges::operator[](Index i) const {
  const Index within = i % per_span_ * length_;
  return {i / per_span_ * span_ + within, std::min(length_, span_ - within)};
}

Index BiasRanges::alike_from(Index i) const { return std::max<Index>(1, span_ / length_ - i % per_span_); }

BiasReader plain_reader(const ConstView& d) {
  return [&d](Index image, Index channel, Range first, const View& sums) {
    const Index columns = d.shape[3];
    const Shape corner{image, channel, first.start / columns, first.start % columns};
    auto origin = first_cell(d);
    for (std::size_t axis = 0; axis < 4; ++axis)
      origin = origin + static_cast<int64_t>(corner[axis]) * d.strides[axis];
    const Index width = std::min(first.length, columns);
    const Index height = first.length / width;
    const int64_t spacing = width == columns ? static_cast<int64_t>(height) * d.strides[2]
                                             : static_cast<int64_t>(width) * d.strides[3];
    const ConstView cells = view_from(origin, {sums.shape[0], sums.shape[1], sums.shape[2], height, width},
                                      {d.strides[0], d.strides[1], spacing, d.strides[2], d.strides[3]});
    // Threads are spread over the channels, unless there is only one.
    sum_terms({Term::plain, cells}, with_unit_axis(with_unit_axis(sums, 3), 4),
              d.shape[1] == 1 ? Threads::shared : Threads::caller_only);
  };
}

Refused bias_written(const Shape& d, const BiasReader& reader, const View& result, Index group,
                     Index remaining, Index index, Index position) {
  if (const ResultShape shape = conv_bias_backward_shape(d, group); !shape) return shape.error();
  if (result.shape.size() != 1) return Refusal::shape_mismatch;
  if (index + remaining > d[1] || position + remaining > result.shape[0]) return Refusal::out_of_range;
  if (remaining == 0) return std::nullopt;
  const auto part = [&](Index first, Index count) {
    return view_from(first_cell(result) + static_cast<int64_t>(position + first) * result.strides[0], {count},
                     result.strides);
  };
  const auto cells = static_cast<int64_t>(cell_count({d[0], remaining, d[2], d[3]}));
  if (cells == 0) {
    clear(part(0, remaining));
    return std::nullopt;
  }
  const BiasRanges ranges(d[2], d[3], group);
  // A power of two, so that whole images fill the planes that are summed together.
  const auto share = static_cast<Index>(share_of(static_cast<int64_t>(remaining), threads_for(cells), 1));
  const Index width = std::min(most_channels, std::bit_floor(share));
  for_each_range(static_cast<int64_t>((remaining - 1) / width + 1), cells, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const Index first = static_cast<Index>(task) * width;
      sum_channels(reader, ranges, d[0], index + first, part(first, std::min(width, remaining - first)));
    }
  });
  return std::nullopt;
}

ResultShape conv_bias_backward_shape(const Shape& d, Index group) {
  if (d.size() != 4) return tl::unexpected(Refusal::shape_mismatch);
  if (group == 0) return tl::unexpected(Refusal::invalid_argument);
  return Shape{d[1]};
}

Refused conv_bias_backward(const ConstView& d, Index group, const View& out) {
  if (refuses_dtypes(d, out)) return Refusal::invalid_argument;
  if (const Refused refusal = mismatch(conv_bias_backward_shape(d.shape, group), out.shape)) return refusal;
  return bias_written(d.shape, plain_reader(d), out, group, d.shape[1], 0, 0);
}

}  // namespace kernlaw::impl
