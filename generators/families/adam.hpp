// Calls of adam_scalars.
#pragma once

#include "generators/draw/family.hpp"

namespace kernlaw::gen {

/// Halfway from a finite word that is not negative to the next. After the largest comes 2^128.
Rational midpoint_after(Word word);

/// About how many bits beta1^t and beta2^t have together, for each step of t.
Index bits_per_step(const Rational& beta1, const Rational& beta2);
inline constexpr Index most_exact_bits = 8192;

/// beta^t is below 2^-64 once t * (1 - beta) reaches this.
inline constexpr Index settled_after = 45;

/// The defaults of Adam's paper, at t = 1.
const Call& adam_defaults();

/// Valid calls: most are everyday ones, and the rest are ties, near ties and extremes.
Family adam_calls();
/// The same, with powers of at most most_exact_bits.
Family adam_calls_with_small_powers();
/// Both powers are below 2^-64, and lr and eps are more than 2^-60 of themselves from any midpoint.
Family settled_adam_calls();
/// Everyday calls, a quarter of them at t = 1, and now and then adam_defaults().
Family adam_starts();
Family invalid_adam_calls();

}  // namespace kernlaw::gen
