#include "laws/spec/families.hpp"

#include "core/limits.hpp"
#include "core/text.hpp"
#include "oracle/arithmetic/arithmetic.hpp"

namespace kernlaw {

const std::deque<Law>& all_laws() { return laws::registry(); }

laws::Laws& laws::registry() {
  static Laws all = [] {
    Laws list;
    for (const auto family :
         {sgd_descent, sgd_refusals, slice_bounds, slice_plans, slice_operations, slice_builds,
          tensor_arithmetic, tensor_reductions, tensor_rearranging, tensor_products, tensor_gradients,
          tensor_rows, tensor_shapes, tensor_index_maps, adam_scalars, bias_gradient, shipped_formulas}) {
      for (Law& law : family()) list.push_back(std::move(law));
    }
    // Listings group the laws by document.
    const std::array order{document::sgd, document::slice, document::tensor, document::adam, document::bias};
    std::ranges::stable_sort(list, {},
                             [&](const Law& law) { return std::ranges::find(order, law.source.document); });
    return list;
  }();
  return all;
}

const Law& law_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Law& law : all_laws()) {
    if (law.name == name) return law;
    names.push_back(law.name);
  }
  throw InputError(unknown_name("law", name, names));
}

namespace laws {

void replace_laws(Laws laws) {
  Laws& all = registry();
  for (Law& law : laws) {
    const auto replaced = std::ranges::find(all, law.name, &Law::name);
    (replaced == all.end() ? all.emplace_back() : *replaced) = std::move(law);
  }
}

bool is_valid(const Call& call) { return !oracle::is_refused(call); }

std::vector<InputClass> axis_classes() {
  return {{"first axis", [](const Call& c) { return c.index("dim") == 0; }},
          {"middle axis",
           [](const Call& c) { return c.index("dim") > 0 && c.index("dim") + 1 < input_shape(c).size(); }},
          {"last axis", [](const Call& c) { return c.index("dim") + 1 == input_shape(c).size(); }}};
}

std::vector<InputClass> joined(std::vector<InputClass> classes, const std::vector<InputClass>& more) {
  classes.insert(classes.end(), more.begin(), more.end());
  return classes;
}

const std::vector<Natural>& numbers(Probe& subject, const Call& call, std::size_t least) {
  const std::vector<Natural>& numbers = subject.accepted(call).numbers;
  if (numbers.size() < least) throw Failure{FailureKind::wrong_shape, "the answer has too few numbers", call};
  return numbers;
}

Tensor positions(const Probe& subject, const Shape& shape) {
  return gen::counting(shape, 0, subject.element());
}

Index position_in_counting(Probe& subject, Word cell) {
  const std::optional<Index> position = gen::counted_position(cell, subject.element());
  if (!position) subject.expect(false, show_word(cell, subject.element()) + " is no cell of the input");
  return position.value_or(0);
}

Word stored(const Probe& subject, Word result) {
  return is_narrow_float(subject.element())
             ? oracle::integer_arithmetic.round_to_half(result, subject.element())
             : result;
}

Natural product(const Shape& shape, Index from, Index to) {
  Natural count = 1;
  for (Index axis = from; axis < to && axis < shape.size(); ++axis) count *= shape[axis];
  return count;
}

Tensor spread(const Tensor& tensor, const Shape& shape) {
  if (tensor.shape == shape) return {shape, tensor.cells};
  ConstView view = view_of(tensor);
  while (view.shape.size() < shape.size()) {
    view.shape.insert(0, 1);
    view.strides.insert(0, 0);
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (view.shape[axis] == 1) view.strides[axis] = 0;
  }
  view.shape = shape;
  return read(view);
}

Tensor window(const Tensor& tensor, Index axis, Index first, Index length) {
  ConstView view = view_of(tensor);
  view.shape[axis] = length;
  if (cell_count(view.shape) > 0) view.data += first * view.strides[axis];
  return read(view);
}

Tensor transposed(const Tensor& tensor, Index i, Index j) {
  ConstView view = view_of(tensor);
  std::swap(view.shape[i], view.shape[j]);
  std::swap(view.strides[i], view.strides[j]);
  return read(view);
}

Index some_row(const Call& call, Index rows) {
  const std::vector<Word>& cells = std::get<Tensor>(call.arguments[0]).cells;
  return rows - 1 - (cells.empty() ? 0 : cells[0] % 1021 % rows);
}

Index fewest_rows(Probe& subject, const Call& call, std::size_t axis, Index extent) {
  const Limits& limits = subject.subject().info().offers.at(call.operation);
  if (limits.axes.empty()) return 1;
  const Signature& signature = signature_of(*call.operation);
  const Operand& first = signature.parameters[0];
  const std::size_t rank = std::get<Tensor>(call.arguments[0]).shape.size();
  const ExtentRange range = first.get<Axes>() ? named_range(limits, signature, first.get<Axes>()->at(axis))
                                              : place_range(limits, first.name, axis, rank);
  return std::clamp<Index>(range.least_with_cells(), 1, extent);
}

}  // namespace laws
}  // namespace kernlaw
