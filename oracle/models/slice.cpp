// Slice, narrow, select, their gradients, and the definitions under them, over unbounded numbers.
#include "oracle/model.hpp"

namespace kernlaw::oracle::models {
namespace {

template <class Number>
std::pair<Number, Number> clamped(const Number& extent, const Number& start, const Number& stop) {
  const Number low = std::min(start, extent);
  return {low, std::max(low, std::min(stop, extent))};
}

template <class Number>
Number length_of(const Number& low, const Number& high, const Number& step) {
  if (high <= low) return 0;
  return step == 0 ? Number(1) : Number(1 + (high - low - 1) / step);
}

/// The rows start, start + step, ... of one axis.
struct Rows {
  Index start = 0;
  Index step = 1;
  Index length = 0;
};

Index extent_at(const Shape& shape, Index dim) { return dim < shape.size() ? shape[dim] : 0; }

Rows requested_rows(const Shape& shape, const Call& call) {
  const Index step = call.index("step");
  const auto [low, high] =
      clamped(extent_at(shape, call.index("dim")), call.index("start"), call.index("stop"));
  return {low, step, length_of(low, high, step)};
}

Natural product(const Shape& shape, Index from, Index to) {
  Natural count = 1;
  for (Index axis = from; axis < std::min<Index>(to, shape.size()); ++axis) count *= shape[axis];
  return count;
}

Model extents_of(const Shape& shape) { return {.numbers = {shape.begin(), shape.end()}}; }

Model checked_slice(const Shape& shape, const Call& call) {
  Model model;
  model.refuse_if(call.index("dim") >= shape.size(), Refusal::axis_out_of_bounds);
  model.refuse_if(call.index("step") == 0, Refusal::step_not_positive);
  return model;
}

Model checked_window(const Shape& shape, Index dim, Index start, Index length) {
  Model model;
  if (!model.refuse_if(dim >= shape.size(), Refusal::axis_out_of_bounds)) {
    model.refuse_if(start + length > shape[dim], Refusal::out_of_range);
  }
  return model;
}

Model gather(Model model, const Tensor& x, Index dim, Rows rows) {
  return model.gives(with_extent(x.shape, dim, rows.length), [&x, dim, rows](Shape at, Formula& cell) {
    at[dim] = rows.start + at[dim] * rows.step;
    cell.copy(cell_at(x, at));
  });
}

Model scatter(Model model, const Tensor& dy, const Shape& shape, Index dim, Rows rows) {
  // Without a step there is no length, so only the other axes can be wrong.
  if (rows.step == 0) rows.length = extent_at(dy.shape, dim);
  model.refuse_if(dy.shape != with_extent(shape, dim, rows.length), Refusal::shape_mismatch);
  return model.gives(shape, [&dy, dim, rows](Shape at, Formula& cell) {
    const Index row = at[dim];
    at[dim] = (row - rows.start) / rows.step;
    const bool hit = row >= rows.start && at[dim] < rows.length && rows.start + at[dim] * rows.step == row;
    cell.copy(hit ? cell_at(dy, at) : 0);
  });
}

/// A build's slots. `source_of` takes the coordinates of a position in [*, rows, inner].
template <class SourceOf>
Model slots(const Call& call, const Natural& rows, SourceOf source_of) {
  const auto formula = [&call, &rows, source_of](const Shape& at, Formula& cell) {
    const std::vector<Word>& source = call.tensor("source").cells;
    const Natural& inner = call.natural("inner");
    const Natural position = call.natural("base") + at[0];
    if (position >= call.natural("count") || rows == 0 || inner == 0 || source.empty()) return cell.copy(0);
    const Natural row = position / inner;
    const std::optional<Natural> source_row = source_of(row / rows, row % rows);
    if (!source_row) return cell.copy(0);
    cell.copy(source[Natural((*source_row * inner + position % inner) % source.size()).get_ui()]);
  };
  return Model{}.gives({Index{1} << call.index("depth")}, formula);
}

}  // namespace

Model bounds(const Call& call) {
  const auto [low, high] = clamped(call.natural("extent"), call.natural("start"), call.natural("stop"));
  return {.numbers = {low, high}};
}

Model length(const Call& call) {
  return {.numbers = {length_of(call.natural("start"), call.natural("stop"), call.natural("step"))}};
}

Model view(const Call& call) {
  const Shape& shape = call.shape();
  const Index dim = call.index("dim");
  return {.numbers = {product(shape, 0, dim), extent_at(shape, dim), product(shape, dim + 1, max_rank)}};
}

Model resized(const Call& call) {
  return extents_of(with_extent(call.shape(), call.index("dim"), call.index("other")));
}

Model dropped(const Call& call) { return extents_of(without_axis(call.shape(), call.index("dim"))); }

Model plan_of(const Call& call) {
  Model model = view(call);
  if (cell_count(call.shape()) == 0) model.numbers[0] = model.numbers[2] = 0;
  const Rows rows = requested_rows(call.shape(), call);
  model.numbers.insert(model.numbers.end(), {rows.start, rows.step, rows.length});
  return model;
}

Model plan(const Call& call) {
  Model model = checked_slice(call.shape(), call);
  if (model.refused()) return model;
  model = plan_of(call);
  const Shape output =
      with_extent(call.shape(), call.index("dim"), requested_rows(call.shape(), call).length);
  model.numbers.insert(model.numbers.end(), output.begin(), output.end());
  return model;
}

Model build(const Call& call) {
  return slots(call, call.natural("length"), [&call](const Natural& o, const Natural& k) {
    return Natural(o * call.natural("extent") + call.natural("start") + k * call.natural("step"));
  });
}

Model scatter_build(const Call& call) {
  return slots(call, call.natural("extent"),
               [&call](const Natural& o, const Natural& i) -> std::optional<Natural> {
                 const Natural& start = call.natural("start");
                 const Natural& step = call.natural("step");
                 const Natural k = i < start || step == 0 ? Natural(0) : Natural((i - start) / step);
                 if (k >= call.natural("length") || start + k * step != i) return std::nullopt;
                 return Natural(o * call.natural("length") + k);
               });
}

Model slice(const Call& call) {
  const Tensor& x = call.tensor("x");
  return gather(checked_slice(x.shape, call), x, call.index("dim"), requested_rows(x.shape, call));
}

Model narrow(const Call& call) {
  const Tensor& x = call.tensor("x");
  const Index dim = call.index("dim");
  const Rows rows{call.index("start"), 1, call.index("length")};
  return gather(checked_window(x.shape, dim, rows.start, rows.length), x, dim, rows);
}

Model select(const Call& call) {
  const Tensor& x = call.tensor("x");
  const Index dim = call.index("dim");
  const Index index = call.index("index");
  return checked_window(x.shape, dim, index, 1)
      .gives(without_axis(x.shape, dim), [&x, dim, index](Shape at, Formula& cell) {
        at.insert(dim, index);
        cell.copy(cell_at(x, at));
      });
}

Model slice_backward(const Call& call) {
  const Shape& shape = call.shape();
  return scatter(checked_slice(shape, call), call.tensor("dy"), shape, call.index("dim"),
                 requested_rows(shape, call));
}

Model narrow_backward(const Call& call) {
  const Tensor& dy = call.tensor("dy");
  const Index dim = call.index("dim");
  const Rows rows{call.index("start"), 1, extent_at(dy.shape, dim)};
  return scatter(checked_window(call.shape(), dim, rows.start, rows.length), dy, call.shape(), dim, rows);
}

Model select_backward(const Call& call) {
  const Tensor& dy = call.tensor("dy");
  const Index dim = call.index("dim");
  const Index index = call.index("index");
  Model model = checked_window(call.shape(), dim, index, 1);
  model.refuse_if(dy.shape != without_axis(call.shape(), dim), Refusal::shape_mismatch);
  return model.gives(call.shape(), [&dy, dim, index](const Shape& at, Formula& cell) {
    cell.copy(at[dim] == index ? cell_at(dy, without_axis(at, dim)) : 0);
  });
}

}  // namespace kernlaw::oracle::models
