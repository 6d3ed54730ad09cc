// The guards catch what they are there for.
#include <gtest/gtest.h>

#include "generators/draw/family.hpp"
#include "kernlaw/impl.hpp"
#include "laws/engine/probe.hpp"

namespace kernlaw {
namespace {

/// How a right select fails once `spoil` has been at it.
Failure failure_after(const std::function<void(const Invocation&)>& spoil) {
  KernelSubject subject;
  subject.offer(op::select, [&](const Invocation& call) {
    Reply reply = impl::subject()->run(call);
    spoil(call);
    return reply;
  });
  Tensor x = gen::counting({2, 3});
  x.layout.axes[1].step = 2;
  try {
    Probe(subject).conforms(make_call(op::select, x, Index{0}, Index{1}));
  } catch (const Failure& failure) {
    return failure;
  }
  return {FailureKind::error, "no failure"};
}

TEST(Frame, PassesARightKernel) {
  EXPECT_EQ(failure_after([](const Invocation&) {}).message, "no failure");
}

TEST(Frame, SaysWhereAStrayWriteLanded) {
  EXPECT_EQ(failure_after([](const Invocation& call) { call.results[0].data[3] = 0; }).message,
            "0 (0x00000000) was written 1 cell past the end of out");
  EXPECT_EQ(failure_after([](const Invocation& call) { call.tensor("x").data[-2] = 0; }).message,
            "0 (0x00000000) was written 2 cells before x");
  EXPECT_EQ(failure_after([](const Invocation& call) { call.tensor("x").data[1] = 0; }).message,
            "0 (0x00000000) was written between the cells of x");
}

TEST(Frame, SeesAGuardThatHadZeroAddedToIt) {
  const volatile float zero = 0;
  EXPECT_EQ(failure_after([&](const Invocation& call) { call.results[0].data[3] += zero; }).kind,
            FailureKind::stray_write);
}

TEST(Frame, SeesAChangedInput) {
  EXPECT_EQ(failure_after([](const Invocation& call) { call.tensor("x").data[0] = -0.0F; }).kind,
            FailureKind::changed_input);
}

TEST(Frame, PoisonIsNoAnswerEvenWhereAnyNaNIs) {
  KernelSubject subject;
  subject.offer(op::sgd_step, [](const Invocation&) { return Reply{.shapes = {Shape{1}}}; });
  const Tape tape{{{}, {}, Tensor{{}, {quiet_nan}}, {}, Tensor{{1}, {one}}}};
  EXPECT_THROW(Probe(subject).conforms(make_call(op::sgd_step, tape, Scalar{one}, Ids{0})), Failure);
}

}  // namespace
}  // namespace kernlaw
