// Sums and means, over an axis and over everything, and their gradients.
#include "oracle/model.hpp"

namespace kernlaw::oracle::models {
namespace {

/// An axis past the rank has size 1.
Index size_at(const Shape& shape, Index axis) { return axis < shape.size() ? shape[axis] : 1; }

Model over_axis(const Call& call, bool keeps_axis, bool is_mean) {
  const Tensor& x = call.tensor("x");
  const Index axis = call.index("axis");
  const bool exists = axis < x.shape.size();
  const Index size = size_at(x.shape, axis);
  return Model{.unusual = !exists}.gives(
      keeps_axis ? with_extent(x.shape, axis, 1) : without_axis(x.shape, axis),
      [=, &x](Shape at, Formula& cell) {
        cell.sum(size);
        if (is_mean) cell.count = size;
        if (exists && !keeps_axis) at.insert(axis, 0);
        const Line terms = line(x, at, axis);
        for (Index k = 0; k < size; ++k) cell.terms[k] = {Term::Form::word, terms[k]};
      });
}

Model over_all(const Call& call, bool is_mean) {
  return Model{}.gives({}, [&x = call.tensor("x"), is_mean](const Shape&, Formula& cell) {
    cell.sum(x.cells.size());
    if (is_mean) cell.count = x.cells.size();
    for (Index k = 0; k < x.cells.size(); ++k) cell.terms[k] = {Term::Form::word, x.cells[k]};
  });
}

Model along_axis(const Call& call, bool is_mean) {
  const Tensor& dy = call.tensor("dy");
  const Shape& shape = call.shape();
  const Index axis = call.index("axis");
  Model model;
  model.refuse_if(dy.shape != without_axis(shape, axis), Refusal::shape_mismatch);
  model.unusual = axis >= shape.size() && !model.refused();
  return model.gives(shape, [&dy, &shape, axis, is_mean](const Shape& at, Formula& cell) {
    const Word word = cell_without(dy, at, axis);
    is_mean ? cell.share(word, size_at(shape, axis)) : cell.copy(word);
  });
}

Model along_all(const Call& call, bool is_mean) {
  const Tensor& dy = call.tensor("dy");
  Model model;
  model.refuse_if(!dy.shape.empty(), Refusal::shape_mismatch);
  return model.gives(call.shape(),
                     [&dy, count = cell_count(call.shape()), is_mean](const Shape&, Formula& cell) {
                       is_mean ? cell.share(dy.cells[0], count) : cell.copy(dy.cells[0]);
                     });
}

}  // namespace

Model sum_axis(const Call& call) { return over_axis(call, call.index("keepdim") != 0, false); }
Model mean_axis(const Call& call) { return over_axis(call, false, true); }
Model sum_all(const Call& call) { return over_all(call, false); }
Model mean_all(const Call& call) { return over_all(call, true); }
Model sum_axis_backward(const Call& call) { return along_axis(call, false); }
Model mean_axis_backward(const Call& call) { return along_axis(call, true); }
Model sum_all_backward(const Call& call) { return along_all(call, false); }
Model mean_all_backward(const Call& call) { return along_all(call, true); }

}  // namespace kernlaw::oracle::models
