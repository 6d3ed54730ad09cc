// A slab's cells in hardware float32, in the documented order.
#pragma once

#include <cfenv>

#include "oracle/bit_exact/judge/fast/way.hpp"

namespace kernlaw::oracle::fast {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing. Afterwards the caller
/// has its own mode and flags again. All of the fast judge's arithmetic needs one.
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

/// Sets all of the slab's cells. A NaN that arithmetic gives is any quiet one.
void evaluate_slab(const Bulk& slab, const Way& way, Word* cells);

}  // namespace kernlaw::oracle::fast
