#include "laws/engine/failures/cast_advice.hpp"

#include <fmt/format.h>

#include <set>

#include "core/text.hpp"
#include "formulas/sizes.hpp"
#include "laws/engine/comparison.hpp"

namespace kernlaw {
namespace {

using formulas::syntax::Expression;

constexpr std::size_t most_casts_tried = 128;
/// Each candidate is a whole copy of the formula to type-check and keep, so their total text is limited.
constexpr std::size_t most_bytes_checked = 2 << 20;
constexpr std::size_t most_casts_named = 3;
/// The budget, in ops, for trying all the casts on one answer. It takes a few seconds.
constexpr double most_work_on_casts = 0x1p29;

/// Calls visit(expression) for each expression that may round, innermost first. Subscripts are skipped.
template <class Visit>
void for_each_rounding_op(Expression& expression, const Visit& visit) {
  using enum Expression::Form;
  if (expression.form == number || expression.form == name || expression.form == cell) return;
  for (Expression& operand : expression.operands) for_each_rounding_op(operand, visit);
  static const std::set<std::string_view> exact{"abs",   "maximum", "minimum",  "max",     "min",
                                                "cast",  "within",  "where",    "size",    "floor",
                                                "round", "pick",    "bfloat16", "float16", "by_tanh"};
  const std::string& head = expression.head.text;
  if (expression.form == infix ? head.find_first_of("+-*/") == 0
                               : expression.form != prefix && !exact.contains(head))
    visit(expression);
}

}  // namespace

CastAdvice::CastAdvice(const Call& call, Freedoms allowed, const Cause& cause)
    : allowed_(allowed | (cause.permitted_by & ~(freedom::half_steps | freedom::half_overflow))) {
  if (!is_formula(*call.operation) || (cause.permitted_by & freedom::half_steps) == 0 ||
      cause.fit == Fit::gross)
    return;
  const formulas::Program& program = formulas::program_of(*call.operation);
  if (program.reference) return;
  formulas::syntax::Formula written = program.written;
  std::size_t tried = 0;
  for (formulas::syntax::Statement& statement : written.statements) {
    if (statement.form != formulas::syntax::Statement::Form::assignment) continue;
    for_each_rounding_op(statement.value, [&](Expression& node) {
      if (++tried > most_casts_tried || tried * program.text.size() > most_bytes_checked) return;
      const Expression plain = node;
      node = {Expression::Form::call, {"cast", plain.head.at}, {plain}};
      try {
        Signature signature = signature_of(*call.operation);
        signature.formula =
            std::make_shared<const formulas::Program>(formulas::checked(written, program.source));
        Candidate& candidate =
            candidates_.emplace_back(Candidate{formulas::syntax::print(node) + " in " + statement.name.text,
                                               std::move(signature), *call.operation});
        candidate.operation.signature = &candidate.signature;
      } catch (const InputError&) {
        // The expression is index arithmetic, or the cast would take the formula past a limit.
      }
      node = plain;
    });
  }
}

void CastAdvice::keep_those_that_pass(const Call& call, const Outcome& answer) {
  if (is_empty()) return;
  const double work = formulas::work_of(formulas::program_of(*call.operation),
                                        std::get<formulas::Sizes>(formulas::sizes_of(call)));
  if (work * static_cast<double>(candidates_.size()) > most_work_on_casts) return candidates_.clear();
  Call with_cast = call;
  std::erase_if(candidates_, [&](const Candidate& candidate) {
    with_cast.operation = &candidate.operation;
    const oracle::Model model = oracle::model_of(with_cast);
    return Comparison(with_cast, model, answer).first_kind(allowed_).has_value();
  });
}

std::string CastAdvice::text() const {
  std::vector<std::string> casts;
  for (const Candidate& candidate : candidates_) {
    if (casts.size() < most_casts_named) casts.push_back(candidate.text);
  }
  if (casts.empty()) return "";
  return fmt::format("One cast in the formula would do in place of half-steps, and hide less: {}",
                     join(casts, ", or "));
}

}  // namespace kernlaw
