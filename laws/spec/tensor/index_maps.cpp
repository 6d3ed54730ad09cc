// The document's index maps stay in bounds, and are the maps that the operations follow.
// They are worked out here as the document has them, apart from the oracle's models.
#include "generators/families/tensor.hpp"
#include "laws/spec/families.hpp"

namespace kernlaw::laws {
namespace {

using IndexMap = std::function<Index(Index position)>;

Index inner(const Shape& shape, Index axis) { return product(shape, axis + 1).get_ui(); }

IndexMap strided(Index base, const Shape& sizes, const Shape& strides) {
  return [=](Index position) {
    Index place = base;
    for (std::size_t axis = sizes.size(); axis-- > 0; position /= sizes[axis])
      place += position % sizes[axis] * strides[axis];
    return place;
  };
}

IndexMap drop(Index after, Index size) {
  return [=](Index position) { return position / (after * size) * after + position % after; };
}

IndexMap window_map(const Shape& part, const Shape& whole, Index base) {
  Shape strides;
  for (std::size_t axis = 0; axis < whole.size(); ++axis) strides.push_back(inner(whole, axis));
  return strided(base, part, strides);
}

/// The call with its own positions in the cells of argument `which`, which is then given back.
const Tensor& number_cells(Call& call, std::size_t which) {
  for_each_tensor(call, [](Tensor& tensor, bool) {
    untie(tensor.layout);
    std::ranges::fill(tensor.cells, 0);
  });
  auto& tensor = std::get<Tensor>(call.arguments[which]);
  tensor.cells = gen::counting(tensor.shape, 0, tensor.element).cells;
  for (AxisLayout& along : tensor.layout.axes) along.step = along.step == 0 ? std::int8_t{1} : along.step;
  return tensor;
}

void expect_follows(Probe& subject, const Tensor& result, const Tensor& source, const IndexMap& map) {
  Tensor expected{result.shape, result.cells};
  for (Index position = 0; position < expected.cells.size(); ++position) {
    const Index place = map(position);
    if (place >= source.cells.size())
      throw Failure{FailureKind::wrong_value, "the index map leaves its tensor"};
    expected.cells[position] = source.cells[place];
  }
  subject.expect_equal("out", result, expected, Sameness::value);
}

void check_bmap(Probe& subject, Call call) {
  for (const std::size_t which : {0, 1}) {
    const Tensor& operand = number_cells(call, which);
    const Tensor& sum = subject.result(call);
    Shape strides = Shape::filled(sum.shape.size() - operand.shape.size(), 0);
    for (std::size_t axis = 0; axis < operand.shape.size(); ++axis)
      strides.push_back(operand.shape[axis] == 1 ? 0 : inner(operand.shape, axis));
    expect_follows(subject, sum, operand, strided(0, sum.shape, strides));
  }
}

void check_drop_map(Probe& subject, Call call) {
  const Shape shape = call.shape();
  const Tensor& dy = number_cells(call, 0);
  const bool all = !call.operation->find("axis");
  const Index axis = all ? 0 : call.index("axis");
  expect_follows(
      subject, subject.result(call), dy,
      all ? drop(1, cell_count(shape)) : drop(inner(shape, axis), axis < shape.size() ? shape[axis] : 1));
}

void check_perm_map(Probe& subject, Call call) {
  const Tensor& x = number_cells(call, 0);
  Shape sizes;
  Shape strides;
  for (const Index axis : call.shape("perm")) {
    sizes.push_back(x.shape[axis]);
    strides.push_back(inner(x.shape, axis));
  }
  expect_follows(subject, subject.result(call), x, strided(0, sizes, strides));
}

void check_narrow_map(Probe& subject, Call call) {
  const Tensor& x = number_cells(call, 0);
  const Tensor& out = subject.result(call);
  expect_follows(subject, out, x,
                 window_map(out.shape, x.shape, call.index("start") * inner(x.shape, call.index("dim"))));
}

void check_cat_maps(Probe& subject, Call call) {
  const Tensor& dz = number_cells(call, 0);
  const std::vector<Tensor>& parts = subject.accepted(call).tensors;
  expect_follows(subject, parts[0], dz, window_map(parts[0].shape, dz.shape, 0));
  expect_follows(
      subject, parts[1], dz,
      window_map(parts[1].shape, dz.shape, call.index("a_extent") * inner(dz.shape, call.index("dim"))));
}

void check_offsets(Probe& subject, const Call& call) {
  const auto& x = std::get<Tensor>(call.arguments[0]);
  const auto& y = std::get<Tensor>(call.arguments[1]);
  // The steps of i and t in the first operand, and of t and j in the second.
  const auto [xi, xt] = call.operation == &op::bmm_dy ? std::pair<Index, Index>(1, x.shape[2])
                                                      : std::pair<Index, Index>(x.shape[2], 1);
  const auto [yt, yj] = call.operation == &op::bmm_dx ? std::pair<Index, Index>(1, y.shape[2])
                                                      : std::pair<Index, Index>(y.shape[2], 1);
  const Index k = x.shape[call.operation == &op::bmm_dy ? 1 : 2];
  const Tensor& out = subject.result(call);
  const Index n = out.shape[1];
  const Index m = out.shape[2];
  Tensor expected = out;
  for (Index j = 0; j < out.cells.size(); ++j) {
    const Index x_off = j / (n * m) * inner(x.shape, 0) + j / m % n * xi;
    const Index y_off = j / (n * m) * inner(y.shape, 0) + j % m * yj;
    if (k > 0 && (x_off + (k - 1) * xt >= x.cells.size() || y_off + (k - 1) * yt >= y.cells.size())) {
      throw Failure{FailureKind::wrong_value, "an offset leaves its tensor"};
    }
    float sum = 0;
    for (Index t = 0; t < k; ++t)
      sum += float_of(x.cells[x_off + t * xt]) * float_of(y.cells[y_off + t * yt]);
    expected.cells[j] = stored(subject, word_of(sum));
  }
  subject.expect_equal("out", out, expected, Sameness::value);
}

Law in_bounds(const std::string& name, const char* definition, const gen::Family& cases, const Check& check) {
  return {.name = name + "_in_bounds",
          .source = derived(document::tensor, definition),
          .says = "At every position, the index map lands inside its tensor, on the cell that " +
                  std::string(cases.operation->name) + " reads.",
          .cases = gen::everyday(cases),
          .premise = is_valid,
          .traits = trait::offset | trait::empty | trait::past_tile,
          .routes = {{{cases.operation}, check}}};
}

}  // namespace

Laws tensor_index_maps() {
  Laws laws{
      in_bounds("bmap", "bmap, imap", gen::broadcasting_calls(op::add), check_bmap),
      in_bounds("drop_map", "drop_map", gen::reduction_calls(op::sum_axis_backward), check_drop_map),
      in_bounds("all_map", "all_map", gen::reduction_calls(op::sum_all_backward), check_drop_map),
      in_bounds("perm_map", "perm_map", gen::rearranging_calls(op::permute), check_perm_map),
      in_bounds("narrow_map", "narrow_map, window", gen::slice_calls(op::narrow, gen::Want::valid),
                check_narrow_map),
      in_bounds("cat_map", "cat_map_a, cat_map_b", gen::rearranging_calls(op::cat_backward), check_cat_maps)};
  for (const Operation* product : {&op::bmm, &op::bmm_dx, &op::bmm_dy}) {
    Law& law = laws.emplace_back(in_bounds(std::string(product->name) + "_offsets", "Geo, x_off, y_off",
                                           gen::exact(gen::bmm_calls(*product)), check_offsets));
    law.premise = [](const Call& call) { return gen::is_exact(call) && is_valid(call); };
  }
  return laws;
}

}  // namespace kernlaw::laws
