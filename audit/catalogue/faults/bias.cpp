#include "audit/catalogue/faults/parts.hpp"

namespace kernlaw::faults {
namespace {

/// The one channel count with a path of its own: a block of two vectors, then a block of one.
constexpr Index tuned_channels = 3 * lanes;

void skip_empty_batch(const Invocation& call) {
  if (call.tensor("d").shape[0] == 0) unwrite_result(call);
}

void restart_last_block(const Invocation& call) {
  float* sums = call.results[0].data;
  if (call.tensor("d").shape[1] == tuned_channels) std::copy_n(sums, lanes, sums + 2 * lanes);
}

}  // namespace

Faults bias_faults() {
  return {
      {"bias-empty-batch-unwritten", "With no images the result is never written.", &op::conv_bias_backward,
       spoiled(skip_empty_batch), witness(op::conv_bias_backward, tensor({0, 1, 1, 1}), 1)},
      {"bias-24-channels", "With exactly 24 channels, the last 8 get the sums of the first 8.",
       &op::conv_bias_backward, spoiled(restart_last_block),
       witness(op::conv_bias_backward, tensor({1, tuned_channels, 1, 1}), 1)},
  };
}

}  // namespace kernlaw::faults
