#include "oracle/intervals/fast/keeping_plan.hpp"

#include "oracle/intervals/fast/fast_tier.hpp"

namespace kernlaw::oracle::intervals {

using formulas::Node;
using formulas::Op;

/// A definition that a statement reads, and about how often one pass over the statement computes its cells.
struct Reading {
  const Node* read;
  double passes;
};

namespace {

/// In steps on single cells: reading a kept cell, keeping one if memory is no object, and a call of libm.
constexpr double steps_to_read = 3;
constexpr double least_price = 12;
constexpr double steps_in_libm = 12;
/// Past this price, memory is saved only at a great cost in time.
constexpr double highest_price = 1 << 12;
/// Limits on what is computed again under one definition: the depth of the recursion, and the kept sources.
constexpr std::size_t most_depth = 32;
constexpr std::size_t most_sources = 32;

class ReadFinder {
 public:
  ReadFinder(const formulas::Definition& definition, const formulas::Sizes& sizes)
      : definition_(definition), sizes_(sizes) {
    walk(definition.value, first_indices(definition.rank), 1);
  }

  std::vector<Reading> readings;
  double libm_cells = 0;

 private:
  double cells_over(Indices indices) const {
    double cells = 1;
    formulas::for_each_index(indices, [&](std::size_t index) {
      cells *= static_cast<double>(sizes_.extents[definition_.index_axes[index]]);
    });
    return cells;
  }

  /// A cell that is read serves `shared` of the cells that it is broadcast to.
  void walk(const Node& node, Indices scope, double shared) {
    if (info_of(node.op).op_class == formulas::OpClass::library_math) libm_cells += cells_over(node.uses);
    if (node.op == Op::defined) return add(node, std::ceil(cells_over(scope & ~node.uses) / shared));
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      if (node.op == Op::pick && i > 0) {
        readings.push_back({&node.operands[i], HUGE_VAL});
      } else if (node.is_reduction() && i == 0) {
        walk(node.operands[0], scope | node.reduced, node.is_matrix_product() ? product_side : shared);
      } else {
        walk(node.operands[i], scope, shared);
      }
    }
  }

  void add(const Node& read, double passes) {
    const auto is_bare = [](const Node& position) { return position.op == Op::index; };
    const auto is_same_box = [&](const Reading& other) {
      return other.read->which == read.which && std::ranges::all_of(other.read->operands, is_bare) &&
             std::ranges::equal(other.read->operands, read.operands, {}, &Node::which, &Node::which);
    };
    if (std::ranges::all_of(read.operands, is_bare)) {
      if (std::ranges::none_of(readings, is_same_box)) readings.push_back({&read, passes});
      return;
    }
    // The box around the cells that a tile reads holds others too, and with a table of positions, any others.
    const bool has_table = has_node(read, [](const Node& part) { return part.op == Op::stored_position; });
    readings.push_back({&read, has_table ? HUGE_VAL : 4 * passes});
  }

  const formulas::Definition& definition_;
  const formulas::Sizes& sizes_;
};

}  // namespace

struct KeepingPlan::Costs {
  double work = 0;
  std::vector<Reading> readings;
  /// How often its readers, and the judge of an output, would compute it.
  double passes = 0;
};

KeepingPlan::KeepingPlan(const formulas::Program& program, const formulas::Sizes& sizes, double most_cells)
    : steps(program.definitions.size()) {
  std::vector<Costs> costs(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const formulas::Definition& definition = program.definitions[i];
    if (definition.is_dead) continue;
    ReadFinder found(definition, sizes);
    steps[i].cells = static_cast<double>(cell_count(sizes.shape_of(definition)));
    costs[i] = {formulas::work_of(definition, sizes) + steps_in_libm * found.libm_cells,
                std::move(found.readings)};
    for (const Reading& reading : costs[i].readings) costs[reading.read->which].passes += reading.passes;
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    // A reader's tiles are not a reduction's own, so even one reader has parts of it computed twice.
    if (costs[i].passes == 1 && has_node(program.definitions[i].value, &Node::is_reduction))
      costs[i].passes = 2;
  }
  for (const std::size_t output : program.outputs) ++costs[output].passes;

  double best_price = least_price;
  double best_peak = HUGE_VAL;
  for (double price = least_price; price <= highest_price; price *= 2) {
    choose(program, costs, price);
    if (peak_cells <= most_cells) return;
    if (peak_cells < 0.75 * best_peak) std::tie(best_price, best_peak) = std::pair(price, peak_cells);
  }
  choose(program, costs, best_price);
}

