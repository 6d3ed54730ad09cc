#include "oracle/bit_exact/judge/fast/eval_mode.hpp"

#include "oracle/bit_exact/judge/fast/half.hpp"
#include "oracle/bit_exact/judge/fast/walk.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw::oracle::fast {
namespace {

/// The number of divisions in one cell, or in one term of its sum.
int divisions_in(const Bulk& bulk) {
  if (bulk.term == Term::Form::divisor_gradient) return 2;
  return bulk.form == Formula::Form::div || bulk.count || bulk.term == Term::Form::quotient ? 1 : 0;
}

bool has_products(const Bulk& bulk) {
  return bulk.form == Formula::Form::descend || bulk.term == Term::Form::product ||
         bulk.term == Term::Form::divisor_gradient;
}

std::vector<Way> half_step_ways(const Bulk& bulk, Freedoms allowed) {
  std::vector<Element> totals{Element::float32};
  const bool may_add_buffer_last = bulk.buffer != nullptr && (allowed & freedom::reorder) != 0;
  if (may_add_buffer_last || (bulk.form == Formula::Form::sum && bulk.count)) totals.push_back(bulk.element);
  const bool count_fits =
      static_cast<float>(bulk.count.value_or(1)) <= float_of(dtype_of(bulk.element).largest);
  const bool has_steps = has_products(bulk) || bulk.term == Term::Form::quotient;
  std::vector<Way> ways;
  for (const Element total : totals) {
    if (has_steps) ways.push_back({.steps = bulk.element, .total = total});
    if (is_narrow_float(total)) ways.push_back({.total = total});
    if ((allowed & freedom::reciprocal) != 0 && divisions_in(bulk) > 0 && count_fits)
      ways.push_back({.uses_reciprocal = true, .steps = bulk.element, .total = total});
  }
  for (Way& way : ways) way.steps_overflow = may_overflow_in_a_step(bulk.element, allowed);
  return ways;
}

}  // namespace

std::vector<Way> common_ways(const Bulk& bulk, Freedoms allowed) {
  const bool fuses = (allowed & freedom::fma) != 0 && has_products(bulk);
  std::vector<Way> ways;
  if (fuses) ways.push_back({.fuses = true});
  ways.emplace_back();
  // Past 2^27, a quotient rounded to float64 and then to float32 might differ from one rounded once.
  const bool is_share = bulk.form == Formula::Form::share && *bulk.count < 1U << 27;
  if ((allowed & freedom::reorder) != 0 && (is_share || (fuses && bulk.form == Formula::Form::descend)))
    ways.push_back({.is_wide = true});
  return ways;
}

std::vector<Way> uncommon_ways(const Bulk& bulk, Freedoms allowed) {
  std::vector<Way> ways;
  if (bulk.form == Formula::Form::copy) return ways;
  const auto add = [&](Way way) {
    const bool can_fuse = has_products(bulk) || (way.uses_reciprocal && bulk.term == Term::Form::quotient);
    if ((allowed & freedom::fma) != 0 && can_fuse) {
      ways.push_back(way);
      ways.back().fuses = true;
    }
    ways.push_back(way);
  };
  if ((allowed & freedom::half_steps) != 0 && is_narrow_float(bulk.element))
    ways = half_step_ways(bulk, allowed);
  if ((allowed & freedom::tf32) != 0 && bulk.is_matrix_product && !is_narrow_float(bulk.element)) {
    for (const Tf32 tf32 : {Tf32::cut, Tf32::nearest_away, Tf32::nearest_even}) add({.tf32 = tf32});
  }
  const int divisions = divisions_in(bulk);
  if ((allowed & freedom::reciprocal) != 0 && divisions > 0) add({.uses_reciprocal = true});
  if ((allowed & freedom::approx_div) != 0 && divisions > 0) {
    for (const int inner_nudge : {0, 1, -1, 2, -2}) {
      for (const int nudge : {0, 1, -1, 2, -2}) {
        if (inner_nudge == 0 ? nudge != 0 : divisions == 2) add({.nudge = nudge, .inner_nudge = inner_nudge});
      }
    }
  }
  if ((allowed & freedom::flush) != 0) {
    const std::size_t unflushed = ways.size();
    add({.flushes = true});
    for (std::size_t i = 0; i < unflushed; ++i) {
      Way way = ways[i];
      way.flushes = true;
      ways.push_back(way);
    }
  }
  return ways;
}

void flush_subnormals(const Word* words, Index count, Word* to) {
  for (Index i = 0; i < count; ++i) to[i] = (words[i] & infinity) == 0 ? words[i] & sign_bit : words[i];
}

void take_as_operands(const Word* words, Index count, const Way& way, Word* to) {
  if (way.tf32 != Tf32::unused) {
    constexpr unsigned dropped_bits = 13;
    constexpr Word dropped = (1U << dropped_bits) - 1;
    const Word odd_mask = way.tf32 == Tf32::nearest_even ? 1 : 0;
    const Word bias = way.tf32 == Tf32::cut ? 0 : dropped / 2 + 1 - odd_mask;
    for (Index i = 0; i < count; ++i) {
      const Word rounded = (words[i] + bias + (words[i] >> dropped_bits & odd_mask)) & ~dropped;
      to[i] = is_finite(words[i]) ? rounded : words[i];
    }
    words = to;
  }
  if (way.flushes) flush_subnormals(words, count, to);
}

void round_steps(Word* cells, Index count, const Way& way, Element dtype) {
  if (way.steps_overflow || !is_narrow_float(dtype)) return round_cells(cells, count, dtype);
  const auto is_too_large = [most = dtype_of(dtype).largest](Word word) { return magnitude(word) > most; };
  for (Word *first = cells, *end = cells + count; first != end;) {
    Word* const last = std::find_if(first, end, is_too_large);
    round_cells(first, last - first, dtype);
    first = std::find_if_not(last, end, is_too_large);
  }
}

void multiply_pairs(const Word* a, const Word* b, Index count, const Way& way, Word* to) {
  map_pairs(a, b, count, to, std::multiplies<>());
  round_steps(to, count, way, way.steps);
}

void divide(const Word* a, const Word* b, Index count, const Way& way, int nudge, Word* to) {
  if (way.uses_reciprocal) {
    Chunk inverses;
    map_pairs(b, b, count, inverses.data(), [](float y, float) { return 1 / y; });
    round_steps(inverses.data(), count, way, way.steps);
    return multiply_pairs(a, inverses.data(), count, way, to);
  }
  map_pairs(a, b, count, to, [](float x, float y) { return x / y; });
  round_steps(to, count, way, way.steps);
  if (nudge == 0) return;
  // The rounded quotient is within half an ulp, so moving it by 2 stays within the 2.5 ulp of `approx-div`.
  // The exception is a move up at a power of two, where the ulp doubles, so those cells are not moved.
  constexpr Word fraction = smallest_normal - 1;
  const Word words_to_avoid = nudge == 2 ? 2 : 0;
  for (Index i = 0; i < count; ++i) {
    const bool is_inside = magnitude(to[i]) - 3 < largest_finite - 5;
    const bool is_clear = ((to[i] + 1) & fraction) >= words_to_avoid;
    to[i] += is_inside && is_clear ? static_cast<Word>(nudge) : 0;
  }
}

}  // namespace kernlaw::oracle::fast
