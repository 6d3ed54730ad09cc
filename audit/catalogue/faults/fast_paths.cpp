// Faults that need two conditions to meet: one chooses a path, and the other is what that path forgot.
#include <cmath>

#include "audit/catalogue/faults/around.hpp"

namespace kernlaw::faults {
namespace {

/// The axes that a fixed nest of loops has.
constexpr std::size_t nested_axes = 4;
constexpr Word quiet_bit = 0x00400000;

bool fills_a_vector(const View& x) { return !x.shape.empty() && x.shape.back() >= lanes; }

void load_without_step(const Invocation& /*call*/, View& x) {
  if (fills_a_vector(x) && x.strides.back() > 1) x.strides.back() = 1;
}

void load_forwards(const Invocation& /*call*/, View& x) {
  if (fills_a_vector(x) && x.strides.back() == -1) x.strides.back() = 1;
}

void load_without_repeating(const Invocation& /*call*/, View& x) {
  if (fills_a_vector(x) && x.strides.back() == 0) x.strides.back() = 1;
}

void load_aligned(const Invocation& call, View& x) {
  if (fills_a_vector(x) && x.strides.back() == 1)
    x.data -= (x.data - call.buffer.data()) % static_cast<std::ptrdiff_t>(lanes);
}

void merge_outer_axes(const Invocation& /*call*/, View& x) {
  for (std::size_t axis = std::max(x.shape.size(), nested_axes) - nested_axes; axis-- > 0;)
    x.strides[axis] = x.strides[axis + 1] * static_cast<std::int64_t>(x.shape[axis + 1]);
}

void forget_row_padding(const Invocation& /*call*/, View& x) {
  if (x.shape.size() < 2 || !fills_a_vector(x) || x.strides.back() != 1) return;
  std::int64_t& pitch = x.strides[x.shape.size() - 2];
  pitch = std::min(pitch, static_cast<std::int64_t>(x.shape.back()));
}

void quiet_when_strided(const Invocation& call) {
  if (is_contiguous(call.tensor(first_operand(*call.operation)))) return;
  for (float& value : std::span(call.results[0].data, cell_count(call.results[0].shape))) {
    if (std::isnan(value)) value = float_of(word_of(value) | quiet_bit);
  }
}

void flush_whole_vectors(const Invocation& call) {
  for (float& value : std::span(call.results[0].data, cell_count(call.results[0].shape) / lanes * lanes))
    value = flushed(value);
}

/// Where both operands are one view, each NaN of the result is `folded`, as x op x is for ordinary x.
Kernel folding_to(float folded) {
  return spoiled([folded](const Invocation& call) {
    if (call.tensor("a").data != call.tensor("b").data) return;
    for (float& value : std::span(call.results[0].data, cell_count(call.results[0].shape))) {
      if (std::isnan(value)) value = folded;
    }
  });
}

Witness with_itself(const Operation& operation, float x) {
  return witness(operation, tensor({}, {x}), tensor({}, {x}, {.same_as_previous = true}));
}

void copy_last_axis_as_run(const Invocation& call) {
  const Index dim = call.index("dim");
  const View& out = call.results[0];
  if (dim + 1 != out.shape.size() || cell_count(out.shape) == 0) return;
  right(with(with(call, "step", Index{1}), "stop", call.index("start") + out.shape[dim]));
}

void lose_sign_of_scalar_zero(const Invocation& call) {
  if (call.results[0].shape.empty() && word_of(*call.results[0].data) == sign_bit) *call.results[0].data = 0;
}

Reply overwrite_when_broadcast(const Invocation& call) {
  const View& gb = call.tensor("gb");
  Reply reply = right(call);
  if (reply.status != Reply::Status::done || is_contiguous(gb) || gb.shape == call.tensor("dz").shape)
    return reply;
  Cells spare = cells_of(call.tensor("ga"));
  write(gb, std::vector<Word>(cell_count(gb.shape)));
  return right(with_cells(call, "ga", spare));
}

Pattern vector_row(const Operation& operation, std::int8_t step) {
  Pattern made = row(operation, lanes, step);
  made.values = {1};
  return made;
}

Pattern unaligned_row(const Operation& operation) {
  Pattern made = row(operation, lanes);
  made.layout.offset = 1;
  return made;
}

Pattern padded_rows(const Operation& operation) {
  Pattern made = row(operation, lanes);
  if (made.shape.size() == 1) made.shape.insert(0, 1);
  made.shape[made.shape.size() - 2] = 2;
  made.layout.axes[made.shape.size() - 1].gap = 1;
  return made;
}

}  // namespace

Faults fast_path_faults() {
  Faults list;
  const auto add = [&](std::string_view kind, const char* says, const Kernel& kernel,
                       const Operations& operations, const std::function<Witness(const Operation&)>& shown_by,
                       Freedoms permitted_by = freedom::none) {
    for (const Operation* each : operations)
      list.push_back({fault_name(*each, kind), says, each, kernel, shown_by(*each), permitted_by, true});
  };
  add("vector-ignores-step", "Rows of 8 cells or more are loaded as if they had no step.",
      misreading(load_without_step), {&op::sub, &op::sgd_update, &op::mul_backward, &op::bmm_dx},
      [](const Operation& each) { return around(each, vector_row(each, 2)); });
  add("vector-loads-forwards", "Reversed rows of 8 cells or more are loaded forwards.",
      misreading(load_forwards), {&op::mul, &op::mean_axis, &op::flatten, &op::narrow_backward},
      [](const Operation& each) { return around(each, vector_row(each, -1)); });
  add("vector-ignores-broadcast", "A row of 8 cells or more that repeats one cell is loaded as a vector.",
      misreading(load_without_repeating), {&op::div, &op::sum_to, &op::sum_axis_backward},
      [](const Operation& each) { return around(each, vector_row(each, 0)); });
  add("vector-assumes-alignment", "Dense rows of 8 cells or more are loaded from the aligned address below.",
      misreading(load_aligned), {&op::add, &op::narrow, &op::mean_all, &op::conv_bias_backward},
      [](const Operation& each) { return around(each, unaligned_row(each)); });
  add("tile-ignores-padding", "Dense rows of 8 cells or more are taken to have no gap between them.",
      misreading(forget_row_padding), {&op::bmm, &op::bmm_dy, &op::transpose, &op::cat_backward},
      [](const Operation& each) { return around(each, padded_rows(each)); });
  add("merges-outer-axes", "Past rank 4 the outer axes are merged, whatever their strides.",
      misreading(merge_outer_axes), {&op::permute, &op::add_backward, &op::sum_axis, &op::select_backward},
      [](const Operation& each) {
        return around(each, tensor({2, 1, 1, 1, 1}, {1, 2}, first_axis_step(2)));
      });
  add("strided-copy-quiets-nan", "The path for an input that is not contiguous quiets a signalling NaN.",
      spoiled(quiet_when_strided), {&op::slice, &op::reshape, &op::cat, &op::permute_backward},
      [](const Operation& each) {
        return around(each, tensor({2}, {float_of(infinity + 1)}, first_axis_step(2)));
      });
  add(
      "vector-flushes", "Whole vectors of 8 cells flush a subnormal result, and the tail does not.",
      spoiled(flush_whole_vectors), {&op::div, &op::mean_axis_backward},
      [](const Operation& each) { return around(each, tensor({lanes}, {float_of(2)})); }, freedom::flush);
  add("self-folded", "x - x is folded to 0 if both are one view, even where x is infinite or NaN.",
      folding_to(0), {&op::sub}, [](const Operation& each) { return with_itself(each, float_of(infinity)); });
  add("self-folded", "x / x is folded to 1 if both are one view, even where x is 0, infinite or NaN.",
      folding_to(1), {&op::div}, [](const Operation& each) { return with_itself(each, 0); });
  add("last-axis-ignores-step", "Along the last axis the cells are copied as one run, whatever the step.",
      spoiled(copy_last_axis_as_run), {&op::slice},
      [](const Operation& each) { return witness(each, tensor({3}), 0, 0, 3, 2); });
  add("scalar-loses-zero-sign", "A result of rank 0 goes through arithmetic, so -0 becomes +0.",
      spoiled(lose_sign_of_scalar_zero), {&op::select},
      [](const Operation& each) { return around(each, tensor({1}, {-0.0F})); });
  add("strided-reduction-overwrites", "A gb that is both summed into and not contiguous loses what it held.",
      overwrite_when_broadcast, {&op::sub_backward, &op::div_backward}, [](const Operation& each) {
        const Pattern whole = tensor({0, 2});
        return witness(each, whole, whole, tensor({2}), whole, tensor({2}, {1}, first_axis_step(2)));
      });
  return list;
}

}  // namespace kernlaw::faults
