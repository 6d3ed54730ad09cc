// The rule of the `accuracy` law: an answer may be about as far from the true values as a model kernel is.
#pragma once

#include "oracle/accuracy/model_kernel.hpp"
#include "oracle/model.hpp"

namespace kernlaw::oracle::accuracy {

/// An answer is inaccurate if one of its ErrorSizes is over this many times the model's.
inline constexpr double margin = 1.5;
/// An inaccurate answer that is under this many times the model's error is a near miss.
inline constexpr double plain_excess = 3 * margin;

struct ResultType {
  Shape shape;
  Element element = Element::float32;
};

/// The model of a valid call. It asks nothing of the kernel until an answer is judged.
Model model_of(std::shared_ptr<ModelKernel> kernel, const std::vector<ResultType>& results);

/// The rule for one result with every run made, for a program that has no oracle.
struct Tolerance {
  Tensor truth;
  /// For each cell, 1 if it may not be NaN or infinite, and otherwise 0.
  std::vector<Word> must_be_finite;
  ErrorSizes most;
};
/// Empty unless the output is a floating-point one of `model_of`. Throws CannotJudge if a run cannot be made.
std::optional<Tolerance> tolerance_of(const Output& output, Freedoms allowed);

}  // namespace kernlaw::oracle::accuracy
