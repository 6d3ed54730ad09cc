#include "oracle/accuracy/formula_noise.hpp"

#include "core/layout.hpp"
#include "oracle/accuracy/model_kernel.hpp"
#include "oracle/accuracy/simd/noise_loops.hpp"
#include "oracle/intervals/half_flush.hpp"
#include "oracle/intervals/sum_kinds.hpp"

namespace kernlaw::oracle::accuracy {
namespace {

using formulas::Node;
using formulas::Op;

std::uint64_t mixed(std::uint64_t bits) {
  bits = (bits + 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 31) * 0x94d049bb133111eb;
  return bits ^ bits >> 29;
}

Noise rounding_to(Element dtype) {
  return {.spread = noise_of(dtype),
          .underflow = std::max(float_format(dtype).least() / 2, least_full_value)};
}

class NoisePlanner {
 public:
  NoisePlanner(const Call& call, const formulas::Sizes& sizes, const ErrorModel& errors, Element working)
      : call_(call),
        sizes_(sizes),
        errors_(errors),
        working_(rounding_to(working)),
        sources_(call.arguments.size()) {
    if (errors.has(freedom::tf32)) working_.spread = std::max(working_.spread, tf32_format.relative());
    formulas::program_of(*call.operation).for_each_live_node(std::bind_front(&NoisePlanner::plan, this));
  }

  NodeNoise noise;

 private:
  void add(const Node& node, Noise rounding) {
    rounding.source = sources_++;
    noise[&node].push_back(rounding);
  }

  void plan(const formulas::Definition& owner, const Node& node) {
    const Element step = errors_.has_half_steps() ? errors_.element : accumulator_dtype;
    switch (node.op) {
      case Op::argument:
        noise[&node] = {{.spread = working_.spread, .source = node.which}};
        return;
      case Op::cast:
        return add(node, rounding_to(node.element.value_or(errors_.element)));
      case Op::literal:
      case Op::scalar:
      case Op::converted:
        if (errors_.has_half_steps()) add(node, rounding_to(step));
        return;
      case Op::add:
      case Op::subtract:
      case Op::multiply:
      case Op::divide:
      case Op::square:
        return add(node, rounding_to(step));
      case Op::less:
      case Op::less_or_equal:
      case Op::equal:
        return keep_given_values_exact(node);
      default:
        break;
    }
    if (node.is_sum()) plan_sum(owner, node);
    if (!node.is_sum() && !info_of(node.op).is_math()) return;
    Noise rounding = rounding_to(step);
    if (node.op == Op::log || node.op == Op::log2) rounding.absolute = errors_.log_absolute();
    if (node.op == Op::tanh || node.op == Op::erf || node.op == Op::sin || node.op == Op::cos)
      rounding.absolute = errors_.curve_absolute();
    add(node, rounding);
    if (node.op == Op::tanh && errors_.has(freedom::approx_tanh)) noise[&node].push_back(tanh_noise(node));
  }

  /// No kernel rounds before it compares an input with a number, and noise would turn `mask == 1` false.
  void keep_given_values_exact(const Node& comparison) {
    const auto is_number = [](const Node& side) { return side.op == Op::literal || side.op == Op::scalar; };
    if (std::ranges::none_of(comparison.operands, is_number)) return;
    for (const Node& side : comparison.operands) {
      if (is_number(side) || side.op == Op::argument) noise.erase(&side);
    }
  }

  void plan_sum(const formulas::Definition& owner, const Node& sum) {
    double n = 1;
    formulas::for_each_index(sum.reduced, [&](std::size_t index) {
      n *= static_cast<double>(sizes_.extents[owner.index_axes[index]]);
    });
    const Node& term = sum.operands[0];
    if (term.op == Op::multiply && (sum.is_matrix_product() || errors_.has(freedom::tf32))) {
      Noise operand = sum.is_matrix_product() ? working_ : Noise{.spread = tf32_format.relative()};
      if (errors_.has(freedom::tf32)) operand.bias = tf32_format.relative() / 2;
      for (const Node& factor : term.operands) add(factor, operand);
    }
    for (std::size_t i = 0; term.op == Op::multiply && i < term.operands.size(); ++i) {
      if (const double limit = intervals::flushed_below(call_, errors_, term.operands[i]); limit > 0)
        noise[&term.operands[i]].push_back({.flushed_below = limit});
    }
    // A sum that cancels errs by the size of its terms and not by its own, so they share its noise. The
    // products of a sum are no node that is evaluated, and one factor stands for them.
    const auto add_to_both = [&](double spread, double bias) {
      add(sum.adds_products() ? term.operands[0] : term, {.spread = std::min(spread, 1.0)});
      add(sum, {.spread = std::min(spread, 1.0), .bias = std::min(bias, 1.0)});
    };
    // A plain loop in float32 rounds like terms alike, and drops the small ones of a long sum.
    if (const double drift = n * u / 16; drift > least_noise / 4) add_to_both(drift, drift);
    if (errors_.has(freedom::truncate) && sum.adds_products()) add_to_both(n * u, 2 * n * u);
    if (const double run = errors_.fp8_run(sum_kinds_.of(sum), n); run > 1)
      add_to_both(std::ldexp(std::sqrt(run), -fp8_sum_fraction_bits),
                  std::ldexp(run / 2, -fp8_sum_fraction_bits));
    if (errors_.has_half_steps() && sum.adds_products()) add(term.operands[0], rounding_to(errors_.element));
    if (errors_.has(freedom::half_sums) && is_narrow_float(errors_.element)) {
      // From 1 / h terms on, a partial sum may be too large for the next term to change it.
      const double h = noise_of(errors_.element);
      add_to_both(std::sqrt(n) * h, n * h * n * h / 4);
    }
  }

  const Call& call_;
  const formulas::Sizes& sizes_;
  const ErrorModel& errors_;
  intervals::SumKinds sum_kinds_{call_, errors_.allowed};
  Noise working_;
  std::uint64_t sources_;
};

}  // namespace

void Noise::apply(Index run, std::span<double> values) const {
  const std::uint64_t salt = mixed(mixed(run) + source);
  // Losses that cancel, as in a quotient, may not in a kernel that has only some of them.
  const double kept = run % 2 == 0 || (salt & 1U) != 0 ? 1 - bias : 1;
  if (may_be_one_sided && run % 2 == 1) {
    for (double& value : values) value *= run % 4 == 1 ? 1 - spread : 1 + spread;
    return;
  }
  // The first run loses nothing, so that a kernel which flushes little is not cleared by a blunt one.
  const double least_kept = run % 2 == 1 ? flushed_below : 0;
  perturb({.kept = kept,
           .spread = spread,
           .underflow = underflow,
           .absolute = absolute,
           .least_kept = least_kept,
           .salt = salt},
          values);
}

NodeNoise noise_of_nodes(const Call& call, const formulas::Sizes& sizes, const ErrorModel& errors,
                         Element working) {
  return NoisePlanner(call, sizes, errors, working).noise;
}

}  // namespace kernlaw::oracle::accuracy
