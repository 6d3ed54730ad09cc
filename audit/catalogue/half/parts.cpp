#include "audit/catalogue/half/parts.hpp"

#include <cmath>
#include <deque>

namespace kernlaw::half {
namespace {

using faults::Cells;
using faults::cells_of;
using faults::right;

/// It costs precision alone, as `half-steps` and `half-sums` permit.
float rounded_step(float value, Element dtype) {
  const float stored = rounded(value, dtype);
  return std::isinf(stored) && dtype == Element::float16 ? value : stored;
}

/// term(0) + term(1) + ..., rounded to the type after every `period` of them.
template <class Term>
float half_sum(Index count, Element dtype, Index period, Term term) {
  float sum = 0;
  for (Index first = 0; first < count; first += period) {
    for (Index i = first; i < std::min(count, first + period); ++i) sum += term(i);
    sum = rounded_step(sum, dtype);
  }
  return sum;
}

void add_rounded_products(const View& dz, const View& other, const View& gradient, Element dtype) {
  Cells terms = cells_of(dz);
  const View products = contiguous(terms.data(), dz.shape);
  faults::for_each_cell([dtype](float& term, float factor) { term = rounded_step(term * factor, dtype); },
                        products, faults::stretched(other, dz.shape));
  Cells sums(cell_count(gradient.shape), -0.0F);
  const View totals = contiguous(sums.data(), gradient.shape);
  right({{&op::sum_to, {products, totals}}, {}, {}});
  faults::for_each_cell([dtype](float& cell, float total) { cell += rounded_step(total, dtype); }, gradient,
                        totals);
}

}  // namespace

float rounded(float value, Element dtype, int fraction_bits) {
  if (!std::isfinite(value) || !is_narrow_float(dtype)) return value;
  const DType& format = dtype_of(dtype);
  const double binade = float_of(std::max(word_of(value) & infinity, format.least_normal));
  // Beside this number, a double's last place is the last one kept.
  const double pad = 1.5 * binade * static_cast<double>(Index{1} << (52 - fraction_bits));
  const double size = (std::abs(double{value}) + pad) - pad;
  const bool overflows = size >= 2 * double{float_of(format.largest & infinity)};
  return std::copysign(overflows ? HUGE_VALF : static_cast<float>(size), value);
}

Kernel widening(const Kernel& in_float32, const Rounding& rounding) {
  return [=](const Invocation& call) {
    std::deque<Tensor> copies;
    std::vector<std::pair<View, Tensor*>> outputs;
    const auto widen = [&](View& view, bool is_written) {
      Tensor& copy = copies.emplace_back(read(view));
      if (is_written) outputs.emplace_back(view, &copy);
      view = contiguous(reinterpret_cast<float*>(copy.cells.data()), view.shape);
    };
    Invocation wide = call;
    for_each_tensor(wide, widen);
    for (View& result : wide.results) widen(result, true);
    Reply reply = in_float32(wide);
    if (reply.status != Reply::Status::done) return reply;
    for (const auto& [view, copy] : outputs) {
      for (Word& cell : copy->cells) cell = word_of(rounding(float_of(cell), view.element));
      write(view, copy->cells);
    }
    return reply;
  };
}

Kernel with_half_sums(Element dtype, Index period) {
  return faults::spoiled([=](const Invocation& call) {
    const View& x = call.tensor("x");
    const View& out = call.results[0];
    if (cell_count(x.shape) == 0) return;
    if (call.operation == &op::bmm) {
      const Index k = x.shape[2];
      const Index m = out.shape[2];
      for (Index cell = 0; cell < cell_count(out.shape); ++cell) {
        const float* row = x.data + cell / m * k;
        const float* column = call.tensor("y").data + cell / m / x.shape[1] * k * m + cell % m;
        out.data[cell] = half_sum(k, dtype, period, [&](Index t) { return row[t] * column[t * m]; });
      }
      return;
    }
    const Index count = cell_count(x.shape) / cell_count(out.shape);
    const bool has_axis = call.operation == &op::sum_axis && call.index("axis") < x.shape.size();
    const Index step = has_axis ? x.strides[call.index("axis")] : 1;
    for (Index cell = 0; cell < cell_count(out.shape); ++cell) {
      const float* first = x.data + cell / step * step * count + cell % step;
      out.data[cell] = half_sum(count, dtype, period, [&](Index t) { return first[t * step]; });
    }
  });
}

Kernel with_half_product(Element dtype) {
  return [dtype](const Invocation& call) {
    const float lr = float_of(call.word("lr"));
    if (lr < 0) return right(call);
    Cells steps = cells_of(call.tensor("g"));
    for (float& step : steps) step = rounded_step(lr * step, dtype);
    return right(faults::with(faults::with_cells(call, "g", steps), "lr", Scalar{one}));
  };
}

Kernel with_half_gradient_steps(Element dtype) {
  return [dtype](const Invocation& call) {
    // The right kernel tells whether the call is valid, on buffers of its own.
    Cells spare_a = cells_of(call.tensor("ga"));
    Cells spare_b = cells_of(call.tensor("gb"));
    Reply reply = right(faults::with_cells(faults::with_cells(call, "ga", spare_a), "gb", spare_b));
    if (reply.status != Reply::Status::done || cell_count(call.tensor("dz").shape) == 0) return reply;
    add_rounded_products(call.tensor("dz"), call.tensor("b"), call.tensor("ga"), dtype);
    add_rounded_products(call.tensor("dz"), call.tensor("a"), call.tensor("gb"), dtype);
    return reply;
  };
}

faults::Witness in_type(Element dtype, const faults::Witness& witness) {
  return [=] {
    std::vector<Call> calls = witness();
    for (Call& call : calls) set_element(call, dtype);
    return calls;
  };
}

}  // namespace kernlaw::half
