// A row gives the same bits alone as in its batch, so no answer depends on its neighbours or on their number.
#include "generators/families/tensor.hpp"
#include "laws/spec/families.hpp"
#include "oracle/bit_exact/models/shapes.hpp"

namespace kernlaw::laws {
namespace {

/// The shape that a broadcasting operation, or a reduction's gradient, runs over.
Shape whole_of(const Call& call) {
  if (call.operation->find("shape")) return call.shape();
  if (call.operation->find("dz")) return call.tensor("dz").shape;
  return *oracle::models::broadcast(call.tensor("a").shape, call.tensor("b").shape);
}

bool has_rows(const Call& call) {
  const Shape whole = whole_of(call);
  if (whole.empty() || cell_count(whole) == 0) return false;
  if (call.operation->find("axis")) return call.index("axis") > 0;
  bool some_output = !call.operation->results.empty();
  for_each_tensor(call, [&](const Tensor& tensor, bool written) {
    some_output =
        some_output || (written && tensor.shape.size() == whole.size() && tensor.shape[0] == whole[0]);
  });
  return some_output;
}

void check_row_alone(Probe& subject, const Call& call) {
  const Shape whole = whole_of(call);
  const Index rows = fewest_rows(subject, call, 0, whole[0]);
  const Index row = some_row(call, whole[0] - rows + 1);
  const auto has_row = [&](const Tensor& tensor) {
    return tensor.shape.size() == whole.size() && tensor.shape[0] == whole[0];
  };
  Call alone = call;
  const bool is_gradient_of_reduction = call.operation->find("shape").has_value();
  if (is_gradient_of_reduction) alone.get<Shape>("shape")[0] = rows;
  for_each_tensor(alone, [&](Tensor& tensor, bool) {
    if (is_gradient_of_reduction || has_row(tensor)) tensor = window(tensor, 0, row, rows);
  });
  const std::vector<Tensor>& together = subject.accepted(call).tensors;
  const std::vector<Tensor>& apart = subject.accepted(alone).tensors;
  for (std::size_t i = 0; i < together.size(); ++i) {
    if (has_row(together[i]))
      subject.expect_same(promise::batch_invariant, "alone, " + output_name(call, i), apart[i],
                          window(together[i], 0, row, rows));
  }
}

}  // namespace

Laws tensor_rows() {
  Laws laws;
  const auto add = [&](const gen::Family& cases, const char* definition) {
    laws.push_back({.name = std::string(cases.operation->name) + "_row_alone",
                    .source = derived(document::tensor, definition),
                    .says = "A row of the first axis, unless that axis is summed over, gives the same bits "
                            "alone as among the others.",
                    .cases = gen::everyday(cases),
                    .premise = is_valid,
                    .traits = trait::all_finite | trait::past_tile,
                    .routes = {{{cases.operation}, check_row_alone, has_rows}}});
  };
  for (const Operation* operation : {&op::add, &op::sub, &op::mul, &op::div})
    add(gen::broadcasting_calls(*operation), "map2");
  for (const Operation* operation :
       {&op::add_backward, &op::sub_backward, &op::mul_backward, &op::div_backward})
    add(gen::broadcasting_calls(*operation), "grad2");
  add(gen::broadcasting_calls(op::sum_to), "sum_to");
  add(gen::reduction_calls(op::sum_axis_backward), "sum_axis_bwd");
  add(gen::reduction_calls(op::mean_axis_backward), "mean_axis_bwd");
  return laws;
}

}  // namespace kernlaw::laws
