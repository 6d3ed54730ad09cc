// A bit-exact subject conforms on every seed, whatever it declares. scripts/soak runs this on more seeds.
#include <gtest/gtest.h>

#include "kernlaw/impl.hpp"
#include "laws/engine/law_run.hpp"

namespace kernlaw {
namespace {

std::uint64_t number_from_environment(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

const std::map<std::string, Limits> declarations{
    {"nothing", {}},
    {"raw", {.validates = false}},
    {"contiguous", {.layouts = 0, .validates = false}},
    {"even_and_aligned", {.alignment = 64, .multiples = {{2}}}},
    {"short_extents", {.min_extent = 1, .max_extent = 9, .validates = false, .max_index = 100}}};

/// The optimised implementation's public operations, as a user's subject would offer them.
std::unique_ptr<Subject> bit_exact_subject(const Limits& limits) {
  std::unique_ptr<KernelSubject> subject = impl::subject();
  SubjectInfo& info = subject->info();
  info.is_ours = false;
  std::erase_if(info.offers, [](const auto& offer) { return offer.first->inner; });
  for (auto& offer : info.offers) offer.second = limits;
  return subject;
}

class BitExactSubject : public testing::TestWithParam<std::string> {};

TEST_P(BitExactSubject, ConformsOnEverySeed) {
  impl::set_threads(1);
  const Limits& limits = declarations.at(GetParam());
  const std::unique_ptr<Subject> subject = bit_exact_subject(limits);
  std::vector<const Operation*> required;
  for (const auto& offer : subject->info().offers) required.push_back(offer.first);
  ASSERT_EQ(required.size(), 37U);
  const std::uint64_t first = number_from_environment("KERNLAW_FIRST_SEED", 11);
  const std::uint64_t last = number_from_environment("KERNLAW_LAST_SEED", first);
  for (std::uint64_t seed = first; seed <= last; ++seed) {
    std::vector<LawResult> results;
    for (const Law& law : all_laws()) {
      const LawResult& result =
          results.emplace_back(run_law(law, *subject, {.seed = seed, .real_sizes = false}));
      EXPECT_FALSE(fails_the_run(status_of(result)))
          << law.name << ", seed " << seed << ": " << outcome_of(result);
      // With no limit on shapes, every required class is built. Only invalid calls are kept from a raw
      // kernel.
      if (result.tally.cases == 0 || !(limits.validates || law.name.ends_with("_cells"))) continue;
      EXPECT_EQ(result.uncovered() & ~result.excused, 0U) << law.name << ", seed " << seed;
    }
    EXPECT_EQ(unchecked_among(required, results), std::vector<std::string>()) << "seed " << seed;
    EXPECT_EQ(verdict_on(results, required), RunVerdict::conforms) << "seed " << seed;
  }
  impl::set_threads(0);
}

INSTANTIATE_TEST_SUITE_P(Declaring, BitExactSubject,
                         testing::Values("nothing", "raw", "contiguous", "even_and_aligned", "short_extents"),
                         [](const auto& named) { return named.param; });

TEST(MissedClass, FailsOnlyOurOwnSubjects) {
  Law law = law_named("add_cells");
  law.needs.push_back({"what no generator makes", [](const Call&) { return false; }});
  law.cases.largest = gen::Size::small;
  law.traits = 0;
  const SearchOptions options{.real_sizes = false};
  EXPECT_EQ(status_of(run_law(law, *impl::subject(), options)), Status::vacuous);
  const LawResult theirs = run_law(law, *bit_exact_subject({}), options);
  EXPECT_EQ(status_of(theirs), Status::passed);
  EXPECT_EQ(classes_not_tried(theirs).back(), "what no generator makes");
}

}  // namespace
}  // namespace kernlaw
