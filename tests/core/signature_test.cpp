#include <gtest/gtest.h>

#include <fstream>
#include <set>
#include <sstream>

#include "core/operations.hpp"

namespace kernlaw {
namespace {

Tensor zeros(const Shape& shape) { return {shape, std::vector<Word>(cell_count(shape))}; }

template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

TEST(Signature, IsShownWithItsAxesAndRanges) {
  EXPECT_EQ(show(signature_of(op::bmm)), "bmm(x[batch, n, k], y[batch, k, m]) -> out[batch, n, m]");
  const Signature mixed("step", {{"p", Kind::updated, Axes{"n"}}, {"t", Kind::count, IntegerRange{1, 9}}},
                        {{"loss", Kind::tensor, Axes{}}});
  EXPECT_EQ(show(mixed), "step(updated p[n], t: integer in [1, 9]) -> loss[]");
  ASSERT_EQ(mixed.outputs.size(), 2);
  EXPECT_EQ(mixed.outputs[1].name, "p");
}

TEST(Signature, GivesTheExtentsOfACallWhoseAxesAgree) {
  const auto extents = [](const Shape& dz, const Shape& y) {
    return axis_extents(make_call(op::bmm_dx, zeros(dz), zeros(y)));
  };
  EXPECT_EQ(extents({2, 3, 5}, {2, 4, 5}), (AxisExtents{{"batch", 2}, {"n", 3}, {"k", 4}, {"m", 5}}));
  EXPECT_FALSE(extents({2, 3, 5}, {2, 5, 4}));
  EXPECT_FALSE(extents({2, 3, 5}, {2, 4, 5, 1}));
}

TEST(Signature, RejectsDeclarationsThatMakeNoSense) {
  const auto rejects = [](const std::string& name, const std::vector<Operand>& parameters,
                          const std::vector<Operand>& results, const std::string& why) {
    const std::string error = error_of([&] { return Signature(name, parameters, results); });
    EXPECT_TRUE(error.ends_with(why)) << error;
  };
  rejects("../f", {}, {}, "'../f' is no identifier");
  rejects("f", {{"x"}}, {{"x"}}, "'x' is declared twice");
  rejects("f", {{"x", Kind::scalar, Axes{"n"}}}, {}, "'x' cannot have its constraint");
  rejects("f", {{"t", Kind::count, IntegerRange{2, 1}}}, {}, "'t' cannot have its constraint");
  rejects("f", {{"end", Kind::position, EndOfRun{"begin"}}}, {}, "'end' cannot have its constraint");
  rejects("f", {{"x"}}, {{"out", Kind::tensor, Axes{"n"}}}, "'n' is an axis of no parameter");
  rejects("f", {{"graph", Kind::tape}}, {{"out"}}, "'graph' must be the only output");
}

TEST(Signature, LimitsItsIntegers) {
  const auto error = [](const Call& call) { return error_of([&] { validate(call); }); };
  const Rational half(1, 2);
  EXPECT_EQ(error(make_call(op::adam_scalars, half, half, half, half, max_adam_step)), "no error");
  EXPECT_EQ(error(make_call(op::adam_scalars, half, half, half, half, max_adam_step + 1)),
            "t is past the limit of 10^9");
  Call build = make_call(op::build, zeros({1}), Index{29});
  build.arguments.resize(op::build.parameters.size(), Natural(1));
  EXPECT_EQ(error(build), "depth is past the limit of 28");
  EXPECT_EQ(error(make_call(op::select, zeros({1}), max_index + 1, Index{0})),
            "dim is past the limit of 2^32 - 1");
}

TEST(Signature, OfEachOperationIsInTheDocs) {
  std::set<std::string> defined;
  for (const Operation* operation : all_operations()) {
    if (!operation->inner) defined.insert(show(signature_of(*operation)));
  }
  std::set<std::string> documented;
  std::ifstream page(KERNLAW_DOCS "/operations.md");
  for (std::string line; std::getline(page, line);) {
    if (!line.starts_with("| `")) continue;
    std::istringstream calls(line.substr(0, line.find(" |")));
    for (std::string part; std::getline(calls, part, '`');) {
      if (part.find('(') != std::string::npos) documented.insert(part);
    }
  }
  EXPECT_EQ(documented, defined);
}

}  // namespace
}  // namespace kernlaw
