#include "oracle/intervals/formula_forks.hpp"

#include <map>

#include "oracle/cores.hpp"
#include "oracle/intervals/screening.hpp"

namespace kernlaw::oracle::intervals {
namespace {

using formulas::Node;
using formulas::Op;

/// How many results depend on the definition.
Index results_that_read(const formulas::Program& program, std::size_t definition) {
  std::vector<bool> reads(program.definitions.size());
  reads[definition] = true;
  for (std::size_t i = definition + 1; i < reads.size(); ++i) {
    reads[i] = has_node(program.definitions[i].value,
                        [&](const Node& node) { return node.op == Op::defined && reads[node.which]; });
  }
  return std::ranges::count_if(program.outputs, [&](std::size_t output) { return reads[output]; });
}

bool are_neighbours(const Node& node, double low, double high) {
  if (node.op != Op::quantise || is_integer(*node.element)) return high - low == 1;
  const auto code = [&](double value) {
    return bits_from_word(word_of(static_cast<float>(value)), *node.element);
  };
  return low < high && std::isfinite(high - low) &&
         (code(low) + 1 == code(high) || code(high) + 1 == code(low));
}

/// A `floor`, a `round` or a conversion in a statement. Each of its cells that has just two values is a fork.
class RoundingStep {
 public:
  RoundingStep(const Tiers& tiers, std::size_t definition, const Node& node,
               const std::vector<Tensor>& answers, Freedoms allowed)
      : tiers_(tiers), node_(node), answers_(answers), errors_{tiers.element, allowed, outer_scale} {
    const Shape shape = tiers.sizes.shape_of(tiers.program.definitions[definition]);
    Box whole;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) whole[axis].count = shape[axis];
    strides_ = strides_over(whole, node.uses);
    const UsingEveryCore one_core(1);  // This hook is not safe on several threads.
    with_hook([&](Index cell, double&, double&) {
      numbers_.emplace(cell, numbers_.size());
    }).for_each_tile_of(definition, [](Index, const Box&, IntervalArray&) {});
  }

  void add_forks(std::vector<Fork>& forks) const {
    if (numbers_.empty()) return;
    std::array<Results, 2> ways;
    for (const std::size_t way : {0, 1}) {
      ways[way] = results_if([way](Index) { return way; });
      bool fits = true;
      for_each_cell(ways[way], ways[way],
                    [&](const ForkedCell& cell, Index) { fits = fits && cell.fits(0, answers_); });
      if (fits) return;
    }
    // Each bit of a fork's number chooses its way in one pass, and the other way in another. So a cell that
    // depends on one fork spells that number, and one that depends on several fails in some pair of passes.
    std::map<std::pair<std::size_t, Index>, std::pair<ForkedCell, Index>> spelt;
    for_each_cell(ways[0], ways[1], [&](const ForkedCell& cell, Index place) {
      if (range_at(ways[0], cell.output, place) != range_at(ways[1], cell.output, place))
        spelt[{cell.output, place}] = {cell, 0};
    });
    for (Index bit = 1; bit < numbers_.size(); bit *= 2) {
      const Results set = results_if([bit](Index number) { return (number & bit) != 0; });
      const Results clear = results_if([bit](Index number) { return (number & bit) == 0; });
      for (auto entry = spelt.begin(); entry != spelt.end();) {
        const auto range = [&](const Results& results) {
          return range_at(results, entry->first.first, entry->first.second);
        };
        const bool has_bit = range(set) == range(ways[1]);
        entry->second.second |= has_bit ? bit : 0;
        const bool is_spelt =
            range(set) == range(ways[has_bit ? 1 : 0]) && range(clear) == range(ways[has_bit ? 0 : 1]);
        entry = is_spelt ? std::next(entry) : spelt.erase(entry);
      }
    }
    std::map<Index, Fork> by_number;
    for (const auto& [place, cell] : spelt) by_number[cell.second].push_back(cell.first);
    for (auto& [number, fork] : by_number) forks.push_back(std::move(fork));
  }

