// Whatever a right kernel gives lies in its interval, and little else does.
#include "any_kernel.hpp"
#include "oracle/intervals/exact_tier.hpp"
#include "random_formula.hpp"
#include "trial.hpp"

namespace kernlaw::oracle::intervals {
namespace {

/// Of the cells of plain trials.
struct Power {
  Accuracy accuracy;
  Index spoiled = 0;
  Index rejected = 0;
};

/// Some hundreds of float32's last places away, or some of a 16-bit type's.
Word spoiled(Word word, Element element) {
  const double off = is_narrow_float(element) ? 8 * float_format(element).ulp_at_one() : 1e-4;
  const double value = float_of(word);
  return word_of(static_cast<float>(nearest_value(value + off * std::max(std::abs(value), 0.1), element)));
}

/// The rounding of a result's ends would hide a rule that lacks one rounding.
void hold_definitions_to_intervals(const AnyKernel& kernel, ExactTier& exact, const Trial& trial,
                                   Index seed) {
  for (std::size_t i = 0; i < kernel.defined().size(); ++i) {
    for (Index cell = 0; cell < kernel.defined()[i].size(); ++cell) {
      const double value = kernel.defined()[i][cell];
      const Interval due = *exact.cell(i, cell);
      ASSERT_TRUE(std::isnan(value) ? due.may_be_nan : due.low <= value && due.high >= value)
          << "cell " << cell << " of " << trial.program.definitions[i].name << " is " << value << ", outside "
          << due.low.nearest() << " to " << due.high.nearest() << "\n"
          << trial.described(seed);
    }
  }
}

void hold_kernels_to_intervals(Draws& draws, const Trial& trial, Index seed, Power& power) {
  ExactTier exact(trial.call, trial.sizes, {trial.element, trial.allowed});
  for (int round = 0; round < 3; ++round) {
    AnyKernel kernel(draws, trial.call, trial.sizes, trial.element, trial.allowed);
    const std::vector<Tensor> answers = kernel.outputs();
    hold_definitions_to_intervals(kernel, exact, trial, seed);
    for (std::size_t i = 0; i < answers.size(); ++i) {
      const Output& output = *trial.model.outputs[i];
      for (Index cell = 0; cell < answers[i].cells.size(); ++cell) {
        const Word answer = answers[i].cells[cell];
        ASSERT_TRUE(output.accepts(cell, answer, trial.allowed))
            << "cell " << cell << " of output " << i << " is " << decimal(answer) << ", and "
            << output.describe_permitted(cell, trial.allowed) << "\n"
            << trial.described(seed);
        if (!trial.is_plain() || !is_finite(answer)) continue;
        ++power.spoiled;
        power.rejected += output.accepts(cell, spoiled(answer, output.element), trial.allowed) ? 0 : 1;
      }
      const WrongCells wrong = output.wrong_cells(answers[i], trial.allowed, Search::list);
      ASSERT_EQ(wrong.positions.size(), 0) << trial.described(seed);
      if (trial.is_plain()) power.accuracy += wrong.accuracy;
    }
  }
  // The true values are an answer too.
  for (const auto& output : trial.model.outputs) EXPECT_NO_THROW(output->confirm()) << trial.described(seed);
}

void expect_power(const Power& power, double share) {
  const auto of = [](Index part, Index all) { return static_cast<double>(part) / static_cast<double>(all); };
  EXPECT_GT(of(power.accuracy.sharp, power.accuracy.cells()), share);
  EXPECT_GT(of(power.rejected, power.spoiled), share);
}

TEST(Intervals, HoldsEveryKernelOfARandomFormula) {
  Power power;
  for (Index seed = 0; seed < scaled(1000) && !HasFailure(); ++seed) {
    Draws draws(seed);
    const Trial trial(draws, operation_of(RandomFormula(draws).text()), {1, 2, 3, 4, 5, 9}, 1500);
    hold_kernels_to_intervals(draws, trial, seed, power);
  }
  expect_power(power, 0.8);
}

TEST(Intervals, HoldsEveryKernelOfAShippedFormula) {
  ASSERT_EQ(shipped_operations().size(), 32);
  Power power;
  for (Index seed = 0; seed < scaled(10) * shipped_operations().size() && !HasFailure(); ++seed) {
    Draws draws(seed);
    const Trial trial(draws, *shipped_operations()[seed % shipped_operations().size()], {1, 2, 3, 4, 9, 33},
                      1500);
    hold_kernels_to_intervals(draws, trial, seed, power);
  }
  expect_power(power, 0.85);
}

}  // namespace
}  // namespace kernlaw::oracle::intervals
