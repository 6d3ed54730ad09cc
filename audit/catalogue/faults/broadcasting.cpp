#include <cmath>

#include "audit/catalogue/faults/parts.hpp"

namespace kernlaw::faults {
namespace {

/// Each cell of the result becomes change(a, b, the right answer).
Kernel cellwise(float (*change)(float a, float b, float answer)) {
  return spoiled([change](const Invocation& call) {
    const View& out = call.results[0];
    const Cells a = cells_of(stretched(call.tensor("a"), out.shape));
    const Cells b = cells_of(stretched(call.tensor("b"), out.shape));
    for (Index i = 0; i < a.size(); ++i) out.data[i] = change(a[i], b[i], out.data[i]);
  });
}

float product_toward_zero(float a, float b, float nearest) {
  const double exact = double{a} * b;
  return std::abs(nearest) > std::abs(exact) ? std::nextafter(nearest, 0.0F) : nearest;
}

float saturated(float a, float b, float answer) {
  const bool overflowed = std::isinf(answer) && std::isfinite(a) && std::isfinite(b);
  return overflowed ? std::copysign(float_of(largest_finite), answer) : answer;
}

Reply ignore_scalar_offset(Invocation call) {
  for (const char* name : {"a", "b"}) {
    View& operand = call.get<View>(name);
    if (operand.shape.empty()) operand.data -= (operand.data - call.buffer.data()) % storage_alignment;
  }
  return right(call);
}

void overwrite_input(const Invocation& call) {
  if (call.tensor("a").shape == call.results[0].shape) write(call.tensor("a"), read(call.results[0]).cells);
}

/// Keeps the last call's strides, and looks them up by the shapes alone.
class StalePlan {
 public:
  Reply operator()(const Invocation& call) {
    const View& a = call.tensor("a");
    const std::pair shapes(a.shape, call.tensor("b").shape);
    if (shapes_ != shapes) {
      shapes_ = shapes;
      strides_ = a.strides;
      return right(call);
    }
    Cells cells = misread(call, a, strides_);
    return right(with_cells(call, "a", cells));
  }

