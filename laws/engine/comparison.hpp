// Compares one answer with the oracle's model of its call.
#pragma once

#include "laws/engine/failures/failure.hpp"
#include "oracle/model.hpp"

namespace kernlaw {

/// The message for a wrong or missing refusal, or nothing if it is right. An unnamed refusal matches any.
std::optional<std::string> refusal_complaint(std::optional<Refusal> actual, std::optional<Refusal> expected,
                                             const oracle::Model& model, Freedoms allowed);
std::string shape_complaint(std::string_view what, const Shape& actual, const Shape& expected);
/// The message for a wrong cell, with the value that it should have.
std::string cell_complaint(std::string_view name, const Tensor& actual, Index position, Word expected);

/// A diagnosis asks about one answer under many sets of freedoms, so this remembers what it has found.
/// All three arguments must outlive it.
class Comparison {
 public:
  Comparison(const Call& call, const oracle::Model& model, const Outcome& answer)
      : call_(call), model_(model), answer_(answer) {}

  /// One failure for a wrong refusal, dtype or numbers, or else one for each wrong tensor. None if the answer
  /// conforms. A long list of wrong cells may include unjudged ones. For a user's own answer (`is_given`),
  /// more are judged, and the message has the details instead of a Mismatch.
  std::vector<Failure> failures(Freedoms allowed, bool is_given = false);
  /// The kind of the first failure, at less cost. After a failure under fewer freedoms this serves a
  /// diagnosis, and so counts as wrong any long sum that is slow to follow in the documented order.
  std::optional<FailureKind> first_kind(Freedoms allowed);
  /// After `failures` on a user's own answer: a sentence for each tensor with sums beyond the usual error.
  const std::vector<std::string>& unusual_sums() const { return unusual_sums_; }

  /// After `failures`: whether one cell shows at once that no freedoms among `widest` can explain the answer.
  /// It is grossly wrong, and only lossy freedoms beyond those allowed could permit it.
  bool is_beyond_explaining(Freedoms allowed, Freedoms widest) const;

  /// How well `wider` accounts for the cells that it permits and `allowed` does not.
  Fit fit(Freedoms allowed, Freedoms wider) const;

  /// The accuracy of each output of a formula, from the first call of `failures`.
  const std::vector<oracle::Accuracy>& accuracy() const { return accuracy_; }

 private:
  bool is_known_to_conform(Freedoms allowed) const;
  std::optional<Failure> wrong_reply(Freedoms allowed) const;
  /// For an answer whose results are each right.
  std::optional<Failure> disagreement(Freedoms allowed) const;
  bool has_wrong_cell(std::size_t output, Freedoms allowed);

  const Call& call_;
  const oracle::Model& model_;
  const Outcome& answer_;
  std::optional<Freedoms> conforms_under_;
  std::optional<Freedoms> fails_under_;
  /// Wrong cells, as (output, position). One that ruled out a set of freedoms usually rules out the next.
  std::vector<std::pair<std::size_t, Index>> suspects_;
  /// The first list of wrong cells that was made, keyed by its output and its freedoms.
  std::map<std::pair<std::size_t, Freedoms>, std::vector<Index>> listed_;
  std::vector<std::string> unusual_sums_;
  std::vector<oracle::Accuracy> accuracy_;
};

}  // namespace kernlaw
