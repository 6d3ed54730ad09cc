// The model of a call: its refusals, or the outputs that it gives.
#pragma once

#include "core/operations.hpp"
#include "oracle/forks.hpp"
#include "oracle/output.hpp"

namespace kernlaw::oracle {

/// A model refers to its call, which must outlive it.
struct Model {
  /// Every way in which the call is wrong, in the order of the checks. The first is the answer.
  std::vector<Refusal> refusals;
  /// The specification takes the call, but mainstream libraries do not.
  bool unusual = false;
  /// In the order of Outcome::tensors.
  std::vector<std::unique_ptr<Output>> outputs;
  std::vector<Natural> numbers;
  /// A reference raised on the call, or has no recording of it. There are no outputs, and it is not sent.
  bool is_discarded = false;
  /// If the results may have forks: judges together answers that the outputs have accepted one by one.
  std::function<std::optional<Disagreement>(const std::vector<Tensor>& answers, Freedoms allowed)>
      disagreement{};

  /// Notes a refusal if the condition holds, and returns the condition.
  bool refuse_if(bool wrong, Refusal why) {
    if (wrong) refusals.push_back(why);
    return wrong;
  }
  bool refused() const { return !refusals.empty(); }
  std::vector<Shape> output_shapes() const;
};

/// Gives an operation its model, or replaces it. The operation must last as long as the program.
/// Call it before any run: the table is read without a lock.
void register_model(const Operation& operation, std::function<Model(const Call&)> model);

/// What an answer is held to: each cell to its permitted values, or each result to a model kernel's error.
enum class Criterion : std::uint8_t { cells, accuracy };

/// Throws InputError if the call's operation has no model. A bit-exact operation has one criterion, `cells`.
Model model_of(const Call& call, Criterion criterion = Criterion::cells);

/// Whether the call's model refuses it. This does not run a reference.
bool is_refused(const Call& call);

/// The freedoms that can change the verdict on an answer.
Freedoms relevant_freedoms(const Model& model);

/// Confirms each of the call's outputs.
void confirm(const Call& call);

}  // namespace kernlaw::oracle
