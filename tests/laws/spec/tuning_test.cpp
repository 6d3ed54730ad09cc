// The cell laws on both sides of every threshold and tile of impl, on every SIMD target and thread count.
#include <gtest/gtest.h>

#include "laws/engine/property.hpp"
#include "tuned_calls.hpp"

namespace kernlaw::impl {
namespace {

class Tuning : public testing::Test {
  void TearDown() override {
    use_simd_target("");
    set_threads(0);
  }
};

/// The law judges one answer. Those of every target, on each count of threads, must have its bits.
void expect_one_right_answer(Probe& probe, const Law& law, const Call& call,
                             const std::vector<int>& thread_counts) {
  const Property property(law, probe.subject().info(), max_cells, promise::none, element_of(call));
  const Verdict verdict = property.check(probe, call, freedom::none);
  ASSERT_EQ(verdict.status, Verdict::Status::passed) << verdict.failure.value_or(Failure{}).message;
  if (thread_counts.empty()) return;

  // The probe holds the judged answer, and checks the guards of the others.
  const auto answer = [&] {
    probe.rewind(freedom::none);
    return probe.accepted(call).tensors;
  };
  const std::vector<Tensor> judged = answer();
  for (const std::string& target : simd_targets()) {
    for (const int count : thread_counts) {
      use_simd_target(target);
      set_threads(count);
      probe.start_case();
      ASSERT_TRUE(answer() == judged) << target << " with " << count << " threads";
    }
  }
}

TEST_F(Tuning, ChangesNoAnswer) {
  const TunedCalls calls;
  const std::unique_ptr<Subject> ours = subject();
  Probe probe(*ours);
  for (Index number = 0; number < calls.size() && !HasFailure(); ++number) {
    const Law& law = calls.law_of(number);
    SCOPED_TRACE(law.name + ", call " + std::to_string(number));
    expect_one_right_answer(probe, law, calls.at(number),
                            calls.is_huge(number) ? std::vector{2} : std::vector{1, 2, 8});
  }
}

// The two types share every threshold and tile, so each call is made in one of them. A huge one is made on
// the best target alone: tests/impl has its kernels on the others.
TEST_F(Tuning, ChangesNoAnswerIn16Bits) {
  const TunedCalls calls;
  const std::unique_ptr<Subject> ours = subject();
  Probe probe(*ours);
  for (Index number = 0; number < calls.size() && !HasFailure(); ++number) {
    // This parity has no period, so it does not fall into step with the list.
    const Element element = std::popcount(number) % 2 == 0 ? Element::bfloat16 : Element::float16;
    const Law& law = calls.law_of(number);
    SCOPED_TRACE(law.name + ", call " + std::to_string(number) + " in " + std::string(name_of(element)));
    use_simd_target("");
    expect_one_right_answer(probe, law, calls.at(number, element),
                            calls.is_huge(number) ? std::vector<int>{} : std::vector{2});
  }
}

}  // namespace
}  // namespace kernlaw::impl
