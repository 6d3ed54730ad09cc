// A far stride costs what is live, and an offset that wraps in 32 bits fails.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "core/operations.hpp"
#include "generators/draw/family.hpp"
#include "kernlaw/impl.hpp"
#include "laws/engine/probe.hpp"

namespace kernlaw {
namespace {

using Wrap = std::int64_t (*)(std::int64_t);
const Wrap no_wrap = [](std::int64_t cells) { return cells; };
const std::array<Wrap, 4> wraps{
    [](std::int64_t cells) -> std::int64_t { return static_cast<std::int32_t>(cells); },
    [](std::int64_t cells) -> std::int64_t { return static_cast<std::uint32_t>(cells); },
    [](std::int64_t cells) -> std::int64_t { return static_cast<std::int32_t>(4 * cells) / 4; },
    [](std::int64_t cells) -> std::int64_t { return static_cast<std::uint32_t>(4 * cells) / 4; }};

float& cell_of(const View& view, Index position, Wrap wrap) {
  const Shape at = coordinates(position, view.shape);
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < at.size(); ++axis)
    offset += static_cast<std::int64_t>(at[axis]) * view.strides[axis];
  return view.data[wrap(offset)];
}

/// An add whose first input and result have their rows `step` times 2^pitch_log2 cells apart.
Call far_add(const Shape& shape, std::uint8_t pitch_log2, std::int8_t step = 1) {
  const AxisLayout rows{.step = step, .pitch_log2 = pitch_log2};
  Tensor a = gen::counting(shape);
  a.layout.axes[0] = rows;
  Call call = make_call(op::add, a, gen::counting(shape));
  call.arrangement.results.emplace_back().axes[shape.size() - 1] = rows;
  return call;
}

Kernel add_with(Wrap of_load, Wrap of_store, const std::function<void(const Invocation&)>& spoil = {}) {
  return [=](const Invocation& call) {
    for (Index i = 0; i < cell_count(call.results[0].shape); ++i) {
      cell_of(call.results[0], i, of_store) =
          cell_of(call.tensor("a"), i, of_load) + cell_of(call.tensor("b"), i, no_wrap);
    }
    if (spoil) spoil(call);
    return Reply{};
  };
}

std::optional<Failure> failure_of(const Kernel& kernel, const Call& call) {
  KernelSubject subject;
  subject.offer(op::add, kernel, {.out_layouts = any_layout});
  try {
    Probe(subject).conforms(call);
  } catch (const Failure& failure) {
    return failure;
  }
  return std::nullopt;
}

TEST(FarStride, TouchesAFewPagesOfGigabytes) {
  Frame frame;
  const Call call = far_add({3, 8}, 30);
  const Invocation& laid = frame.lay_out(call, {{3, 8}});
  EXPECT_EQ(laid.tensor("a").strides, (Strides{1 << 30, 1}));
  EXPECT_EQ(laid.results[0].strides, (Strides{1 << 30, 1}));
  EXPECT_GT(laid.buffer.size(), Index{1} << 33);
  Index live_bytes = 0;
  for (const std::span<float> segment : laid.segments) live_bytes += segment.size_bytes();
  EXPECT_LE(live_bytes, 40 * page_bytes());
  // This throws if a page outside the segments exists.
  Reply reply = impl::subject()->run(laid);
  EXPECT_EQ(frame.collect(call, reply, true).tensors[0].cells.back(),
            word_of(2 * float_of(call.tensor("b").cells.back())));
}

TEST(FarStride, AnAxisOutsideAFarOneOfExtent1IsFar) {
  Tensor x = gen::counting({3, 1, 8});
  x.layout.axes[1].pitch_log2 = 28;
  EXPECT_TRUE(placement(x).is_far);
  x.shape[0] = 1;
  EXPECT_FALSE(placement(x).is_far);
}

TEST(FarStride, RightKernelsPassInAnyLayoutAndType) {
  std::mt19937 random(1);
  const auto some_layout = [&] {
    Layout layout{.offset = static_cast<std::uint8_t>(random() % 3)};
    for (std::size_t axis = 0; axis < 3; ++axis) {
      layout.axes[axis] = {static_cast<std::uint8_t>(random() % 2),
                           std::array<std::int8_t, 4>{1, 1, -1, 2}[random() % 4],
                           static_cast<std::uint8_t>(random() % 2)};
    }
    layout.axes[random() % 3].pitch_log2 = static_cast<std::uint8_t>(20 + random() % 6);
    return layout;
  };
  KernelSubject subject;
  subject.offer(op::add, [](const Invocation& call) { return impl::subject()->run(call); },
                {.out_layouts = any_layout});
  subject.info().elements.assign(bit_exact_dtypes.begin(), bit_exact_dtypes.end());
  for (int round = 0; round < 150; ++round) {
    Tensor a = gen::counting({1 + random() % 3, 1 + random() % 3, 1 + random() % 4});
    a.element = bit_exact_dtypes[round % 3];
    Tensor b = a;
    a.layout = some_layout();
    b.layout = round % 2 == 0 ? some_layout() : Layout{.same_as_previous = round % 4 == 1};
    Call call = make_call(op::add, a, b);
    tie_views(call);
    call.arrangement = {{some_layout()}, round % 5 == 0, round % 7 == 0};
    EXPECT_NO_THROW(Probe(subject).conforms(call)) << round;
  }
}

TEST(FarStride, AWrappedOffsetLandsOnAGuardOrOnAnotherRow) {
  for (const Call& call : {far_add({5, 8}, 30), far_add({7, 8}, 28, 3), far_add({4, 8}, 28, -3)}) {
    EXPECT_FALSE(failure_of(add_with(no_wrap, no_wrap), call));
    for (const Wrap wrap : wraps) {
      EXPECT_EQ(failure_of(add_with(wrap, no_wrap), call).value().kind, FailureKind::wrong_value);
      const Failure store = failure_of(add_with(no_wrap, wrap), call).value();
      EXPECT_THAT(store.kind, testing::AnyOf(FailureKind::wrong_value, FailureKind::stray_write));
      EXPECT_THAT(store.message, testing::Not(testing::HasSubstr("in the page")));
    }
  }
  EXPECT_THAT(failure_of(add_with(no_wrap, wraps[0]), far_add({3, 8}, 30)).value().message,
              testing::EndsWith("was written 2147483648 cells before out"));
}

TEST(FarStride, NoAccessToAHolePasses) {
  const auto message_after = [](const std::function<void(const Invocation&)>& spoil) {
    return failure_of(add_with(no_wrap, no_wrap, spoil), far_add({3, 8}, 30)).value().message;
  };
  EXPECT_EQ(message_after([](const Invocation& call) { call.results[0].data[12'345'678] = 1; }),
            "1 (0x3f800000) was written between the cells of out");
  EXPECT_EQ(message_after([](const Invocation& call) { call.tensor("a").data[12'345'678] = 0; }),
            "a cell was read, or 0 was written, in the page that starts between the cells of a");
  EXPECT_THAT(message_after([](const Invocation& call) { call.buffer.data()[call.buffer.size() + 99] = 1; }),
              testing::EndsWith("past the end of out"));
  EXPECT_EQ(message_after([](const Invocation& call) { call.results[0].data[(1 << 30) + 8] = 0; }),
            "0 (0x00000000) was written between the cells of out");
}

TEST(FarStride, AnEarlierCallLeavesNothingInTheHoles) {
  Frame frame;
  for (const std::uint8_t pitch_log2 : {30, 24, 28}) {
    const Call call = far_add({3, 8}, pitch_log2);
    Reply reply = impl::subject()->run(frame.lay_out(call, {{3, 8}}));
    EXPECT_NO_THROW(frame.collect(call, reply, true));
  }
}

TEST(FarStride, TooWideASpanIsRefusedAndAnEditThatLeadsToOneIsMended) {
  Call call = far_add({40, 8}, 30);
  EXPECT_THROW(validate(call), InputError);
  settle(call.get<Tensor>("a"));
  EXPECT_EQ(call.tensor("a").layout, Layout{});
  EXPECT_THROW(failure_of(add_with(no_wrap, no_wrap), call), Unjudged);
}

}  // namespace
}  // namespace kernlaw
