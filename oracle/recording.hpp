// What a user's reference did on one call. The Python package records it, and the oracle judges by it.
#pragma once

#include "core/signature.hpp"
#include "kernlaw/oracle.hpp"

namespace kernlaw::oracle {

struct Recording {
  /// For each output: the reference's own answer, and that of its float64 run as a float32 tensor.
  std::vector<Tensor> own;
  std::vector<Tensor> truth;
  /// The coarsest 16-bit type among the arguments and results, or else float32.
  Element working = Element::float32;
  /// False if an input is NaN, or if an infinite input or constant may be why a true value is not finite.
  bool has_finite_inputs = true;
  /// Of `tf32`, `half-flush` and `approx-tanh`, those that act on some op that the reference called.
  Freedoms op_freedoms = freedom::none;
  /// A call of the formula that the reference's steps make. It is absent if some step has no rule. A
  /// statement may end in a comment that names its line of the reference.
  std::optional<Call> graph;
  /// The operation of `graph`, which is in no registry.
  std::shared_ptr<const Operation> operation;
};

}  // namespace kernlaw::oracle