 private:
  /// The lower and the upper ends of each result.
  using Results = std::vector<std::array<Tensor, 2>>;

  static std::pair<float, float> range_at(const Results& results, std::size_t output, Index place) {
    return {float_of(results[output][0].cells[place]), float_of(results[output][1].cells[place])};
  }

  /// Calls visit(cell, its place in the formula's result), which has both halves of a pair.
  template <class Visit>
  void for_each_cell(const Results& first, const Results& second, const Visit& visit) const {
    for (std::size_t output = 0; output < first.size(); ++output) {
      const bool is_paired = is_pair(answers_[output].element);
      for (Index place = 0; place < first[output][0].cells.size(); ++place) {
        const auto [low, high] = range_at(first, output, place);
        const auto [other_low, other_high] = range_at(second, output, place);
        visit(ForkedCell{.output = output,
                         .position = is_paired ? place / 2 : place,
                         .ranges = {{{low, high}, {other_low, other_high}}},
                         .half = is_paired ? std::optional(place % 2) : std::nullopt},
              place);
      }
    }
  }

  /// A tier that calls at_fork(the step's cell, its lower end, its upper end), which may move them.
  FastTier with_hook(std::function<void(Index, double&, double&)> at_fork) const {
    FastTier tier(tiers_.call, tiers_.sizes, errors_, SumBound::worst_case);
    tier.set_hook([this, at_fork = std::move(at_fork)](FastTier&, const Node& node, FastTier::Scope& scope,
                                                       IntervalArray& array) {
      if (&node != &node_ || array.is_points()) return;
      array = spread(std::move(array), node.uses, scope.box);
      Index first = 0;
      formulas::for_each_index(node.uses,
                               [&](std::size_t index) { first += scope.box[index].first * strides_[index]; });
      const std::vector<Index> offsets = offsets_over(scope.box, node.uses, strides_);
      for (Index i = 0; i < array.cells; ++i) {
        if (are_neighbours(node, array.ends.low[i], array.ends.high[i]))
          at_fork(first + offsets[i], array.ends.low[i], array.ends.high[i]);
      }
    });
    return tier;
  }

  Results results_if(const std::function<bool(Index number)>& goes_up) const {
    FastTier tier = with_hook([&](Index cell, double& low, double& high) {
      if (const auto found = numbers_.find(cell); found != numbers_.end())
        low = high = goes_up(found->second) ? high : low;
    });
    Results results;
    for (const std::size_t definition : tiers_.program.outputs) {
      const Element element = answers_[results.size()].element;
      results.push_back(ends_of(tier, definition,
                                tiers_.sizes.shape_of(tiers_.program.definitions[definition]),
                                is_pair(element) ? paired_dtype : element));
    }
    return results;
  }

  const Tiers& tiers_;
  const Node& node_;
  const std::vector<Tensor>& answers_;
  const ErrorModel errors_;
  IndexStrides strides_{};
  /// The number of each fork, by its cell of the step.
  std::map<Index, Index> numbers_;
};

}  // namespace

std::vector<Fork> forks_of(const Tiers& tiers, const std::vector<Tensor>& answers, Freedoms allowed) {
  const auto is_codes = [](const Tensor& answer) { return is_quantised(answer.element); };
  if (answers.size() < 2 || std::ranges::none_of(answers, is_codes) || has_stray_nan(tiers.call)) return {};
  const fast::DefaultFloatMode float_mode;
  std::vector<Fork> forks;
  for (std::size_t i = 0; i < tiers.program.definitions.size(); ++i) {
    const formulas::Definition& definition = tiers.program.definitions[i];
    if (definition.is_dead) continue;
    for_each_node(definition.value, [&](const Node& node) {
      const bool rounds = node.op == Op::floor || node.op == Op::round || node.op == Op::quantise;
      if (rounds && (node.uses & ~first_indices(definition.rank)) == 0 &&
          results_that_read(tiers.program, i) > 1)
        RoundingStep(tiers, i, node, answers, allowed).add_forks(forks);
    });
  }
  return forks;
}

}  // namespace kernlaw::oracle::intervals
