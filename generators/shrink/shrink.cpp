#include "generators/shrink/shrink.hpp"

#include <cmath>
#include <numeric>

#include "core/layout.hpp"
#include "formulas/structures.hpp"

namespace kernlaw::gen {
namespace {

void remove_entry(Call& call, Index id) {
  Tape& tape = *tape_in(call);
  tape.erase(tape.begin() + static_cast<std::ptrdiff_t>(id));
  for (Entry& entry : tape) {
    for (Index& operand : entry.operands) {
      if (operand >= id && operand > 0) --operand;
    }
  }
  for (Value& argument : call.arguments) {
    if (auto* ids = std::get_if<Ids>(&argument)) {
      std::erase(*ids, id);
      for (Index& other : *ids) {
        if (other > id) --other;
      }
    } else if (auto* number = std::get_if<Natural>(&argument); number != nullptr && *number > id) {
      --*number;
    }
  }
}

const Shape& shape_in(const Value& value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  return tensor != nullptr ? tensor->shape : std::get<Shape>(value);
}

/// Gives a tensor or a shape argument this shape. Returns false if the tensor would have to grow.
bool refit(Value& value, const Shape& shape) {
  auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr) {
    value = shape;
    return true;
  }
  if (cell_count(shape) > std::max<Index>(tensor->cells.size(), 64)) return false;
  if (shape.size() == tensor->shape.size()) {
    crop(*tensor, shape, Shape::filled(shape.size(), 0));
  } else {
    *tensor = {shape, tensor->cells};
    tensor->cells.resize(cell_count(shape));
  }
  return true;
}

/// Restores what ties arguments together: their type, shared addresses, aliases and recorded shapes.
void mend(Call& call, const Call& before) {
  set_element(call, element_of(before));
  for_each_tensor(call, [](Tensor& tensor, bool) { settle(tensor); });
  tie_views(call);
  Tape* tape = tape_in(call);
  if (tape == nullptr || tape->size() != tape_in(before)->size()) return;
  for (std::size_t id = 0; id < tape->size(); ++id) {
    const Entry& old = (*tape_in(before))[id];
    if (old.recorded_shape == old.value.shape) (*tape)[id].recorded_shape = (*tape)[id].value.shape;
  }
}

/// After an axis of a formula is cut, so are those that follow from it, and the positions along it.
void follow_axis_rules(Call& call, const Call& before) {
  const formulas::Program& program = formulas::program_of(*call.operation);
  const std::optional<AxisExtents> extents = axis_extents(call);
  std::variant<formulas::Sizes, formulas::Misfit> earlier = formulas::sizes_of(before);
  auto* sizes = std::get_if<formulas::Sizes>(&earlier);
  if (!extents || sizes == nullptr) return;
  const std::vector<Index> old_extents = sizes->extents;
  for (std::size_t axis = 0; axis < program.parameter_axes; ++axis)
    sizes->extents[axis] = extents->at(program.axes[axis]);
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (const auto* integer = std::get_if<Index>(&call.arguments[i])) sizes->integers[i] = *integer;
  }
  if (std::ranges::count(sizes->extents, 0) > 0) return;
  // A hidden factor stays as it is when another factor is cut.
  const AxisExtents old = *axis_extents(before);
  const auto is_cut = [&](const formulas::AxisRule& rule) {
    return rule.hidden && sizes->extents[rule.axis] != old.at(program.axes[rule.axis]);
  };
  if (std::ranges::any_of(program.rules, is_cut)) formulas::solve_hidden(program, *sizes);
  if (!formulas::derive(program, *sizes)) return;
  // Undoing the cut would only move cells about, and the search would go round in circles.
  for (std::size_t axis = 0; axis < program.parameter_axes; ++axis) {
    if (sizes->extents[axis] <= extents->at(program.axes[axis])) continue;
    call = before;
    return;
  }
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    auto* tensor = std::get_if<Tensor>(&call.arguments[i]);
    if (tensor == nullptr) continue;
    if (const Shape shape = sizes->shape_of(program.axes_of[i]); shape != tensor->shape)
      refit(call.arguments[i], shape);
    if (program.parameters[i].holds_integers()) {
      // Mending offsets after an edit of their values would undo it, so such an edit stays invalid.
      if (program.structures[i] <= formulas::Structure::indices || sizes->extents != old_extents)
        formulas::mend_structure(program, i, *tensor, *sizes);
    } else if (is_quantised(tensor->element)) {
      if (!dtype_of(tensor->element).has_zero()) std::ranges::replace(tensor->cells, Word{0}, one);
      cut_to(tensor->cells, tensor->element);
    }
  }
}

