#include "formulas/sizes.hpp"

#include <fmt/format.h>

#include "core/dtype.hpp"
#include "core/layout.hpp"
#include "core/operations.hpp"
#include "core/room.hpp"
#include "core/text.hpp"
#include "formulas/reference.hpp"
#include "formulas/structures.hpp"

namespace kernlaw::formulas {
namespace {

/// Blocked vector code makes a multiply-add of a matrix product this much cheaper than any other step.
constexpr double products_in_a_step = 12;
constexpr double steps_in_a_running_cell = 12;

Index as_extent(std::optional<std::int64_t> value) {
  return value && *value >= 1 && *value <= std::int64_t{max_index} ? *value : 0;
}

std::string sizes_in_words(const Program& program, const Node& node, const Sizes& sizes) {
  std::vector<std::string> parts;
  for_each_node(node, [&](const Node& name) {
    std::string part;
    if (name.op == Op::integer)
      part = fmt::format("{} = {}", program.parameters[name.which].name, sizes.integers[name.which]);
    if (name.op == Op::extent && sizes.extents[name.which] != 0)
      part = fmt::format("{} = {}", program.axes[name.which], sizes.extents[name.which]);
    if (!part.empty() && std::ranges::count(parts, part) == 0) parts.push_back(part);
  });
  return parts.empty() ? "" : ", with " + join(parts, " and ");
}

std::optional<std::string> read_extents(const Program& program, const Call& call, Sizes& sizes) {
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (const auto* integer = std::get_if<Index>(&call.arguments[i])) sizes.integers[i] = *integer;
    const auto* tensor = std::get_if<Tensor>(&call.arguments[i]);
    if (tensor == nullptr) continue;
    const std::vector<std::size_t>& axes = program.axes_of[i];
    const auto but = [&](const std::string& fact) {
      const Operand& parameter = program.parameters[i];
      return fmt::format("{}[{}] has shape {}, but {}", parameter.name, join(*parameter.get<Axes>(), ", "),
                         show(tensor->shape), fact);
    };
    if (tensor->shape.size() != axes.size()) return but("it has " + counted(axes.size(), "axis", "axes"));
    for (std::size_t place = 0; place < axes.size(); ++place) {
      Index& extent = sizes.extents[axes[place]];
      if (tensor->shape[place] == 0) return but("every extent of a formula is at least 1");
      if (program.fixed_extents[axes[place]] != 0 && extent != tensor->shape[place])
        return but(fmt::format("the extent of its axis {} is fixed at {}", place, extent));
      if (extent != 0 && extent != tensor->shape[place])
        return but(fmt::format("{} is already {}", program.axes[axes[place]], extent));
      extent = tensor->shape[place];
    }
  }
  return std::nullopt;
}

std::optional<std::string> apply_rules(const Program& program, Sizes& sizes) {
  for (const AxisRule& rule : program.rules) {
    Index& extent = sizes.extents[rule.axis];
    if (const Index others = rule.hidden ? extent_without(rule, *rule.hidden, sizes) : 0;
        others != 0 && extent % others == 0)
      sizes.extents[*rule.hidden] = extent / others;
    const Index due = as_extent(value_of(rule.extent, sizes));
    if (due == 0 || (extent != 0 && extent != due)) {
      return fmt::format("{} gives {}{}", rule.text,
                         extent == 0 ? "no extent" : fmt::format("no extent of {}", extent),
                         sizes_in_words(program, rule.extent, sizes));
    }
    extent = due;
  }
  for (const Requirement& requirement : program.requirements) {
    if (value_of(requirement.condition, sizes) != 1)
      return fmt::format("{} does not hold{}", requirement.text,
                         sizes_in_words(program, requirement.condition, sizes));
  }
  return std::nullopt;
}

/// Of the cells that a read of a tensor of integers may meet.
Bounds range_of_stored(const Node& read, const Call& call, const Sizes& sizes,
                       const std::function<Bounds(std::size_t)>& of_index) {
  constexpr Index most_scanned_cells = 256;
  const auto& tensor = std::get<Tensor>(call.arguments[read.which]);
  Shape first;
  Shape box;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const auto [least, most] = range_of(read.operands[axis], call, sizes, of_index);
    const auto last = static_cast<std::int64_t>(tensor.shape[axis]) - 1;
    first.push_back(std::clamp<std::int64_t>(least, 0, last));
    box.push_back(std::clamp<std::int64_t>(most, 0, last) + 1 - first.back());
  }
  constexpr auto limit = static_cast<std::int64_t>(max_integer_cell);
  if (cell_count(box) > most_scanned_cells) return {-limit, limit};
  Bounds found{limit, -limit};
  Shape at = Shape::filled(box.size(), 0);
  do {
    Index position = 0;
    for (std::size_t axis = 0; axis < box.size(); ++axis)
      position = position * tensor.shape[axis] + first[axis] + at[axis];
    const auto value = static_cast<std::int64_t>(float_of(tensor.cells[position]));
    found = {std::min(found.least, value), std::max(found.most, value)};
  } while (advance(at, box));
  return found;
}

