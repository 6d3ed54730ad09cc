#pragma once

#include "oracle/output.hpp"

namespace kernlaw::oracle {

/// A result of float4_e2m1fn_x2. `halves` judges its values, and has one more axis at the end, of 2.
std::unique_ptr<Output> in_pairs(std::unique_ptr<Output> halves);

}  // namespace kernlaw::oracle
