#include <gtest/gtest.h>

#include "kernlaw/impl.hpp"
#include "laws/engine/property.hpp"

namespace kernlaw {
namespace {

// A case past a limit could be stored but never replayed.
TEST(Generators, GiveOnlyCallsThatACaseFileCanHold) {
  const std::unique_ptr<Subject> subject = impl::subject();
  for (const Law& law : all_laws()) {
    if (!law.name.ends_with("_refusals")) continue;
    const Property property(law, subject->info());
    for (Index number = 0; number < 1000; ++number)
      ASSERT_NO_THROW(validate(*property.case_at(3, number))) << law.name << ", case " << number;
  }
}

// A cell that the type cannot hold would reach the subject as another than the oracle judges by.
TEST(Generators, AndLawsAndShrinksKeepToTheValuesOfTheirType) {
  const std::unique_ptr<Subject> subject = oracle::subject();
  Probe probe(*subject);
  for (const Element element : {Element::bfloat16, Element::float16}) {
    const auto is_of_the_type = [element](const Call& call) {
      bool holds = true;
      for_each_tensor_of_run_type(call,
                                  [&](const Tensor& tensor) { holds = holds && tensor.element == element; });
      for_each_tensor(call, [&](const Tensor& tensor, bool) {
        holds = holds && std::ranges::all_of(tensor.cells, std::bind_front(is_value_of, tensor.element));
      });
      return holds;
    };
    for (const Law& law : all_laws()) {
      const Property property(law, subject->info(), 4096, promise::none, element);
      for (Index number = 0; number < 40 && !property.routes().empty(); ++number) {
        const gen::Case input = property.case_at(3, number);
        if (!input) continue;
        ASSERT_TRUE(is_of_the_type(*input)) << law.name << ", case " << number;
        property.check(probe, *input, freedom::none);
        ASSERT_TRUE(std::ranges::all_of(probe.calls(), is_of_the_type)) << law.name << ", case " << number;
        if (number != 2) continue;
        auto shrinks = gen::shrinkable(*input).shrinks();
        while (const auto shrink = shrinks.next()) ASSERT_TRUE(is_of_the_type(*shrink->value())) << law.name;
      }
    }
  }
}

}  // namespace
}  // namespace kernlaw
