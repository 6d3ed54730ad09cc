// Every law as a RapidCheck property under GoogleTest: one test for each law and subject.
#include <gtest/gtest.h>

#include <set>

#include "kernlaw/impl.hpp"
#include "kernlaw/laws.hpp"
#include "laws/api/rapidcheck.hpp"
#include "laws/engine/property.hpp"

namespace kernlaw {
namespace {

std::vector<std::string> law_names() {
  std::vector<std::string> names;
  for (const Law& law : all_laws()) names.push_back(law.name);
  return names;
}

class Laws : public testing::TestWithParam<std::string> {};

TEST_P(Laws, HoldOnTheOracle) {
  const check::Result result =
      check::as_property(law_named(GetParam()), *oracle::subject(), {.cases = 100, .seed = 7});
  EXPECT_TRUE(result.passed()) << result.text;
}

TEST_P(Laws, HoldOnTheImplementation) {
  if (is_formula(*law_named(GetParam()).cases.operation)) GTEST_SKIP() << "impl offers no formula";
  const check::Result result =
      check::as_property(law_named(GetParam()), *impl::subject(), {.cases = 200, .seed = 7});
  EXPECT_TRUE(result.passed()) << result.text;
}

TEST_P(Laws, HoldInSixteenBitsWhereTheyApply) {
  const Law& law = law_named(GetParam());
  if (is_formula(*law.cases.operation) && law.name.ends_with("_same_bits"))
    GTEST_SKIP() << "the audit holds correct kernels to this law in both types";
  // A quarter of its bfloat16 cells are blunt, so in a short run one large case can make that most.
  const Index cases = law.name == "attention_backward_cells" ? 300 : 60;
  for (const Element element : {Element::bfloat16, Element::float16}) {
    for (const auto open : {oracle::subject, impl::subject}) {
      if (open == impl::subject && is_formula(*law.cases.operation)) continue;
      const check::Result result =
          check::as_property(law, *open(), {.cases = cases, .seed = 7, .elements = {element}});
      EXPECT_EQ(result.status,
                applies_to(law, element) ? check::Result::Status::passed : check::Result::Status::not_checked)
          << result.text;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, Laws, testing::ValuesIn(law_names()),
                         [](const auto& named) { return named.param; });

TEST(LawList, HasUniqueNamesAndACellLawForEachOperation) {
  const std::vector<std::string> names = law_names();
  const std::set<std::string> unique(names.begin(), names.end());
  EXPECT_EQ(unique.size(), names.size());
  for (const Operation* operation : all_operations()) {
    EXPECT_TRUE(operation->inner || unique.contains(std::string(operation->name) + "_cells"))
        << operation->name;
  }
}

TEST(LawList, HasEveryStatedLaw) {
  const auto stated_in = [](std::string_view name) {
    return std::ranges::count_if(
        all_laws(), [&](const Law& law) { return law.source.stated && law.source.document == name; });
  };
  EXPECT_EQ(stated_in(document::sgd), 15);
  EXPECT_EQ(stated_in(document::slice), 26);
}

// Chance alone draws no empty tensor with a huge extent from this seed.
TEST(CheckLaws, ReachEveryRequiredClass) {
  const check::Result result = check::laws(*impl::subject(), "bmm_dx_cells", {.seed = 14});
  EXPECT_TRUE(result.passed()) << result.text;
}

class Machines : public testing::TestWithParam<std::tuple<std::string, int>> {
  void TearDown() override {
    impl::use_simd_target("");
    impl::set_threads(0);
  }
};

TEST_P(Machines, KeepEveryLaw) {
  const auto& [target, threads] = GetParam();
  impl::use_simd_target(target);
  impl::set_threads(threads);
  const std::unique_ptr<Subject> subject = impl::subject();
  Probe probe(*subject);
  for (const Law& law : all_laws()) {
    if (is_formula(*law.cases.operation)) continue;
    const Property property(law, subject->info());
    const bool must_split = (law.traits & gen::trait::parallel) != 0;
    int split = 0;
    for (Index number = 0; number < 1000 && (number < 128 || (must_split && split < 3)); ++number) {
      const gen::Case input = property.case_at(std::hash<std::string>{}(target) + threads, number);
      if (!input) continue;
      const Verdict verdict = property.check(probe, *input, freedom::none);
      ASSERT_FALSE(verdict.failed()) << law.name << ", case " << number << ": "
                                     << verdict.failure.value_or(Failure{}).message;
      split += (classes_of(law, *input) & gen::trait::parallel) != 0 ? 1 : 0;
    }
    EXPECT_TRUE(!must_split || split >= 3) << law.name;
  }
}

/// Every target, and every count of threads on the best one. tuning_test.cpp has each pair of the two.
std::vector<std::tuple<std::string, int>> machines() {
  const std::vector<std::string> targets = impl::simd_targets();
  std::vector<std::tuple<std::string, int>> all{{targets.front(), 1}, {targets.front(), 8}};
  for (const std::string& target : targets) all.emplace_back(target, 2);
  return all;
}

INSTANTIATE_TEST_SUITE_P(All, Machines, testing::ValuesIn(machines()), [](const auto& named) {
  return std::get<0>(named.param) + "_" + std::to_string(std::get<1>(named.param));
});

}  // namespace
}  // namespace kernlaw
