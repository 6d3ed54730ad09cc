// One answer beside the oracle's model of its call.
#pragma once

#include "laws/engine/failures/failure.hpp"
#include "oracle/model.hpp"

namespace kernlaw {

/// What is wrong with refusing, or not refusing, in that way. A refusal need not be named.
std::optional<std::string> refusal_complaint(std::optional<Refusal> actual, std::optional<Refusal> expected,
                                             const oracle::Model& model, Freedoms allowed);
std::string shape_complaint(std::string_view what, const Shape& actual, const Shape& expected);
/// A wrong cell, beside the right one.
std::string cell_complaint(std::string_view name, const Tensor& actual, Index position, Word expected);

/// A diagnosis asks about one answer under many sets of freedoms, so this remembers what it has found.
/// All three arguments must outlive it.
class Comparison {
 public:
  Comparison(const Call& call, const oracle::Model& model, const Outcome& answer)
      : call_(call), model_(model), answer_(answer) {}

  /// The wrong refusal, type or numbers, or else a failure for each wrong tensor. None if the answer
  /// conforms. A long list of wrong cells may hold some that were not judged. For an answer that `is_given`,
  /// more of them are judged, and the message tells all in place of a Mismatch.
  std::vector<Failure> failures(Freedoms allowed, bool is_given = false);
  /// The kind of the first of those, at less cost. Once the answer has failed under fewer freedoms, this is
  /// a diagnosis, and long sums that are slow to follow in the documented order count as wrong.
  std::optional<FailureKind> first_kind(Freedoms allowed);
  /// After the failures of a given answer: a sentence for each tensor with sums beyond the usual error.
  const std::vector<std::string>& doubts() const { return doubts_; }

  /// After `failures`: whether one cell shows at once that no freedoms among `widest` can explain the answer.
  /// It is grossly wrong, and only lossy freedoms beyond those allowed could permit it.
  bool is_beyond_explaining(Freedoms allowed, Freedoms widest) const;

  /// Of the cells that are wrong under `allowed`, and that `wider` permits.
  Fit fit(Freedoms allowed, Freedoms wider) const;

  /// Of each output of a formula, as the first list of failures found it.
  const std::vector<oracle::Accuracy>& accuracy() const { return accuracy_; }

 private:
  bool is_known_to_conform(Freedoms allowed) const;
  std::optional<Failure> wrong_reply(Freedoms allowed) const;
  bool has_wrong_cell(std::size_t output, Freedoms allowed);

  const Call& call_;
  const oracle::Model& model_;
  const Outcome& answer_;
  std::optional<Freedoms> conforms_under_;
  std::optional<Freedoms> fails_under_;
  /// Outputs and positions. A cell that ruled out one set of freedoms usually rules out the next.
  std::vector<std::pair<std::size_t, Index>> suspects_;
  /// The first wrong cells that were listed, by their output and the freedoms.
  std::map<std::pair<std::size_t, Freedoms>, std::vector<Index>> listed_;
  std::vector<std::string> doubts_;
  std::vector<oracle::Accuracy> accuracy_;
};

}  // namespace kernlaw
