// Adam's bias-corrected scalars: the true real values, rounded once.
#pragma once

#include "kernlaw/call.hpp"
#include "oracle/output.hpp"

namespace kernlaw::oracle::adam {

/// The real number scale * sqrt(1 - beta2^t) / (1 - beta1^t), for scale >= 0, betas in [0, 1) and t >= 1.
/// The step size has the rate as its scale. Epsilon has eps, and beta1 = 0.
struct Corrected {
  const Rational& scale;
  const Rational& beta1;
  const Rational& beta2;
  Index t;
};

/// The step size (output 0) or epsilon (output 1) of a valid call, which must outlive it.
Corrected scalar_of(const Call& call, std::size_t output);

Word nearest_word(const Corrected& value);

/// About how many bits the two exact powers have.
Index exact_bits(const Corrected& value);

/// The words that the ends of the document's interval round to, with a root scale of 2^root_bits.
/// It takes exact powers, whatever their size.
WordRange document_interval(const Corrected& value, Index root_bits);

/// Halfway from a finite word that is not negative to the next. After the largest comes 2^128.
Rational midpoint_above(Word word);

/// Where an output can lie if each input and each float64 operation is off by up to 2^-52 of itself.
/// Nothing if either 1 - beta^t may then be 0, or if float64 may overflow.
std::optional<WordRange> in_float64(const Call& call, std::size_t output);

}  // namespace kernlaw::oracle::adam
