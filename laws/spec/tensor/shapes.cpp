// The facts that the authors prove about shapes.
#include "generators/families/tensor.hpp"
#include "laws/spec/families.hpp"

namespace kernlaw::laws {
namespace {

Index at1(const Shape& shape, Index axis) { return axis < shape.size() ? shape[axis] : 1; }

void check_symmetric(Probe& subject, const Call& call) {
  const Outcome& swapped = subject.run(make_call(op::add, call.tensor("b"), call.tensor("a")));
  const Outcome& straight = subject.run(call);
  subject.expect_refusal(straight.refusal, swapped.refusal);
  if (!straight.tensors.empty() && !swapped.tensors.empty())
    subject.expect_equal("out", straight.tensors[0].shape, swapped.tensors[0].shape);
}

/// Checks a statement about setd(s, d, v) on resized, and on a narrow from 0 to v.
std::vector<Route> on_setd(void (*statement)(Probe&, const Call&, const Shape& changed)) {
  return {
      {{&op::resized},
       [=](Probe& subject, const Call& call) {
         statement(subject, call, shape_of(numbers(subject, call, 0)));
       }},
      {{&op::narrow},
       [=](Probe& subject, const Call& call) {
         const Tensor x = positions(subject, call.shape());
         const Call narrowing = make_call(op::narrow, x, call.index("dim"), Index{0}, call.index("other"));
         statement(subject, call, subject.result(narrowing).shape);
       },
       [](const Call& call) {
         return has_axis(call) && cell_count(call.shape()) <= 4096 && call.index("other") <= extent_of(call);
       }}};
}

void expect_count_factors(Probe& subject, const Call& call, const Shape& removed) {
  subject.expect_equal("the axis's size times the count without it",
                       at1(call.shape(), call.index("dim")) * product(removed), product(call.shape()));
}

gen::Family matrices() {
  return {&op::flatten,
          [](gen::Draw& draw) {
            Shape shape = draw.extents(2, draw.cell_budget());
            if (draw.one_in(8)) shape[draw.below(2)] = 0;
            return make_call(op::flatten, draw.tensor(draw.maybe_huge(draw.limited(shape, "x"))));
          },
          gen::Size::medium};
}

}  // namespace

Laws tensor_shapes() {
  const InputClass past_rank{"axis past the rank", std::not_fn(has_axis)};
  const InputClass inside{"axis below the rank", has_axis};
  const auto any_axis = [](const Operation& operation) {
    return gen::either(gen::shape_calls(operation, gen::Want::valid),
                       gen::shape_calls(operation, gen::Want::bad_axis));
  };
  return {
      {.name = "shape_broadcast_symmetric",
       .source = derived(document::tensor, "bc_ok"),
       .says = "a broadcasts with b just where b does with a, and to the same shape.",
       .cases = gen::either(gen::broadcasting_calls(op::add), gen::invalid_broadcasting_calls(op::add)),
       .traits = trait::rank_zero | trait::empty | trait::high_rank,
       .needs = {{"they broadcast", is_valid}, {"they do not", std::not_fn(is_valid)}},
       .routes = {{{&op::add}, check_symmetric}}},
      {.name = "shape_count_factors",
       .source = derived(document::tensor, "numel, at1, remove"),
       .says = "For every axis, past the rank too, the cell count is its size times the count without it.",
       .cases = any_axis(op::dropped),
       .traits = trait::rank_zero | trait::empty | trait::long_axis,
       .needs = {inside, past_rank},
       .routes = {{{&op::dropped},
                   [](Probe& subject, const Call& call) {
                     expect_count_factors(subject, call, shape_of(numbers(subject, call, 0)));
                   }},
                  {{&op::sum_axis},
                   [](Probe& subject, const Call& call) {
                     const Tensor x = positions(subject, call.shape());
                     const Tensor& sum =
                         subject.result(make_call(op::sum_axis, x, call.index("dim"), Index{0}));
                     expect_count_factors(subject, call, sum.shape);
                   },
                   [](const Call& call) {
                     return cell_count(call.shape()) > 0 && cell_count(call.shape()) <= 256;
                   }}}},
      {.name = "shape_setd_keeps_others",
       .source = derived(document::tensor, "setd"),
       .says = "Setting one axis leaves the rank and every other axis alone.",
       .cases = any_axis(op::resized),
       .traits = trait::rank_zero | trait::empty,
       .needs = {inside, past_rank},
       .routes = on_setd([](Probe& subject, const Call& call, const Shape& changed) {
         Shape expected = call.shape();
         if (has_axis(call)) expected[call.index("dim")] = at1(changed, call.index("dim"));
         subject.expect_equal("the output", changed, expected);
       })},
      {.name = "shape_setd_sets_axis",
       .source = derived(document::tensor, "setd"),
       .says = "Setting an axis below the rank gives it the new size.",
       .cases = gen::shape_calls(op::resized, gen::Want::valid),
       .premise = has_axis,
       .traits = trait::empty | trait::past_31_bits,
       .routes = on_setd([](Probe& subject, const Call& call, const Shape& changed) {
         subject.expect_equal("the axis's size", at1(changed, call.index("dim")), call.index("other"));
       })},
      {.name = "shape_cat_counts_add",
       .source = derived(document::tensor, "cat_shape"),
       .says = "A cat has as many cells as its two parts together.",
       .cases = gen::everyday(gen::rearranging_calls(op::cat)),
       .premise = is_valid,
       .traits = trait::empty | trait::high_rank,
       .routes = {{{&op::cat},
                   [](Probe& subject, const Call& call) {
                     subject.expect_equal("the cell count", product(subject.result(call).shape),
                                          product(call.tensor("a").shape) + product(call.tensor("b").shape));
                   }}}},
      {.name = "shape_matrix_count",
       .source = derived(document::tensor, "numel, of_mat, to_mat"),
       .says = "A tensor of shape [r, c] has r * c cells.",
       .cases = matrices(),
       .premise = [](const Call& call) { return call.tensor("x").shape.size() == 2; },
       .traits = trait::empty | trait::huge_empty,
       .routes = {{{&op::flatten},
                   [](Probe& subject, const Call& call) {
                     const Shape& shape = call.tensor("x").shape;
                     subject.expect_equal("out", subject.result(call).shape, Shape{shape[0] * shape[1]});
                   }}}},
      {.name = "shape_permuted_rank",
       .source = derived(document::tensor, "permuted"),
       .says = "A permuted shape has the rank of its permutation.",
       .restriction = "Only lists that are permutations are tried, since permute refuses the others.",
       .cases = gen::everyday(gen::rearranging_calls(op::permute)),
       .premise = is_valid,
       .traits = trait::rank_zero | trait::high_rank,
       .routes = {{{&op::permute},
                   [](Probe& subject, const Call& call) {
                     subject.expect_equal("the rank", subject.result(call).shape.size(),
                                          call.shape("perm").size());
                   }}}},
  };
}

}  // namespace kernlaw::laws
