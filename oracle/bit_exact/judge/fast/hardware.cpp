#include "oracle/bit_exact/judge/fast/hardware.hpp"

#include <cstring>

#include "oracle/bit_exact/judge/fast/half.hpp"
#include "oracle/bit_exact/judge/fast/products.hpp"
#include "oracle/bit_exact/judge/fast/terms.hpp"

namespace kernlaw::oracle::fast {
namespace {

void insert_among_zeros(const Bulk& copy, Word* cells) {
  std::fill_n(cells, copy.cells(), 0);
  for (const Insertion& insertion : copy.insertions) {
    const Index count = cell_count(insertion.shape);
    if (count == 0) continue;
    Walk(insertion.shape, insertion.strides).for_each_run(0, count, [&](const Run run, Index done) {
      const Word* from = insertion.cells + done;
      Word* to = cells + insertion.offset + run.offset;
      if (run.table != nullptr) {
        for (Index i = 0; i < run.length; ++i) to[run.table[i]] = from[i];
      } else if (run.stride == 1) {
        std::copy_n(from, run.length, to);
      } else {
        for (Index i = 0; i < run.length; ++i) to[i * run.stride] = from[i];
      }
    });
  }
}

/// One SGD update, p -= lr * g, in place.
void descend_once(const Word* lr, const Word* g, Index count, const EvalMode& mode, Word* p) {
  if (mode.via_float64) {
    for (Index i = 0; i < count; ++i)
      p[i] = word_of(static_cast<float>(float_of(p[i]) - double{float_of(lr[i])} * float_of(g[i])));
  } else if (mode.fuses) {
    Chunk negated;
    for (Index i = 0; i < count; ++i) negated[i] = lr[i] ^ sign_bit;
    loops().fold(negated.data(), g, {.stride = 1, .length = count}, p);
  } else {
    Chunk products;
    multiply_pairs(lr, g, count, mode, products.data());
    map_pairs(p, products.data(), count, p, std::minus<>());
  }
}

void map_cells(const Bulk& slab, const EvalMode& mode, Word* cells) {
  for_each_chunk(slab, mode, [&](const Operands& operands, Index first, Index count) {
    const auto [a, b, c] = operands;
    Word* to = cells + first;
    switch (slab.form) {
      case CellExpr::Form::add:
        return map_pairs(a, b, count, to, std::plus<>());
      case CellExpr::Form::sub:
        return map_pairs(a, b, count, to, std::minus<>());
      case CellExpr::Form::mul:
        return map_pairs(a, b, count, to, std::multiplies<>());
      case CellExpr::Form::div:
        return divide(a, b, count, mode, mode.ulp_offset, to);
      default:
        // `times` SGD updates of a copy of `a`, so with none it is a plain copy. A cell that is `a` divided
        // by a count is copied here too, and evaluate_slab divides it afterwards.
        std::copy_n(a, count, to);
        for (Index update = 0; update < slab.times; ++update) {
          if (update > 0) round_cells(to, count, slab.element);
          descend_once(b, c, count, mode, to);
        }
    }
  });
}

/// Pairwise summation of the rows, in place. The first row ends up with the totals.
void add_rows_in_pairs(float* sums, Index rows, Index width) {
  for (Index gap = 1; gap < rows; gap *= 2) {
    for (Index row = 0; row + gap < rows; row += 2 * gap) {
      for (Index i = 0; i < width; ++i) sums[row * width + i] += sums[(row + gap) * width + i];
    }
  }
}

void sum_in_groups(const Bulk& slab, const EvalMode& mode, Word* cells) {
  const Index images = slab.space[0];
  const Index channels = slab.space[1];
  const Strided& d = slab.operands[0];
  const std::vector<Index>& lengths = slab.grouping->range_lengths;
  std::vector<float> ranges(lengths.size());
  std::vector<float> planes(images * channels);
  std::vector<Word> flushed(mode.flushes ? slab.space[2] : 0);
  for (Index image = 0; image < images; ++image) {
    for (Index channel = 0; channel < channels; ++channel) {
      const Word* next = d.first + image * d.strides[0] + channel * d.strides[1];
      if (mode.flushes) {
        flush_subnormals(next, flushed.size(), flushed.data());
        next = flushed.data();
      }
      for (std::size_t range = 0; range < lengths.size(); ++range) {
        float sum = 0;
        for (Index i = 0; i < lengths[range]; ++i) sum += float_of(next[i]);
        ranges[range] = sum;
        next += lengths[range];
      }
      add_rows_in_pairs(ranges.data(), ranges.size(), 1);
      planes[image * channels + channel] = ranges.front();
    }
  }
  add_rows_in_pairs(planes.data(), images, channels);
  std::memcpy(cells, planes.data(), channels * sizeof(Word));
}

void sum_in_order(const Bulk& slab, const EvalMode& mode, Word* cells) {
  const bool adds_buffer_last = slab.buffer != nullptr && is_narrow_float(mode.sum_dtype);
  if (slab.buffer == nullptr || adds_buffer_last) {
    // A sum that starts from -0 keeps the sign of its first term, even if that is a zero.
    std::fill_n(cells, slab.cells(), adds_buffer_last ? sign_bit : 0);
  } else {
    std::copy_n(slab.buffer, slab.cells(), cells);
    take_as_operands(cells, slab.cells(), mode, cells);
  }
  const auto fold = loops().fold;
  for_each_term_chunk(slab, mode, [&](const TermChunk& terms) {
    terms.cells.for_each_run(terms.first, terms.count, [&](const Run& run, Index done) {
      fold(terms.left + done, terms.right == nullptr ? nullptr : terms.right + done, run, cells);
    });
  });
  if (!adds_buffer_last) return;
  round_intermediates(cells, slab.cells(), mode, mode.sum_dtype);
  map_pairs(slab.buffer, cells, slab.cells(), cells, std::plus<>());
}

void divide_by_count(Index divisor, const EvalMode& mode, Word* cells, Index count) {
  round_intermediates(cells, count, mode, mode.sum_dtype);
  if (mode.via_float64) {
    for (Index i = 0; i < count; ++i)
      cells[i] = word_of(static_cast<float>(float_of(cells[i]) / static_cast<double>(divisor)));
    return;
  }
  Chunk divisors;
  Word word = word_of(static_cast<float>(divisor));
  round_intermediates(&word, 1, mode, mode.count_dtype);
  std::fill_n(divisors.begin(), std::min(count, chunk_size), word);
  for (Index first = 0; first < count; first += chunk_size) {
    divide(cells + first, divisors.data(), std::min(chunk_size, count - first), mode, mode.ulp_offset,
           cells + first);
  }
}

}  // namespace

void evaluate_slab(const Bulk& slab, const EvalMode& mode, Word* cells) {
  if (slab.operands[0].first == nullptr) {
    insert_among_zeros(slab, cells);
  } else if (slab.form != CellExpr::Form::sum) {
    map_cells(slab, mode, cells);
  } else if (slab.grouping) {
    sum_in_groups(slab, mode, cells);
  } else if (is_tiled_product(slab, mode)) {
    std::vector<float> sums;
    multiply(slab, mode, OperandTransform::value,
             mode.fuses ? loops().fused_products : loops().rounded_products, sums);
    std::memcpy(cells, sums.data(), sums.size() * sizeof(Word));
  } else {
    sum_in_order(slab, mode, cells);
  }
  if (slab.count) divide_by_count(*slab.count, mode, cells, slab.cells());
  if (mode.flushes) flush_subnormals(cells, slab.cells(), cells);
  if (slab.form != CellExpr::Form::copy) round_cells(cells, slab.cells(), slab.element);
}

}  // namespace kernlaw::oracle::fast
