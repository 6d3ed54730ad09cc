// Words that the specification's notes fix, and a few that are easy to get wrong.
#include <gtest/gtest.h>

#include "oracle/model.hpp"

namespace kernlaw {
namespace {

Tensor tensor(const Shape& shape, const std::vector<float>& values) {
  Tensor made{shape, {}};
  for (const float value : values) made.cells.push_back(word_of(value));
  return made;
}

Word first_cell(const Call& call) { return oracle::answer(call).tensors.at(0).cells.at(0); }

constexpr float big = 0x1p24F;

TEST(BiasModel, GroupsAPlaneAsUpstreamDoes) {
  const Tensor d = tensor({1, 1, 2, 3}, {1, 1, 1, big, 2, -big});
  for (Index group = 1; group < 9; ++group) {
    EXPECT_EQ(float_of(first_cell(make_call(op::conv_bias_backward, d, group))), group == 1  ? 4
                                                                                 : group < 6 ? 5
                                                                                             : 6)
        << group;
  }
}

TEST(BiasModel, PairsTheImages) {
  EXPECT_EQ(float_of(first_cell(
                make_call(op::conv_bias_backward, tensor({5, 1, 1, 1}, {big, 1, 1, 1, -big}), Index{256}))),
            2);
}

TEST(SgdModel, RoundsTheProductFirst) {
  EXPECT_EQ(first_cell(make_call(op::sgd_update, Tensor{{}, {0x3f800000}}, Tensor{{}, {0x41200000}},
                                 Scalar{0x3dcccccd})),
            0U);
}

TEST(TensorModel, SumsStartFromPositiveZeroAndCopiesDoNot) {
  const Tensor zero = tensor({}, {-0.0F});
  EXPECT_EQ(first_cell(make_call(op::sum_axis, zero, Index{3}, Index{0})), 0U);
  EXPECT_EQ(first_cell(make_call(op::sum_all_backward, zero, Shape{1})), sign_bit);
}

TEST(TensorModel, NegatesBySubtractingFromZero) {
  const Tensor zero = tensor({}, {0});
  const Tensor buffer = tensor({}, {-0.0F});
  EXPECT_EQ(
      oracle::answer(make_call(op::sub_backward, zero, zero, zero, buffer, buffer)).tensors.at(1).cells.at(0),
      0U);
}

}  // namespace
}  // namespace kernlaw
