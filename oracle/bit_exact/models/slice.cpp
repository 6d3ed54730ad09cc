// Slice, narrow, select and their gradients, with the specification's inner definitions on unbounded numbers.
#include "oracle/bit_exact/models/builders.hpp"

namespace kernlaw::oracle::models {
namespace {

template <class Number>
std::pair<Number, Number> clamped(const Number& extent, const Number& start, const Number& stop) {
  const Number& low = std::min(start, extent);
  return {low, std::max(low, std::min(stop, extent))};
}

template <class Number>
Number length_of(const Number& low, const Number& high, const Number& step) {
  if (high <= low) return 0;
  return step == 0 ? Number(1) : Number(1 + (high - low - 1) / step);
}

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

/// A model whose answer is these numbers. It is variadic because a braced list would copy each of them.
template <class... Numbers>
Model giving_numbers(Numbers&&... numbers) {
  Model model;
  model.numbers.reserve(sizeof...(numbers));
  (model.numbers.emplace_back(std::forward<Numbers>(numbers)), ...);
  return model;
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
  return giving(
      std::move(model), with_extent(x.shape, dim, rows.length),
      [&x, dim, rows](const Shape& at, CellExpr& cell) {
        cell.copy(line(x, at, dim)[rows.start + at[dim] * rows.step]);
      },
      [&x, dim, rows] { return copy_of_rows(x, dim, rows); });
}

Bulk among_zeros(const Tensor& dy, const Shape& shape, Index dim, Rows rows) {
  return {.space = shape, .insertions = {rows_of(shape, dim, rows, dy.cells.data())}};
}

/// Writes dy to some rows of a tensor of zeros. `shape` is kept by reference, so it must belong to the call.
Model scatter(Model model, const Tensor& dy, const Shape& shape, Index dim, Rows rows) {
  // A step of 0 defines no length, so only the other axes of dy can mismatch.
  if (rows.step == 0) rows.length = extent_at(dy.shape, dim);
  model.refuse_if(dy.shape != with_extent(shape, dim, rows.length), Refusal::shape_mismatch);
  return giving(
      std::move(model), shape,
      [&dy, dim, rows](const Shape& at, CellExpr& cell) {
        const Index row = at[dim];
        if (row < rows.start) return cell.copy(0);
        const Index k = (row - rows.start) / rows.step;
        cell.copy(k < rows.length && rows.start + k * rows.step == row ? line(dy, at, dim)[k] : 0);
      },
      [&dy, &shape, dim, rows] { return among_zeros(dy, shape, dim, rows); });
}

/// The arguments of the inner definitions `build` and `scatter_build`, as Index or as Natural.
template <class Number>
struct Build {
  Number extent, inner, start, step, length, count, base;

