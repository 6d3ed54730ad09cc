// reshape, permute, transpose, narrow and cat: their cells, and their round trips.
#include <numeric>

#include "generators/families/tensor.hpp"
#include "laws/spec/families.hpp"

namespace kernlaw::laws {
namespace {

void expect_copy(Probe& subject, std::string_view what, const Tensor& actual, const Tensor& expected) {
  subject.expect_equal(what, actual, expected, Sameness::bits);
}

bool is_own_inverse(const Call& call) {
  const Shape& perm = call.shape("perm");
  return std::ranges::all_of(perm, [&](Index axis) { return perm[perm[axis]] == axis; });
}

void add_cell_laws(Laws& laws) {
  const auto add = [&](const Operation& operation, const char* definition, const char* cells,
                       const std::string& refuses, const std::vector<Refusal>& kinds,
                       const std::vector<InputClass>& needs) {
    const bool needs_axis = operation.find("dim") || operation.find("i");
    add_operation_laws(
        laws, {.source = derived(document::tensor, definition),
               .cells = cells,
               .valid = gen::rearranging_calls(operation),
               .traits = all_tensors | trait::huge_empty | (needs_axis ? 0 : trait::rank_zero),
               .needs = needs,
               .refusals = refuses.empty() ? "" : std::string(operation.name) + " refuses " + refuses,
               .invalid = gen::invalid_rearranging_calls(operation),
               .kinds = kinds});
  };
  const std::vector<InputClass> perms{{"its own inverse", is_own_inverse},
                                      {"not its own inverse", std::not_fn(is_own_inverse)}};
  const std::string not_a_permutation = "a list that does not hold each axis exactly once.";
  const auto rank = [](const Call& c) { return std::get<Tensor>(c.arguments[0]).shape.size(); };
  const InputClass first_axis{"first axis",
                              [=](const Call& c) { return c.index("dim") == 0 && rank(c) > 1; }};
  const InputClass last_axis{
      "last axis", [=](const Call& c) { return c.index("dim") > 0 && c.index("dim") + 1 == rank(c); }};

  add(op::reshape, "reshape",
      "The result has the given shape, and copies of the input's cells in row-major order.",
      "a shape with another number of cells.", {Refusal::shape_mismatch}, {});
  add(op::flatten, "flatten", "The result has one axis, and copies of the input's cells in row-major order.",
      "", {}, {});
  add(op::permute, "permute, is_perm", "The result is a copy whose axis d is the input's axis perm[d].",
      not_a_permutation, {Refusal::not_a_permutation}, perms);
  add(op::permute_backward, "permute_bwd, is_perm",
      "The result is a copy whose axis perm[d] is the gradient's axis d.", not_a_permutation,
      {Refusal::not_a_permutation}, perms);
  add(op::transpose, "transpose_p, swap_perm", "The result is a copy with axes i and j exchanged.",
      "an axis past the rank.", {Refusal::axis_out_of_bounds},
      {{"i == j", [](const Call& c) { return c.index("i") == c.index("j"); }},
       {"i > j", [](const Call& c) { return c.index("i") > c.index("j"); }}});
  add(op::cat, "cat, cat_ok", "The result is a copy of a and then of b, along the axis.",
      "an axis past a's rank, then shapes that differ in rank or on another axis.",
      {Refusal::axis_out_of_bounds, Refusal::shape_mismatch},
      {first_axis, last_axis, {"one part is empty", [](const Call& c) {
                                 return c.tensor("a").cells.empty() != c.tensor("b").cells.empty();
                               }}});
  add(op::cat_backward, "cat_bwd",
      "The two results are copies of dz's first a_extent rows along the axis, and of the rest.",
      "an axis past the rank, then an a_extent past the extent.",
      {Refusal::axis_out_of_bounds, Refusal::out_of_range},
      {first_axis, last_axis, {"a_extent == 0", [](const Call& c) { return c.index("a_extent") == 0; }}});
}

Law round_trip(std::string name, std::string definition, std::string says, const Operation& first,
               std::vector<const Operation*> uses, Check check) {
  return {.name = std::move(name),
          .source = derived(document::tensor, std::move(definition)),
          .says = std::move(says),
          .cases = gen::everyday(gen::rearranging_calls(first)),
          .premise = is_valid,
          .traits = everyday_tensors,
          .routes = {{std::move(uses), std::move(check)}}};
}

/// tensor.bend reads a window: from start * inner on, with the input's own strides.
void check_narrow_is_window(Probe& subject, const Call& call) {
  expect_copy(subject, "out", subject.result(call),
              window(call.tensor("x"), call.index("dim"), call.index("start"), call.index("length")));
}

void check_window_placed(Probe& subject, const Call& call) {
  const Tensor& dy = call.tensor("dy");
  const Index dim = call.index("dim");
  Tensor expected{call.shape(), std::vector<Word>(cell_count(call.shape()))};
  if (!dy.cells.empty()) {
    const Tensor places = window(gen::counting(call.shape()), dim, call.index("start"), dy.shape[dim]);
    for (std::size_t i = 0; i < dy.cells.size(); ++i)
      expected.cells[static_cast<Index>(float_of(places.cells[i]))] = dy.cells[i];
  }
  expect_copy(subject, "out", subject.result(call), expected);
}

}  // namespace

Laws tensor_rearranging() {
  Laws laws{
      round_trip("reshape_round_trip", "reshape",
                 "Reshaping a tensor and reshaping it back gives the tensor.", op::reshape, {&op::reshape},
                 [](Probe& subject, const Call& call) {
                   const Tensor& x = call.tensor("x");
                   expect_copy(subject, "reshaped back, x",
                               subject.result(make_call(op::reshape, subject.result(call), x.shape)), x);
                 }),
      round_trip("flatten_is_reshape", "flatten, flat_numel",
                 "flatten is reshape to one axis of the cell count.", op::flatten,
                 {&op::flatten, &op::reshape},
                 [](Probe& subject, const Call& call) {
                   const Tensor& x = call.tensor("x");
                   const Tensor& reshaped = subject.result(make_call(op::reshape, x, Shape{x.cells.size()}));
                   expect_copy(subject, "out", subject.result(call), reshaped);
                 }),
      round_trip("permute_round_trip", "permute, permute_bwd",
                 "permute's gradient puts every cell back where it came from.", op::permute,
                 {&op::permute, &op::permute_backward},
                 [](Probe& subject, const Call& call) {
                   const Call back =
                       make_call(op::permute_backward, subject.result(call), call.shape("perm"));
                   expect_copy(subject, "put back, x", subject.result(back), call.tensor("x"));
                 }),
      round_trip("transpose_is_permute", "transpose_p",
                 "transpose is permute by the list of axes with i and j exchanged.", op::transpose,
                 {&op::transpose, &op::permute},
                 [](Probe& subject, const Call& call) {
                   Shape perm = call.tensor("x").shape;
                   std::iota(perm.begin(), perm.end(), Index{0});
                   std::swap(perm[call.index("i")], perm[call.index("j")]);
                   const Tensor& permuted = subject.result(make_call(op::permute, call.tensor("x"), perm));
                   expect_copy(subject, "out", subject.result(call), permuted);
                 }),
      round_trip("cat_narrow_round_trip", "cat, narrow",
                 "Narrowing a cat to each part's rows gives that part.", op::cat, {&op::cat, &op::narrow},
                 [](Probe& subject, const Call& call) {
                   const Tensor& joined = subject.result(call);
                   const Index dim = call.index("dim");
                   const Tensor& a = call.tensor("a");
                   const Tensor& b = call.tensor("b");
                   expect_copy(subject, "narrowed back, a",
                               subject.result(make_call(op::narrow, joined, dim, Index{0}, a.shape[dim])), a);
                   expect_copy(subject, "narrowed back, b",
                               subject.result(make_call(op::narrow, joined, dim, a.shape[dim], b.shape[dim])),
                               b);
                 }),
      round_trip("cat_backward_round_trip", "cat, cat_bwd", "cat's gradient splits a cat into its two parts.",
                 op::cat, {&op::cat, &op::cat_backward},
                 [](Probe& subject, const Call& call) {
                   const Index dim = call.index("dim");
                   const Outcome& parts = subject.accepted(
                       make_call(op::cat_backward, subject.result(call), dim, call.tensor("a").shape[dim]));
                   expect_copy(subject, "ga", parts.tensors[0], call.tensor("a"));
                   expect_copy(subject, "gb", parts.tensors[1], call.tensor("b"));
                 }),
      {.name = "narrow_documents_agree",
       .source = derived(document::tensor, "narrow, narrow_ok, narrow_map"),
       .says = "The slice document's narrow is this document's: it is accepted just where narrow_ok holds, "
               "and reads the window from start on.",
       .cases = gen::either(gen::slice_calls(op::narrow, gen::Want::valid),
                            gen::slice_calls(op::narrow, gen::Want::invalid)),
       .traits = trait::layouts | trait::empty,
       .needs = {{"narrow_ok", is_valid}, {"not narrow_ok", std::not_fn(is_valid)}},
       .routes = {{{&op::narrow},
                   [](Probe& subject, const Call& call) {
                     const Shape& shape = call.tensor("x").shape;
                     const bool ok = call.index("dim") < shape.size() &&
                                     call.index("start") + call.index("length") <= shape[call.index("dim")];
                     if (ok) {
                       check_narrow_is_window(subject, call);
                     } else {
                       subject.refused(call, Refusal::unnamed);
                     }
                   }}}},
      {.name = "narrow_backward_documents_agree",
       .source = derived(document::tensor, "narrow_bwd, narrow_map"),
       .says = "The slice document's scatter of a narrow is this document's gradient: dy placed in its "
               "window, among +0.",
       .cases = gen::everyday(gen::slice_calls(op::narrow_backward, gen::Want::valid)),
       .premise = is_valid,
       .traits = everyday_tensors,
       .routes = {{{&op::narrow_backward}, check_window_placed}}},
  };
  add_cell_laws(laws);
  return laws;
}

}  // namespace kernlaw::laws
