// Which operations have answered, and whether those calls could have shown a fault.
#pragma once

#include <set>

#include "oracle/model.hpp"

namespace kernlaw {

/// Whether a valid call could show a fault: it has several cells that differ, a result that is not empty, and
/// more than one term in each sum. No input repeats its own cells or another's.
bool is_substantial(const Call& call, const oracle::Model& model);

/// For one result of a formula: how many substantial calls had mostly sharp cells, and how many did not.
struct SharpCalls {
  Index sharp = 0;
  Index untold = 0;
  /// The same two counts, for the calls with over 64 cells in an argument.
  Index large_sharp = 0;
  Index large_untold = 0;

  /// Whether half of the calls or more were sharp. Ten or more within two standard deviations of half also
  /// do, so that the verdict on a short run does not hang on its seed.
  bool are_mostly_sharp() const {
    return sharp >= untold || (sharp >= 10 && (untold - sharp) * (untold - sharp) <= 4 * (untold + sharp));
  }
  /// Most calls are small, so a pass also needs a tenth of the large calls to be sharp, once ten are not.
  bool earn_a_pass() const {
    return are_mostly_sharp() && (large_untold < 10 || 9 * large_sharp >= large_untold);
  }
  SharpCalls& operator+=(const SharpCalls& other);
};

struct Answers {
  struct Count {
    Index judged = 0;
    Index declined = 0;

    /// Whether enough calls were judged: most, or ten and a tenth of all, as a kernel may take only some
    /// layouts.
    bool is_fair_share() const { return judged > declined || (judged >= 10 && 9 * judged >= declined); }
  };

  /// The operations that were judged on a valid call, judged on an invalid one, and declined a valid one.
  std::set<const Operation*> valid;
  std::set<const Operation*> invalid;
  std::set<const Operation*> declined;
  /// The operations whose limits admit no substantial call.
  std::set<const Operation*> confined;
  std::map<const Operation*, Count> substantial;
  /// These two maps have entries only for formulas.
  std::map<const Operation*, oracle::Accuracy> accuracy;
  std::map<const Operation*, std::vector<SharpCalls>> sharp_calls;

  /// `cells` has an entry for each output of a formula, if the answer was compared with its intervals.
  void note_judged(const Call& call, const oracle::Model& model, std::span<const oracle::Accuracy> cells);
  void note_declined(const Call& call, const oracle::Model& model);
  Answers& operator+=(const Answers& other);
};

}  // namespace kernlaw