double cells_over(Indices indices, const Definition& definition, const Sizes& sizes) {
  double cells = 1;
  for_each_index(indices, [&](std::size_t index) {
    cells *= static_cast<double>(sizes.extents[definition.index_axes[index]]);
  });
  return cells;
}

double work_in(const Node& node, const Definition& definition, const Sizes& sizes) {
  if (node.op == Op::running_sum) {
    const Node& term = node.operands[0].operands[1];
    const double passes = 1 + cells_over(node.running_end().uses, definition, sizes) / (2 * running_cells);
    return steps_in_a_running_cell * cells_over(node.uses, definition, sizes) +
           passes *
               (work_in(term, definition, sizes) + cells_over(term.uses | node.reduced, definition, sizes)) +
           (node.operands.size() > 1 ? work_in(node.operands[1], definition, sizes) : 0);
  }
  if (node.op == Op::scatter_add) {
    // Each term is worked out once, at its destination.
    Sizes at_one_cell = sizes;
    const std::size_t index = landing_of(node).operands[1].which;
    Definition narrowed{.index_axes = definition.index_axes};
    narrowed.index_axes[index] = at_one_cell.extents.size();
    at_one_cell.extents.push_back(1);
    return 4 * cells_over(node.uses, definition, sizes) + work_in(node.operands[0], narrowed, at_one_cell) +
           (node.operands.size() > 1 ? work_in(node.operands[1], definition, sizes) : 0);
  }
  double work = cells_over(node.uses | node.reduced, definition, sizes);
  if (node.op == Op::contraction)
    work = work / products_in_a_step + 4 * cells_over(node.uses, definition, sizes);
  for (const Node& operand : node.operands) {
    if (node.op == Op::contraction && &operand == node.operands.data()) {
      for (const Node& factor : operand.operands) work += work_in(factor, definition, sizes);
    } else if (operand.op != Op::index) {
      work += work_in(operand, definition, sizes);
    }
  }
  return work;
}

double work_in(const Outline& outline, const Sizes& sizes) {
  double work = 0;
  for (const WorkTerm& term : outline.work) {
    double steps = term.steps;
    for (const std::size_t axis : term.axes) steps *= static_cast<double>(sizes.extents[axis]);
    work += steps;
  }
  return work;
}

}  // namespace

Shape Sizes::shape_of(std::span<const std::size_t> axes) const {
  Shape shape;
  for (const std::size_t axis : axes) shape.push_back(extents[axis]);
  return shape;
}

std::optional<std::int64_t> combined(Op op, std::int64_t a, std::int64_t b) {
  __int128_t result = 0;
  if (op == Op::quotient || op == Op::remainder) {
    if (b == 0) return std::nullopt;
    // Toward minus infinity, as in Python.
    const std::int64_t quotient = a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    return op == Op::quotient ? quotient : a - quotient * b;
  }
  if (op == Op::plus) result = a + b;
  if (op == Op::minus) result = a - b;
  if (op == Op::times) result = __int128_t{a} * b;
  if (result <= -position_limit || result >= position_limit) return std::nullopt;
  return static_cast<std::int64_t>(result);
}

