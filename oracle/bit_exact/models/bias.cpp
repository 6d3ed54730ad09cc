// A convolution's bias gradient: one sum for each channel, in a grouped order.
#include "oracle/bit_exact/models/builders.hpp"

namespace kernlaw::oracle::models {
namespace {

/// Cuts a plane into ranges of at most `group` cells: as many whole rows as fit, or else pieces of one row.
std::vector<Index> range_lengths(Index rows, Index columns, Index group) {
  std::vector<Index> lengths;
  if (columns == 0) return lengths;
  const Index rows_at_once = std::max<Index>(group / columns, 1);
  for (Index row = 0; row < rows; row += rows_at_once) {
    const Index cells = std::min(rows_at_once, rows - row) * columns;
    for (Index done = 0; done < cells; done += group) lengths.push_back(std::min(cells - done, group));
  }
  return lengths;
}

Model checked(const Call& call) {
  Model model;
  model.refuse_if(call.tensor("d").shape.size() != 4, Refusal::shape_mismatch);
  model.refuse_if(call.index("group") == 0, Refusal::invalid_argument);
  return model;
}

auto channel_sums(const Call& call, Index reader) {
  const Tensor& d = call.tensor("d");
  const Grouping grouping{range_lengths(d.cells.empty() ? 0 : d.shape[2], d.shape[3], call.index("group"))};
  return [&d, grouping, reader](Index channel, CellExpr& cell) {
    const Index plane = d.cells.empty() ? 0 : d.shape[2] * d.shape[3];
    cell.sum(d.shape[0] * plane);
    cell.grouping = &grouping;
    for (Index image = 0; image < d.shape[0] && plane > 0; ++image) {
      for (Index place = 0; place < plane; ++place) {
        const Word word = d.cells[(image * d.shape[1] + channel) * plane +
                                  (reader == 0 ? place : (place + reader) % plane)];
        cell.terms[image * plane + place] = {Term::Form::word, reader % 2 == 1 ? word ^ sign_bit : word};
      }
    }
  };
}

Bulk channel_sums_in_bulk(const Tensor& d, Index group) {
  const Shape space{d.shape[0], d.shape[1], d.shape[2] * d.shape[3]};
  return {.form = CellExpr::Form::sum,
          .space = space,
          .operands = {{{d.cells.data(), row_major_strides(space)}}},
          .summed = 1U << 0 | 1U << 2,
          .grouping = std::make_shared<Grouping>(Grouping{range_lengths(d.shape[2], d.shape[3], group)})};
}

}  // namespace

Model bias_ranges(const Call& call) {
  Model model;
  if (model.refuse_if(call.index("group") == 0, Refusal::invalid_argument)) return model;
  const Index rows = call.index("rows");
  const Index columns = call.index("columns");
  constexpr Index most_ranges = Index{1} << 20;
  if (rows * columns / call.index("group") > most_ranges)
    throw InputError("the plane is past the limit of 2^20 ranges");
  Index start = 0;
  for (const Index length : range_lengths(rows, columns, call.index("group"))) {
    model.numbers.insert(model.numbers.end(), {start, length});
    start += length;
  }
  return model;
}

Model bias_written(const Call& call) {
  const Tensor& result = call.tensor("result");
  const Index remaining = call.index("remaining");
  const Index index = call.index("index");
  const Index position = call.index("position");
  Model model = checked(call);
  if (model.refused() || model.refuse_if(result.shape.size() != 1, Refusal::shape_mismatch)) return model;
  if (model.refuse_if(index + remaining > call.tensor("d").shape[1] || position + remaining > result.shape[0],
                      Refusal::out_of_range))
    return model;
  return giving(
      std::move(model), result.shape,
      [=, &result, sum = channel_sums(call, call.index("reader"))](const Shape& at, CellExpr& cell) {
        const bool addressed = at[0] >= position && at[0] < position + remaining;
        if (addressed) {
          sum(index + at[0] - position, cell);
        } else {
          cell.copy(result.cells[at[0]]);
        }
      });
}

Model conv_bias_backward(const Call& call) {
  Model model = checked(call);
  if (model.refused()) return model;
  const Tensor& d = call.tensor("d");
  return giving(
      std::move(model), {d.shape[1]},
      [sum = channel_sums(call, 0)](const Shape& at, CellExpr& cell) { sum(at[0], cell); },
      [&d, group = call.index("group")] { return channel_sums_in_bulk(d, group); },
      d.cells.empty() ? 0 : d.cells.size() / d.shape[1]);
}

}  // namespace kernlaw::oracle::models