/// Keeps each definition for which that saves more than `price` steps a cell. What is not kept adds to the
/// cost of its readers, so a long chain gets a kept definition wherever enough cost has built up.
void KeepingPlan::choose(const formulas::Program& program, const std::vector<Costs>& costs, double price) {
  std::vector<double> total(steps.size());
  std::vector<std::size_t> depth(steps.size());
  kept_cells = work = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (program.definitions[i].is_dead) continue;
    Step& step = steps[i];
    step.sources.clear();
    step.readers = 0;
    total[i] = costs[i].work;
    for (const auto& [read, passes] : costs[i].readings) {
      const Step& operand = steps[read->which];
      if (operand.is_kept) {
        step.sources.push_back(read->which);
        continue;
      }
      step.sources.insert(step.sources.end(), operand.sources.begin(), operand.sources.end());
      total[i] += passes * total[read->which];
      depth[i] = std::max(depth[i], depth[read->which] + 1);
    }
    std::ranges::sort(step.sources);
    step.sources.erase(std::unique(step.sources.begin(), step.sources.end()), step.sources.end());
    const bool is_small = step.cells * price <= 4 * tile_cells * least_price;
    step.is_kept = is_small || costs[i].passes == HUGE_VAL || depth[i] >= most_depth ||
                   step.sources.size() > most_sources ||
                   (costs[i].passes - 1) * (total[i] / step.cells - steps_to_read) > price;
    if (!step.is_kept) continue;
    kept_cells += step.cells;
    work += total[i];
    for (const std::size_t source : step.sources) ++steps[source].readers;
  }
  for (const std::size_t output : program.outputs) {
    if (steps[output].is_kept) {
      ++steps[output].readers;
    } else {
      work += total[output];
      for (const std::size_t source : steps[output].sources) ++steps[source].readers;
    }
  }
  find_peak(program);
}

/// Goes through the outputs as the tier will, and lets go of each definition after its last reader.
void KeepingPlan::find_peak(const formulas::Program& program) {
  std::vector<bool> is_met(steps.size());
  std::vector<std::size_t> reads(steps.size());
  double held = peak_cells = 0;
  const auto finish_reading = [&](std::size_t source) {
    if (++reads[source] == steps[source].readers) held -= steps[source].cells;
  };
  const auto is_new = [&](std::size_t definition) {
    return !is_met[definition] && (is_met[definition] = true);
  };
  for (const std::size_t output : program.outputs) {
    for (const std::size_t definition : missing_for(output, is_new)) {
      peak_cells = std::max(peak_cells, held += steps[definition].cells);
      std::ranges::for_each(steps[definition].sources, finish_reading);
    }
    if (steps[output].is_kept) {
      finish_reading(output);
    } else {
      std::ranges::for_each(steps[output].sources, finish_reading);
    }
  }
}

std::vector<std::size_t> KeepingPlan::missing_for(std::size_t definition,
                                                  const std::function<bool(std::size_t)>& is_new) const {
  std::vector<std::size_t> missing;
  const auto add_sources_of = [&](std::size_t reader) {
    std::ranges::copy_if(steps[reader].sources, std::back_inserter(missing), std::cref(is_new));
  };
  if (!steps[definition].is_kept) {
    add_sources_of(definition);
  } else if (is_new(definition)) {
    missing.push_back(definition);
  }
  for (std::size_t next = 0; next < missing.size();) add_sources_of(missing[next++]);
  std::ranges::sort(missing);
  return missing;
}

}  // namespace kernlaw::oracle::intervals