std::optional<std::int64_t> value_of(const Node& node, const Sizes& sizes) {
  if (node.op == Op::whole || node.op == Op::truth) return static_cast<std::int64_t>(node.number);
  if (node.op == Op::extent) return sizes.extents[node.which];
  if (node.op == Op::integer || node.op == Op::flag) return sizes.integers[node.which];
  const std::optional<std::int64_t> a = value_of(node.operands[0], sizes);
  if (!a) return std::nullopt;
  if (node.op == Op::where) return value_of(node.operands[*a != 0 ? 1 : 2], sizes);
  const std::optional<std::int64_t> b = value_of(node.operands[1], sizes);
  if (!b) return std::nullopt;
  if (node.op == Op::less) return *a < *b;
  if (node.op == Op::less_or_equal) return *a <= *b;
  if (node.op == Op::equal) return *a == *b;
  return combined(node.op, *a, *b);
}

Bounds range_of(const Node& node, const Call& call, const Sizes& sizes,
                const std::function<Bounds(std::size_t)>& of_index) {
  if (node.op == Op::index) return of_index(node.which);
  if (node.op == Op::stored_position) return range_of_stored(node, call, sizes, of_index);
  if (node.operands.empty()) return {*value_of(node, sizes), *value_of(node, sizes)};
  const Bounds a = range_of(node.operands[0], call, sizes, of_index);
  if (node.op == Op::segment) {
    const auto& offsets = std::get<Tensor>(call.arguments[node.which]);
    return {segment_at(offsets, static_cast<double>(a.least)),
            segment_at(offsets, static_cast<double>(a.most))};
  }
  const Bounds b = range_of(node.operands[1], call, sizes, of_index);
  if (node.op == Op::plus) return {a.least + b.least, a.most + b.most};
  if (node.op == Op::minus) return {a.least - b.most, a.most - b.least};
  if (node.op == Op::less) return {a.most < b.least, a.least < b.most};
  if (node.op == Op::less_or_equal) return {a.most <= b.least, a.least <= b.most};
  if (node.op != Op::where)
    return {a.most <= b.least && b.most <= a.least, a.least <= b.most && b.least <= a.most};
  const Bounds c = range_of(node.operands[2], call, sizes, of_index);
  return a.least == 1 ? b : a.most == 0 ? c : Bounds{std::min(b.least, c.least), std::max(b.most, c.most)};
}

Index extent_without(const AxisRule& rule, std::size_t axis, Sizes sizes) {
  sizes.extents[axis] = 1;
  return as_extent(value_of(rule.extent, sizes));
}

bool derive(const Program& program, Sizes& sizes) {
  for (std::size_t axis = program.parameter_axes; axis < program.axes.size(); ++axis) {
    if (program.fixed_extents[axis] != 0) sizes.extents[axis] = program.fixed_extents[axis];
  }
  bool holds = true;
  for (const AxisRule& rule : program.rules) {
    const Index extent = as_extent(value_of(rule.extent, sizes));
    holds = holds && extent != 0;
    sizes.extents[rule.axis] = std::max<Index>(extent, 1);
  }
  return holds && std::ranges::all_of(program.requirements, [&](const Requirement& requirement) {
           return value_of(requirement.condition, sizes) == 1;
         });
}

void solve_hidden(const Program& program, Sizes& sizes) {
  for (const AxisRule& rule : program.rules) {
    if (!rule.hidden) continue;
    const Index others = std::max<Index>(1, extent_without(rule, *rule.hidden, sizes));
    sizes.extents[*rule.hidden] = std::max<Index>(1, sizes.extents[rule.axis] / others);
  }
}

std::vector<Index> pick_starts(const Program& program, const Node& pick, const Sizes& sizes) {
  std::vector<Index> starts{0};
  for (const Node& source : std::span(pick.operands).subspan(1)) {
    const Index cells = cell_count(sizes.shape_of(program.definitions[source.which]));
    // No position reaches the limit, so the cells past it can be left out.
    starts.push_back(starts.back() + std::min<Index>(cells, position_limit - starts.back()));
  }
  return starts;
}

