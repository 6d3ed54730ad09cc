#include "formulas/structures.hpp"

#include <fmt/format.h>

#include "core/layout.hpp"
#include "core/text.hpp"

namespace kernlaw::formulas {
namespace {

Node extent_node(std::size_t axis) { return {.op = Op::extent, .sort = Sort::position, .which = axis}; }

std::string out_of_bounds(const Program& program, std::size_t parameter, const Sizes& sizes) {
  const std::size_t axis = *program.indexed_axis[parameter];
  const auto [least, most] = bounds_of_structure(program, parameter, sizes);
  if (program.structures[parameter] == Structure::lengths)
    return fmt::format("is no length from {} to {}", least, most);
  return fmt::format("is no position along {} = {}", program.axes[axis], sizes.extents[axis]);
}

}  // namespace

void add_requirements_of_structures(Program& program) {
  for (std::size_t i = 0; i < program.parameters.size(); ++i) {
    if (!program.indexed_axis[i]) continue;
    const Operand& parameter = program.parameters[i];
    const Structure structure = program.structures[i];
    const Node extent = extent_node(*program.indexed_axis[i]);
    const std::string& axis = program.axes[extent.which];
    const auto number = [](double value) { return constant(Op::whole, 0, value); };
    const auto require = [&](const Node& less, const Node& more, const std::string& text) {
      program.requirements.push_back(
          {node_of(Op::less_or_equal, 0, less, more), fmt::format("{} (for {})", text, parameter.name)});
    };
    const bool is_index = structure == Structure::indices || structure == Structure::distinct_indices;
    if (const double most = limits_of(*parameter.element).second + (is_index ? 1 : 0);
        most < max_integer_cell)
      require(extent, number(most), fmt::format("{} <= {}", axis, most));
    if (structure == Structure::offsets)
      require(number(2), extent_node(program.axes_of[i][0]), program.axes[program.axes_of[i][0]] + " >= 2");
    if (const double least = parameter.domain->least; structure == Structure::lengths && least > 1)
      require(number(least), extent, fmt::format("{} >= {}", axis, least));
    if (structure != Structure::distinct_indices || parameter.domain->besides || program.axes_of[i].empty())
      continue;
    Node cells = number(1);
    for (const std::size_t own : program.axes_of[i]) cells = node_of(Op::times, 0, cells, extent_node(own));
    require(cells, extent, fmt::format("{} <= {}", join(*parameter.get<Axes>(), " * "), axis));
  }
}

Bounds bounds_of_structure(const Program& program, std::size_t parameter, const Sizes& sizes) {
  const Operand& operand = program.parameters[parameter];
  const auto [type_least, type_most] = limits_of(*operand.element);
  Bounds bounds{static_cast<std::int64_t>(std::max(operand.domain->least, type_least)),
                static_cast<std::int64_t>(std::min(operand.domain->most, type_most))};
  const std::optional<std::size_t> axis = program.indexed_axis[parameter];
  if (!axis) return bounds;
  const Structure structure = program.structures[parameter];
  const auto extent = static_cast<std::int64_t>(sizes.extents[*axis]);
  const bool may_reach_end = structure == Structure::offsets || structure == Structure::lengths;
  return {std::max<std::int64_t>(bounds.least, 0),
          std::min(bounds.most, may_reach_end ? extent : extent - 1)};
}

std::optional<std::string> breach_of_structure(const Program& program, std::size_t parameter,
                                               const Tensor& tensor, const Sizes& sizes) {
  const Structure structure = program.structures[parameter];
  if (structure == Structure::none) return std::nullopt;
  const Operand& operand = program.parameters[parameter];
  const auto [least, most] = bounds_of_structure(program, parameter, sizes);
  std::vector<bool> is_taken(structure == Structure::distinct_indices ? most + 1 : 0);
  for (Index cell = 0; cell < tensor.cells.size(); ++cell) {
    const Word word = tensor.cells[cell];
    if (word == operand.domain->besides) continue;
    const double value = float_of(word);
    const auto but = [&](const std::string& fault) {
      return fmt::format("{}{} is {}, which {}", operand.shown_name(),
                         tensor.shape.empty() ? "" : show(coordinates(cell, tensor.shape)),
                         show_word(word, Element::int64), fault);
    };
    if (!(value >= static_cast<double>(least) && value <= static_cast<double>(most)))
      return but(out_of_bounds(program, parameter, sizes));
    if (structure == Structure::distinct_indices) {
      if (is_taken[static_cast<Index>(value)])
        return but("an earlier cell is too, and they must be distinct");
      is_taken[static_cast<Index>(value)] = true;
    }
    if (structure != Structure::offsets) continue;
    if (cell == 0 && value != 0) return but("should be 0, as the first of offsets");
    if (cell > 0 && value < float_of(tensor.cells[cell - 1])) return but("is less than the offset before it");
    if (cell + 1 == tensor.cells.size() && value != static_cast<double>(most))
      return but(fmt::format("should be {} = {}, as the last of offsets",
                             program.axes[*program.indexed_axis[parameter]], most));
  }
  return std::nullopt;
}

void mend_structure(const Program& program, std::size_t parameter, Tensor& tensor, const Sizes& sizes) {
  const auto [least, most] = bounds_of_structure(program, parameter, sizes);
  const std::optional<Word> besides = program.parameters[parameter].domain->besides;
  const Structure structure = program.structures[parameter];
  std::vector<bool> is_taken(structure == Structure::distinct_indices ? most + 1 : 0);
  Index first_free = 0;
  std::int64_t previous = 0;
  for (Word& cell : tensor.cells) {
    if (cell == besides) continue;
    std::int64_t value = std::max(least, std::min(static_cast<std::int64_t>(float_of(cell)), most));
    if (structure == Structure::offsets) {
      const bool is_last = &cell == &tensor.cells.back();
      previous = value = &cell == tensor.cells.data() ? 0 : is_last ? most : std::max(value, previous);
    }
    if (structure == Structure::distinct_indices) {
      while (first_free < is_taken.size() && is_taken[first_free]) ++first_free;
      if (first_free == is_taken.size()) {
        cell = besides.value_or(cell);
        continue;
      }
      if (is_taken[value]) value = static_cast<std::int64_t>(first_free);
      is_taken[value] = true;
    }
    cell = word_of_integer(value);
  }
}

std::int64_t segment_at(const Tensor& offsets, double position) {
  const std::span inner = std::span(offsets.cells).subspan(1, offsets.cells.size() - 2);
  return std::ranges::upper_bound(inner, position, {}, [](Word word) { return double{float_of(word)}; }) -
         inner.begin();
}

}  // namespace kernlaw::formulas
