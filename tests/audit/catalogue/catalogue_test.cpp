#include "audit/catalogue/catalogue.hpp"

#include <gtest/gtest.h>

#include <set>

#include "audit/catalogue/faults/around.hpp"
#include "audit/catalogue/formulas/entries.hpp"
#include "kernlaw/impl.hpp"
#include "laws/engine/probe.hpp"

namespace kernlaw {
namespace {

/// What is wrong with the subject's answer to a call. Empty if it conforms.
std::string complaint(Subject& subject, const Call& call, Freedoms allowed = freedom::none) {
  Probe probe(subject);
  probe.rewind(allowed);
  try {
    probe.conforms(call);
  } catch (const Failure& failure) {
    return std::string(name_of(failure.kind)) + ": " + failure.message;
  } catch (const Unjudged& why) {
    if (why != Unjudged::declined || (allowed & freedom::refuse_unusual) == 0) throw;
  }
  return "";
}

/// The same for the last of a witness's calls. Those before it must conform.
std::string last_complaint(Subject& subject, const Fault& fault, Freedoms allowed = freedom::none) {
  const std::vector<Call> calls = fault.witness();
  for (std::size_t i = 0; i + 1 < calls.size(); ++i)
    EXPECT_EQ(complaint(subject, calls[i]), "") << fault.name;
  return complaint(subject, calls.back(), allowed);
}

TEST(Catalogue, NamesAreDistinct) {
  std::set<std::string> names;
  for (const Fault& fault : all_faults()) EXPECT_TRUE(names.insert(fault.name).second) << fault.name;
}

TEST(Catalogue, CoversEveryPublicOperationAndManyPairsOfConditions) {
  const std::vector<Fault>& faults = all_faults();  // It registers the shipped formulas.
  for (const Operation* operation : all_operations()) {
    if (operation->inner) continue;
    EXPECT_GT(std::ranges::count(faults, operation, &Fault::operation), 0) << operation->name;
  }
  EXPECT_GE(std::ranges::count(all_faults(), true, &Fault::two_conditions), 28);
}

TEST(Catalogue, RowsHaveTheRankOfTheirSignature) {
  EXPECT_EQ(faults::row(op::add, 5).shape, (Shape{5}));
  EXPECT_EQ(faults::row(op::bmm_dy, 5).shape, (Shape{1, 1, 5}));
  EXPECT_EQ(faults::row(op::conv_bias_backward, 5).shape, (Shape{1, 1, 1, 5}));
}

TEST(CatalogueDeathTest, IsBuiltAfterAnOperationIsRegistered) {
  // A fresh process, in which nothing has built the catalogue.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto register_and_build = [] {
    register_operation({"negate", {{"x", Kind::tensor}}, {{"out", Kind::tensor}}});
    std::_Exit(all_faults().empty() ? 1 : 0);
  };
  EXPECT_EXIT(register_and_build(), testing::ExitedWithCode(0), "");
}

TEST(Catalogue, EachWitnessFailsOnItsFaultAndPassesOnACorrectKernel) {
  const auto ours = impl::subject();
  for (const Fault& fault : all_faults()) {
    Fault mended = fault;
    mended.kernel = [&](const Invocation& call) { return ours->run(call); };
    if (is_formula(*fault.operation))
      mended.kernel = formula_kernels::plain_kernel(*fault.operation, fault.element).kernel;
    EXPECT_EQ(last_complaint(*subject_with(mended), fault), "") << fault.name;
    if (fault.needs_own_process) continue;
    EXPECT_NE(last_complaint(*subject_with(fault), fault), "") << fault.name;
  }
}

TEST(Catalogue, CommonFreedomsHideNoFaultThatTheyDoNotPermit) {
  for (const Fault& fault : all_faults()) {
    if (fault.needs_own_process) continue;
    EXPECT_NE(last_complaint(*subject_with(fault), fault, freedom::common & ~fault.permitted_by), "")
        << fault.name;
  }
}

TEST(Catalogue, AFreedomAdmitsTheFaultsThatItPermits) {
  for (const Fault& fault : all_faults()) {
    if (fault.permitted_by == freedom::none) continue;
    EXPECT_EQ(last_complaint(*subject_with(fault), fault, fault.permitted_by), "") << fault.name;
  }
}

TEST(Catalogue, StateBelongsToOneSubjectUntilItRestarts) {
  int stateful = 0;
  for (const Fault& fault : all_faults()) {
    const std::vector<Call> calls = fault.witness();
    if (calls.size() == 1) continue;
    ++stateful;
    const auto primed = subject_with(fault);
    for (std::size_t i = 0; i + 1 < calls.size(); ++i) Probe(*primed).send(calls[i]);
    EXPECT_EQ(complaint(*subject_with(fault), calls.back()), "") << fault.name;
    primed->restart();
    EXPECT_EQ(complaint(*primed, calls.back()), "") << fault.name;
  }
  EXPECT_GT(stateful, 0);
}

}  // namespace
}  // namespace kernlaw
