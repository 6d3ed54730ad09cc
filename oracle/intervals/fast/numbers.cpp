// The numbers that an op may give besides NaN, for a fast tier that `prefers_numbers`.
#include "oracle/intervals/fast/fast_tier.hpp"

namespace kernlaw::oracle::intervals {
namespace {

struct Numbers {
  double low;
  double high;

  bool are_none() const { return std::isnan(low); }
  bool are_one() const { return low == high; }
  bool are_zero() const { return low == 0 && high == 0; }
  bool are_infinity() const { return are_one() && std::isinf(low); }
  bool hold_zero() const { return low <= 0 && high >= 0; }
};
constexpr Numbers no_number{NAN, NAN};
constexpr Numbers only_zero{0, 0};
constexpr Numbers any_number{-HUGE_VAL, HUGE_VAL};

Numbers of_product(Numbers a, Numbers b) {
  if (a.are_none() || b.are_none()) return a.hold_zero() || b.hold_zero() ? only_zero : no_number;
  return a.are_zero() || b.are_zero() ? only_zero : any_number;
}

Numbers of_quotient(Numbers a, Numbers b) {
  if ((a.are_zero() && b.are_zero()) || (a.are_infinity() && b.are_infinity())) return no_number;
  // a / b is a * (1 / b), and of_product asks only whether that reciprocal is, or may be, 0.
  const bool has_zero_reciprocal = b.hold_zero() || std::isinf(b.low) || std::isinf(b.high);
  return of_product(a, b.are_none()          ? no_number
                       : b.are_infinity()    ? only_zero
                       : has_zero_reciprocal ? any_number
                                             : b);
}

Numbers of_power(Numbers base, Numbers exponent) {
  if (base.are_none() || exponent.are_none())
    return exponent.hold_zero() || (base.low <= 1 && base.high >= 1) ? any_number : no_number;
  const bool is_negative = base.high < 0 && !std::isinf(base.low);
  return is_negative && std::ceil(exponent.low) > exponent.high ? no_number : any_number;
}

Numbers besides_nan(formulas::Op op, Numbers a, Numbers b, Numbers c) {
  using enum formulas::Op;
  switch (op) {
    case add:
    case subtract:
      return a.are_none() || b.are_none() || (a.are_one() && b.are_one()) ? no_number : any_number;
    case multiply:
      return of_product(a, b);
    case divide:
      return of_quotient(a, b);
    case sqrt:
    case rsqrt:
    case log:
    case log2:
      return a.high >= 0 ? any_number : no_number;
    case pow:
      return of_power(a, b);
    case sin:
    case cos:
      return a.are_none() || a.are_one() ? no_number : any_number;
    case within:
      return a.are_none() || b.are_none() || c.are_none() ? a : any_number;
    case by_tanh:
      return a;
    case maximum:
    case minimum:
      return !a.are_none() ? a : !b.are_none() ? b : any_number;
    case less:
    case less_or_equal:
    case equal:
      return {0, 1};
    case where:
      return a.are_one() ? no_number : b.are_none() ? c : b;
    default:
      return no_number;
  }
}

}  // namespace

void replace_nan_by_numbers(formulas::Op op, const std::array<Ends, 3>& operands, Index cells, Ends out) {
  for (Index cell = 0; cell < cells; ++cell) {
    if (!std::isnan(out.low[cell])) continue;
    const auto operand = [&](std::size_t i) {
      return operands[i].low == nullptr ? no_number : Numbers{operands[i].low[cell], operands[i].high[cell]};
    };
    const Numbers numbers = besides_nan(op, operand(0), operand(1), operand(2));
    out.low[cell] = numbers.low;
    out.high[cell] = numbers.high;
  }
}

}  // namespace kernlaw::oracle::intervals
