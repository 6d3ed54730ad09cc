#include "oracle/judge.hpp"

#include "core/layout.hpp"
#include "core/text.hpp"
#include "oracle/any_order.hpp"
#include "oracle/evaluate.hpp"
#include "oracle/reach.hpp"
#include "oracle/rounding.hpp"

namespace kernlaw::oracle {
namespace {

using Form = Formula::Form;

constexpr Freedoms of_division = freedom::reciprocal | freedom::approx_div;

Freedoms relevant_freedoms(const Formula& formula) {
  constexpr Freedoms arithmetic = freedom::zero_sign | freedom::flush;
  switch (formula.form) {
    case Form::copy:
      return freedom::none;
    case Form::scalar:
      return arithmetic | freedom::double_scalars;
    case Form::descend:
      return arithmetic | freedom::fma | freedom::reorder;
    case Form::div:
      return arithmetic | of_division;
    case Form::share:
      return arithmetic | of_division | freedom::reorder;
    case Form::sum:
      break;
    default:
      return arithmetic;
  }
  const Term::Form term = formula.terms.empty() ? Term::Form::word : formula.terms[0].form;
  const Freedoms sums = arithmetic | freedom::reorder | (formula.count ? of_division : 0);
  if (term == Term::Form::product) return sums | freedom::fma | (formula.from_buffer ? 0 : freedom::tf32);
  return term == Term::Form::word || term == Term::Form::negated ? sums : sums | freedom::fma | of_division;
}

bool in_any_order(const Formula& formula, Freedoms allowed) {
  return formula.form == Form::sum && (allowed & freedom::reorder) != 0;
}

Reach reach_in_order(const Formula& formula, Freedoms allowed) {
  const Reaches in{allowed};
  Reach words = evaluate_in(in, formula);
  if (formula.form == Form::share && in.has(freedom::reorder) && is_finite(formula.a) &&
      !is_zero(formula.a)) {
    words.insert(round_to(decode(formula.a) / *formula.count));
  }
  if (formula.form == Form::scalar && in.has(freedom::double_scalars)) {
    const std::optional<WordRange> range = formula.in_float64();
    const auto [low, high] = range.value_or(WordRange{infinity | sign_bit, infinity});
    for (const Word word : {low, high, is_infinite(low) && low != high ? low - 1 : low,
                            is_infinite(high) && low != high ? high - 1 : high})
      words.insert(word);
    if (!range) words.insert(quiet_nan);
    words.widen();
  }
  // A sum with no terms, or a scalar, may still have been through one operation.
  return in.as_operand(words);
}

bool admits_with(const Formula& formula, Word answer, Freedoms allowed) {
  const bool either_sign = is_zero(answer) && (allowed & freedom::zero_sign) != 0;
  if (in_any_order(formula, allowed)) {
    return admits_in_any_order(formula, answer, allowed) ||
           (either_sign && admits_in_any_order(formula, answer ^ sign_bit, allowed));
  }
  const Reach words = reach_in_order(formula, allowed);
  return words.contains(answer) || (either_sign && words.contains(answer ^ sign_bit));
}

void check_tiers(const Formula& formula, Word fast) {
  const Word defined = evaluate(formula, rational_arithmetic);
  if (defined != fast)
    throw std::logic_error("the oracle's integers give " + hex(fast) + " where its rationals give " +
                           hex(defined));
}

template <class Visit>
void for_each_cell(const Output& output, Visit visit) {
  Shape at = Shape::filled(output.shape.size(), 0);
  Formula formula;
  const Index count = cell_count(output.shape);
  for (Index position = 0; position < count; ++position, advance(at, output.shape)) {
    output.formula(at, formula);
    if (!visit(position, formula)) return;
  }
}

}  // namespace

bool admits(const Formula& formula, Word answer, Freedoms allowed) {
  if (formula.form == Form::copy) return answer == formula.a;
  allowed &= relevant_freedoms(formula);
  if (allowed == freedom::none) return same_number(answer, evaluate(formula, integer_arithmetic));
  // Fewer freedoms are quicker to judge by, and usually enough.
  const Freedoms quick = allowed & freedom::common & ~(formula.form == Form::descend ? freedom::reorder : 0);
  return (quick != allowed && admits_with(formula, answer, quick)) || admits_with(formula, answer, allowed);
}

std::vector<Index> wrong_cells(const Output& output, const Tensor& answer, Freedoms allowed) {
  constexpr unsigned sample_period = 4093;
  constexpr std::size_t most_sampled_terms = 256;
  constexpr Index most_wrong_terms = 1 << 12;
  thread_local unsigned until_sample = 1;
  std::vector<Index> wrong;
  Index wrong_terms = 0;
  for_each_cell(output, [&](Index position, const Formula& formula) {
    const Word got = answer.cells[position];
    const Word right = evaluate(formula, integer_arithmetic);
    if (formula.form != Form::copy && formula.terms.size() <= most_sampled_terms && --until_sample == 0) {
      check_tiers(formula, right);
      until_sample = sample_period;
    }
    if (got == right) return true;
    // The verdict is in by then, and the slow freedoms would only refine where the wrong cells are shown.
    if (wrong_terms > most_wrong_terms) allowed &= freedom::common;
    const bool is_admitted =
        formula.form != Form::copy && got != poison_word &&
        (same_number(got, right) || (allowed != freedom::none && admits(formula, got, allowed)));
    if (is_admitted) return true;
    wrong.push_back(position);
    wrong_terms += 1 + formula.terms.size();
    return true;
  });
  return wrong;
}

std::string permitted_in_words(const Output& output, Index position, Freedoms allowed) {
  Formula formula;
  output.formula(coordinates(position, output.shape), formula);
  allowed &= relevant_freedoms(formula);
  if (formula.form == Form::sum) return describe_any_order(formula, allowed | freedom::reorder);
  const std::optional<WordRange> range =
      allowed == freedom::none ? std::nullopt : reach_in_order(formula, allowed).finite_range();
  if (!range || range->first == range->second) return {};
  return "the freedoms reach from " + show_word(range->first) + " to " + show_word(range->second);
}

Freedoms relevant_freedoms(const Model& model) {
  Freedoms relevant =
      (model.refusals.size() > 1 ? freedom::check_order : 0) | (model.unusual ? freedom::refuse_unusual : 0);
  for (const Output& output : model.outputs) {
    // The cells of one output that are not copies all have one form.
    for_each_cell(output, [&](Index, const Formula& formula) {
      relevant |= relevant_freedoms(formula);
      return formula.form == Form::copy;
    });
  }
  return relevant;
}

void confirm(const Call& call) {
  const Model model = model_of(call);
  for (const Output& output : model.outputs) {
    for_each_cell(output, [](Index, const Formula& formula) {
      check_tiers(formula, evaluate(formula, integer_arithmetic));
      return true;
    });
  }
}

}  // namespace kernlaw::oracle
