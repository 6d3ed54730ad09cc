#include "oracle/intervals/half_flush.hpp"

namespace kernlaw::oracle::intervals {
namespace {

/// Follows a factor back through the steps that only move, round or scale its cells.
class FactorTracer {
 public:
  FactorTracer(const Call& call, Element run_type)
      : call_(call), program_(formulas::program_of(*call.operation)), run_type_(run_type) {}

  double limit_of(const formulas::Node& node) {
    // In a run of float16, a kernel rounds every factor to it.
    return std::max(limit_in(run_type_), nodes_left_-- > 0 ? limit_from_operands(node) : 0);
  }

 private:
  static double limit_in(Element dtype) {
    return is_short_half(dtype) ? float_format(dtype).least_normal : 0;
  }

  double limit_from_operands(const formulas::Node& node) {
    using enum formulas::Op;
    switch (node.op) {
      case argument:
        return limit_in(std::get<Tensor>(call_.arguments[node.which]).element);
      case defined:
        return limit_of(program_.definitions[node.which].value);
      case cast:
        return std::max(limit_in(node.element.value_or(run_type_)), limit_of(node.operands[0]));
      case negate:
      case within:
        return limit_of(node.operands[0]);
      case where:
      case pick: {
        double most = 0;
        for (const formulas::Node& source : std::span(node.operands).subspan(1))
          most = std::max(most, limit_of(source));
        return most;
      }
      case multiply:
        // As in gemm, a kernel may flush the other operand and scale the finished sum.
        for (const std::size_t side : {0, 1}) {
          if (const double scale = size_of_number(node.operands[side]); scale > 0 && std::isfinite(scale))
            return scale * limit_of(node.operands[1 - side]);
        }
        return 0;
      default:
        return 0;
    }
  }

  /// The magnitude of a literal or a scalar, and 0 for any other value.
  double size_of_number(const formulas::Node& node) {
    using enum formulas::Op;
    if (node.op == literal) return std::abs(node.number);
    if (node.op == scalar) return std::abs(value_of(std::get<Scalar>(call_.arguments[node.which])));
    if (nodes_left_-- <= 0) return 0;
    if (node.op == cast) return size_of_number(node.operands[0]);
    return node.op == defined ? size_of_number(program_.definitions[node.which].value) : 0;
  }

  const Call& call_;
  const formulas::Program& program_;
  const Element run_type_;
  /// The paths through a graph may double at each step.
  int nodes_left_ = 32;
};

}  // namespace

double flushed_below(const Call& call, const ErrorModel& errors, const formulas::Node& factor) {
  return errors.has(freedom::half_flush) ? FactorTracer(call, errors.element).limit_of(factor) : 0;
}

}  // namespace kernlaw::oracle::intervals
