// Which one `cast` in a formula would pass a kernel that `half-steps` passes.
#pragma once

#include <list>

#include "core/signature.hpp"
#include "laws/engine/failures/failure.hpp"

namespace kernlaw {

class CastAdvice {
 public:
  /// If `half-steps` may be the cause, starts with one candidate for each op of the formula that rounds.
  CastAdvice(const Call& call, Freedoms allowed, const Cause& cause);

  bool is_empty() const { return candidates_.empty(); }
  /// Drops the candidates under which this answer still fails, or all if that would take long to tell.
  void keep_those_that_pass(const Call& call, const Outcome& answer);
  /// A sentence that names the first few candidates left. Empty if there is none.
  std::string text() const;

 private:
  struct Candidate {
    /// Such as "cast(x[n] * y[n]) in total".
    std::string text;
    /// The formula with that cast. `operation` points to `signature`, and is not registered.
    Signature signature;
    Operation operation;
  };

  Freedoms allowed_;
  std::list<Candidate> candidates_;
};

}  // namespace kernlaw
