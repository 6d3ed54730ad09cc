#include "oracle/bit_exact/judge/fast/eval_mode.hpp"

#include "oracle/bit_exact/judge/fast/half.hpp"
#include "oracle/bit_exact/judge/fast/walk.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw::oracle::fast {
namespace {

/// The number of divisions in one cell, or in one term of its sum.
int divisions_in(const Bulk& bulk) {
  if (bulk.term == Term::Form::divisor_gradient) return 2;
  return bulk.form == CellExpr::Form::div || bulk.count || bulk.term == Term::Form::quotient ? 1 : 0;
}

bool has_products(const Bulk& bulk) {
  return bulk.form == CellExpr::Form::descend || bulk.term == Term::Form::product ||
         bulk.term == Term::Form::divisor_gradient;
}

std::vector<EvalMode> half_step_modes(const Bulk& bulk, Freedoms allowed) {
  std::vector<Element> totals{Element::float32};
  const bool may_add_buffer_last = bulk.buffer != nullptr && (allowed & freedom::reorder) != 0;
  if (may_add_buffer_last || (bulk.form == CellExpr::Form::sum && bulk.count)) totals.push_back(bulk.element);
  const bool count_fits =
      static_cast<float>(bulk.count.value_or(1)) <= float_of(dtype_of(bulk.element).largest);
  const bool has_ops = has_products(bulk) || bulk.term == Term::Form::quotient;
  std::vector<EvalMode> modes;
  for (const Element total : totals) {
    if (has_ops) modes.push_back({.op_dtype = bulk.element, .sum_dtype = total});
    if (is_narrow_float(total)) modes.push_back({.sum_dtype = total});
    if (bulk.count && count_fits) modes.push_back({.sum_dtype = total, .count_dtype = bulk.element});
    if ((allowed & freedom::reciprocal) != 0 && divisions_in(bulk) > 0 && count_fits)
      modes.push_back({.uses_reciprocal = true, .op_dtype = bulk.element, .sum_dtype = total});
  }
  for (EvalMode& mode : modes) mode.may_overflow = intermediate_may_overflow(bulk.element, allowed);
  return modes;
}

}  // namespace

std::vector<EvalMode> common_modes(const Bulk& bulk, Freedoms allowed) {
  const bool fuses = (allowed & freedom::fma) != 0 && has_products(bulk);
  std::vector<EvalMode> modes;
  if (fuses) modes.push_back({.fuses = true});
  modes.emplace_back();
  // Past 2^27, a quotient rounded to float64 and then to float32 might differ from one rounded once.
  const bool is_over_count = bulk.form == CellExpr::Form::over_count && *bulk.count < 1U << 27;
  if ((allowed & freedom::reorder) != 0 && (is_over_count || (fuses && bulk.form == CellExpr::Form::descend)))
    modes.push_back({.via_float64 = true});
  return modes;
}

std::vector<EvalMode> uncommon_modes(const Bulk& bulk, Freedoms allowed) {
  std::vector<EvalMode> modes;
  if (bulk.form == CellExpr::Form::copy) return modes;
  const auto add = [&](EvalMode mode) {
    const bool can_fuse = has_products(bulk) || (mode.uses_reciprocal && bulk.term == Term::Form::quotient);
    if ((allowed & freedom::fma) != 0 && can_fuse) {
      modes.push_back(mode);
      modes.back().fuses = true;
    }
    modes.push_back(mode);
  };
  if ((allowed & freedom::half_steps) != 0 && is_narrow_float(bulk.element))
    modes = half_step_modes(bulk, allowed);
  if ((allowed & freedom::tf32) != 0 && bulk.is_matrix_product && !is_narrow_float(bulk.element)) {
    for (const Tf32 tf32 : {Tf32::cut, Tf32::nearest_away, Tf32::nearest_even}) add({.tf32 = tf32});
  }
  if ((allowed & freedom::half_flush) != 0 && bulk.is_matrix_product && has_short_range(bulk.element))
    add({.least_operand = dtype_of(bulk.element).least_normal});
  const int divisions = divisions_in(bulk);
  if ((allowed & freedom::reciprocal) != 0 && divisions > 0) add({.uses_reciprocal = true});
  if ((allowed & freedom::approx_div) != 0 && divisions > 0) {
    for (const int inner_ulp_offset : {0, 1, -1, 2, -2}) {
      for (const int ulp_offset : {0, 1, -1, 2, -2}) {
        if (inner_ulp_offset == 0 ? ulp_offset != 0 : divisions == 2)
          add({.ulp_offset = ulp_offset, .inner_ulp_offset = inner_ulp_offset});
      }
    }
  }
  if ((allowed & freedom::flush) != 0) {
    const std::size_t unflushed = modes.size();
    add({.flushes = true});
    for (std::size_t i = 0; i < unflushed; ++i) {
      EvalMode mode = modes[i];
      mode.flushes = true;
      modes.push_back(mode);
    }
  }
  return modes;
}

