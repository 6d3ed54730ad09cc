// What a user's reference did on one call. The Python package records it, and the oracle judges by it.
#pragma once

#include "core/signature.hpp"
#include "kernlaw/oracle.hpp"
#include "oracle/forks.hpp"

namespace kernlaw::oracle {

/// An output that holds the indices of an argmax, a top-k or a sort.
struct Selection {
  std::size_t output = 0;
  /// Bounds on the cells that are chosen among, as [rows, n]. They are negated if the least comes first.
  Tensor low;
  Tensor high;
  /// How many are chosen from each row, and whether they must come in the order of their ranks.
  Index count = 1;
  bool is_sorted = true;
  /// For each cell of the output: its row times `count`, plus its rank.
  Tensor places;
};

struct Recording {
  /// For each output: the reference's own answer, and that of its float64 run as a float32 tensor.
  std::vector<Tensor> own;
  /// The true value is NaN where a cell depends on a choice that is open.
  std::vector<Tensor> truth;
  /// For each output, whether only the own answer is right, but for those cells.
  std::vector<bool> is_exact;
  std::vector<Selection> selections;
  std::vector<Fork> forks;
  /// The coarsest 16-bit type among the arguments and results, or else float32.
  Element working = Element::float32;
  /// False if an input is NaN, or if an infinite input or constant may be why a true value is not finite.
  bool has_finite_inputs = true;
  /// Of `tf32`, `half-flush`, `approx-tanh` and `fp8-sums`, those that act on some op that the reference
  /// called.
  Freedoms op_freedoms = freedom::none;
  /// A call of the formula that the reference's steps make. It is absent if some step has no rule. A
  /// statement may end in a comment that names its line of the reference.
  std::optional<Call> graph;
  /// The operation of `graph`, which is in no registry.
  std::shared_ptr<const Operation> operation;

  const Selection* selection_in(std::size_t output) const {
    const auto found = std::ranges::find(selections, output, &Selection::output);
    return found == selections.end() ? nullptr : &*found;
  }
  /// The results of `graph` are the outputs of which this holds, in their order.
  bool needs_graph(std::size_t output) const {
    return !is_exact[output] && selection_in(output) == nullptr && !own[output].cells.empty();
  }
};

}  // namespace kernlaw::oracle
