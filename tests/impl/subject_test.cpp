#include <gtest/gtest.h>

#include "core/operations.hpp"
#include "kernlaw/impl.hpp"

namespace kernlaw::impl {
namespace {

Reply ask(const Operation& operation, std::vector<Invocation::Value> arguments,
          std::vector<View> results = {}) {
  return subject()->run({{&operation, std::move(arguments)}, std::move(results), {}});
}

TEST(ImplSubject, OffersEveryOperation) {
  EXPECT_EQ(subject()->info().offers.size(), all_operations().size());
}

TEST(ImplSubject, DeclinesOnlyNumbersPast64Bits) {
  const Shape largest{UINT32_MAX, 641, 6'700'417};
  EXPECT_EQ(ask(op::view, {largest, Index{3}}).numbers, (std::vector<Natural>{UINT64_MAX, 0, 1}));
  EXPECT_EQ(ask(op::view, {Shape{UINT32_MAX, 642, 6'700'417}, Index{3}}).status, Reply::Status::declined);
  EXPECT_EQ(ask(op::bounds, {Natural(Natural(1) << 64), Natural(0), Natural(0)}).status,
            Reply::Status::declined);
  const Shape empty{UINT32_MAX, UINT32_MAX, UINT32_MAX, 9, 0};
  EXPECT_EQ(ask(op::plan_of, {empty, Index{3}, Index{1}, Index{20}, Index{3}}).numbers,
            (std::vector<Natural>{0, 9, 0, 1, 3, 3}));
}

TEST(ImplSubject, WritesOnlyAResultOfTheShapeThatItReports) {
  std::array<float, 6> x{1, 2, 3, 4, 5, 6};
  std::array<float, 3> out{};
  const std::vector<Invocation::Value> arguments{contiguous(x.data(), {2, 3}), Index{1}, Index{2}};
  EXPECT_EQ(ask(op::select, arguments, {contiguous(out.data(), {3})}).shapes.at(0), Shape{2});
  EXPECT_EQ(out, (std::array<float, 3>{}));
  EXPECT_EQ(ask(op::select, arguments, {contiguous(out.data(), {2})}).status, Reply::Status::done);
  EXPECT_EQ(out, (std::array<float, 3>{3, 6, 0}));
}

TEST(ImplSubject, AGrownValueMovesAndOutlivesALaterRefusal) {
  std::array<float, 3> values{10, 20, 30};
  std::array<float, 2> gradient{1, 2};
  std::array<float, 2> room{};
  const View g = contiguous(gradient.data(), {2});
  const TapeView tape{{{}, {}, contiguous(values.data(), {}), {}, g},
                      {{}, {3}, contiguous(values.data(), {3}), {}, g}};
  const Reply reply =
      ask(op::sgd_step, {tape, Scalar{word_of(1)}, Ids{0, 0, 1, 0}}, {contiguous(room.data(), {2}), {}});
  EXPECT_EQ(reply.refusal, Refusal::incompatible_broadcast);
  EXPECT_EQ(reply.shapes, (std::vector<std::optional<Shape>>{Shape{2}, std::nullopt}));
  EXPECT_EQ(room, (std::array<float, 2>{8, 6}));
  EXPECT_EQ(values, (std::array<float, 3>{10, 20, 30}));
}

TEST(ImplShapes, BackwardChecksAxisThenStepThenRangeThenShape) {
  EXPECT_EQ(slice_backward_shape({9}, {4}, 1, 0, 4, 0).error(), Refusal::axis_out_of_bounds);
  EXPECT_EQ(slice_backward_shape({9}, {4}, 0, 0, 4, 0).error(), Refusal::step_not_positive);
  EXPECT_EQ(narrow_backward_shape({2, 9}, {4, 3}, 0, 3).error(), Refusal::out_of_range);
  EXPECT_EQ(narrow_backward_shape({2, 9}, {4, 3}, 0, 2).error(), Refusal::shape_mismatch);
  EXPECT_EQ(select_backward_shape({9}, {4, 3}, 0, 4).error(), Refusal::out_of_range);
  EXPECT_EQ(select_backward_shape({9}, {4, 3}, 0, 3).error(), Refusal::shape_mismatch);
}

}  // namespace
}  // namespace kernlaw::impl
