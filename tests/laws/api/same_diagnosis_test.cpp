// Every way of running a law is the one engine, so all give the same failure.
#include <gmock/gmock.h>

#include <cmath>

#include "laws/api/rapidcheck.hpp"

namespace kernlaw {
namespace {

using testing::HasSubstr;

/// An SGD step that is fused, which `fma` explains. It may also skip the cells past its last group of four.
void offer_fused_step(KernelSubject& subject, bool skips_tail) {
  const auto kernel = [skips_tail](const Invocation& call) {
    const View& p = call.tensor("p");
    Index cells = cell_count(p.shape);
    if (skips_tail && cells > 40) cells -= cells % 4;
    for (Index i = 0; i < cells; ++i)
      p.data[i] = std::fma(-float_of(call.word("lr")), call.tensor("g").data[i], p.data[i]);
    return Reply{};
  };
  subject.offer(op::sgd_update, kernel, {.layouts = 0, .same_shape = true, .validates = false});
}

TEST(OneEngine, ShowsTheUnexplainedFailureWhoeverRunsTheLaw) {
  KernelSubject subject;
  offer_fused_step(subject, true);
  const Law& law = law_named("sgd_update_cells");
  for (const std::uint64_t seed : {1, 2, 3}) {
    const LawResult reported = run_law(law, subject, {.seed = seed});
    ASSERT_TRUE(reported.counterexample);
    const std::string account = describe(*reported.counterexample);
    EXPECT_THAT(account, HasSubstr("no freedom explains it"));
    EXPECT_GT(cells_of(reported.counterexample->input), 40U);
    EXPECT_THAT(check::laws(subject, law.name, {.seed = seed}).text, HasSubstr(account));
    EXPECT_THAT(check::as_property(law, subject, {.seed = seed}).text, HasSubstr(account));
  }
}

TEST(OneEngine, NamesTheFreedomThatExplainsEveryFailure) {
  KernelSubject subject;
  offer_fused_step(subject, false);
  const Law& law = law_named("sgd_update_cells");
  EXPECT_THAT(check::laws(subject, law.name, {.cases = 100}).text, HasSubstr("explained by fma"));
  EXPECT_THAT(check::as_property(law, subject, {.cases = 100}).text, HasSubstr("explained by fma"));
  EXPECT_TRUE(check::as_property(law, subject, {.allowed = freedom::fma, .cases = 100}).passed());
}

TEST(OneEngine, DoesNotPassAPropertyThatItCouldNotCheck) {
  KernelSubject shy;
  shy.offer(op::slice, [](const Invocation&) { return Reply::decline(); });
  for (const char* law : {"slice_cells", "select_cells"})
    EXPECT_EQ(check::as_property(law_named(law), shy, {.cases = 50}).status,
              check::Result::Status::not_checked);
}

}  // namespace
}  // namespace kernlaw
