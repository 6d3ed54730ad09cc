// Kernels that round to 16 bits along the way, as the freedoms half-steps and half-sums permit.
#include "audit/catalogue/half/parts.hpp"

namespace kernlaw::half {

std::vector<RightKernel> right_kernels_in(Element element) {
  using faults::tensor;
  using faults::witness;
  const float big = first_sparse_integer(element);
  const float above_one = 1 + ulp_of_one(element);
  std::vector<RightKernel> kernels;
  const auto add = [&](const char* kind, const char* says, const Kernel& kernel, Freedoms needs,
                       const faults::Witness& shown) {
    const Operation& operation = *shown().front().operation;
    kernels.push_back({faults::fault_name(operation, kind) + "-" + std::string(name_of(element)), says,
                       &operation, widening(kernel), needs,
                       [calls = in_type(element, shown)] { return calls().front(); }, element});
  };
  add("in-steps", "The product is rounded to the type.", with_half_product(element), freedom::half_steps,
      witness(op::sgd_update, tensor({}, {1}), tensor({}, {1}), 1 + ulp_of_one(element) / 8));
  // Each term of gb is lost beside the first in float32, unless the buffer, which cancels that, comes before
  // them.
  add("in-steps", "Each product is rounded to the type, and so is their sum before the buffer is added.",
      with_half_gradient_steps(element), freedom::half_steps | freedom::reorder,
      witness(op::mul_backward, tensor({2}, {above_one, 0x1p-14F}), tensor({2}, {above_one, 0x1p-10F}),
              tensor({}, {1}), tensor({2}, {0}), tensor({}, {-1 - 2 * ulp_of_one(element)})));
  const auto backwards = [in_order = with_half_sums(element, 3)](const Invocation& call) {
    const View& x = call.tensor("x");
    std::reverse(x.data, x.data + cell_count(x.shape));
    return in_order(call);
  };
  add("in-half-blocks", "It starts from the end, and rounds the running sum to the type after every 3 terms.",
      backwards, freedom::half_sums | freedom::reorder,
      witness(op::sum_all, tensor({6}, {1, 0, 0, 1, 0, big})));
  return kernels;
}

}  // namespace kernlaw::half
