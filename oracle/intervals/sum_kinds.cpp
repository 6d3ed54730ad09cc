#include "oracle/intervals/sum_kinds.hpp"

namespace kernlaw::oracle::intervals {
namespace {

Fp8Factors codes_in_argument(const Value& argument) {
  const auto* tensor = std::get_if<Tensor>(&argument);
  if (tensor == nullptr || !is_fp8_dtype(tensor->element)) return Fp8Factors::none;
  const Word least_normal = dtype_of(tensor->element).least_normal;
  const bool has_subnormal =
      std::ranges::any_of(tensor->cells, [&](Word word) { return magnitude(word) - 1 < least_normal - 1; });
  return has_subnormal ? Fp8Factors::subnormal : Fp8Factors::normal;
}

}  // namespace

Fp8Factors SumKinds::codes_in(const formulas::Node& node) {
  using formulas::Op;
  if (node.is_reduction() || node.sort != formulas::Sort::value) return Fp8Factors::none;
  if (node.op == Op::argument) return of_arguments_[node.which];
  if (node.op == Op::defined) return of_definitions_[node.which];
  if (node.op == Op::quantise) return is_fp8_dtype(*node.element) ? Fp8Factors::subnormal : Fp8Factors::none;
  Fp8Factors most = Fp8Factors::none;
  for (const formulas::Node& operand : node.operands) most = std::max(most, codes_in(operand));
  return most;
}

SumKind SumKinds::of(const formulas::Node& sum) {
  SumKind kind{.has_products = sum.adds_products(),
               .has_start = sum.operands.size() > 1,
               .is_mean = sum.op == formulas::Op::mean,
               .is_whole = sum.element.has_value()};
  const formulas::Node& term = sum.operands[0];
  if (!may_use_fp8_units_ || term.op != formulas::Op::multiply) return kind;
  if (of_arguments_.empty()) {
    std::ranges::transform(call_.arguments, std::back_inserter(of_arguments_), codes_in_argument);
    for (const formulas::Definition& definition : formulas::program_of(*call_.operation).definitions)
      of_definitions_.push_back(codes_in(definition.value));
  }
  const auto [less, more] = std::minmax({codes_in(term.operands[0]), codes_in(term.operands[1])});
  if (less != Fp8Factors::none) kind.fp8_factors = more;
  return kind;
}

}  // namespace kernlaw::oracle::intervals
