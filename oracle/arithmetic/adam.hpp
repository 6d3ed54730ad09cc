// Adam's bias-corrected scalars: the true real values, rounded once.
#pragma once

#include "kernlaw/call.hpp"
#include "oracle/output.hpp"

namespace kernlaw::oracle::adam {

/// The real number scale * sqrt(1 - beta2^t) / (1 - beta1^t), for scale >= 0, betas in [0, 1) and t >= 1. For
/// the step size, scale is the learning rate. For epsilon, scale is eps and beta1 is 0.
struct Corrected {
  const Rational& scale;
  const Rational& beta1;
  const Rational& beta2;
  Index t;
};

/// The step size (output 0) or epsilon (output 1) of a valid call. The call must outlive the result.
Corrected scalar_of(const Call& call, std::size_t output);

Word nearest_word(const Corrected& value);

/// About how many bits beta1^t and beta2^t take as exact fractions.
Index exact_bits(const Corrected& value);

/// The specification's own bounds on the value, rounded to float32. They take the square root to `root_bits`
/// more bits, and the powers exactly, however large.
WordRange document_interval(const Corrected& value, Index root_bits);

/// The midpoint of a finite, non-negative float32 and the next one up. After the largest comes 2^128.
Rational midpoint_above(Word word);

/// The range of an output if each input and each float64 operation is off by a relative 2^-52 at most. Empty
/// if either 1 - beta^t may then be 0, or if float64 may overflow.
std::optional<WordRange> in_float64(const Call& call, std::size_t output);

}  // namespace kernlaw::oracle::adam
