// The input is one of the `recordings` of a case file. The oracle indexes by what it holds, so it is judged
// too.
#include "formulas/sizes.hpp"
#include "oracle/intervals/interval_output.hpp"
#include "runner/formats/reference_json.hpp"
#include "tools/fuzz/target.hpp"

namespace kernlaw {
namespace {

/// A short text can ask for minutes of honest work.
bool is_quick_to_judge(const oracle::Recording& recording) {
  if (!recording.graph) return true;
  const auto sizes = std::get<formulas::Sizes>(formulas::sizes_of(*recording.graph));
  return formulas::work_of(formulas::program_of(*recording.operation), sizes) < 1e5;
}

void judge_own_answers(const std::shared_ptr<const oracle::Recording>& recording) {
  const oracle::Model model = oracle::intervals::recorded_model(recording);
  for (std::size_t i = 0; i < recording->own.size(); ++i) {
    const Tensor& own = recording->own[i];
    const oracle::Output& output = *model.outputs.at(i);
    for (const Index position : output.wrong_cells(own, freedom::none, oracle::Search::list).positions) {
      fuzz::require(position < own.cells.size(), "a wrong cell is outside its result");
      output.describe_permitted(position, freedom::none);
    }
  }
  if (const auto found = model.disagreement(recording->own, freedom::none))
    found->wrong.at(0).nearest_fit(found->way, recording->own);
}

}  // namespace
}  // namespace kernlaw

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace kernlaw;
  const TensorReader read_tensor = [](const Json& tensor) { return tensor_from_json(tensor, "a recording"); };
  fuzz::accepted([&] {
    const auto recording = recording_from_json(parse_json({data, size}), read_tensor);
    if (is_quick_to_judge(*recording)) judge_own_answers(recording);
    return true;
  });
  return 0;
}
