// Shrinking a call so large that only a few dozen candidates can be tried: each step is a search.
#pragma once

#include "generators/shrink/shrink.hpp"

namespace kernlaw::gen {

/// A failing call, and the means to try a simpler one in its place.
class Descent {
 public:
  Descent() = default;
  Descent(const Descent&) = delete;
  Descent& operator=(const Descent&) = delete;
  virtual ~Descent() = default;

  /// The simplest failing call so far.
  virtual const Call& call() const = 0;
  /// Whether the candidate is worth sending to the subject.
  virtual bool fits(const Call& candidate) = 0;
  /// Makes the candidate the call if it fits and fails in the same way.
  virtual bool move_to(Call candidate) = 0;
  virtual bool has_budget() const = 0;

  /// Tries the edited call, unless the edit changes nothing.
  bool try_edit(const Edit& edit);
  /// Takes each edit that works, and asks for the list again after it. Returns whether any did.
  bool try_each(void (*add_edits)(const Call&, std::vector<Edit>&));
};

/// Brings each extent and each position down to its threshold, and drops the axes that do not matter.
void shrink_extents(Descent& descent, const Limits& limits);

/// Makes layouts plain, and whole tensors simple.
void simplify_contents(Descent& descent);

}  // namespace kernlaw::gen
