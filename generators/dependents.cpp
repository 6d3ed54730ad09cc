// The shapes that follow from other arguments, so that shrinking keeps a valid call valid.
#include "generators/shrink.hpp"
#include "generators/slice.hpp"

namespace kernlaw::gen {
namespace {

Shape sliced(const Call& call) {
  Shape shape = call.shape();
  const Index dim = call.index("dim");
  if (dim < shape.size())
    shape[dim] = sliced_extent(shape[dim], call.index("start"), call.index("stop"), call.index("step"));
  return shape;
}

Shape narrowed(const Call& call) {
  Shape shape = call.shape();
  const Shape& given = call.tensor("dy").shape;
  const Index dim = call.index("dim");
  if (dim < shape.size() && dim < given.size()) shape[dim] = given[dim];
  return shape;
}

/// The shape without the axis that the argument after it names.
Shape reduced(const Call& call) {
  Shape shape = call.shape();
  const auto axis = std::get<Index>(call.arguments[2]);
  if (axis < shape.size()) shape.erase(axis);
  return shape;
}

/// The shape asked for if it still has the input's cell count, and one axis if not.
Shape refitted(const Call& call) {
  const Index count = call.tensor("x").cells.size();
  return cell_count(call.shape()) == count ? call.shape() : Shape{count};
}

}  // namespace

const Dependent* dependent_of(const Operation& operation) {
  static const std::map<const Operation*, Dependent> dependents{
      {&op::slice_backward, {"dy", sliced}},      {&op::narrow_backward, {"dy", narrowed}},
      {&op::select_backward, {"dy", reduced}},    {&op::sum_axis_backward, {"dy", reduced}},
      {&op::mean_axis_backward, {"dy", reduced}}, {&op::reshape, {"shape", refitted}},
  };
  const auto found = dependents.find(&operation);
  return found == dependents.end() ? nullptr : &found->second;
}

}  // namespace kernlaw::gen
