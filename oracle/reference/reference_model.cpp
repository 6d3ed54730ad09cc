#include "oracle/reference/reference_model.hpp"

#include "core/layout.hpp"
#include "formulas/sizes.hpp"
#include "oracle/accuracy/accuracy_output.hpp"
#include "oracle/intervals/interval_output.hpp"
#include "oracle/reference/recordings.hpp"

namespace kernlaw::oracle {
namespace {

class ReferenceKernel final : public accuracy::ModelKernel {
 public:
  ReferenceKernel(std::shared_ptr<Recordings> recordings, std::shared_ptr<RecordedCall> call)
      : recordings_(std::move(recordings)), call_(std::move(call)) {}

  Element working_dtype() override { return call_->recording->working; }
  const Tensor& truth(std::size_t output) override { return call_->recording->truth[output]; }
  const Tensor* own_answer(std::size_t output) override { return &call_->recording->own[output]; }
  Freedoms relevant_freedoms() override {
    return ModelKernel::relevant_freedoms() | call_->recording->op_freedoms;
  }
  std::optional<std::vector<accuracy::ErrorSizes>> errors_in_run(Index run, Freedoms allowed) override {
    return recordings_->errors_in_run(*call_, run, allowed);
  }

 private:
  const std::shared_ptr<Recordings> recordings_;
  const std::shared_ptr<RecordedCall> call_;
};

/// On some shapes a reference may give other outputs than it does on the examples.
bool fits_signature(const Recording& recording, const Call& call) {
  const Signature& signature = signature_of(*call.operation);
  if (recording.own.size() != signature.outputs.size()) return false;
  for (std::size_t i = 0; i < recording.own.size(); ++i) {
    const Operand& output = signature.outputs[i];
    const Tensor& own = recording.own[i];
    if (own.element != output_element(call, i)) return false;
    if (output.is_in_place() && own.shape != call.tensor(output.name).shape) return false;
  }
  return true;
}

}  // namespace

Model reference_model(const Call& call, Criterion criterion) {
  const std::variant<formulas::Sizes, formulas::Misfit> sizes = formulas::sizes_of(call);
  if (const auto* misfit = std::get_if<formulas::Misfit>(&sizes)) return {.refusals = {misfit->refusal}};
  const std::shared_ptr<Recordings>& recordings = recordings_of(*call.operation);
  const std::shared_ptr<RecordedCall> recorded = recordings->of(call, criterion == Criterion::cells);
  if (!recorded || !recorded->recording || !fits_signature(*recorded->recording, call))
    return {.is_discarded = true};
  if (criterion == Criterion::cells) return intervals::recorded_model(recorded->recording);
  std::vector<accuracy::ResultType> results;
  for (const Tensor& own : recorded->recording->own) results.push_back({own.shape, own.element});
  return accuracy::model_of(std::make_shared<ReferenceKernel>(recordings, recorded), results);
}

}  // namespace kernlaw::oracle
