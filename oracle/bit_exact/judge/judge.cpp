#include "oracle/bit_exact/judge/judge.hpp"

#include "core/text.hpp"
#include "oracle/arithmetic/rounding.hpp"
#include "oracle/bit_exact/judge/any_order.hpp"
#include "oracle/bit_exact/judge/word_set.hpp"
#include "oracle/bit_exact/models/evaluate.hpp"

namespace kernlaw::oracle {
namespace {

using Form = Formula::Form;

constexpr Freedoms of_division = freedom::reciprocal | freedom::approx_div;

Freedoms in_force(const Formula& formula, Freedoms allowed) {
  if (!formula.terms.empty()) allowed = with_implied(allowed, formula.terms[0].form);
  return allowed & relevant_freedoms(formula);
}

bool in_any_order(const Formula& formula, Freedoms allowed) {
  return formula.form == Form::sum && (allowed & freedom::reorder) != 0;
}

WordSet answers_in_order(const Formula& formula, Freedoms allowed) {
  const SetArithmetic in{allowed, formula.element};
  WordSet words = evaluate_in(in, formula);
  if (formula.form == Form::share && in.has(freedom::reorder) && is_finite(formula.a) &&
      !is_zero(formula.a)) {
    const Exact share = decode(formula.a) / *formula.count;
    words.insert(SetArithmetic::stored(WordSet(round_to(share)), formula.element));
    words.insert(round_word(share, formula.element));
  }
  if (formula.form == Form::scalar && in.has(freedom::double_scalars)) {
    const std::optional<WordRange> range = formula.in_float64();
    const auto [low, high] = range.value_or(WordRange{infinity | sign_bit, infinity});
    for (const Word end : {low, high}) {
      words.insert(end);
      // A range that runs on to an infinity holds the largest finite word on that side.
      if (is_infinite(end) && low != high) words.insert(end - 1);
    }
    if (!range) words.insert(quiet_nan);
    words.widen();
  }
  // Even an empty sum or a scalar may have been through one operation, and so been flushed.
  return in.as_operand(words);
}

bool admits_with(const Formula& formula, Word answer, Freedoms allowed) {
  const bool either_sign = is_zero(answer) && (allowed & freedom::zero_sign) != 0;
  if (in_any_order(formula, allowed)) {
    return admits_in_any_order(formula, answer, allowed) ||
           (either_sign && admits_in_any_order(formula, answer ^ sign_bit, allowed));
  }
  const WordSet words = answers_in_order(formula, allowed);
  return words.contains(answer) || (either_sign && words.contains(answer ^ sign_bit));
}

/// The value of `dtype` that is so many ulps further from zero than `word`.
Word stepped(Element dtype, Word word, std::int64_t steps) {
  return word_from_bits(static_cast<Word>(bits_from_word(word, dtype) + steps), dtype);
}

/// The last admitted value on from `from`, found by galloping: toward zero if `direction` is -1, else away.
Word end_of_run(const Formula& formula, Freedoms allowed, Word from, int direction) {
  const Word size = bits_from_word(magnitude(from), formula.element);
  const Word most_steps = direction < 0 ? size : bits_from_word(infinity, formula.element) - size;
  const auto at = [&](Index steps) {
    return stepped(formula.element, from, direction * static_cast<std::int64_t>(steps));
  };
  const auto admitted = [&](Index steps) {
    return steps <= most_steps && admits(formula, at(steps), allowed);
  };
  Index reached = 0;
  Index stride = 1;
  for (; admitted(reached + stride); stride *= 2) reached += stride;
  for (stride /= 2; stride > 0; stride /= 2) {
    if (admitted(reached + stride)) reached += stride;
  }
  return at(reached);
}

}  // namespace

Freedoms with_implied(Freedoms allowed, Term::Form term) {
  const bool truncates = (allowed & freedom::truncate) != 0 && term == Term::Form::product;
  return truncates ? allowed | freedom::fma | freedom::reorder : allowed;
}

Freedoms relevant_freedoms(const Formula& formula) {
  constexpr Freedoms arithmetic = freedom::zero_sign | freedom::flush;
  const bool in_half = is_narrow_float(formula.element);
  Freedoms steps = in_half ? freedom::half_steps : freedom::none;
  if (has_short_range(formula.element)) steps |= freedom::half_overflow;
  switch (formula.form) {
    case Form::copy:
      return freedom::none;
    case Form::scalar:
      return arithmetic | freedom::double_scalars;
    case Form::descend:
      return arithmetic | steps | freedom::fma | freedom::reorder;
    case Form::div:
      return arithmetic | steps | of_division;
    case Form::share:
      return arithmetic | steps | of_division | freedom::reorder;
    case Form::sum:
      break;
    default:
      return arithmetic;
  }
  const Term::Form term = formula.terms.empty() ? Term::Form::word : formula.terms[0].form;
  Freedoms sums = arithmetic | steps | freedom::reorder;
  if (in_half) sums |= freedom::half_sums;
  if (formula.count) sums |= of_division;
  if (term == Term::Form::product) {
    // No 16-bit type has more fraction bits than tf32.
    if (!formula.from_buffer && !in_half) sums |= freedom::tf32;
    return sums | freedom::fma | freedom::truncate;
  }
  return term == Term::Form::word || term == Term::Form::negated ? sums : sums | freedom::fma | of_division;
}

bool admits(const Formula& formula, Word answer, Freedoms allowed) {
  if (formula.form == Form::copy) return answer == formula.a;
  allowed = in_force(formula, allowed);
  if (allowed == freedom::none) return same_number(answer, evaluate(formula, integer_arithmetic));
  // Judging under the common freedoms alone is quicker, and usually enough to accept.
  const Freedoms quick = allowed & freedom::common & ~(formula.form == Form::descend ? freedom::reorder : 0);
  return (quick != allowed && admits_with(formula, answer, quick)) || admits_with(formula, answer, allowed);
}

std::string permitted_in_words(const Formula& formula, Freedoms allowed) {
  allowed = in_force(formula, allowed);
  if (formula.form == Form::sum) return describe_any_order(formula, allowed | freedom::reorder);
  const std::optional<WordRange> range =
      allowed == freedom::none ? std::nullopt : answers_in_order(formula, allowed).finite_range();
  if (!range || range->first == range->second) return {};
  return "the freedoms reach from " + show_word(range->first, formula.element) + " to " +
         show_word(range->second, formula.element);
}

/// `admits` only says yes or no, so this asks it about the likely words and then about their neighbours.
std::vector<WordRange> admitted_ranges(const Formula& formula, Word seen, Freedoms allowed) {
  std::vector<WordRange> ranges;
  if (formula.form == Formula::Form::copy) return ranges;
  if (admits(formula, quiet_nan, allowed)) ranges.emplace_back(quiet_nan, quiet_nan);
  if (allowed == freedom::none) return ranges;
  const Word right = evaluate(formula, integer_arithmetic);
  std::vector<Word> seeds{right, seen, 0, sign_bit, infinity, infinity | sign_bit};
  const WordSet reach = evaluate_in(SetArithmetic{allowed, formula.element}, formula);
  seeds.insert(seeds.end(), reach.members().begin(), reach.members().end());
  for (const Word seed : seeds) {
    const auto holds_seed = [seed](WordRange range) { return range.first <= seed && seed <= range.second; };
    if (is_nan(seed) || std::ranges::any_of(ranges, holds_seed) || !admits(formula, seed, allowed)) continue;
    const Word low = end_of_run(formula, allowed, seed, -1);
    const Word high = end_of_run(formula, allowed, seed, 1);
    // The galloping search may have jumped over `seen`, the very word that failed.
    if (low < seen && seen < high && !admits(formula, seen, allowed)) {
      ranges.insert(ranges.end(),
                    {{low, stepped(formula.element, seen, -1)}, {stepped(formula.element, seen, 1), high}});
    } else {
      ranges.emplace_back(low, high);
    }
  }
  if (!is_nan(right)) std::erase(ranges, WordRange{right, right});
  return ranges;
}

}  // namespace kernlaw::oracle
