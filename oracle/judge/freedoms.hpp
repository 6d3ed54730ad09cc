// The freedoms by name.
#pragma once

#include "kernlaw/oracle.hpp"

namespace kernlaw {

inline constexpr std::array<std::string_view, 14> freedom_names{
    "fma",        "reorder", "zero-sign", "double-scalars", "check-order", "refuse-unusual", "reciprocal",
    "approx-div", "flush",   "tf32",      "truncate",       "approx-math", "half-steps",     "half-sums"};
inline constexpr Freedoms all_freedoms = (1U << freedom_names.size()) - 1;
/// Those that the first release knows.
inline constexpr Freedoms first_freedoms = freedom::truncate - 1;

std::vector<std::string> names_of(Freedoms freedoms);
/// Takes "common", "gpu" and "none" too. Throws InputError, with the nearest name, on an unknown one.
Freedoms freedoms_named(const std::vector<std::string>& names);

/// The value of --allow that grants them, with "gpu" for its part of them.
std::string allow_text(Freedoms freedoms, std::string_view separator = ",");

/// What those of them cost that lose accuracy which users often think they have. Empty if there is none.
std::string warning_about(Freedoms freedoms);

}  // namespace kernlaw
