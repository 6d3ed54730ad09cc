// Whole domains, where a type has only 2^16 values.
#include <gtest/gtest.h>

#include <bitset>

#include "kernlaw/impl.hpp"
#include "laws/engine/sizes/sized_cases.hpp"

namespace kernlaw {
namespace {

bool holds_every_value(const Tensor& tensor) {
  std::bitset<1 << 16> seen;
  for (const Word cell : tensor.cells) seen.set(bits_from_word(cell, tensor.element));
  return seen.all();
}

TEST(EveryValue, GoesThroughEachOperandOfEachCellByCellOperation) {
  const SubjectInfo info = impl::subject()->info();
  for (const char* name :
       {"add", "sub", "mul", "div", "add_backward", "sub_backward", "mul_backward", "div_backward", "sum_to",
        "sgd_update", "sgd_step", "mean_axis_backward", "sum_axis_backward", "permute", "flatten"}) {
    for (const Element element : {Element::bfloat16, Element::float16}) {
      const Property property(law_named(std::string(name) + "_cells"), info, max_cells, promise::none,
                              element);
      const SizedCases sized(property, 1, {});
      int cases = 0;
      for (Index i = 0; i < sized.plan().size(); ++i) {
        if (sized.plan()[i].target.size_class != "every 16-bit value") continue;
        ++cases;
        const gen::Case call = sized.at(i);
        const Tape* tape = tape_in(*call);
        if (tape != nullptr) {
          EXPECT_TRUE(holds_every_value(tape->front().value) &&
                      holds_every_value(tape->front().grad.value()));
          continue;
        }
        for_each_tensor(*call,
                        [&](const Tensor& tensor, bool) { EXPECT_TRUE(holds_every_value(tensor)) << name; });
      }
      EXPECT_GT(cases, 0) << name;
    }
  }
}

TEST(EveryValue, MeetsEveryOtherInAnExhaustiveRun) {
  const gen::Enumeration pairs = gen::all_pairs(law_named("div_cells").cases, Element::float16);
  ASSERT_EQ(pairs.count, 1 << 16);
  // Each call has all values on the left, and the right ones are a further `number` places on.
  for (const Index number : {0, 1, 40'000, 65'535}) {
    const Call call = pairs.at(number).value();
    for (Index i = 0; i < 1 << 16; ++i) {
      ASSERT_EQ(bits_from_word(call.tensor("a").cells[i], Element::float16), i);
      ASSERT_EQ(bits_from_word(call.tensor("b").cells[i], Element::float16), (i + number) % (1 << 16));
    }
  }
}

}  // namespace
}  // namespace kernlaw