std::variant<Sizes, Misfit> sizes_of(const Call& call) {
  const Program& program = program_of(*call.operation);
  Sizes sizes{program.fixed_extents, std::vector<Index>(program.parameters.size())};
  if (auto cause = read_extents(program, call, sizes))
    return Misfit{Refusal::shape_mismatch, std::move(*cause)};
  if (auto cause = apply_rules(program, sizes)) return Misfit{Refusal::shape_mismatch, std::move(*cause)};
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const auto* tensor = std::get_if<Tensor>(&call.arguments[i]);
    if (auto cause = tensor != nullptr ? breach_of_structure(program, i, *tensor, sizes) : std::nullopt)
      return Misfit{Refusal::out_of_range, std::move(*cause)};
  }
  return sizes;
}

double work_of(const Program& program, const Sizes& sizes) {
  if (program.reference) return work_in(program.reference->outline, sizes);
  double work = 0;
  for (const Definition& definition : program.definitions) {
    if (!definition.is_dead) work += work_of(definition, sizes);
  }
  return work;
}

double work_of(const Definition& definition, const Sizes& sizes) {
  return work_in(definition.value, definition, sizes) +
         static_cast<double>(cell_count(sizes.shape_of(definition)));
}

void require_judgeable(const Call& call) {
  if (!is_formula(*call.operation)) return;
  const Program& program = program_of(*call.operation);
  const std::variant<Sizes, Misfit> found = sizes_of(call);
  const auto* sizes = std::get_if<Sizes>(&found);
  if (sizes == nullptr) return;
  require_room(most_cells_in(program, *sizes), "a result");
  if (const double work = work_of(program, *sizes); work > most_work_in_a_call)
    throw InputError(fmt::format("judging it would take {:.3g} steps, and the limit is 2^37", work));
}

Index multiply_adds_like(const Program& program, const Sizes& sizes) {
  return static_cast<Index>(std::min(products_in_a_step * work_of(program, sizes), 0x1p62));
}

std::vector<std::vector<std::size_t>> matrix_products(const Program& program) {
  if (program.reference) return program.reference->outline.products;
  std::vector<std::vector<std::size_t>> products;
  program.for_each_live_node([&](const Definition& definition, const Node& node) {
    if (!node.is_matrix_product()) return;
    const auto axes_among = [&](Indices indices) {
      std::vector<std::size_t> axes;
      for_each_index(indices, [&](std::size_t index) {
        if (definition.index_axes[index] < program.parameter_axes)
          axes.push_back(definition.index_axes[index]);
      });
      return axes;
    };
    const auto rows = axes_among(node.side(0));
    const auto terms = axes_among(node.reduced);
    const auto columns = axes_among(node.side(1));
    if (rows.empty() || terms.empty() || columns.empty()) return;
    const std::vector sides{rows.back(), terms.front(), columns.back()};
    const auto is_alike = [&](const auto& other) { return std::ranges::is_permutation(sides, other); };
    if (std::ranges::none_of(products, is_alike)) products.push_back(sides);
  });
  return products;
}

Index most_cells_in(const Program& program, const Sizes& sizes) {
  Index most = 0;
  for (const std::vector<std::size_t>& axes : program.axes_of)
    most = std::max(most, cell_count(sizes.shape_of(axes)));
  for (const std::size_t output : program.outputs)
    most = std::max(most, cell_count(sizes.shape_of(program.definitions[output])));
  return most;
}

Index longest_reduction(const Program& program, const Sizes& sizes) {
  // A reference may reduce any axis.
  if (program.reference) return sizes.extents.empty() ? 0 : std::ranges::max(sizes.extents);
  double longest = 0;
  program.for_each_live_node([&](const Definition& definition, const Node& node) {
    if (node.is_reduction()) longest = std::max(longest, cells_over(node.reduced, definition, sizes));
  });
  return static_cast<Index>(std::min(longest, 0x1p62));
}

}  // namespace kernlaw::formulas
