#include "oracle/bit_exact/judge/judge.hpp"

#include "core/text.hpp"
#include "oracle/arithmetic/rounding.hpp"
#include "oracle/bit_exact/judge/any_order.hpp"
#include "oracle/bit_exact/judge/word_set.hpp"
#include "oracle/bit_exact/models/evaluate.hpp"

namespace kernlaw::oracle {
namespace {

using Form = CellExpr::Form;

constexpr Freedoms of_division = freedom::reciprocal | freedom::approx_div;

Freedoms in_force(const CellExpr& expr, Freedoms allowed) {
  if (!expr.terms.empty()) allowed = with_implied(allowed, expr.terms[0].form);
  return allowed & relevant_freedoms(expr);
}

bool in_any_order(const CellExpr& expr, Freedoms allowed) {
  return expr.form == Form::sum && (allowed & freedom::reorder) != 0;
}

WordSet answers_in_order(const CellExpr& expr, Freedoms allowed) {
  const SetArithmetic in{allowed, expr.element};
  WordSet words = evaluate_in(in, expr);
  if (expr.form == Form::over_count && in.has(freedom::reorder) && is_finite(expr.a) && !is_zero(expr.a)) {
    const Exact share = decode(expr.a) / *expr.count;
    words.insert(SetArithmetic::stored(WordSet(round_to(share)), expr.element));
    words.insert(round_word(share, expr.element));
  }
  if (expr.form == Form::scalar && in.has(freedom::double_scalars)) {
    const std::optional<WordRange> range = expr.in_float64();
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

bool admits_with(const CellExpr& expr, Word answer, Freedoms allowed) {
  const bool either_sign = is_zero(answer) && (allowed & freedom::zero_sign) != 0;
  if (in_any_order(expr, allowed)) {
    return admits_in_any_order(expr, answer, allowed) ||
           (either_sign && admits_in_any_order(expr, answer ^ sign_bit, allowed));
  }
  const WordSet words = answers_in_order(expr, allowed);
  return words.contains(answer) || (either_sign && words.contains(answer ^ sign_bit));
}

/// The value of `dtype` that is so many ulps further from zero than `word`.
Word moved_by_ulps(Element dtype, Word word, std::int64_t ulps) {
  return word_from_bits(static_cast<Word>(bits_from_word(word, dtype) + ulps), dtype);
}

/// The last admitted value on from `from`, found by galloping: toward zero if `direction` is -1, else away.
Word end_of_run(const CellExpr& expr, Freedoms allowed, Word from, int direction) {
  const Word size = bits_from_word(magnitude(from), expr.element);
  const Word most_ulps = direction < 0 ? size : bits_from_word(infinity, expr.element) - size;
  const auto at = [&](Index ulps) {
    return moved_by_ulps(expr.element, from, direction * static_cast<std::int64_t>(ulps));
  };
  const auto admitted = [&](Index ulps) { return ulps <= most_ulps && admits(expr, at(ulps), allowed); };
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

Freedoms relevant_freedoms(const CellExpr& expr) {
  constexpr Freedoms arithmetic = freedom::zero_sign | freedom::flush;
  const bool in_half = is_narrow_float(expr.element);
  Freedoms half_steps = in_half ? freedom::half_steps : freedom::none;
  if (has_short_range(expr.element)) half_steps |= freedom::half_overflow;
  switch (expr.form) {
    case Form::copy:
      return freedom::none;
    case Form::scalar:
      return arithmetic | freedom::double_scalars;
    case Form::descend:
      return arithmetic | half_steps | freedom::fma | freedom::reorder;
    case Form::div:
      return arithmetic | half_steps | of_division;
    case Form::over_count:
      return arithmetic | half_steps | of_division | freedom::reorder;
    case Form::sum:
      break;
    default:
      return arithmetic;
  }
  const Term::Form term = expr.terms.empty() ? Term::Form::word : expr.terms[0].form;
  Freedoms sums = arithmetic | half_steps | freedom::reorder;
  if (in_half) sums |= freedom::half_sums;
  if (expr.count) sums |= of_division;
  if (term == Term::Form::product) {
    // No 16-bit type has more fraction bits than tf32.
    if (!expr.from_buffer && !in_half) sums |= freedom::tf32;
    if (!expr.from_buffer && has_short_range(expr.element)) sums |= freedom::half_flush;
    return sums | freedom::fma | freedom::truncate;
  }
  return term == Term::Form::word || term == Term::Form::negated ? sums : sums | freedom::fma | of_division;
}

bool admits(const CellExpr& expr, Word answer, Freedoms allowed) {
  if (expr.form == Form::copy) return answer == expr.a;
  allowed = in_force(expr, allowed);
  if (allowed == freedom::none) return same_number(answer, evaluate(expr, integer_arithmetic));
  // Judging under the common freedoms alone is quicker, and usually enough to accept.
  const Freedoms quick = allowed & freedom::common & ~(expr.form == Form::descend ? freedom::reorder : 0);
  return (quick != allowed && admits_with(expr, answer, quick)) || admits_with(expr, answer, allowed);
}

std::string describe_permitted(const CellExpr& expr, Freedoms allowed) {
  allowed = in_force(expr, allowed);
  if (expr.form == Form::sum) return describe_any_order(expr, allowed | freedom::reorder);
  const std::optional<WordRange> range =
      allowed == freedom::none ? std::nullopt : answers_in_order(expr, allowed).finite_range();
  if (!range || range->first == range->second) return {};
  return "the freedoms reach from " + show_word(range->first, expr.element) + " to " +
         show_word(range->second, expr.element);
}

/// `admits` only says yes or no, so this asks it about the likely words and then about their neighbours.
std::vector<WordRange> admitted_ranges(const CellExpr& expr, Word seen, Freedoms allowed) {
  std::vector<WordRange> ranges;
  if (expr.form == CellExpr::Form::copy) return ranges;
  if (admits(expr, quiet_nan, allowed)) ranges.emplace_back(quiet_nan, quiet_nan);
  if (allowed == freedom::none) return ranges;
  const Word right = evaluate(expr, integer_arithmetic);
  std::vector<Word> seeds{right, seen, 0, sign_bit, infinity, infinity | sign_bit};
  const WordSet reach = evaluate_in(SetArithmetic{allowed, expr.element}, expr);
  seeds.insert(seeds.end(), reach.members().begin(), reach.members().end());
  for (const Word seed : seeds) {
    const auto holds_seed = [seed](WordRange range) { return range.first <= seed && seed <= range.second; };
    if (is_nan(seed) || std::ranges::any_of(ranges, holds_seed) || !admits(expr, seed, allowed)) continue;
    const Word low = end_of_run(expr, allowed, seed, -1);
    const Word high = end_of_run(expr, allowed, seed, 1);
    // The galloping search may have jumped over `seen`, the very word that failed.
    if (low < seen && seen < high && !admits(expr, seen, allowed)) {
      ranges.insert(ranges.end(), {{low, moved_by_ulps(expr.element, seen, -1)},
                                   {moved_by_ulps(expr.element, seen, 1), high}});
    } else {
      ranges.emplace_back(low, high);
    }
  }
  if (!is_nan(right)) std::erase(ranges, WordRange{right, right});
  return ranges;
}

}  // namespace kernlaw::oracle
