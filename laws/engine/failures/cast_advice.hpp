// Which one `cast` in a formula would pass a kernel that `half-steps` passes.
#pragma once

#include <list>

#include "core/signature.hpp"
#include "laws/engine/failures/failure.hpp"

namespace kernlaw {

class CastAdvice {
 public:
  /// Starts with every step of the call's formula, or with none unless `half-steps` may be the cause.
  CastAdvice(const Call& call, Freedoms allowed, const Cause& cause);

  bool is_empty() const { return candidates_.empty(); }
  /// Drops the steps whose cast does not pass this answer. Drops them all if that would take long to tell.
  void keep_those_that_pass(const Call& call, const Outcome& answer);
  /// Names the first few that are left. Empty if none is.
  std::string text() const;

 private:
  struct Candidate {
    /// "cast(x[n] * y[n]) in total".
    std::string text;
    /// Those of the formula with that cast. The operation points to the signature, and is not registered.
    Signature signature;
    Operation operation;
  };

  Freedoms allowed_;
  std::list<Candidate> candidates_;
};

}  // namespace kernlaw
