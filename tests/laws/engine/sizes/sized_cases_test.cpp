#include <gmock/gmock.h>

#include <thread>

#include "core/layout.hpp"
#include "kernlaw/impl.hpp"
#include "laws/engine/law_run.hpp"

namespace kernlaw {
namespace {

using testing::Contains;
using testing::IsEmpty;
using testing::Not;

SubjectInfo taking(const Operation& operation, const Limits& limits) { return {{{&operation, limits}}}; }

TEST(RealSizes, EveryClassIsBuiltForEveryOperationOnEverySeed) {
  const SubjectInfo info = impl::subject()->info();
  for (const Law& law : all_laws()) {
    if (law.sizes == gen::SizeDepth::none) continue;
    const Operation& operation = *law.cases.operation;
    const SubjectInfo own = is_formula(operation) ? taking(operation, {}) : info;
    const Property property(law, own);
    for (std::uint64_t seed = 1; seed <= (is_formula(operation) ? 1 : 5); ++seed) {
      const SizedCases sized(property, seed, {});
      // A formula's rules, and its budget of work, rule some classes out.
      if (!is_formula(operation)) {
        EXPECT_THAT(sized.before_any_case().classes_that_are(SizeState::outside_limits), IsEmpty())
            << law.name << ", seed " << seed;
      }
      for (Index i = 1; i < sized.plan().size(); ++i) ASSERT_LE(sized.cost_of(i - 1), sized.cost_of(i));
      // The cheap ones show that what is built is a valid call that a case file can hold.
      for (Index i = 0; seed == 1 && i < sized.plan().size() && sized.cost_of(i) < 20'000; ++i) {
        const gen::Case call = sized.at(i);
        ASSERT_TRUE(call) << law.name << ": " << sized.plan()[i].target.size_class;
        ASSERT_NO_THROW(validate(*call));
      }
    }
  }
}

TEST(RealSizes, FillEveryPowerOfTwoWithinLimits) {
  const Property property(law_named("add_cells"),
                          taking(op::add, {.ranks = 1U << 2, .min_extent = 16, .multiples = {{16}}}));
  const SizedCases sized(property, 1, {});
  const std::vector<std::string> built = sized.before_any_case().classes_that_are(SizeState::not_tried);
  for (int power = 8; power <= 22; ++power)
    EXPECT_THAT(built, Contains("2^" + std::to_string(power) + " cells at rank 2"));
  EXPECT_THAT(built, Contains("axis 1 of 2 of 4096"));
  EXPECT_THAT(built, Not(Contains("axis 1 of 2 of 4097")));
}

TEST(RealSizes, ClimbPast2To24InALongerRun) {
  const Property property(law_named("sum_all_cells"), taking(op::sum_all, {}));
  const SizedCases one_round(property, 1, {});
  const SizedCases two_rounds(property, 1, {.rounds = 2});
  EXPECT_EQ(std::bit_width(one_round.cost_of(one_round.plan().size() - 1)), 23U);
  EXPECT_GT(two_rounds.cost_of(two_rounds.plan().size() - 1), Index{1} << 24);
}

TEST(RealSizes, AreNotSentToASubjectThatWouldRunOutOfTime) {
  KernelSubject slow;
  Index largest = 0;
  slow.offer(op::flatten, [&, right = std::shared_ptr(impl::subject())](const Invocation& call) {
    const Index cells = cell_count(call.tensor("x").shape);
    largest = std::max(largest, cells);
    // The drawn cases end at 2^18 cells, and all are sent.
    std::this_thread::sleep_for(std::chrono::nanoseconds(20 * cells));
    return right->run(call);
  });
  const LawResult result =
      run_law(law_named("flatten_cells"), slow, {.longest_call = std::chrono::milliseconds(20)});
  EXPECT_EQ(status_of(result), Status::passed);
  EXPECT_LT(largest, Index{1} << 20);
  EXPECT_THAT(result.tally.sizes.classes_that_are(SizeState::too_slow), Contains("2^22 cells at rank 1"));
}

}  // namespace
}  // namespace kernlaw
