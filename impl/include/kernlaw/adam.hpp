// Adam's bias-corrected scalars.
#pragma once

#include <tl/expected.hpp>

#include "kernlaw/call.hpp"

namespace kernlaw::impl {

struct AdamScalars {
  /// lr * sqrt(1 - beta2^t) / (1 - beta1^t)
  float step_size = 0;
  /// eps * sqrt(1 - beta2^t)
  float epsilon = 0;
};

/// The true real values, each rounded once to nearest, ties to even. The rationals must be canonical, as GMP
/// demands. Refuses t = 0, a beta outside [0, 1) and a negative lr or eps with invalid_argument. Throws
/// InputError if t is past 10^9.
tl::expected<AdamScalars, Refusal> adam_scalars(const Rational& lr, const Rational& beta1,
                                                const Rational& beta2, const Rational& eps, Index t);

}  // namespace kernlaw::impl
