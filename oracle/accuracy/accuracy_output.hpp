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

}  // namespace kernlaw::oracle::accuracy
