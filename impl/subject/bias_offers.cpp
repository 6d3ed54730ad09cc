// The subject's offers of the bias gradient and its inner definitions.
#include "impl/operations/bias.hpp"
#include "impl/subject/offers.hpp"

namespace kernlaw::impl {
namespace {

/// A longer list of ranges is declined.
constexpr Index most_listed_ranges = Index{1} << 22U;

/// At place p of a plane it gives the cell at p + shift, wrapping round, negated if the shift is odd.
BiasReader shifted_reader(const ConstView& d, Index shift) {
  return [&d, shift](Index image, Index channel, Range first, const View& sums) {
    const auto cell = [](const auto& view, const Shape& at) {
      auto* found = view.data;
      for (std::size_t axis = 0; axis < at.size(); ++axis)
        found += static_cast<std::int64_t>(at[axis]) * view.strides[axis];
      return found;
    };
    for (Index plane = 0; plane < sums.shape[0] * sums.shape[1]; ++plane) {
      const Index i = plane / sums.shape[1];
      const Index c = plane % sums.shape[1];
      for (Index range = 0; range < sums.shape[2]; ++range) {
        float sum = 0;
        for (Index step = 0; step < first.length; ++step) {
          const Index place = (first.start + range * first.length + step + shift) % (d.shape[2] * d.shape[3]);
          const float value = *cell(d, {image + i, channel + c, place / d.shape[3], place % d.shape[3]});
          sum += shift % 2 == 0 ? value : -value;
        }
        *cell(sums, {i, c, range}) = sum;
      }
    }
  };
}

Reply list_ranges(In call) {
  if (call.index("group") == 0) return Reply::refuse(Refusal::invalid_argument);
  const BiasRanges ranges(call.index("rows"), call.index("columns"), call.index("group"));
  if (ranges.size() > most_listed_ranges) return Reply::decline();
  Reply reply;
  reply.numbers.reserve(2 * ranges.size());
  for (Index i = 0; i < ranges.size(); ++i) {
    reply.numbers.emplace_back(ranges[i].start);
    reply.numbers.emplace_back(ranges[i].length);
  }
  return reply;
}

}  // namespace

void offer_bias(KernelSubject& to) {
  to.offer(op::conv_bias_backward, [](In call) {
    const View& d = call.tensor("d");
    return result(call, conv_bias_backward_shape(d.shape, call.index("group")),
                  [&](const View& out) { return conv_bias_backward(d, call.index("group"), out); });
  });
  to.offer(op::bias_ranges, list_ranges);
  to.offer(op::bias_written, [](In call) {
    const ConstView d = call.tensor("d");
    const Index reader = call.index("reader");
    return reply_of(bias_written(d.shape, reader == 0 ? plain_reader(d) : shifted_reader(d, reader),
                                 call.tensor("result"), call.index("group"), call.index("remaining"),
                                 call.index("index"), call.index("position")));
  });
}

}  // namespace kernlaw::impl