  /// The row of the source that the forward build reads for its row k of block o.
  std::optional<Number> gathered(const Number& o, const Number& k) const {
    return Number(o * extent + start + k * step);
  }
  /// The row of the gradient, if any, that the scatter puts in its row i of block o.
  std::optional<Number> scattered(const Number& o, const Number& i) const {
    const Number k = i < start || step == 0 ? Number(0) : Number((i - start) / step);
    if (k >= length || start + k * step != i) return std::nullopt;
    return Number(o * length + k);
  }
};

Index to_index(Index number) { return number; }
Index to_index(const Natural& number) { return number.get_ui(); }

template <class Convert>
Model slots(const Call& call, bool gathers, Convert convert) {
  const auto get = [&](std::string_view name) { return convert(call.natural(name)); };
  using Number = decltype(get(""));
  const Build<Number> b{get("extent"), get("inner"), get("start"), get("step"),
                        get("length"), get("count"), get("base")};
  const auto expr = [b, gathers, &source = call.tensor("source").cells](const Shape& at, CellExpr& cell) {
    const Number& rows = gathers ? b.length : b.extent;
    const Number position = b.base + at[0];
    if (position >= b.count || rows == 0 || b.inner == 0 || source.empty()) return cell.copy(0);
    const Number row = position / b.inner;
    const std::optional<Number> from =
        gathers ? b.gathered(row / rows, row % rows) : b.scattered(row / rows, row % rows);
    cell.copy(from ? source[to_index(Number((*from * b.inner + position % b.inner) % source.size()))] : 0);
  };
  return giving({}, {Index{1} << call.index("depth")}, expr);
}

Model slots(const Call& call, bool gathers) {
  // With every argument under 2^20, no product of three overflows 64 bits.
  const bool is_small =
      call.index("depth") <= 20 && std::ranges::all_of(call.arguments, [](const Value& value) {
        return !std::holds_alternative<Natural>(value) || std::get<Natural>(value) < 1U << 20U;
      });
  return is_small ? slots(call, gathers, [](const Natural& number) { return to_index(number); })
                  : slots(call, gathers, [](const Natural& number) { return number; });
}

}  // namespace

Model bounds(const Call& call) {
  auto [low, high] = clamped(call.natural("extent"), call.natural("start"), call.natural("stop"));
  return giving_numbers(std::move(low), std::move(high));
}

Model length(const Call& call) {
  return giving_numbers(length_of(call.natural("start"), call.natural("stop"), call.natural("step")));
}

Model view(const Call& call) {
  const Shape& shape = call.shape();
  const Index dim = call.index("dim");
  return giving_numbers(product(shape, 0, dim), extent_at(shape, dim), product(shape, dim + 1, max_rank));
}

Model resized(const Call& call) {
  return extents_of(with_extent(call.shape(), call.index("dim"), call.index("other")));
}

Model dropped(const Call& call) { return extents_of(without_axis(call.shape(), call.index("dim"))); }

Model plan_of(const Call& call) {
  const Shape& shape = call.shape();
  Model model =
      cell_count(shape) == 0 ? giving_numbers(0, extent_at(shape, call.index("dim")), 0) : view(call);
  const Rows rows = requested_rows(shape, call);
  for (const Index number : {rows.start, rows.step, rows.length}) model.numbers.emplace_back(number);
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

Model build(const Call& call) { return slots(call, true); }
Model scatter_build(const Call& call) { return slots(call, false); }

Model slice(const Call& call) {
  const Tensor& x = call.tensor("x");
  return gather(checked_slice(x.shape, call), x, call.index("dim"), requested_rows(x.shape, call));
}

Model narrow(const Call& call) {
  const Tensor& x = call.tensor("x");
  const Index dim = call.index("dim");
  const Rows rows{.start = call.index("start"), .length = call.index("length")};
  return gather(checked_window(x.shape, dim, rows.start, rows.length), x, dim, rows);
}

Model select(const Call& call) {
  const Tensor& x = call.tensor("x");
  const Index dim = call.index("dim");
  const Index index = call.index("index");
  return giving(
      checked_window(x.shape, dim, index, 1), without_axis(x.shape, dim),
      [&x, dim, index](Shape at, CellExpr& cell) {
        at.insert(dim, index);
        cell.copy(cell_at(x, at));
      },
      [&x, dim, index] { return copy_of_rows(x, dim, {.start = index, .length = 1}); });
}

Model slice_backward(const Call& call) {
  const Shape& shape = call.shape();
  return scatter(checked_slice(shape, call), call.tensor("dy"), shape, call.index("dim"),
                 requested_rows(shape, call));
}

Model narrow_backward(const Call& call) {
  const Tensor& dy = call.tensor("dy");
  const Index dim = call.index("dim");
  const Rows rows{.start = call.index("start"), .length = extent_at(dy.shape, dim)};
  return scatter(checked_window(call.shape(), dim, rows.start, rows.length), dy, call.shape(), dim, rows);
}

Model select_backward(const Call& call) {
  const Tensor& dy = call.tensor("dy");
  const Index dim = call.index("dim");
  const Index index = call.index("index");
  Model model = checked_window(call.shape(), dim, index, 1);
  model.refuse_if(dy.shape != without_axis(call.shape(), dim), Refusal::shape_mismatch);
  return giving(
      std::move(model), call.shape(),
      [&dy, dim, index](const Shape& at, CellExpr& cell) {
        cell.copy(at[dim] == index ? cell_without(dy, at, dim) : 0);
      },
      [&dy, &shape = call.shape(), dim, index] {
        return among_zeros(dy, shape, dim, {.start = index, .length = 1});
      });
}

}  // namespace kernlaw::oracle::models
