// Sums and means in other orders and other precisions.
#include <numeric>
#include <thread>

#include "audit/catalogue/correct/parts.hpp"
#include "audit/catalogue/faults/around.hpp"

namespace kernlaw::right_kernels {
namespace {

using Terms = std::span<const float>;
using Reduce = float (*)(Terms);

constexpr std::size_t block = 32;
constexpr std::size_t parallel_threshold = 4096;

float in_order(Terms terms) { return std::accumulate(terms.begin(), terms.end(), 0.0F); }
float reversed(Terms terms) { return std::accumulate(terms.rbegin(), terms.rend(), 0.0F); }
float in_float64(Terms terms) { return static_cast<float>(std::accumulate(terms.begin(), terms.end(), 0.0)); }

float from_first_term(Terms terms) {
  return terms.empty() ? 0 : std::accumulate(terms.begin() + 1, terms.end(), terms[0]);
}

float pairwise(Terms terms) {
  if (terms.size() <= 2) return in_order(terms);
  return pairwise(terms.first(terms.size() / 2)) + pairwise(terms.subspan(terms.size() / 2));
}

float blocked(Terms terms) {
  float sum = 0;
  for (std::size_t i = 0; i < terms.size(); i += block)
    sum += in_order(terms.subspan(i, std::min(block, terms.size() - i)));
  return sum;
}

float in_lanes(Terms terms) {
  std::array<float, faults::lanes> partial{};
  for (std::size_t i = 0; i < terms.size(); ++i) partial[i % partial.size()] += terms[i];
  return pairwise(partial);
}

float threaded(Terms terms) {
  if (terms.size() < parallel_threshold) return in_order(terms);
  std::array<float, 4> partial{};
  std::array<std::thread, partial.size()> threads;
  for (std::size_t i = 0; i < partial.size(); ++i) {
    const std::size_t begin = terms.size() * i / partial.size();
    const Terms share = terms.subspan(begin, terms.size() * (i + 1) / partial.size() - begin);
    threads[i] = std::thread([&sum = partial[i], share] { sum = in_order(share); });
  }
  for (std::thread& thread : threads) thread.join();
  return in_order(partial);
}

float mean_by_exact_count(Terms terms) {
  return static_cast<float>(double{in_float64(terms)} / static_cast<double>(terms.size()));
}

float mean_by_reciprocal(Terms terms) { return in_order(terms) * (1 / static_cast<float>(terms.size())); }

/// Each cell of the result comes from the next equal share of x's cells.
void reduce_shares(const View& x, const View& out, Reduce reduce) {
  const bool is_dense = faults::is_contiguous(x);
  const Cells copy = is_dense ? Cells{} : cells_of(x);
  const Terms terms(is_dense ? x.data : copy.data(), cell_count(x.shape));
  const Index count = cell_count(out.shape);
  const Index share = terms.size() / count;
  for (Index i = 0; i < count; ++i) out.data[i] = reduce(terms.subspan(i * share, share));
}

View with_axis_at(View x, std::size_t axis, std::size_t place) {
  const Index extent = x.shape[axis];
  const std::int64_t stride = x.strides[axis];
  x.shape.erase(axis);
  x.strides.erase(axis);
  x.shape.insert(place, extent);
  x.strides.insert(place, stride);
  return x;
}

Kernel over_all(Reduce reduce) {
  return computing(
      [reduce](const Invocation& call) { reduce_shares(call.tensor("x"), call.results[0], reduce); });
}

Kernel over_axis(Reduce reduce) {
  return computing([reduce](const Invocation& call) {
    View x = call.tensor("x");
    if (call.index("axis") < x.shape.size()) x = with_axis_at(x, call.index("axis"), x.shape.size() - 1);
    reduce_shares(x, call.results[0], reduce);
  });
}

void bias_in_order(const Invocation& call) {
  reduce_shares(with_axis_at(call.tensor("d"), 1, 0), call.results[0], in_order);
}

faults::Pattern big_then_ones(Index count) {
  Cells values(count, 1);
  values[0] = big;
  return tensor({count}, values);
}

}  // namespace

RightKernels sums() {
  using namespace freedom;
  const faults::Pattern three = big_then_ones(3);
  return {
      {"sum-pairwise", "Each half is summed, and then the two are added.", &op::sum_all, over_all(pairwise),
       reorder, shown_by(op::sum_all, three)},
      {"sum-blocked", "Blocks of 32 terms are summed, and then their sums.", &op::sum_axis,
       over_axis(blocked), reorder, shown_by(op::sum_axis, big_then_ones(block + 2), 0, 0)},
      {"sum-reversed", "The terms are added from the last to the first.", &op::sum_axis, over_axis(reversed),
       reorder, shown_by(op::sum_axis, three, 0, 0)},
      {"sum-in-lanes", "Each of 8 lanes sums every eighth term.", &op::sum_axis, over_axis(in_lanes), reorder,
       shown_by(op::sum_axis, big_then_ones(4), 0, 0)},
      {"sum-threaded", "From 4,096 terms, four threads sum a quarter each.", &op::sum_all, over_all(threaded),
       reorder, shown_by(op::sum_all, big_then_ones(parallel_threshold))},
      {"sum-float64", "The accumulator is a float64.", &op::sum_all, over_all(in_float64), reorder,
       shown_by(op::sum_all, three)},
      {"sum-from-first-term", "The sum starts from its first term, not from +0.", &op::sum_axis,
       over_axis(from_first_term), zero_sign, shown_by(op::sum_axis, tensor({1}, {-0.0F}), 0, 0)},
      {"mean-exact-count", "The sum, from a float64 accumulator, is divided by the exact count.",
       &op::mean_all, over_all(mean_by_exact_count), reorder, shown_by(op::mean_all, three)},
      {"mean-by-reciprocal", "The sum is multiplied by the reciprocal of the count.", &op::mean_axis,
       over_axis(mean_by_reciprocal), reciprocal, shown_by(op::mean_axis, tensor({3}, {5, 0, 0}), 0)},
      {"bias-plain-order", "Each channel is one left fold, whatever the group.", &op::conv_bias_backward,
       computing(bias_in_order), reorder,
       shown_by(op::conv_bias_backward, tensor({1, 1, 1, 4}, {big, 0, 1, 1}), 2)},
  };
}

}  // namespace kernlaw::right_kernels
