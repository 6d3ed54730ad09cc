// A cell of a large attention depends on too much for MPFR. So a recheck takes one statement at a time, with
// the fast tier's intervals as its operands. If each statement is inside its rule, the whole is inside the
// definition.
#include "oracle/intervals/recheck.hpp"

#include <fmt/format.h>

#include <random>

#include "core/text.hpp"
#include "oracle/intervals/exact_tier.hpp"

namespace kernlaw::oracle::intervals {
namespace {

constexpr std::size_t most_rechecks = 16;

/// The steps of the exact tier for one value of the node, given the definitions that it reads.
double steps_in(const formulas::Node& node, const formulas::Definition& owner, const formulas::Sizes& sizes) {
  double steps = node.sort == formulas::Sort::position ? 0 : 1;
  for (const formulas::Node& operand : node.operands) steps += steps_in(operand, owner, sizes);
  formulas::for_each_index(node.reduced, [&](std::size_t index) {
    steps *= static_cast<double>(sizes.extents[owner.index_axes[index]]);
  });
  return steps;
}

/// An operand that is worked out again may differ a little from the one that the sample came from.
Interval with_margin(double low, double high) {
  if (std::isnan(low)) return Interval::everything_or_nan();
  const double margin = std::isfinite(high - low) ? (high - low) / 64 : 0;
  return {low - margin, high + margin};
}

bool lies_inside(const FastCell& cell, const Interval& interval) {
  return interval.low <= cell.low && interval.high >= cell.high;
}

}  // namespace

Index recheck(const Call& call, const formulas::Sizes& sizes, FastTier& fast, const FastCell& sample,
              std::uint64_t seed) {
  const formulas::Program& program = formulas::program_of(*call.operation);
  const auto steps_of = [&](std::size_t i) {
    return steps_in(program.definitions[i].value, program.definitions[i], sizes);
  };
  double wanted = 0;
  for (std::size_t i = 0; i <= sample.definition && i < most_rechecks; ++i)
    wanted += steps_of(sample.definition - i);
  // A call that cannot pay for its recheck gets one by chance, so that a run spends the same share on
  // average.
  const double earned = 8 + formulas::work_of(program, sizes) / 4096;
  double credit = std::max(earned, std::min(wanted, 0x1p18));
  std::minstd_rand random(seed);
  if (std::uniform_real_distribution(0.0, credit)(random) > earned) return 0;

  // By definition: a cell that a recheck has read, and the number of reads from which it was drawn.
  std::map<std::size_t, std::pair<FastCell, Index>> pending{{sample.definition, {sample, 1}}};
  const ErrorModel errors{fast.errors().element, fast.errors().allowed};
  ExactTier one_statement(call, sizes, errors, [&](std::size_t definition, Index position) {
    const auto [low, high] = fast.cell(definition, position);
    auto& [cell, reads] = pending[definition];
    if (random() % ++reads == 0) cell = {definition, position, low, high};
    return with_margin(low, high);
  });
  Index count = 0;
  while (!pending.empty() && count < most_rechecks) {
    const FastCell cell = pending.extract(std::prev(pending.end())).mapped().first;
    if (std::isnan(cell.low) || steps_of(cell.definition) > credit) continue;
    credit -= steps_of(cell.definition);
    ++count;
    if (lies_inside(cell, *one_statement.cell(cell.definition, cell.position))) continue;
    // The margin on the operands is no proof, so only the whole definition can convict.
    if (lies_inside(cell, *ExactTier(call, sizes, errors).cell(cell.definition, cell.position))) continue;
    throw std::logic_error(fmt::format(
        "the fast tier permits {} to {} in cell {} of {}, and the definition does not, for {}", cell.low,
        cell.high, cell.position, program.definitions[cell.definition].name, show(call)));
  }
  return count;
}

}  // namespace kernlaw::oracle::intervals
