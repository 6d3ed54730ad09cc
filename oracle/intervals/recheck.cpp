// One cell of a large attention depends on too many others for MPFR. So a recheck takes one statement at a
// time, with the fast tier's intervals as operands. If each statement's interval is inside its rule's, the
// result's is inside the definition's.
#include "oracle/intervals/recheck.hpp"

#include <fmt/format.h>

#include <random>

#include "core/text.hpp"
#include "oracle/intervals/exact_tier.hpp"

namespace kernlaw::oracle::intervals {
namespace {

constexpr std::size_t most_rechecks = 16;

/// How many ops the exact tier evaluates for one value of the node, not counting other definitions.
double ops_in(const formulas::Node& node, const formulas::Definition& owner, const formulas::Sizes& sizes) {
  double ops = node.sort == formulas::Sort::position ? 0 : 1;
  for (const formulas::Node& operand : node.operands) ops += ops_in(operand, owner, sizes);
  formulas::for_each_index(node.reduced, [&](std::size_t index) {
    ops *= static_cast<double>(sizes.extents[owner.index_axes[index]]);
  });
  return ops;
}

/// Widens an operand a little, since the fast tier may round differently when it recomputes the cell.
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
              std::uint64_t seed, Index most_ops) {
  const formulas::Program& program = formulas::program_of(*call.operation);
  const auto ops_of = [&](std::size_t i) {
    return ops_in(program.definitions[i].value, program.definitions[i], sizes);
  };
  double wanted = 0;
  for (std::size_t i = 0; i <= sample.definition && i < most_rechecks; ++i)
    wanted += ops_of(sample.definition - i);
  // A call too small to pay for a recheck gets one by chance, so the average cost stays in proportion.
  const double earned = 8 + formulas::work_of(program, sizes) / 4096;
  double credit = std::max(earned, std::min(wanted, 0x1p18));
  std::minstd_rand random(seed);
  if (std::uniform_real_distribution(0.0, credit)(random) > earned) return 0;

  // For each definition, the cell to recheck next, sampled uniformly from its reads so far, and their number.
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
    if (std::isnan(cell.low) || ops_of(cell.definition) > credit ||
        !fast.has_operands_at_hand(cell.definition))
      continue;
    credit -= ops_of(cell.definition);
    ++count;
    if (lies_inside(cell, *one_statement.cell(cell.definition, cell.position))) continue;
    // The operands' margin is a heuristic, so a mismatch counts only if the whole definition confirms it.
    const std::optional<Interval> whole =
        ExactTier(call, sizes, errors).cell(cell.definition, cell.position, most_ops);
    if (!whole || lies_inside(cell, *whole)) continue;
    throw std::logic_error(fmt::format(
        "the fast tier permits {} to {} in cell {} of {}, and the definition does not, for {}", cell.low,
        cell.high, cell.position, program.definitions[cell.definition].name, show(call)));
  }
  return count;
}

}  // namespace kernlaw::oracle::intervals
