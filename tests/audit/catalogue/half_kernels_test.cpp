#include <gtest/gtest.h>

#include "audit/catalogue/half/parts.hpp"
#include "kernlaw/impl.hpp"
#include "laws/engine/law_run.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw {
namespace {

// A correct kernel that widens its tensors and rounds its results needs no freedom beyond its own.
TEST(RightKernels, PassInSixteenBitsToo) {
  int tried = 0;
  for (RightKernel kernel : all_right_kernels()) {
    const Signature& signature = signature_of(*kernel.operation);
    const bool has_tape = std::ranges::count(signature.parameters, Kind::tape, &Operand::kind) > 0;
    if (is_narrow_float(kernel.element) || (kernel.needs & freedom::tf32) != 0 || has_tape ||
        !signature.takes_tensors() || is_formula(*kernel.operation))
      continue;
    kernel.kernel = half::widening(kernel.kernel);
    for (const Element element : half::types) {
      kernel.element = element;
      const LawResult result =
          run_law(law_named(signature.name + "_cells"), *subject_with(kernel),
                  {.allowed = kernel.needs, .cases = 400, .max_cells = 5000, .element = element});
      EXPECT_EQ(status_of(result), Status::passed)
          << kernel.name << (result.counterexample ? describe(*result.counterexample) : "");
      ++tried;
    }
  }
  EXPECT_GE(tried, 36);
}

// scripts/soak asks for more cases.
TEST(MatrixUnits, PassUnderTheGpuFreedoms) {
  const char* asked = std::getenv("KERNLAW_UNIT_CASES");
  const Index cases = asked != nullptr ? std::stoull(asked) : 300;
  Index judged = 0;
  for (const Element element : bit_exact_dtypes) {
    const Freedoms allowed = is_narrow_float(element) ? freedom::gpu : freedom::gpu | freedom::tf32;
    for (const RightKernel& unit : half::matrix_units_in(element)) {
      const LawResult result = run_law(law_named("bmm_cells"), *subject_with(unit),
                                       {.allowed = allowed | (unit.needs & freedom::half_flush),
                                        .seed = 24,
                                        .cases = cases,
                                        .max_cells = 1024,
                                        .real_sizes = false,
                                        .element = element});
      EXPECT_EQ(status_of(result), Status::passed)
          << unit.name << (result.counterexample ? describe(*result.counterexample) : "");
      judged += result.tally.cases;
    }
  }
  EXPECT_GE(judged, 16 * cases * 99 / 100);
  std::cout << judged << " cases were judged\n";
}

TEST(Catalogue, TheGpuFreedomsHideNoFaultOfSixteenBitsOrOfAFormula) {
  for (const Fault& fault : all_faults()) {
    if (!is_narrow_float(fault.element) && !is_formula(*fault.operation)) continue;
    const auto subject = subject_with(fault);
    Probe probe(*subject);
    probe.rewind(freedom::gpu & ~fault.permitted_by);
    EXPECT_THROW(probe.conforms(fault.witness().back()), Failure) << fault.name;
  }
}

TEST(Catalogue, AFreedomHidesNoFaultThatIsToBeCaughtDespiteIt) {
  int tried = 0;
  for (const Fault& fault : all_faults()) {
    if ((fault.despite & lossy_freedoms) == 0) continue;
    const auto subject = subject_with(fault);
    Probe probe(*subject);
    probe.rewind(freedom::gpu | fault.despite);
    EXPECT_THROW(probe.conforms(fault.witness().back()), Failure) << fault.name;
    ++tried;
  }
  EXPECT_GE(tried, 12);
}

}  // namespace
}  // namespace kernlaw
