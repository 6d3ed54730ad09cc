// The reference model: the right answer to any call, from exact arithmetic.
#pragma once

#include <memory>

#include "kernlaw/call.hpp"

namespace kernlaw {

/// A set of the known ways in which a library may depart from the specification.
using Freedoms = unsigned;

namespace freedom {
inline constexpr Freedoms none = 0;
inline constexpr Freedoms fma = 1U << 0;
inline constexpr Freedoms reorder = 1U << 1;
inline constexpr Freedoms zero_sign = 1U << 2;
inline constexpr Freedoms double_scalars = 1U << 3;
inline constexpr Freedoms check_order = 1U << 4;
inline constexpr Freedoms refuse_unusual = 1U << 5;
inline constexpr Freedoms reciprocal = 1U << 6;
inline constexpr Freedoms approx_div = 1U << 7;
inline constexpr Freedoms flush = 1U << 8;
inline constexpr Freedoms tf32 = 1U << 9;
inline constexpr Freedoms truncate = 1U << 10;
inline constexpr Freedoms approx_math = 1U << 11;
inline constexpr Freedoms half_steps = 1U << 12;
inline constexpr Freedoms half_sums = 1U << 13;
inline constexpr Freedoms half_overflow = 1U << 14;
inline constexpr Freedoms half_flush = 1U << 15;
inline constexpr Freedoms approx_tanh = 1U << 16;
inline constexpr Freedoms fp8_sums = 1U << 17;
inline constexpr Freedoms common = fma | reorder | zero_sign | double_scalars | check_order | refuse_unusual;
inline constexpr Freedoms gpu = common | reciprocal | approx_div | flush | truncate | approx_math;
}  // namespace freedom

namespace oracle {

/// The specification's answer. Throws InputError if the call is malformed or past a limit.
Outcome answer(const Call& call);

/// The reference model as a subject that offers every operation.
std::unique_ptr<KernelSubject> subject();

}  // namespace oracle
}  // namespace kernlaw
