// Which operations have answered, and how much their answers are worth.
#pragma once

#include <set>

#include "oracle/model.hpp"

namespace kernlaw {

/// Whether a valid call makes a kernel do its work: it has several cells, a result that is not empty, and
/// more than one term in each sum.
bool is_substantial(const Call& call, const oracle::Model& model);

struct Answers {
  struct Count {
    Index judged = 0;
    Index declined = 0;
  };

  /// Those that have answered a judged call, valid or invalid, and those that have declined a valid one.
  std::set<const Operation*> valid;
  std::set<const Operation*> invalid;
  std::set<const Operation*> declined;
  /// Those whose limits admit no substantial call.
  std::set<const Operation*> confined;
  std::map<const Operation*, Count> substantial;
  /// Of the formulas among them.
  std::map<const Operation*, oracle::Accuracy> accuracy;

  void note_judged(const Call& call, const oracle::Model& model);
  void note_declined(const Call& call, const oracle::Model& model);
  Answers& operator+=(const Answers& other);
};

}  // namespace kernlaw
