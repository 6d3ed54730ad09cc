#include "generators/shrink.hpp"

#include "core/layout.hpp"

namespace kernlaw::gen {
namespace {

void remove_entry(Call& call, Index id) {
  Tape& tape = call.get<Tape>("tape");
  tape.erase(tape.begin() + static_cast<std::ptrdiff_t>(id));
  for (Entry& entry : tape) {
    for (Index& operand : entry.operands) operand -= operand >= id && operand > 0 ? 1 : 0;
  }
  for (Value& argument : call.arguments) {
    if (auto* ids = std::get_if<Ids>(&argument)) {
      std::erase(*ids, id);
      for (Index& later : *ids) later -= later > id ? 1 : 0;
    } else if (auto* number = std::get_if<Natural>(&argument); number != nullptr && *number > id) {
      --*number;
    }
  }
}

void add_tape_edits(const Call& call, std::vector<Edit>& edits) {
  if (!call.operation->find("tape")) return;
  for (Index id = 0; id < call.tape().size(); ++id) {
    edits.emplace_back([id](Call& smaller) { remove_entry(smaller, id); });
  }
  for (std::size_t i = 0; call.operation->find("params") && i < call.ids("params").size(); ++i) {
    edits.emplace_back([i](Call& smaller) {
      Ids& ids = smaller.get<Ids>("params");
      ids.erase(ids.begin() + static_cast<std::ptrdiff_t>(i));
    });
  }
  for (Index id = 0; id < call.tape().size(); ++id) {
    const auto edit_entry = [&](void (*edit)(Entry&)) {
      edits.emplace_back([=](Call& smaller) { edit(smaller.get<Tape>("tape")[id]); });
    };
    edit_entry([](Entry& entry) { entry.saved.clear(); });
    edit_entry([](Entry& entry) { entry.grad.reset(); });
    edit_entry([](Entry& entry) { entry.operands.clear(); });
    edit_entry([](Entry& entry) { entry.recorded_shape = entry.value.shape; });
  }
}

Shape& shape_in(Value& value) {
  auto* tensor = std::get_if<Tensor>(&value);
  return tensor != nullptr ? tensor->shape : std::get<Shape>(value);
}

bool fits(Call call, const Dependent& dependent) {
  return shape_in(call.arguments[*call.operation->find(dependent.argument)]) == dependent.shape(call);
}

/// Returns false if the dependent tensor would have to grow.
bool refit(Call& call, const Dependent& dependent) {
  const Shape shape = dependent.shape(call);
  Value& value = call.arguments[*call.operation->find(dependent.argument)];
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

/// Restores what ties arguments together: shared addresses, aliases and recorded shapes.
void mend(Call& call, const Call& before) {
  for_each_tensor(call, [](Tensor& tensor, bool) { settle(tensor); });
  for (std::size_t i = 1; i < call.arguments.size(); ++i) {
    auto* tensor = std::get_if<Tensor>(&call.arguments[i]);
    if (tensor == nullptr || !tensor->layout.same_as_previous) continue;
    const auto* previous = std::get_if<Tensor>(&call.arguments[i - 1]);
    const bool same = previous != nullptr && previous->shape == tensor->shape;
    if (same) *tensor = *previous;
    tensor->layout.same_as_previous = same;
  }
  if (!call.operation->find("tape") || call.tape().size() != before.tape().size()) return;
  for (std::size_t id = 0; id < call.tape().size(); ++id) {
    Entry& entry = call.get<Tape>("tape")[id];
    if (before.tape()[id].recorded_shape == before.tape()[id].value.shape)
      entry.recorded_shape = entry.value.shape;
  }
}

}  // namespace

void crop(Tensor& tensor, const Shape& shape, const Shape& origin) {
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
  // A dependent shape that is wrong may be the very point of the case, and is then left wrong.
  const Dependent* dependent = dependent_of(*call.operation);
  if (dependent != nullptr && !fits(call, *dependent)) dependent = nullptr;
  for (Edit& edit : edits) {
    edit = [&call, dependent, bare = std::move(edit)](Call& smaller) {
      bare(smaller);
      if (dependent != nullptr && !refit(smaller, *dependent)) smaller = call;
      mend(smaller, call);
    };
  }
  return edits;
}

}  // namespace kernlaw::gen
