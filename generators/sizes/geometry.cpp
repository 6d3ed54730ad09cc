#include "generators/sizes/geometry.hpp"

#include <numeric>

#include "core/fixed_axes.hpp"
#include "core/layout.hpp"
#include "formulas/batch.hpp"
#include "formulas/sizes.hpp"

namespace kernlaw::gen {
namespace {

/// Vector units make a multiply-add this much cheaper than moving a cell in and out of a subject.
constexpr Index multiply_adds_in_a_cell = 64;
/// A repeated cell is only copied and compared. Its multiply-adds cost nothing but the kernel's own time.
constexpr Index repeats_in_a_cell = 8;
constexpr Index repeated_multiply_adds_in_a_cell = 1024;

}  // namespace

Index volume(const Extents& extents) {
  return std::accumulate(extents.begin(), extents.end(), Index{1}, [](Index cells, Index extent) {
    return cell_count({cells, extent});
  });
}

AxisList independent_axes(const Operation& operation) {
  const Signature& signature = signature_of(operation);
  const formulas::Program* formula = signature.formula.get();
  const auto is_independent = [&](std::size_t axis) {
    if (formula == nullptr)
      return &operation == &op::bmm &&
             std::ranges::count(*signature.outputs[0].get<Axes>(), signature.axes[axis]) > 0;
    const auto is_its_extent = [&](const formulas::Node& node) {
      return node.op == formulas::Op::extent && node.which == axis;
    };
    const auto speaks_of_it = [&](const formulas::Requirement& requirement) {
      return formulas::has_node(requirement.condition, is_its_extent);
    };
    return !formula->reference && std::ranges::none_of(formula->requirements, speaks_of_it) &&
           std::ranges::count(formulas::outputs_batched_over(*formula, axis), false) == 0;
  };
  AxisList axes;
  for (std::size_t axis = 0; axis < std::min<std::size_t>(signature.axes.size(), UINT8_MAX); ++axis) {
    if (is_independent(axis)) axes.push_back(axis);
  }
  return axes;
}

Geometry::Geometry(const Operation& operation) : independent_(independent_axes(operation)) {
  const Signature& signature = signature_of(operation);
  formula_ = signature.formula.get();
  if (signature.axes.empty()) return;
  names_ = signature.axes;
  sources_.resize(names_.size());
  const auto place_of = [&](const std::string& axis) -> std::size_t {
    return std::ranges::find(names_, axis) - names_.begin();
  };
  const auto add = [&](const Axes& axes) {
    AxisList& places = tensors_.emplace_back();
    Index& fixed = fixed_cells_.emplace_back(1);
    for (const std::string& axis : axes) {
      if (place_of(axis) < names_.size()) places.push_back(place_of(axis));
      fixed = cell_count({fixed, std::max<Index>(fixed_extent(axis), 1)});
    }
  };
  for (std::size_t i = 0; i < signature.parameters.size(); ++i) {
    const Axes* axes = signature.parameters[i].get<Axes>();
    if (axes == nullptr) continue;
    add(*axes);
    for (std::size_t axis = 0; axis < axes->size(); ++axis) {
      if (const std::size_t place = place_of((*axes)[axis]); place < names_.size())
        sources_[place] = {i, axis};
    }
  }
  for (const Operand& output : signature.outputs) {
    if (!output.is_in_place() && output.get<Axes>() != nullptr) add(*output.get<Axes>());
  }
  find_products();
}

void Geometry::find_products() {
  if (is_formula()) {
    products_ = formulas::matrix_products(*formula_);
    return;
  }
  AxisList sides;
  for (std::size_t axis = 0; axis < names_.size(); ++axis) {
    const auto lacks_it = [&](const AxisList& axes) { return std::ranges::count(axes, axis) == 0; };
    if (std::ranges::any_of(tensors_, lacks_it)) sides.push_back(axis);
  }
  const auto has_all = [&](const AxisList& axes) { return axes.size() >= names_.size(); };
  if (sides.size() >= 3 && std::ranges::none_of(tensors_, has_all)) products_.push_back(sides);
}

Extents Geometry::extents_of(const Call& call) const {
  Extents extents;
  for (const auto& [argument, axis] : sources_) {
    const Shape& shape = std::get<Tensor>(call.arguments[argument]).shape;
    extents.push_back(axis < shape.size() ? shape[axis] : 0);
  }
  for (const Repeat& repeat : call.arrangement.repeats) extents[repeat.axis] = repeat.extent;
  if (has_named_axes()) return extents;
  std::optional<Index> most;
  const auto consider = [&](const Shape& shape) {
    if (most && cell_count(shape) <= *most) return;
    most = cell_count(shape);
    extents.assign(shape.begin(), shape.end());
  };
  for_each_tensor(call, [&](const Tensor& tensor, bool) { consider(tensor.shape); });
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (call.operation->parameters[i].kind == Kind::shape) consider(std::get<Shape>(call.arguments[i]));
  }
  return extents;
}

Extents Geometry::by_name(const Extents& extents) const {
  if (has_named_axes()) return extents;
  const std::size_t rank = extents.size();
  return {rank > 1 ? extents[0] : 0, rank > 2 ? *std::max_element(extents.begin() + 1, extents.end() - 1) : 0,
          rank > 0 ? extents.back() : 0};
}

Index Geometry::fixed_cells(const AxisList& axes) const {
  Index most = 1;
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    if (tensors_[i] == axes) most = std::max(most, fixed_cells_[i]);
  }
  return most;
}

Index Geometry::cells(const Extents& extents) const {
  if (!has_named_axes()) return volume(extents);
  Index most = 0;
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    Shape shape;
    for (const std::size_t place : tensors_[i]) shape.push_back(extents[place]);
    most = std::max(most, cell_count({cell_count(shape), fixed_cells_[i]}));
  }
  return most;
}

Index Geometry::steps(const Extents& extents) const {
  if (formula_ == nullptr || !has_named_axes()) return volume(extents);
  formulas::Sizes sizes{std::vector<Index>(formula_->axes.size(), 1), {}};
  std::ranges::copy(extents, sizes.extents.begin());
  for (const Operand& parameter : formula_->parameters) sizes.integers.push_back(parameter.range().least);
  formulas::solve_hidden(*formula_, sizes);
  formulas::derive(*formula_, sizes);
  return formulas::multiply_adds_like(*formula_, sizes);
}

Index Geometry::cost(const Extents& extents) const {
  return std::max(cells(extents), steps(extents) / multiply_adds_in_a_cell);
}

Extents Geometry::corner_of(const Extents& extents) const {
  const auto cut_to = [&](Index distinct) {
    Extents corner = extents;
    for (const std::size_t axis : independent_) corner[axis] = std::min(corner[axis], distinct);
    return corner;
  };
  Extents corner = cut_to(7);
  return cells(corner) <= Index{1} << 16 ? corner : cut_to(3);
}

Index Geometry::cost_with_repeats(const Extents& extents) const {
  if (!can_repeat()) return cost(extents);
  const Extents corner = corner_of(extents);
  if (corner == extents) return cost(extents);
  return cost(corner) +
         std::max(cells(extents) / repeats_in_a_cell, steps(extents) / repeated_multiply_adds_in_a_cell);
}

}  // namespace kernlaw::gen
