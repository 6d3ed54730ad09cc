#include "generators/sizes/shape_space.hpp"

#include <fmt/format.h>

#include "formulas/sizes.hpp"
#include "generators/formulas/fitting.hpp"

namespace kernlaw::gen {
namespace {

/// A case that costs less than this is no cheaper with repeats, and shows more without them.
constexpr Index least_repeated_cost = Index{1} << 13;
/// Over more terms than this, only an exact sum is sure to show the loss of one.
constexpr Index most_ordinary_terms = 1024;

}  // namespace

ShapeSpace::ShapeSpace(const Operation& operation, const Geometry& geometry, const Scope& scope,
                       bool may_repeat)
    : operation_(operation),
      geometry_(geometry),
      scope_(scope),
      can_repeat_(may_repeat && geometry.can_repeat()) {
  if (geometry.has_named_axes()) {
    add_named_axes();
  } else if (!geometry.is_formula()) {
    add_placed_axes();
  }
  for (FreeAxis& axis : axes_) {
    axis.classes = axis_classes(axis.range, axis.is_inner && !has_heads());
    base_.push_back(axis.range.rounded(axis.is_inner ? 2 : 1));
  }
  if (!geometry.is_formula() || axes_.empty() || extents_of(base_)) return;
  const formulas::Sizes smallest = smallest_sizes(formulas::program_of(operation));
  for (std::size_t i = 0; i < axes_.size(); ++i)
    base_[i] = axes_[i].range.rounded(smallest.extents[axes_[i].place]);
}

void ShapeSpace::add_named_axes() {
  const Signature& signature = signature_of(operation_);
  const formulas::Program* formula = signature.formula.get();
  for (std::size_t place = 0; place < signature.axes.size(); ++place) {
    ExtentRange range =
        named_range(scope_.limits, signature, signature.axes[place]).narrowed(1, max_index, 1);
    if (formula != nullptr && std::ranges::count(formula->indexed_axis, place) > 0)
      range = range.narrowed(1, max_integer_cell, 1);
    ranges_.push_back(range);
    if (formula != nullptr && formula->is_derived(place)) continue;
    FreeAxis& axis = axes_.emplace_back(FreeAxis{signature.axes[place], place, range});
    for (const AxisList& tensor : geometry_.tensors()) {
      const auto from_last = std::ranges::find(tensor.rbegin(), tensor.rend(), place) - tensor.rbegin();
      axis.is_last = axis.is_last || (from_last == 0 && !tensor.empty());
      axis.is_inner = axis.is_inner || from_last < std::min<std::ptrdiff_t>(2, std::ssize(tensor));
    }
  }
  if (formula == nullptr) return;
  for (const formulas::AxisRule& rule : formula->rules) {
    if (rule.hidden && std::ranges::count(axes_, *rule.hidden, &FreeAxis::place) == 0)
      axes_.push_back(
          {.name = formula->axes[*rule.hidden], .place = *rule.hidden, .range = {1}, .is_hidden = true});
  }
}

void ShapeSpace::add_placed_axes() {
  const Operand* operand = placed_operand(signature_of(operation_));
  if (operand == nullptr) return;
  for (const std::size_t rank : {2, 3, 4, 1, 5, 6, 7, 8}) {
    if (!takes_rank(scope_.limits, operand->name, rank)) continue;
    for (std::size_t place = 0; place < rank; ++place) {
      ranges_.push_back(place_range(scope_.limits, operand->name, place, rank).narrowed(1, max_index, 1));
      axes_.push_back({fmt::format("axis {} of {}", place, rank), place, ranges_.back(), place + 1 == rank,
                       place + 2 >= rank});
    }
    return;
  }
}

std::optional<Extents> ShapeSpace::extents_of(const Choice& choice) const {
  Extents extents = choice;
  if (geometry_.is_formula()) {
    const formulas::Program& formula = formulas::program_of(operation_);
    formulas::Sizes sizes{std::vector<Index>(formula.axes.size(), 1), {}};
    for (const Operand& parameter : formula.parameters)
      sizes.integers.push_back(
          fixed_value<Index>(scope_.limits, parameter.name).value_or(parameter.range().least));
    for (std::size_t i = 0; i < axes_.size(); ++i) sizes.extents[axes_[i].place] = choice[i];
    if (!formulas::derive(formula, sizes)) return std::nullopt;
    extents = std::move(sizes.extents);
    extents.resize(ranges_.size());
  }
  for (std::size_t i = 0; i < extents.size(); ++i) {
    if (!ranges_[i].holds(extents[i])) return std::nullopt;
  }
  return extents;
}

std::optional<Extents> ShapeSpace::mended(Choice& choice, const AxisList& kept) const {
  if (std::optional<Extents> extents = extents_of(choice)) return extents;
  Index longest = 1;
  for (const std::size_t i : kept) longest = std::max(longest, choice[i]);
  const Choice wanted = choice;
  for (std::size_t i = 0; i < axes_.size(); ++i) {
    if (axes_[i].is_inner && std::ranges::count(kept, i) == 0) choice[i] = axes_[i].range.rounded(longest);
  }
  // A window must fit in its image, say. So each axis in turn is lengthened alone, or else all but one are.
  for (const bool is_alone : {true, false}) {
    for (std::size_t i = 0; i < axes_.size(); ++i) {
      Choice other = is_alone ? wanted : choice;
      other[i] = (is_alone ? choice : wanted)[i];
      if (other == wanted || other == choice || !extents_of(other)) continue;
      choice = other;
      if (is_alone) return extents_of(choice);
    }
  }
  return extents_of(choice);
}

Index ShapeSpace::cost(const Extents& extents, Index most_cells) const {
  if (geometry_.cells(extents) > std::min(most_cells, scope_.max_cells)) return UINT64_MAX;
  return can_repeat_ ? geometry_.cost_with_repeats(extents) : geometry_.cost(extents);
}

Index ShapeSpace::cost_of_choice(const Choice& choice) const {
  const std::optional<Extents> extents = extents_of(choice);
  return extents ? cost(*extents) : UINT64_MAX;
}

SizeTarget ShapeSpace::target(std::string size_class, const Extents& extents, Draw& draw) const {
  SizeTarget size;
  size.size_class = std::move(size_class);
  size.extents = size.exactly = extents;
  size.least = Extents(extents.size(), 0);
  size.is_fitted = true;
  size.one_shape = true;
  size.turn = draw.below(64);
  size.has_repeats = can_repeat_ && geometry_.cost(extents) >= least_repeated_cost;
  const Extents judged = size.has_repeats ? geometry_.corner_of(extents) : extents;
  const bool is_short = geometry_.is_formula() && std::ranges::max(judged) <= most_ordinary_terms;
  size.values = is_short && draw.one_in(2) ? Values::ordinary : Values::exact;
  return size;
}

}  // namespace kernlaw::gen
