// The SIMD loops of a formula's model kernel. Each may touch `lane_padding` values past the last.
#pragma once

#include <cstdint>
#include <span>

namespace kernlaw::oracle::accuracy {

/// A finite v becomes v * kept ± (max(spread * |v|, min(|v|, underflow)) + absolute), where any v that is
/// under `least_kept` counts as 0. The sign is a hash of the salt and of v as a float32.
struct Perturbation {
  double kept;
  double spread;
  double underflow;
  double absolute;
  double least_kept;
  std::uint64_t salt;
};
void perturb(const Perturbation& how, std::span<double> values);

/// Whether any value but 0 has a magnitude under `least`, or any finite one has a magnitude over `most`.
bool has_value_outside(std::span<const double> values, double least, double most);

}  // namespace kernlaw::oracle::accuracy