void flush_subnormals(const Word* words, Index count, Word* to) {
  for (Index i = 0; i < count; ++i) to[i] = (words[i] & infinity) == 0 ? words[i] & sign_bit : words[i];
}

void take_as_operands(const Word* words, Index count, const EvalMode& mode, Word* to) {
  if (mode.tf32 != Tf32::unused) {
    constexpr unsigned dropped_bits = 13;
    constexpr Word dropped = (1U << dropped_bits) - 1;
    const Word odd_mask = mode.tf32 == Tf32::nearest_even ? 1 : 0;
    const Word bias = mode.tf32 == Tf32::cut ? 0 : dropped / 2 + 1 - odd_mask;
    for (Index i = 0; i < count; ++i) {
      const Word rounded = (words[i] + bias + (words[i] >> dropped_bits & odd_mask)) & ~dropped;
      to[i] = is_finite(words[i]) ? rounded : words[i];
    }
    words = to;
  }
  if (const Word least = mode.least_operand; least != 0) {
    for (Index i = 0; i < count; ++i) to[i] = magnitude(words[i]) < least ? words[i] & sign_bit : words[i];
    words = to;
  }
  if (mode.flushes) flush_subnormals(words, count, to);
}

void round_intermediates(Word* cells, Index count, const EvalMode& mode, Element dtype) {
  if (mode.may_overflow || !is_narrow_float(dtype)) return round_cells(cells, count, dtype);
  const auto is_too_large = [most = dtype_of(dtype).largest](Word word) { return magnitude(word) > most; };
  for (Word *first = cells, *end = cells + count; first != end;) {
    Word* const last = std::find_if(first, end, is_too_large);
    round_cells(first, last - first, dtype);
    first = std::find_if_not(last, end, is_too_large);
  }
}

void multiply_pairs(const Word* a, const Word* b, Index count, const EvalMode& mode, Word* to) {
  map_pairs(a, b, count, to, std::multiplies<>());
  round_intermediates(to, count, mode, mode.op_dtype);
}

void divide(const Word* a, const Word* b, Index count, const EvalMode& mode, int ulp_offset, Word* to) {
  if (mode.uses_reciprocal) {
    Chunk inverses;
    map_pairs(b, b, count, inverses.data(), [](float y, float) { return 1 / y; });
    round_intermediates(inverses.data(), count, mode, mode.op_dtype);
    return multiply_pairs(a, inverses.data(), count, mode, to);
  }
  map_pairs(a, b, count, to, [](float x, float y) { return x / y; });
  round_intermediates(to, count, mode, mode.op_dtype);
  if (ulp_offset == 0) return;
  // The rounded quotient is within half an ulp, so moving it by 2 stays within the 2.5 ulp of `approx-div`.
  // The exception is a move up at a power of two, where the ulp doubles, so those cells are not moved.
  constexpr Word fraction = smallest_normal - 1;
  const Word words_to_avoid = ulp_offset == 2 ? 2 : 0;
  for (Index i = 0; i < count; ++i) {
    const bool is_inside = magnitude(to[i]) - 3 < largest_finite - 5;
    const bool is_clear = ((to[i] + 1) & fraction) >= words_to_avoid;
    to[i] += is_inside && is_clear ? static_cast<Word>(ulp_offset) : 0;
  }
}

}  // namespace kernlaw::oracle::fast
