// Every rewrite of a graph, in the order in which they run.
#pragma once

#include "formulas/program.hpp"

namespace kernlaw::formulas {

/// Puts a named product or mask in the place of its name in a sum's term, so that naming it changes nothing.
void inline_terms(Program& program);
/// `where(c, a * b, 0)` becomes `where(c, a, 0) * where(c, b, 0)`, so that a masked product is still a
/// product.
void mask_factors(Program& program);
/// Bounds each `s - max(s)` from above, and each `sum(exp(s - max(s)))` from below. Without these bounds,
/// large scores would let exp overflow and the total be 0, and no cell would be judged.
void bound_softmaxes(Program& program);
/// Makes a value that is added to a sum one of its terms, since a kernel may start its accumulator from it.
void fuse_starts(Program& program);
/// Turns sums into contractions, running sums and scatter-adds.
void recognise_sum_forms(Program& program);
/// Gives a reduction its `mask`, where the terms that a condition on positions masks cannot change the
/// result.
void find_masks(Program& program);
void mark_dead_definitions(Program& program);
/// Sets `is_scale` on each quotient by a number that is only stored, or goes into log2.
void find_scales(Program& program);
/// For a recording: puts a definition that is read once in the place of its name. No interval changes.
void inline_single_reads(Program& program);

/// For each definition, how many nodes read it.
std::vector<int> read_counts(const Program& program);
/// Whether the node reads a definition at bare indices, each over the definition's own axis.
bool is_plain_read(const Program& program, const Definition& reader, const Node& node);
/// A copy of an expression in which index i has become `new_index[i]`.
Node renamed(Node node, const std::vector<std::size_t>& new_index);
/// The indices at which a plain read reads.
std::vector<std::size_t> indices_read(const Node& read);

}  // namespace kernlaw::formulas
