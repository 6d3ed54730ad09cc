// Arithmetic, updates and Adam's scalars as hardware and libraries compute them.
#include <atomic>
#include <cmath>

#include "audit/catalogue/correct/parts.hpp"
#include "subjects/c/nearest_double.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace kernlaw::right_kernels {
namespace {

template <class Combine>
void map_cells(const Invocation& call, Combine combine) {
  const View& out = call.results[0];
  for_each_cell([&](float& z, float a, float b) { z = combine(a, b); }, out,
                stretched(call.tensor("a"), out.shape), stretched(call.tensor("b"), out.shape));
}

template <class Combine>
Kernel mapping(Combine combine) {
  return computing([combine](const Invocation& call) { map_cells(call, combine); });
}

bool is_moderate(float x) { return std::abs(x) > 0x1p-60F && std::abs(x) < 0x1p60F; }

/// The reciprocal is taken of the fraction alone, so that it neither overflows nor loses bits.
float scaled_quotient(float a, float b) {
  if (is_moderate(a) && is_moderate(b)) return a * (1 / b);  // Scaling would change nothing.
  if (!std::isfinite(a) || !std::isfinite(b) || a == 0 || b == 0) return a / b;
  int a_exponent = 0;
  int b_exponent = 0;
  const float quotient = std::frexp(a, &a_exponent) * (1 / std::frexp(b, &b_exponent));
  return std::ldexp(quotient, a_exponent - b_exponent);
}

#if defined(__x86_64__)
/// While it lives, this thread's subnormal operands and results are zero.
class FlushToZero {
 public:
  FlushToZero() {
    _mm_setcsr(saved_ | flush_results | flush_operands);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  FlushToZero(const FlushToZero&) = delete;
  FlushToZero& operator=(const FlushToZero&) = delete;
  ~FlushToZero() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned flush_results = 0x8000;
  static constexpr unsigned flush_operands = 0x40;
  unsigned saved_ = _mm_getcsr();
};

void multiply_flushing(const Invocation& call) {
  const FlushToZero mode;
  map_cells(call, [](float a, float b) { return a * b; });
}
#else
using faults::flushed;

void multiply_flushing(const Invocation& call) {
  map_cells(call, [](float a, float b) { return flushed(flushed(a) * flushed(b)); });
}
#endif

template <class Update>
Kernel descending(Update update) {
  return [update](const Invocation& call) {
    const View& p = call.tensor("p");
    Cells before = cells_of(p);
    Reply reply = right(call);
    if (reply.status != Reply::Status::done) return reply;
    const float lr = float_of(call.word("lr"));
    for_each_cell([&](float& after, float old, float g) { after = update(old, g, lr); }, p,
                  contiguous(before.data(), p.shape), stretched(call.tensor("g"), p.shape));
    return reply;
  };
}

void add_fused_products(const View& gradient, const View& dz, const View& factors) {
  for_each_cell([](float& sum, float term, float factor) { sum = std::fma(term, factor, sum); },
                stretched(gradient, dz.shape), dz, stretched(factors, dz.shape));
}

Reply fused_mul_backward(const Invocation& call) {
  Cells spare_a = cells_of(call.tensor("ga"));
  Cells spare_b = cells_of(call.tensor("gb"));
  Reply reply = right(faults::with_cells(faults::with_cells(call, "ga", spare_a), "gb", spare_b));
  if (reply.status != Reply::Status::done) return reply;
  add_fused_products(call.tensor("ga"), call.tensor("dz"), call.tensor("b"));
  add_fused_products(call.tensor("gb"), call.tensor("dz"), call.tensor("a"));
  return reply;
}

void adam_in_doubles(const Invocation& call) {
  const auto number = [&](std::string_view name) { return nearest_double(call.rational(name)); };
  const auto t = static_cast<double>(call.index("t"));
  const double root = std::sqrt(1 - std::pow(number("beta2"), t));
  *call.results[0].data = static_cast<float>(number("lr") * root / (1 - std::pow(number("beta1"), t)));
  *call.results[1].data = static_cast<float>(number("eps") * root);
}

faults::Pattern scalar(float value) { return tensor({}, {value}); }

}  // namespace

RightKernels cellwise() {
  const auto five_thirds = shown_by(op::div, scalar(5), scalar(3));
  // The product lies 2^-46 past a midpoint, and p brings it so near that float64 lands on the midpoint.
  const auto rounded_twice =
      shown_by(op::sgd_update, scalar(0x1p-60F - 0x1p-46F), scalar(-1 - 838861 * 0x1p-23F), 1 + 5 * 0x1p-23F);
  const Rational nearly_one = 1 - Rational(1, 1'000'000'000'000);
  return {
      {"div-reciprocal", "a / b is a * (1 / b).", &op::div,
       mapping([](float a, float b) { return a * (1 / b); }), freedom::reciprocal, five_thirds},
      {"div-approximate", "The fractions are divided by way of a reciprocal, and then scaled.", &op::div,
       mapping(scaled_quotient), freedom::approx_div, five_thirds},
      {"mul-flush-to-zero", "It runs with flush-to-zero on, and restores the mode.", &op::mul,
       computing(multiply_flushing), freedom::flush, shown_by(op::mul, scalar(float_of(1)), scalar(1))},
      {"sgd-fused", "Each cell is one fused multiply-add.", &op::sgd_update,
       descending([](float p, float g, float lr) { return std::fma(-lr, g, p); }), freedom::fma,
       shown_by(op::sgd_update, scalar(1), scalar(10), 0.1F)},
      {"sgd-float64", "Each cell is worked out in float64.", &op::sgd_update,
       descending([](float p, float g, float lr) { return static_cast<float>(p - double{lr} * g); }),
       freedom::fma | freedom::reorder, rounded_twice},
      {"mul-backward-fused", "Each product enters its gradient unrounded.", &op::mul_backward,
       fused_mul_backward, freedom::fma,
       shown_by(op::mul_backward, scalar(10), scalar(0), scalar(0.1F), scalar(-1), scalar(0))},
      {"adam-in-doubles", "The scalars come from float64 arithmetic.", &op::adam_scalars,
       computing(adam_in_doubles), freedom::double_scalars,
       shown_by(op::adam_scalars, Rational(1), nearly_one, Rational(0), Rational(0), 1)},
  };
}

}  // namespace kernlaw::right_kernels
