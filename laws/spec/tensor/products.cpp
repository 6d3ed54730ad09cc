// The batched matrix product and its two gradients.
#include "generators/families/tensor.hpp"
#include "laws/spec/families.hpp"

namespace kernlaw::laws {
namespace {

const Tensor& operand(const Call& call, std::size_t which) { return std::get<Tensor>(call.arguments[which]); }

/// The axis of the first operand that is summed over. Its other inner axis gives the result's rows.
Index summed_axis(const Call& call) { return call.operation == &op::bmm_dy ? 1 : 2; }
Index product_terms(const Call& call) { return operand(call, 0).shape[summed_axis(call)]; }
Shape result_shape(const Call& call) { return oracle::model_of(call).outputs[0]->shape; }

void check_product_row_alone(Probe& subject, const Call& call) {
  const Tensor& whole = subject.result(call);
  const Index batches = fewest_rows(subject, call, 0, whole.shape[0]);
  const Index rows = fewest_rows(subject, call, 3 - summed_axis(call), whole.shape[1]);
  const Index batch = some_row(call, whole.shape[0] - batches + 1);
  const Index row = some_row(call, whole.shape[1] - rows + 1);
  const Tensor left = window(operand(call, 0), 0, batch, batches);
  const Tensor right = window(operand(call, 1), 0, batch, batches);
  const Tensor expected = window(whole, 0, batch, batches);
  subject.expect_same(promise::batch_invariant, "for one batch alone, out",
                      subject.result(make_call(*call.operation, left, right)), expected);
  const Call one_row = make_call(*call.operation, window(left, 3 - summed_axis(call), row, rows), right);
  subject.expect_same(promise::batch_invariant, "for one row alone, out", subject.result(one_row),
                      window(expected, 1, row, rows));
}

Law is_bmm_of_transpose(const Operation& gradient, std::size_t which, const char* says) {
  const auto check = [which](Probe& subject, const Call& call) {
    Call product = as(op::bmm, call);
    product.arguments[which] = transposed(operand(call, which), 1, 2);
    const Tensor& expected = subject.result(product);
    subject.expect_equal("out", subject.result(call), expected, Sameness::arithmetic);
  };
  return {.name = std::string(gradient.name) + "_is_bmm_of_transpose",
          .source = derived(document::tensor, std::string(gradient.name)),
          .says = says,
          .cases = gen::everyday(gen::bmm_calls(gradient)),
          .premise = is_valid,
          .traits = everyday_tensors,
          .routes = {{{&gradient, &op::bmm}, check}}};
}

}  // namespace

Laws tensor_products() {
  const std::vector<InputClass> needs{
      {"no terms", [](const Call& c) { return product_terms(c) == 0 && cell_count(result_shape(c)) > 0; }},
      {"over 2^16 terms",
       [](const Call& c) { return product_terms(c) > 65536 && !operand(c, 0).cells.empty(); }},
      {"over 2^16 batches", [](const Call& c) { return operand(c, 0).shape[0] > 65536; }},
      {"n, k and m all over 16", [](const Call& c) {
         return std::min({operand(c, 0).shape[1], operand(c, 0).shape[2], operand(c, 1).shape[1],
                          operand(c, 1).shape[2]}) > 16 &&
                operand(c, 0).shape[0] > 0;
       }}};
  Laws laws;
  const auto add = [&](const Operation& operation, const std::string& cell) {
    const std::string name(operation.name);
    add_operation_laws(
        laws,
        {.source = derived(document::tensor, name + ", dot_l"),
         .cells = cell + ", a left fold from +0 in which each product is rounded before it is added.",
         .valid = gen::bmm_calls(operation),
         .traits = everyday_tensors | trait::large | trait::aliased | trait::huge_empty,
         .needs = needs,
         .refusals =
             name +
             " refuses operands not of rank 3, or that differ in their batches or in the axis summed over.",
         .invalid = gen::invalid_bmm_calls(operation),
         .kinds = {Refusal::shape_mismatch}});
    laws.push_back({.name = name + "_row_alone",
                    .source = derived(document::tensor, name),
                    .says = "One batch, and one row of it, gives the same bits alone as among the others.",
                    .cases = gen::everyday(gen::bmm_calls(operation)),
                    .premise = is_valid,
                    .traits = trait::words | trait::past_tile,
                    .routes = {{{&operation}, check_product_row_alone, [](const Call& c) {
                                  return cell_count(result_shape(c)) > 0;
                                }}}});
  };
  add(op::bmm, "Cell [b, i, j] is the sum over t of x[b, i, t] * y[b, t, j]");
  add(op::bmm_dx, "Cell [b, i, t] is the sum over j of dz[b, i, j] * y[b, t, j]");
  add(op::bmm_dy, "Cell [b, t, j] is the sum over i of x[b, i, t] * dz[b, i, j]");
  laws.push_back(
      is_bmm_of_transpose(op::bmm_dx, 1, "bmm_dx has the bits of bmm of dz and the transpose of y."));
  laws.push_back(
      is_bmm_of_transpose(op::bmm_dy, 0, "bmm_dy has the bits of bmm of the transpose of x and dz."));
  return laws;
}

}  // namespace kernlaw::laws
