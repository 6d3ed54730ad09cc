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

}  // namespace
}  // namespace kernlaw
