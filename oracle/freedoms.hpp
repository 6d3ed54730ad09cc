// The freedoms by name.
#pragma once

#include "core/dtype.hpp"
#include "kernlaw/oracle.hpp"

namespace kernlaw {

inline constexpr std::array<std::string_view, 15> freedom_names{
    "fma",        "reorder",    "zero-sign",    "double-scalars", "check-order", "refuse-unusual",
    "reciprocal", "approx-div", "flush",        "tf32",           "truncate",    "approx-math",
    "half-steps", "half-sums",  "half-overflow"};
inline constexpr Freedoms all_freedoms = (1U << freedom_names.size()) - 1;
/// Those that lose accuracy which users often think they have.
inline constexpr Freedoms lossy_freedoms =
    freedom::tf32 | freedom::half_steps | freedom::half_sums | freedom::half_overflow;

/// Whether a step that `half-steps` or `half-sums` rounds to the type may overflow in it. bfloat16 has the
/// exponents of float32, so what overflows there is lost to precision alone.
inline bool may_overflow_in_a_step(Element dtype, Freedoms allowed) {
  return !has_short_range(dtype) || (allowed & freedom::half_overflow) != 0;
}

std::vector<std::string> names_of(Freedoms freedoms);
/// Takes "common", "gpu" and "none" too. Throws InputError, with the nearest name, on an unknown one.
Freedoms freedoms_named(const std::vector<std::string>& names);

/// The value of --allow that grants them, with "gpu" for its part of them.
std::string allow_text(Freedoms freedoms, std::string_view separator = ",");

/// What the lossy ones among them cost. Empty if there is none.
std::string warning_about(Freedoms freedoms);

}  // namespace kernlaw
