#include "audit/catalogue/faults/around.hpp"

#include <numeric>

namespace kernlaw::faults {

std::string fault_name(const Operation& operation, std::string_view kind) {
  std::string name(operation.name);
  std::ranges::replace(name, '_', '-');
  return name.append("-").append(kind);
}

std::string_view first_operand(const Operation& operation) {
  return std::ranges::find(operation.parameters, Kind::tensor, &Parameter::kind)->name;
}

Pattern row(const Operation& operation, Index length, std::int8_t step) {
  const Operand& operand = signature_of(operation).parameters[*operation.find(first_operand(operation))];
  const std::size_t rank = operand.get<Axes>() != nullptr ? operand.get<Axes>()->size() : 1;
  Pattern made = tensor(Shape::filled(rank, 1));
  made.shape.back() = length;
  made.layout.axes[rank - 1].step = step;
  return made;
}

Witness around(const Operation& operation, const Pattern& x) {
  const auto is = [&](const auto&... any) { return ((&operation == &any) || ...); };
  const Shape& shape = x.shape;
  const Index rows = shape.empty() ? 1 : shape[0];
  const Pattern two = tensor({}, {2});
  Shape other = shape;
  if (is(op::slice)) return witness(operation, x, 0, 0, rows, 1);
  if (is(op::narrow)) return witness(operation, x, 0, 0, rows);
  if (is(op::select)) return witness(operation, x, 0, rows - 1);
  if (is(op::slice_backward)) return witness(operation, x, shape, 0, 0, rows, 1);
  if (is(op::narrow_backward)) return witness(operation, x, shape, 0, 0);
  if (is(op::sgd_update, op::descend_cells)) return witness(operation, tensor(shape), x, 1.0F);
  if (is(op::add, op::sub, op::mul, op::div)) return witness(operation, x, two);
  if (is(op::add_backward, op::sub_backward, op::mul_backward, op::div_backward))
    return witness(operation, x, tensor(shape), two, tensor(shape), two);
  if (is(op::sum_to)) return witness(operation, x, tensor(shape));
  if (is(op::sum_axis, op::transpose)) return witness(operation, x, 0, 0);
  if (is(op::mean_axis)) return witness(operation, x, 0);
  if (is(op::sum_all, op::mean_all, op::flatten)) return witness(operation, x);
  if (is(op::reshape, op::sum_all_backward, op::mean_all_backward)) return witness(operation, x, shape);
  if (is(op::cat_backward)) return witness(operation, x, 0, rows);
  if (is(op::bmm)) return witness(operation, x, tensor({rows, shape[2], 1}));
  if (is(op::bmm_dx)) return witness(operation, x, tensor({rows, 1, shape[2]}));
  if (is(op::bmm_dy)) return witness(operation, x, tensor({rows, shape[1], 1}));
  if (is(op::conv_bias_backward)) return witness(operation, x, 1);
  if (is(op::permute, op::permute_backward)) {
    std::iota(other.begin(), other.end(), 0);
    return witness(operation, x, other);
  }
  if (is(op::cat)) {
    other[0] = 0;
    return witness(operation, x, tensor(other), 0);
  }
  other.insert(0, 1);
  if (is(op::select_backward)) return witness(operation, x, other, 0, 0);
  if (is(op::sum_axis_backward, op::mean_axis_backward)) return witness(operation, x, other, 0);
  throw std::logic_error("no call is known around an operand of " + std::string(operation.name));
}

bool is_contiguous(const View& view) {
  const Strides dense = contiguous(view.data, view.shape).strides;
  for (std::size_t axis = 0; axis < dense.size(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] != dense[axis]) return false;
  }
  return true;
}

const View& first_output(const Invocation& call) {
  const auto& parameters = call.operation->parameters;
  const auto updated = std::ranges::find(parameters, Kind::updated, &Parameter::kind);
  return updated == parameters.end() ? call.results[0] : call.tensor(updated->name);
}

Reply stop_one_short(const Invocation& call) {
  const View& out = first_output(call);
  const Index count = cell_count(out.shape);
  if (count == 0) return right(call);
  const Word before = word_of(cell(out, count - 1));
  Reply reply = right(call);
  cell(out, count - 1) = float_of(before);
  return reply;
}

Kernel only_where(const Condition& condition, const Kernel& wrong) {
  return [condition, wrong](const Invocation& call) { return condition(call) ? wrong(call) : right(call); };
}

Kernel misreading(const std::function<void(const Invocation&, View&)>& mistake) {
  return [mistake](const Invocation& call) {
    const std::string_view name = first_operand(*call.operation);
    const View& x = call.tensor(name);
    if (cell_count(x.shape) == 0) return right(call);
    View seen = x;
    mistake(call, seen);
    if (seen.data == x.data && seen.strides == x.strides) return right(call);
    Cells cells = misread(call, seen, seen.strides);
    return right(with_cells(call, name, cells));
  };
}

}  // namespace kernlaw::faults