 private:
  std::optional<std::pair<Shape, Shape>> shapes_;
  Strides strides_;
};

/// Adds each term of the shape `whole` to the cell of `sums` that is broadcast to its place.
void add_terms(Cells& sums, const Shape& shape, const Cells& terms, const Shape& whole) {
  const View spread = stretched(contiguous(sums.data(), shape), whole);
  for (Index i = 0; i < terms.size(); ++i) cell(spread, i) += terms[i];
}

Reply square_divisor(const Invocation& call) {
  const View& gb = call.tensor("gb");
  Cells sums = cells_of(gb);
  Reply reply = right(call);
  if (reply.status != Reply::Status::done) return reply;
  const Shape& whole = call.tensor("dz").shape;
  const Cells a = cells_of(stretched(call.tensor("a"), whole));
  const Cells b = cells_of(stretched(call.tensor("b"), whole));
  Cells terms = cells_of(call.tensor("dz"));
  for (Index i = 0; i < terms.size(); ++i) terms[i] = -terms[i] * a[i] / (b[i] * b[i]);
  add_terms(sums, gb.shape, terms, whole);
  // Elsewhere the two forms differ only in rounding, which would give the fault away on any input.
  const Cells divisors = cells_of(call.tensor("b"));
  for (Index i = 0; i < sums.size(); ++i) {
    if (!std::isnormal(divisors[i] * divisors[i])) cell(gb, i) = sums[i];
  }
  return reply;
}

Reply average_gradient(const Invocation& call) {
  const View& gb = call.tensor("gb");
  const View& dz = call.tensor("dz");
  const Cells before = cells_of(gb);
  Reply reply = right(call);
  if (reply.status != Reply::Status::done || cell_count(dz.shape) <= before.size()) return reply;
  Cells sums(before.size());
  add_terms(sums, gb.shape, cells_of(dz), dz.shape);
  const Index copies = cell_count(dz.shape) / before.size();
  for (Index i = 0; i < sums.size(); ++i) cell(gb, i) = before[i] + sums[i] / static_cast<float>(copies);
  return reply;
}

void leave_garbage(const Invocation& call) {
  if (cell_count(call.tensor("dz").shape) > 0) return;
  for (const char* name : {"ga", "gb"}) {
    const View& gradient = call.tensor(name);
    write(gradient, std::vector<Word>(cell_count(gradient.shape), poison_word));
  }
}

Witness of_scalars(const Operation& operation, float a, float b) {
  return witness(operation, tensor({}, {a}), tensor({}, {b}));
}

}  // namespace

Faults broadcasting_faults() {
  const Pattern huge = tensor({}, {1e20F});
  return {
      {"add-zero-folded", "x + 0 is folded to x, so -0 + +0 is -0.", &op::add,
       cellwise([](float a, float b, float sum) { return word_of(b) == 0 ? a : sum; }),
       of_scalars(op::add, -0.0F, 0), freedom::zero_sign},
      {"add-scalar-offset-ignored", "An operand of rank 0 is read from the start of its storage.", &op::add,
       ignore_scalar_offset, witness(op::add, tensor({}), tensor({}, {1}, {.offset = 1})), freedom::none,
       true},
      {"add-overwrites-input", "The sum is also stored in the first operand, if it has that shape.", &op::add,
       spoiled(overwrite_input), of_scalars(op::add, 0, 1)},
      {"add-saturates", "A sum that overflows becomes the largest finite number.", &op::add,
       cellwise(saturated), of_scalars(op::add, float_of(largest_finite), float_of(largest_finite))},
      {"add-stale-plan", "A call with the last call's shapes reads its first operand with the last strides.",
       &op::add, StalePlan{},
       in_turn(witness(op::add, tensor({2}), tensor({})),
               witness(op::add, tensor({2}, {1, 2}, first_axis_step(2)), tensor({}))),
       freedom::none, true},
      {"sub-drops-nan", "A NaN is not subtracted, so the first operand comes through.", &op::sub,
       cellwise([](float a, float b, float difference) { return std::isnan(b) ? a : difference; }),
       of_scalars(op::sub, 0, float_of(quiet_nan))},
      {"mul-zero-folded", "x * 0 is folded to 0, even where x is infinite or NaN.", &op::mul,
       cellwise([](float a, float b, float product) { return b == 0 && !std::isfinite(a) ? 0 : product; }),
       of_scalars(op::mul, float_of(infinity), 0)},
      {"mul-flushes-subnormals", "Subnormal operands and products become zero.", &op::mul,
       cellwise([](float a, float b, float) { return flushed(flushed(a) * flushed(b)); }),
       of_scalars(op::mul, float_of(1), 1), freedom::flush},
      {"mul-rounds-toward-zero", "Products are rounded toward zero.", &op::mul, cellwise(product_toward_zero),
       of_scalars(op::mul, 0.1F, 3)},
      {"div-by-reciprocal", "a / b is computed as a * (1 / b).", &op::div,
       cellwise([](float a, float b, float) { return a * (1 / b); }), of_scalars(op::div, 5, 3),
       freedom::reciprocal},
      {"div-backward-squares-divisor",
       "The divisor is squared first, and the square overflows or underflows.", &op::div_backward,
       square_divisor, witness(op::div_backward, tensor({}), huge, huge, tensor({}, {0}), tensor({}, {0}))},
      {"add-backward-averages", "The gradient of a broadcast second operand is averaged, not summed.",
       &op::add_backward, average_gradient,
       witness(op::add_backward, tensor({2}), tensor({2}), tensor({}), tensor({2}), tensor({}))},
      {"mul-backward-empty-garbage", "An operand that is broadcast against an extent of 0 gets garbage.",
       &op::mul_backward, spoiled(leave_garbage),
       witness(op::mul_backward, tensor({0}), tensor({1}), tensor({0}), tensor({1}), tensor({0}))},
  };
}

}  // namespace kernlaw::faults
