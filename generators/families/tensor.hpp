// Cases of the tensor document's operations, and of the bias gradient.
#pragma once

#include "generators/draw/family.hpp"

namespace kernlaw::gen {

/// add, sub, mul, div, their gradients, and sum_to.
Family broadcasting_calls(const Operation& operation);
Family invalid_broadcasting_calls(const Operation& operation);

/// Sums and means, and their gradients.
Family reduction_calls(const Operation& operation);
Family invalid_reduction_calls(const Operation& operation);

/// reshape, flatten, permute, transpose, cat, and their gradients.
Family rearranging_calls(const Operation& operation);
Family invalid_rearranging_calls(const Operation& operation);

Family bmm_calls(const Operation& operation);
Family invalid_bmm_calls(const Operation& operation);

Family bias_calls();
Family invalid_bias_calls();
Family bias_written_calls();
Family bias_range_calls();

/// The same calls, drawn only and at most of medium size.
Family everyday(const Family& family);
/// Calls of either family.
Family either(const Family& first, const Family& second);

/// The same calls, with words on which all arithmetic is exact: small integers, and powers of two as
/// divisors.
Family exact(const Family& family);
bool is_exact(const Call& call);

}  // namespace kernlaw::gen
