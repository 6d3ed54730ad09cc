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

TEST_F(Tuning, ChangesNoAnswer) {
  const TunedCalls calls;
  const std::unique_ptr<Subject> ours = subject();
  Probe probe(*ours);
  for (Index number = 0; number < calls.size(); ++number) {
    const Call call = calls.at(number);
    const Law& law = calls.law_of(number);
    SCOPED_TRACE(law.name + ", call " + std::to_string(number));
    const Verdict verdict = Property(law, ours->info()).check(probe, call, freedom::none);
    ASSERT_EQ(verdict.status, Verdict::Status::passed) << verdict.failure.value_or(Failure{}).message;

    // The law has judged the answer that the probe holds. The others must have its bits, and keep their
    // guards.
    const auto answer = [&] {
      probe.rewind(freedom::none);
      return probe.accepted(call).tensors;
    };
    const std::vector<Tensor> judged = answer();
    for (const std::string& target : simd_targets()) {
      for (const int count : calls.is_huge(number) ? std::vector{2} : std::vector{1, 2, 8}) {
        use_simd_target(target);
        set_threads(count);
        probe.start_case();
        ASSERT_TRUE(answer() == judged) << target << " with " << count << " threads";
      }
    }
  }
}

}  // namespace
}  // namespace kernlaw::impl
