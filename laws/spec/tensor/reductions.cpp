// Sums and means, over an axis and over everything, and their gradients.
#include "generators/families/tensor.hpp"
#include "laws/spec/families.hpp"
#include "oracle/arithmetic/arithmetic.hpp"

namespace kernlaw::laws {
namespace {

Index term_count(const Call& call) {
  const Shape& shape = input_shape(call);
  if (!call.operation->find("axis")) return cell_count(shape);
  return call.index("axis") < shape.size() ? shape[call.index("axis")] : 1;
}

void check_keepdim(Probe& subject, const Call& call) {
  const Tensor& kept =
      subject.result(make_call(op::sum_axis, call.tensor("x"), call.index("axis"), Index{1}));
  const Tensor& dropped =
      subject.result(make_call(op::sum_axis, call.tensor("x"), call.index("axis"), Index{0}));
  Shape with_unit_axis = input_shape(call);
  if (call.index("axis") < with_unit_axis.size()) with_unit_axis[call.index("axis")] = 1;
  subject.expect_equal("with keepdim, out", kept, {with_unit_axis, dropped.cells}, Sameness::arithmetic);
}

Law mean_is_sum_divided(const Operation& mean, const Operation& sum) {
  const auto check = [&sum](Probe& subject, const Call& call) {
    Call summing = as(sum, call);
    if (sum.find("keepdim")) summing.arguments.emplace_back(Index{0});
    Tensor expected = subject.result(summing);
    const oracle::Arithmetic& f32 = oracle::integer_arithmetic;
    for (Word& cell : expected.cells) cell = f32.div(cell, f32.from_count(term_count(call)));
    subject.expect_equal("out", subject.result(call), expected, Sameness::arithmetic);
  };
  return {.name = std::string(mean.name) + "_is_sum_divided",
          .source = derived(document::tensor, std::string(mean.name) + ", tp_div"),
          .says = std::string(mean.name) + " is " + std::string(sum.name) +
                  " divided by the count rounded to float32.",
          .cases = gen::everyday(gen::reduction_calls(mean)),
          .traits = trait::words | trait::empty,
          .routes = {{{&mean, &sum}, check}},
          .needs_float32 = true};
}

/// One row of the first axis that is not summed over.
void check_sum_row_alone(Probe& subject, const Call& call) {
  const Index axis = call.index("axis") == 0 ? 1 : 0;
  const Index rows = fewest_rows(subject, call, axis, input_shape(call)[axis]);
  const Index row = some_row(call, input_shape(call)[axis] - rows + 1);
  const bool keeps_axis = call.operation->find("keepdim") && call.index("keepdim") != 0;
  const Tensor expected = window(subject.result(call), keeps_axis ? axis : 0, row, rows);
  Call alone = call;
  alone.arguments[0] = window(call.tensor("x"), axis, row, rows);
  subject.expect_same(promise::batch_invariant, "alone, out", subject.result(alone), expected);
}

}  // namespace

Laws tensor_reductions() {
  const std::vector<InputClass> lengths{
      {"no terms", [](const Call& c) { return term_count(c) == 0; }},
      {"one term", [](const Call& c) { return term_count(c) == 1; }},
      {"over 64 terms", [](const Call& c) { return term_count(c) > 64; }},
      {"over 2^16 terms", [](const Call& c) { return term_count(c) > 65536; }}};
  const std::vector<InputClass> axes = joined(
      lengths,
      {{"first axis", [](const Call& c) { return c.index("axis") == 0 && input_shape(c).size() > 1; }},
       {"middle axis",
        [](const Call& c) { return c.index("axis") > 0 && c.index("axis") + 1 < input_shape(c).size(); }},
       {"last axis",
        [](const Call& c) { return c.index("axis") > 0 && c.index("axis") + 1 == input_shape(c).size(); }},
       {"axis past the rank", [](const Call& c) { return c.index("axis") >= input_shape(c).size(); }}});
  Laws laws;
  const auto add = [&](const Operation& operation, const char* definition, const char* cells) {
    const bool takes_axis = operation.find("axis").has_value();
    const bool backward = operation.find("dy").has_value();
    // A rank-0 gradient has no axes to lay out.
    const gen::Traits layouts = backward && !takes_axis ? trait::contiguous | trait::offset : trait::layouts;
    const std::string refusals =
        std::string(operation.name) + " refuses a gradient that is not shaped like the forward result.";
    add_operation_laws(
        laws, {.source = derived(document::tensor, definition),
               .cells = std::string(cells) + (takes_axis ? " An axis past the rank has size 1." : ""),
               .valid = gen::reduction_calls(operation),
               .traits = (all_tensors & ~trait::layouts) | layouts | trait::rank_zero | trait::huge_empty,
               .needs = takes_axis ? axes : lengths,
               .refusals = backward ? refusals : "",
               .invalid = gen::invalid_reduction_calls(operation),
               .kinds = {Refusal::shape_mismatch}});
  };
  add(op::sum_axis, "sum_axis, sum_axis_keep",
      "Each cell is a left fold from +0 along the axis, which is dropped, or with keepdim has extent 1.");
  add(op::mean_axis, "mean_axis",
      "Each cell is a left fold from +0 along the dropped axis, divided by its size rounded to float32.");
  add(op::sum_all, "sum_all", "The rank-0 result is a left fold from +0 of all cells in row-major order.");
  add(op::mean_all, "mean_all",
      "The rank-0 result is a left fold from +0 of all cells in row-major order, divided by their count "
      "rounded to float32.");
  add(op::sum_axis_backward, "sum_axis_bwd",
      "The result has the given shape, and holds a copy of dy in each row of the axis.");
  add(op::mean_axis_backward, "mean_axis_bwd",
      "The result has the given shape, and holds in each row of the axis dy divided by the axis's size "
      "rounded to float32.");
  add(op::sum_all_backward, "sum_all_bwd", "The result has the given shape, and each cell is a copy of dy.");
  add(op::mean_all_backward, "mean_all_bwd",
      "The result has the given shape, and each cell is dy divided by the cell count rounded to float32.");

  laws.push_back({.name = "sum_axis_keepdim_same_cells",
                  .source = derived(document::tensor, "sum_axis_keep"),
                  .says = "keepdim changes the shape of a sum, and none of its cells.",
                  .cases = gen::everyday(gen::reduction_calls(op::sum_axis)),
                  .traits = everyday_tensors,
                  .routes = {{{&op::sum_axis}, check_keepdim}}});
  laws.push_back(mean_is_sum_divided(op::mean_axis, op::sum_axis));
  laws.push_back(mean_is_sum_divided(op::mean_all, op::sum_all));
  for (const Operation* operation : {&op::sum_axis, &op::mean_axis}) {
    laws.push_back(
        {.name = std::string(operation->name) + "_row_alone",
         .source = derived(document::tensor, std::string(operation->name)),
         .says = "A row of an axis that is not summed over gives the same bits alone as among the others.",
         .cases = gen::everyday(gen::reduction_calls(*operation)),
         .traits = trait::words | trait::past_tile,
         .routes = {{{operation}, check_sum_row_alone, [](const Call& c) {
                       return input_shape(c).size() > 1 && cell_count(input_shape(c)) > 0;
                     }}}});
  }
  return laws;
}

}  // namespace kernlaw::laws
