// Operands that are views of one another, and results that are not contiguous.
#include <cstdlib>

#include "audit/catalogue/faults/around.hpp"

namespace kernlaw::faults {
namespace {

bool is_own_transpose(const Invocation& call) {
  const View& x = std::get<View>(call.arguments[0]);
  const View& y = std::get<View>(call.arguments[1]);
  const std::size_t rank = x.shape.size();
  if (x.data != y.data || rank < 2 || x.strides[rank - 2] == x.strides.back()) return false;
  const View mirrored = swapped(x, rank - 2, rank - 1);
  return mirrored.shape == y.shape && mirrored.strides == y.strides && x.shape[rank - 2] > 1 &&
         x.shape.back() > 1;
}

void clear_lower_triangle(const Invocation& call) {
  const View& out = call.results[0];
  if (cell_count(out.shape) == 0) return;
  for (Index row = 0; row < out.shape[0] * out.shape[1]; ++row)
    std::fill_n(out.data + row * out.shape[2], row % out.shape[1], 0.0F);
}

/// As x[1:] is beside x[:-1].
bool is_one_place_on(const Invocation& call) {
  const View& a = call.tensor("a");
  const View& b = call.tensor("b");
  if (a.shape != b.shape || a.strides != b.strides || a.data == b.data) return false;
  return std::ranges::any_of(a.strides,
                             [&](auto stride) { return std::abs(stride) == std::abs(b.data - a.data); });
}

bool start_together(const Invocation& call) {
  return call.tensor("a").data == call.tensor("b").data && call.tensor("a").shape == call.tensor("b").shape;
}

Reply read_a_twice(const Invocation& call) { return right(with(call, "b", call.tensor("a"))); }

Witness overlapping(const Operation& operation, const Shape& shape, Overlap overlap) {
  return [&operation, shape, overlap] {
    Call call = witness(operation, tensor(shape), tensor(shape, {9}, {.overlap = overlap}))().front();
    tie_views(call);
    return std::vector{call};
  };
}

/// Works the result out in a buffer of its own, and then has `store` move it to where it belongs.
Kernel storing(void (*store)(const View& out, const View& cells)) {
  return [store](const Invocation& call) {
    const View& out = call.results[0];
    Cells cells(cell_count(out.shape));
    Invocation inner = call;
    inner.results[0] = contiguous(cells.data(), out.shape);
    Reply reply = right(inner);
    if (reply.status == Reply::Status::done && !cells.empty()) store(out, inner.results[0]);
    return reply;
  };
}

void store_only_with_unit_stride(const View& out, const View& cells) {
  const bool is_matrix = out.shape[1] > 1 && out.shape[2] > 1;
  if (!is_matrix || out.strides[1] == 1 || out.strides[2] == 1) assign(out, cells);
}

void store_without_pitch(const View& out, const View& cells) {
  View seen = out;
  const std::size_t rank = out.shape.size();
  if (rank >= 2 && out.shape.back() >= lanes && out.strides.back() == 1)
    seen.strides[rank - 2] = std::min(out.strides[rank - 2], static_cast<std::int64_t>(out.shape.back()));
  assign(seen, cells);
}

void store_large_transposed_short(const View& out, const View& cells) {
  constexpr Index tile = 128;
  View seen = out;
  View stored = cells;
  if (out.strides[1] == 1 && out.shape[1] > tile && out.shape[2] > tile) {
    seen.shape[2] = tile;
    stored.shape[2] = tile;
  }
  assign(seen, stored);
}

/// `result` has its axes from the last to the first.
Fault strided_result(const Operation& operation, std::string_view kind, const char* says,
                     const Kernel& kernel, const Witness& shown_by, const Layout& result) {
  const auto arranged = [shown_by, result] {
    std::vector<Call> calls = shown_by();
    calls.back().arrangement.results = {result};
    return calls;
  };
  Fault fault{fault_name(operation, kind), says, &operation, kernel, arranged};
  fault.limits.out_layouts = permuted_layout | stepped_layout;
  return fault;
}

}  // namespace

Faults view_faults() {
  Layout padded;
  padded.axes[0].gap = 1;
  Layout transposed;
  transposed.axes[1].depth = 1;
  return {
      {"bmm-own-transpose", "A matrix times its own transposed view fills only the upper triangle.", &op::bmm,
       only_where(is_own_transpose, spoiled(clear_lower_triangle)),
       overlapping(op::bmm, {1, 2, 2}, Overlap::transposed)},
      {"add-own-transpose", "Operands of one shape that start at one address are taken for the same view.",
       &op::add, only_where(start_together, read_a_twice), overlapping(op::add, {2, 2}, Overlap::transposed)},
      {"sub-shifted-view", "Operands that are one place apart in one array are taken for the same view.",
       &op::sub, only_where(is_one_place_on, read_a_twice), overlapping(op::sub, {2}, Overlap::ahead)},
      strided_result(op::bmm, "strided-result", "Nothing is stored in a result with no unit stride.",
                     storing(store_only_with_unit_stride),
                     witness(op::bmm, tensor({1, 2, 1}), tensor({1, 1, 2})), first_axis_step(2)),
      strided_result(op::mul, "ignores-result-pitch",
                     "Dense result rows of 8 cells or more are stored with no gap.",
                     storing(store_without_pitch), around(op::mul, tensor({2, lanes})), padded),
      strided_result(op::bmm, "transposed-result",
                     "A transposed result of over 128 rows gets only its first 128 columns.",
                     storing(store_large_transposed_short),
                     witness(op::bmm, tensor({1, 129, 1}), tensor({1, 1, 129})), transposed),
  };
}

}  // namespace kernlaw::faults
