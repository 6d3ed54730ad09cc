// A formula whose names, axes and types have been checked. The judge and the generators work from this.
#pragma once

#include <unordered_map>

#include "core/signature.hpp"
#include "formulas/graph/node.hpp"
#include "formulas/syntax/tree.hpp"

namespace kernlaw::formulas {

/// `axis name = extent`.
struct AxisRule {
  std::size_t axis = 0;
  Node extent;
  /// The one factor that no argument shows, if there is one.
  std::optional<std::size_t> hidden;
  std::string text;

  bool depends_on(std::size_t other) const {
    return has_node(extent, [&](const Node& node) { return node.op == Op::extent && node.which == other; });
  }
};

struct Requirement {
  Node condition;
  std::string text;
};

/// What a tensor of integers says about an axis.
enum class Structure : std::uint8_t { none, indices, distinct_indices, offsets, lengths };

struct Reference;

struct Program {
  std::shared_ptr<const Source> source;
  syntax::Formula written;
  /// As it is printed. Two formulas with one text are the same operation.
  std::string text;

  std::vector<Operand> parameters;
  std::vector<Operand> results;
  /// Those of Signature::axes come first, in its order. A fixed axis is named by its extent.
  Axes axes;
  std::size_t parameter_axes = 0;
  /// For each axis, its extent if that is fixed, and otherwise 0.
  std::vector<Index> fixed_extents;
  /// By name: the place of each axis, and of each operand among the parameters and then the results.
  std::unordered_map<std::string, std::size_t> axis_places;
  std::unordered_map<std::string, std::size_t> operand_places;
  /// For each parameter, its axes; and if it is an index structure, which one, and the axis that it is about.
  std::vector<std::vector<std::size_t>> axes_of;
  std::vector<Structure> structures;
  std::vector<std::optional<std::size_t>> indexed_axis;
  std::vector<AxisRule> rules;
  std::vector<Requirement> requirements;

  std::vector<Definition> definitions;
  /// The definition of each of Signature::outputs.
  std::vector<std::size_t> outputs;

  /// If this is set, there are no definitions.
  std::shared_ptr<const Reference> reference;

  const std::string& name() const { return written.name.text; }
  bool is_derived(std::size_t axis) const { return std::ranges::count(rules, axis, &AxisRule::axis) > 0; }

  /// Calls visit(definition, node) for every node that a result depends on.
  template <class Visit>
  void for_each_live_node(Visit visit) const {
    for (const Definition& definition : definitions) {
      if (!definition.is_dead)
        for_each_node(definition.value, [&](const Node& node) { visit(definition, node); });
    }
  }
};

/// A recorded formula is made anew for each call, so it is not printed, and has no Program::text.
enum class Origin : std::uint8_t { written, recorded };

/// Only the parameters, the results, and the rules on their axes. Throws InputError.
Program checked_heading(syntax::Formula written, std::shared_ptr<const Source> source,
                        Origin origin = Origin::written);
/// The graph as it is written, with its types checked. Throws InputError, which points into the source.
Program type_checked(syntax::Formula written, std::shared_ptr<const Source> source,
                     Origin origin = Origin::written);
/// The same after every pass, which is what the judge needs.
Program checked(syntax::Formula written, std::shared_ptr<const Source> source,
                Origin origin = Origin::written);

/// Throws std::logic_error unless the graph is well typed, and reads and binds only what is in scope.
void verify(const Program& program);
/// A line for each definition that is not dead, with every op spelt out. It is for tests and for debugging.
std::string print_graph(const Program& program);

/// The operation must be a formula's.
inline const Program& program_of(const Operation& operation) { return *signature_of(operation).formula; }

}  // namespace kernlaw::formulas
