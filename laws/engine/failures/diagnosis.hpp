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

/// The sets of further freedoms under which every case so far passes.
class Explanations {
 public:
  Explanations() = default;
  /// Those sets that hold one of `least`.
  explicit Explanations(const std::vector<Freedoms>& sets) : least_(least_of(sets)) {}

  /// Takes in a case that has just failed under `allowed`, and says whether any freedoms permit it.
  /// `passes` judges it again, and only the `relevant` freedoms can change what that says.
  bool add(const std::function<bool(Freedoms)>& passes, Freedoms relevant, Freedoms allowed);
  /// The same for the probe's last case, giving its cause. If no freedom permits it, `failure` becomes how it
  /// fails under all of them, which shows the fault and not some harmless departure beside it.
  Cause add(const Property& property, Probe& probe, const Call& input, Freedoms allowed, Failure& failure);
  void add(const Explanations& other);

  /// The mildest set: without the coarse freedoms if it can be, then the smallest, then the one with the
  /// earlier freedom. None if there is no set.
  Freedoms smallest() const;
  /// The sets from which no freedom can be taken.
  const std::vector<Freedoms>& least() const { return least_; }

 private:
  static std::vector<Freedoms> least_of(std::vector<Freedoms> sets);

  std::vector<Freedoms> least_{freedom::none};
};

struct AnswerVerdict {
  /// None if it conforms.
  std::vector<Failure> failures;
  Cause cause{};
  /// Where one `cast` in the formula would do in place of `half-steps`, a sentence that names the step.
  std::string advice{};
  /// Sums that only a very unlucky order gives. With any of these, the answer is inconclusive.
  std::vector<std::string> doubts{};
  /// A sentence for each result of which most cells are blunt or not judged. So it is with any of these.
  std::vector<std::string> untold{};
  oracle::Accuracy accuracy{};
};

/// How far from its exact value a sum in any order may be, and raise no doubt.
enum class SumError : std::uint8_t { usual, worst_case };

/// Judges and diagnoses an answer that was given and not asked for. The call must be well formed.
AnswerVerdict judge_answer(const Call& call, const Outcome& answer, Freedoms allowed, SumError accepted);

}  // namespace kernlaw