/// The arguments whose shapes follow from the others, by their places.
using ShapeRules = std::vector<std::pair<std::size_t, const ShapeRule*>>;

/// A shape that breaks its rule may be the very point of the case, and is then left wrong.
ShapeRules rules_kept_by(const Call& call) {
  const std::vector<Operand>& parameters = signature_of(*call.operation).parameters;
  ShapeRules rules;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const auto* rule = parameters[i].get<ShapeRule>();
    if (rule != nullptr && shape_in(call.arguments[i]) == (*rule)(call)) rules.emplace_back(i, rule);
  }
  return rules;
}

/// `smaller` starts as a copy of `call`.
void edit_and_mend(const Edit& edit, const ShapeRules& rules, const Call& call, Call& smaller) {
  edit(smaller);
  for (const auto& [i, rule] : rules) {
    if (!refit(smaller.arguments[i], (*rule)(smaller))) smaller = call;
  }
  if (is_formula(*call.operation)) follow_axis_rules(smaller, call);
  mend(smaller, call);
}

/// Whether the cells from `origin` on under this shape all exist.
bool lies_inside(const Tensor& tensor, const Shape& shape, const Shape& origin) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (origin[axis] + shape[axis] > tensor.shape[axis]) return false;
  }
  return cell_count(shape) > 0 && tensor.cells.size() == cell_count(tensor.shape);
}

}  // namespace

void add_tape_edits(const Call& call, std::vector<Edit>& edits) {
  const Tape* tape = tape_in(call);
  if (tape == nullptr) return;
  for (Index id = 0; id < tape->size(); ++id) {
    edits.emplace_back([id](Call& smaller) { remove_entry(smaller, id); });
  }
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const auto* ids = std::get_if<Ids>(&call.arguments[i]);
    for (std::ptrdiff_t place = 0; ids != nullptr && place < std::ssize(*ids); ++place) {
      edits.emplace_back([i, place](Call& smaller) {
        Ids& fewer = std::get<Ids>(smaller.arguments[i]);
        fewer.erase(fewer.begin() + place);
      });
    }
  }
  for (Index id = 0; id < tape->size(); ++id) {
    const auto edit_entry = [&](void (*edit)(Entry&)) {
      edits.emplace_back([=](Call& smaller) { edit((*tape_in(smaller))[id]); });
    };
    edit_entry([](Entry& entry) { entry.saved.clear(); });
    edit_entry([](Entry& entry) { entry.grad.reset(); });
    edit_entry([](Entry& entry) { entry.operands.clear(); });
    edit_entry([](Entry& entry) { entry.recorded_shape = entry.value.shape; });
  }
}

Edit on_tensor(std::size_t which, const TensorEdit& edit) {
  return [=](Call& call) {
    std::size_t seen = 0;
    for_each_tensor(call, [&](Tensor& tensor, bool) {
      if (seen++ == which) edit(tensor);
    });
  };
}

void crop(Tensor& tensor, const Shape& shape, const Shape& origin) {
  if (lies_inside(tensor, shape, origin)) {
    ConstView part = view_of(tensor);
    part.shape = shape;
    for (std::size_t axis = 0; axis < origin.size(); ++axis) part.data += origin[axis] * part.strides[axis];
    tensor.cells = read(part).cells;
    tensor.shape = shape;
    return;
  }
  std::vector<Word> cells(cell_count(shape));
  Shape at = Shape::filled(shape.size(), 0);
  for (std::size_t i = 0; i < cells.size() && !tensor.cells.empty(); ++i, advance(at, shape)) {
    Index position = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Index row = origin[axis] + at[axis];
      position = position * tensor.shape[axis] + (row < tensor.shape[axis] ? row : row % tensor.shape[axis]);
    }
    cells[i] = tensor.cells[position];
  }
  tensor.shape = shape;
  tensor.cells = std::move(cells);
}

std::vector<Edit> edits_of(const Call& call) {
  std::vector<Edit> edits;
  add_tape_edits(call, edits);
  add_shape_edits(call, edits);
  add_value_edits(call, edits);
  const ShapeRules rules = rules_kept_by(call);
  for (Edit& edit : edits)
    edit = [&call, rules, bare = std::move(edit)](Call& smaller) {
      edit_and_mend(bare, rules, call, smaller);
    };
  return edits;
}

Call edited(const Call& call, const Edit& edit) {
  Call smaller = call;
  edit_and_mend(edit, rules_kept_by(call), call, smaller);
  return smaller;
}

}  // namespace kernlaw::gen
