#include "oracle/accuracy/model_kernel.hpp"

#include <cmath>

#include "oracle/error_model.hpp"

namespace kernlaw::oracle::accuracy {

double noise_of(Element dtype) { return std::max(float_format(dtype).relative(), least_noise); }

Freedoms ModelKernel::relevant_freedoms() {
  const Freedoms of_its_type =
      is_narrow_float(working_dtype()) ? freedom::half_steps | freedom::half_sums : freedom::tf32;
  return freedom::truncate | freedom::approx_math | of_its_type;
}

ErrorSizes error_sizes(const Tensor& answer, const Tensor& truth) {
  ErrorSizes sizes;
  double cells = 0;
  double squares = 0;
  double true_squares = 0;
  double along_truth = 0;
  for (Index i = 0; i < truth.cells.size(); ++i) {
    if (!is_finite(answer.cells[i]) || !is_finite(truth.cells[i])) continue;
    const double value = float_of(truth.cells[i]);
    const double error = float_of(answer.cells[i]) - value;
    ++cells;
    squares += error * error;
    true_squares += value * value;
    along_truth += error * value;
    sizes.worst = std::max(sizes.worst, std::abs(error));
  }
  if (cells > 0) sizes.root_mean_square = std::sqrt(squares / cells);
  if (true_squares > 0) sizes.gain = std::abs(along_truth) / true_squares;
  return sizes;
}

}  // namespace kernlaw::oracle::accuracy
