// The library gives no pass that nothing supports, and no blame that is not deserved.
#include <gmock/gmock.h>

#include <numeric>

#include "core/operations.hpp"
#include "core/word.hpp"
#include "kernlaw/impl.hpp"
#include "kernlaw/laws.hpp"

namespace kernlaw {
namespace {

using testing::HasSubstr;
using enum check::Result::Status;

TEST(EarnedPass, NeedsMoreThanScalars) {
  const auto right = impl::subject();
  KernelSubject subject;
  subject.offer(op::add, [&](const Invocation& call) {
    return cell_count(call.results[0].shape) == 1 ? right->run(call) : Reply::decline();
  });
  for (const char* glob : {"add_cells", "add_same_bits"}) {
    const check::Result result = check::laws(subject, glob, {.cases = 200});
    EXPECT_EQ(result.status, not_checked);
    EXPECT_THAT(result.text, HasSubstr("add was not checked: it declined"));
  }
}

TEST(EarnedPass, NeedsLimitsThatAdmitRealCalls) {
  const auto right = impl::subject();
  const Kernel kernel = [&](const Invocation& call) { return right->run(call); };
  KernelSubject subject;
  subject.offer(op::bmm, kernel, {.axes = {{"k", 1, 1}}});
  EXPECT_EQ(check::laws(subject, "bmm_cells", {.cases = 100}).status, not_checked);
  subject.offer(op::bmm, kernel, {.ranks = 1U << 2});
  EXPECT_THAT([&] { return check::laws(subject, "bmm_cells"); },
              testing::ThrowsMessage<InputError>(HasSubstr("change ranks")));
}

TEST(EarnedPass, CountsOtherBitsAndCanForbidThem) {
  KernelSubject subject;
  const auto sum_both_ways = [backwards = false](const Invocation& call) mutable {
    const View& x = call.tensor("x");
    std::vector<float> terms(x.data, x.data + cell_count(x.shape));
    if (std::exchange(backwards, !backwards)) std::ranges::reverse(terms);
    *call.results[0].data = std::accumulate(terms.begin(), terms.end(), 0.0F);
    return Reply{};
  };
  subject.offer(op::sum_all, sum_both_ways, {.layouts = 0});
  check::Options options{.allowed = freedom::common, .cases = 200};
  const check::Result excused = check::laws(subject, "sum_all_same_bits", options);
  EXPECT_TRUE(excused.passed());
  EXPECT_THAT(excused.text, testing::ContainsRegex("sum_all_same_bits excused: 200 cases.*; other bits in"));
  options.deterministic = true;
  EXPECT_EQ(check::laws(subject, "sum_all_same_bits", options).status, failed);
}

TEST(EarnedPass, IsNotGivenToAnAnswerThatOnlyTheWorstOrderGives) {
  Tensor x{{1 << 16}, {}};
  for (Index i = 0; i < x.shape[0]; ++i) x.cells.push_back(word_of(i % 2 == 0 ? 0.7F : -0.7F));
  const Call call = make_call(op::sum_all, x);
  const auto sum_is = [](float value) { return Outcome{.tensors = {Tensor{{}, {word_of(value)}}}}; };
  EXPECT_EQ(check::answer(call, sum_is(0.5F), freedom::reorder).status, passed);
  EXPECT_EQ(check::answer(call, sum_is(100), freedom::reorder).status, not_checked);
  EXPECT_EQ(check::answer_in_worst_case(call, sum_is(100), freedom::reorder).status, passed);
  EXPECT_EQ(check::answer_in_worst_case(call, sum_is(200), freedom::reorder).status, failed);
}

}  // namespace
}  // namespace kernlaw
