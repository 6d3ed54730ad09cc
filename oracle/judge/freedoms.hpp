// The freedoms by name.
#pragma once

#include "kernlaw/oracle.hpp"

namespace kernlaw {

inline constexpr std::array<std::string_view, 10> freedom_names{
    "fma",        "reorder", "zero-sign", "double-scalars", "check-order", "refuse-unusual", "reciprocal",
    "approx-div", "flush",   "tf32"};
inline constexpr Freedoms all_freedoms = (1U << freedom_names.size()) - 1;

std::vector<std::string> names_of(Freedoms freedoms);
/// Takes "common" and "none" too. Throws InputError, with the nearest name, on an unknown one.
Freedoms freedoms_named(const std::vector<std::string>& names);

}  // namespace kernlaw
