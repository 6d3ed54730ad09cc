// Which freedoms explain a law's failures.
#pragma once

#include "laws/engine/property.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw {

/// Every freedom that a diagnosis of the probe's last case may use.
Freedoms widest_freedoms(const Probe& probe, Freedoms allowed);
/// How well the `further` freedoms account for the probe's last case, which they permit.
Fit fit_of(const Probe& probe, Freedoms allowed, Freedoms further);
/// "explained by fma and reorder", or that no freedom explains it. Further lines qualify that.
std::string cause_in_words(const Cause& cause);
/// `advice`, and then a sentence with the first few lines of a reference at which the freedoms act, if any.
std::string with_lines(std::string advice, const oracle::Model& model, Freedoms freedoms);

/// The sets of further freedoms under which every case so far passes.
class Explanations {
 public:
  Explanations() = default;
  /// Starts with every superset of any of `sets`.
  explicit Explanations(const std::vector<Freedoms>& sets) : least_(least_of(sets)) {}

  /// Takes in a case that has just failed under `allowed`, and says whether any freedoms permit it.
  /// `passes` judges it again, and only the `relevant` freedoms can change what that says.
  bool add(const std::function<bool(Freedoms)>& passes, Freedoms relevant, Freedoms allowed);
  /// Takes in the probe's last case, and returns its cause. If no freedom permits the case, `failure` becomes
  /// its failure under all freedoms, which shows the fault and not a harmless departure beside it.
  Cause add(const Property& property, Probe& probe, const Call& input, Freedoms allowed, Failure& failure);
  void add(const Explanations& other);

  /// The mildest set: without the coarse freedoms if it can be, then the smallest, then the one with the
  /// earlier freedom. None if there is no set.
  Freedoms smallest() const;
  /// The minimal sets: no freedom can be removed from one.
  const std::vector<Freedoms>& least() const { return least_; }

 private:
  static std::vector<Freedoms> least_of(std::vector<Freedoms> sets);

  std::vector<Freedoms> least_{freedom::none};
};

struct AnswerVerdict {
  /// Empty if the answer conforms.
  std::vector<Failure> failures;
  Cause cause{};
  /// Where one `cast` in the formula would do in place of `half-steps`, or where a reference needs the
  /// freedoms.
  std::string advice{};
  /// A sentence for each result with sums beyond the usual error. Any makes the answer inconclusive.
  std::vector<std::string> unusual_sums{};
  /// A sentence for each result with mostly blunt or unjudged cells. Any makes the answer inconclusive.
  std::vector<std::string> blunt_results{};
  /// A message for each result that only the `accuracy` law rejects. Any makes the answer inconclusive.
  std::vector<std::string> inaccurate_results{};
  /// What the intervals showed, and the cells that neither law judged.
  oracle::Accuracy accuracy{};
  Index unjudged_cells = 0;
  /// If both laws judged the answer, which of them each result rests on.
  std::string grounds{};

  bool is_inconclusive() const {
    return !unusual_sums.empty() || !blunt_results.empty() || !inaccurate_results.empty();
  }
};

/// How much error an answer may have before it counts as inconclusive.
enum class AcceptedSumError : std::uint8_t { usual, worst_case };

/// Judges and diagnoses an answer that the user gave, as `verify` does. The call must be well formed.
AnswerVerdict judge_answer(const Call& call, const Outcome& answer, Freedoms allowed,
                           AcceptedSumError accepted);

}  // namespace kernlaw
