#include "laws/families.hpp"

#include "core/text.hpp"

namespace kernlaw {

const std::vector<Law>& all_laws() {
  static const std::vector<Law> all = [] {
    using namespace laws;
    Laws list;
    for (const auto family :
         {sgd_descent, sgd_refusals, slice_bounds, slice_plans, slice_operations, slice_builds}) {
      for (Law& law : family()) list.push_back(std::move(law));
    }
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

bool is_valid(const Call& call) { return !oracle::model_of(call).refused(); }

const std::vector<Natural>& numbers(Probe& subject, const Call& call, std::size_t least) {
  const std::vector<Natural>& numbers = subject.accepted(call).numbers;
  if (numbers.size() < least) throw Failure{FailureKind::wrong_shape, "the answer has too few numbers", call};
  return numbers;
}

Index position_in_counting(Probe& subject, Word cell) {
  const float value = float_of(cell);
  const Index position = value >= 0 && value < 0x1p24F ? static_cast<Index>(value) : 0;
  if (word_of(static_cast<float>(position)) != cell)
    subject.expect(false, show_word(cell) + " is no cell of the input");
  return position;
}

Natural product(const Shape& shape, Index from, Index to) {
  Natural count = 1;
  for (Index axis = from; axis < to && axis < shape.size(); ++axis) count *= shape[axis];
  return count;
}

Tensor spread(const Tensor& tensor, const Shape& shape) {
  ConstView view = contiguous(reinterpret_cast<const float*>(tensor.cells.data()), tensor.shape);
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

}  // namespace laws
}  // namespace kernlaw
