// The model kernel of the `accuracy` law: the operation in float64, with noise where a kernel would round.
#pragma once

#include <optional>

#include "kernlaw/oracle.hpp"

namespace kernlaw::oracle::accuracy {

/// How far an answer is from the true values, over the cells in which both are finite.
struct ErrorSizes {
  double root_mean_square = 0;
  double worst = 0;
  /// The part of the error that scales the whole result: |<error, truth>| / <truth, truth>.
  double gain = 0;
};

inline constexpr Index model_runs = 32;
/// No step's noise is less than this, which covers any order of a sum and any library's functions.
inline constexpr double least_noise = 0x1p-16;

/// The relative noise of a value that is stored in the type: half an ulp, or `least_noise`.
double noise_of(Element dtype);

/// The model kernel of one call, which its outputs share.
class ModelKernel {
 public:
  ModelKernel() = default;
  ModelKernel(const ModelKernel&) = delete;
  ModelKernel& operator=(const ModelKernel&) = delete;
  virtual ~ModelKernel() = default;

  /// The coarsest 16-bit type among the arguments and results, or else float32.
  virtual Element working_dtype() = 0;
  /// The true values, as a float32 tensor.
  virtual const Tensor& truth(std::size_t output) = 0;
  /// A reference's own answer. Null for a formula.
  virtual const Tensor* own_answer(std::size_t output) = 0;
  /// Each output's error in one noisy run. The caller keeps what it gets. Empty if the run cannot be made, as
  /// for a stored case under freedoms that it was not recorded with.
  virtual std::optional<std::vector<ErrorSizes>> errors_in_run(Index run, Freedoms allowed) = 0;
  /// The noisy freedoms that a diagnosis may name. By default, those of the working type that need no
  /// particular op.
  virtual Freedoms relevant_freedoms();
};

/// The freedoms that add noise to a run. No other changes `errors_in_run`.
inline constexpr Freedoms noisy_freedoms = freedom::tf32 | freedom::truncate | freedom::fp8_sums |
                                           freedom::approx_math | freedom::half_steps | freedom::half_sums |
                                           freedom::half_flush | freedom::approx_tanh;

ErrorSizes error_sizes(const Tensor& answer, const Tensor& truth);

}  // namespace kernlaw::oracle::accuracy
