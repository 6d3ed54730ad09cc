#include "subjects/catalogue/dodgers.hpp"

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
       after_calls(1, raised)}};
  return all;
}

std::unique_ptr<KernelSubject> subject_with(const Dodger& dodger) {
  const std::shared_ptr<Subject> right = impl::subject();
  auto subject = std::make_unique<KernelSubject>();
  const Kernel kernel = [right, evasion = dodger.evasion, calls = Index{0}](const Invocation& call) mutable {
    const std::optional<Reply> evaded = evasion ? evasion(call, calls++) : std::nullopt;
    return evaded ? *evaded : right->run(call);
  };
  subject->offer(*dodger.operation, kernel, dodger.limits);
  return subject;
}

}  // namespace kernlaw
