// The freedoms by name.
#pragma once

#include "core/dtype.hpp"
#include "kernlaw/oracle.hpp"

namespace kernlaw {

inline constexpr std::array<std::string_view, 18> freedom_names{
    "fma",        "reorder",    "zero-sign",     "double-scalars", "check-order", "refuse-unusual",
    "reciprocal", "approx-div", "flush",         "tf32",           "truncate",    "approx-math",
    "half-steps", "half-sums",  "half-overflow", "half-flush",     "approx-tanh", "fp8-sums"};
inline constexpr Freedoms all_freedoms = (1U << freedom_names.size()) - 1;
/// The freedoms that cost more accuracy than users tend to expect. Advice to allow one comes with a warning.
inline constexpr Freedoms lossy_freedoms = freedom::tf32 | freedom::half_steps | freedom::half_sums |
                                           freedom::half_overflow | freedom::half_flush |
                                           freedom::approx_tanh | freedom::fp8_sums;
/// Those of them that permit many a plain fault too. `half-flush` touches only subnormal factors, and may
/// rightly take all of a cell.
inline constexpr Freedoms fault_hiding_freedoms = lossy_freedoms & ~freedom::half_flush;

/// Whether an intermediate that `half-steps` or `half-sums` rounds to `dtype` may overflow. bfloat16 has
/// float32's range, so there it always may. float16 needs the freedom `half-overflow`.
inline bool intermediate_may_overflow(Element dtype, Freedoms allowed) {
  return !has_short_range(dtype) || (allowed & freedom::half_overflow) != 0;
}

std::vector<std::string> names_of(Freedoms freedoms);
/// Also takes "common", "gpu" and "none". Throws InputError, with the nearest name, on an unknown one.
Freedoms freedoms_named(const std::vector<std::string>& names);

/// The value of --allow that grants the freedoms. It says "gpu" in place of that whole set.
std::string allow_text(Freedoms freedoms, std::string_view separator = ",");

/// A warning that says what each lossy freedom in the set costs. Empty if there is none.
std::string warning_about(Freedoms freedoms);

}  // namespace kernlaw
