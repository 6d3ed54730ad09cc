// Computes a slab's cells in hardware float32, in the documented order.
#pragma once

#include <cfenv>

#include "oracle/bit_exact/judge/fast/eval_mode.hpp"

namespace kernlaw::oracle::fast {

/// A scope guard: this thread rounds to nearest, keeps subnormals and traps nothing. The destructor restores
/// the caller's mode and flags. All of the oracle's hardware arithmetic needs one.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    std::fegetenv(&callers_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;
  ~DefaultFloatMode() { std::fesetenv(&callers_); }

 private:
  std::fenv_t callers_{};
};

/// Writes all of the slab's cells. A computed NaN may be any quiet NaN.
void evaluate_slab(const Bulk& slab, const EvalMode& mode, Word* cells);

}  // namespace kernlaw::oracle::fast
