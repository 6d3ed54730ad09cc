#include "audit/catalogue/correct_kernels.hpp"

#include <gtest/gtest.h>

#include <set>

#include "audit/catalogue/faults/witness.hpp"
#include "audit/catalogue/formulas/entries.hpp"
#include "core/layout.hpp"
#include "core/signature.hpp"
#include "kernlaw/impl.hpp"
#include "laws/engine/probe.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw {
namespace {

bool passes(Subject& subject, const Call& call, Freedoms allowed) {
  Probe probe(subject);
  probe.rewind(allowed);
  try {
    probe.conforms(call);
  } catch (const Failure&) {
    return false;
  } catch (const Unjudged& why) {
    return why == Unjudged::declined;
  }
  return true;
}

TEST(RightKernels, NamesAreDistinctAndEveryFreedomIsNeeded) {
  std::set<std::string> names;
  Freedoms needed = freedom::none;
  for (const RightKernel& kernel : all_right_kernels()) {
    EXPECT_TRUE(names.insert(kernel.name).second) << kernel.name;
    needed |= kernel.needs;
  }
  EXPECT_EQ(needed, all_freedoms);
}

TEST(RightKernels, EachWitnessNeedsEveryOneOfItsFreedomsAndNoOther) {
  for (const RightKernel& kernel : all_right_kernels()) {
    const auto subject = subject_with(kernel);
    const Call call = kernel.witness();
    EXPECT_FALSE(subject->info().is_ours);
    const auto strict = is_formula(*kernel.operation)
                            ? subject_with(formula_kernels::plain_kernel(*kernel.operation, kernel.element))
                            : impl::subject();
    EXPECT_TRUE(passes(*strict, call, freedom::none)) << kernel.name;
    EXPECT_TRUE(passes(*subject, call, kernel.needs)) << kernel.name;
    for (Freedoms withheld = 1; withheld <= kernel.needs; withheld *= 2) {
      if ((kernel.needs & withheld) == 0) continue;
      EXPECT_FALSE(passes(*subject, call, kernel.needs & ~withheld)) << kernel.name;
    }
  }
}

TEST(RightKernels, EachWitnessPassesInAnotherLayout) {
  for (const RightKernel& kernel : all_right_kernels()) {
    Call call = kernel.witness();
    for_each_tensor(call, [](Tensor& tensor, bool) {
      tensor.layout.offset = 3;
      tensor.layout.axes.fill({.step = -2, .gap = 1});
    });
    EXPECT_TRUE(passes(*subject_with(kernel), call, kernel.needs)) << kernel.name;
  }
}

TEST(RightKernels, ProductsPassOnWholeTilesAndEdges) {
  const std::vector<float> inexact{0.1F, -0.7F, 1.3F, 2.9F, -3.1F, 0.37F, 11.1F};
  const AxisExtents extents{{"batch", 2}, {"n", 9}, {"k", 19}, {"m", 37}};
  for (const RightKernel& kernel : all_right_kernels()) {
    if (!kernel.name.starts_with("bmm") || kernel.limits != Limits{}) continue;
    Call call{kernel.operation, {}};
    for (const Operand& operand : signature_of(*kernel.operation).parameters)
      call.arguments.emplace_back(Tensor(faults::tensor(shape_over(*operand.get<Axes>(), extents), inexact)));
    EXPECT_TRUE(passes(*subject_with(kernel), call, kernel.needs)) << kernel.name;
  }
}

}  // namespace
}  // namespace kernlaw
