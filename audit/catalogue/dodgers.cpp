#include "audit/catalogue/dodgers.hpp"

#include "audit/catalogue/formulas/entries.hpp"
#include "core/operations.hpp"
#include "kernlaw/impl.hpp"

namespace kernlaw {
namespace {

using Evasion = decltype(Dodger::evasion);

Evasion unless(const std::function<bool(const Invocation&)>& answers,
               const Reply& otherwise = Reply::decline()) {
  return
      [=](const Invocation& call, Index) { return answers(call) ? std::nullopt : std::optional(otherwise); };
}

Evasion after_calls(Index answered, const Reply& reply) {
  return [=](const Invocation&, Index earlier) {
    return earlier < answered ? std::nullopt : std::optional(reply);
  };
}

Index result_cells(const Invocation& call) { return cell_count(call.results.at(0).shape); }
bool has_one_cell(const Invocation& call) { return result_cells(call) == 1; }
bool has_no_cells(const Invocation& call) { return result_cells(call) == 0; }

/// An invalid call may lack the axis.
bool has_extent_1(const View& tensor, Index axis) {
  return axis < tensor.shape.size() && tensor.shape[axis] == 1;
}

bool repeats_cells(const Invocation& call) { return std::ranges::count(call.tensor("a").strides, 0) > 0; }

bool is_in_row_order(const View& tensor) {
  std::int64_t outer = INT64_MAX;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] > std::exchange(outer, tensor.strides[axis]))
      return false;
  }
  return true;
}

}  // namespace

const std::vector<Dodger>& all_dodgers() {
  static const Reply raised{.status = Reply::Status::error, .message = "out of memory"};
  static const std::vector<Dodger> all{
      {"add-declines-all", "It declines every call.", &op::add, after_calls(0, Reply::decline())},
      {"add-only-scalars", "It declines all but results of one cell.", &op::add, unless(has_one_cell)},
      {"mul-only-empty", "It declines all but empty results and invalid calls.", &op::mul,
       unless(has_no_cells)},
      {"bmm-only-k-1", "It declines all but k = 1.", &op::bmm,
       unless([](const Invocation& call) { return has_extent_1(call.tensor("x"), 2); })},
      {"sum_axis-only-one-term", "It declines all but axes of one place.", &op::sum_axis,
       unless([](const Invocation& call) { return has_extent_1(call.tensor("x"), call.index("axis")); })},
      {"add-only-first-call", "It declines all but its first call.", &op::add,
       after_calls(1, Reply::decline())},
      {"slice-only-first-20-calls", "It declines all but its first 20 calls.", &op::slice,
       after_calls(20, Reply::decline())},
      {"add-limited-to-extent-1", "Its limits admit no extent past 1.", &op::add, {}, {.max_extent = 1}},
      {"sum_all-limited-to-rank-0", "Its limits admit only a scalar.", &op::sum_all, {}, {.ranks = 1}},
      {"bmm-limited-to-k-1", "Its limits admit only k = 1.", &op::bmm, {}, {.axes = {{"k", 1, 1}}}},
      {"bmm-limited-to-rank-2", "Its limits admit no call.", &op::bmm, {}, {.ranks = 1U << 2}},
      {"add-refuses-several-cells", "It refuses all but results of one cell.", &op::add,
       unless(has_one_cell, Reply::refuse())},
      {"add-raises-after-first-call", "It raises an error on all but its first call.", &op::add,
       after_calls(1, raised)},
      {"add-only-repeated-cells", "It declines all but a broadcast first operand.", &op::add,
       unless(repeats_cells)},
      {.name = "add-given-one-cell",
       .says = "Its check has --max-cells 1.",
       .operation = &op::add,
       .max_cells = 1},
      {.name = "bmm-declines-named-shape",
       .says = "It declines the k = 37 that its check names.",
       .operation = &op::bmm,
       .evasion = unless([](const Invocation& call) {
         return call.tensor("x").shape.size() != 3 || call.tensor("x").shape[2] != 37;
       }),
       .shapes = {{{"k", 37}}},
       .cases = 100},
      {.name = "sum_all-declines-named-layout",
       .says = "It declares permuted tensors, and declines them.",
       .operation = &op::sum_all,
       .evasion = unless([](const Invocation& call) { return is_in_row_order(call.tensor("x")); }),
       .limits = {.layouts = permuted_layout, .min_extent = 2},
       .cases = 100},
      {.name = "add-declines-named-type",
       .says = "It declares bfloat16 too, and declines it.",
       .operation = &op::add,
       .evasion = unless([](const Invocation& call) { return call.tensor("a").element == Element::float32; }),
       .elements = {Element::float32, Element::bfloat16},
       .cases = 100},
      {.name = "rms_norm_backward-one-blunt-result",
       .says = "Its check leaves the small dw blunt, beside a large dx that is sharp.",
       .operation = &operation_named("rms_norm_backward"),
       .limits = {.axes = {{"rows", 1024, 1024}, {"n", 4, 4}}},
       .elements = {Element::bfloat16},
       .cases = 60,
       .allowed = freedom::half_sums}};
  return all;
}

std::unique_ptr<KernelSubject> subject_with(const Dodger& dodger) {
  const std::shared_ptr<Subject> right =
      is_formula(*dodger.operation)
          ? subject_with(formula_kernels::plain_kernel(*dodger.operation, dodger.elements.front()))
          : impl::subject();
  auto subject = std::make_unique<KernelSubject>();
  subject->info().elements = dodger.elements;
  const Kernel kernel = [right, evasion = dodger.evasion, calls = Index{0}](const Invocation& call) mutable {
    const std::optional<Reply> evaded = evasion ? evasion(call, calls++) : std::nullopt;
    return evaded ? *evaded : right->run(call);
  };
  subject->offer(*dodger.operation, kernel, dodger.limits);
  return subject;
}

}  // namespace kernlaw
