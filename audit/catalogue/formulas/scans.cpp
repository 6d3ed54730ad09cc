// cumsum and embedding_backward, which add one cell after another into running sums.
#include <numeric>

#include "audit/catalogue/formulas/entries.hpp"

namespace kernlaw::formula_kernels {
namespace {

constexpr Index scan_block = 1024;

enum class Carry : std::uint8_t { kept, lost, stored_in_type };

/// Each block is scanned alone, and then gains the total of those before it.
void cumsum(const Arrays& arrays, Index block, Carry how) {
  const Matrix x = arrays["x"], out = arrays["out"];
  for (Index row = 0; row < x.rows; ++row) {
    float carry = 0;
    for (Index first = 0; first < x.columns; first += block) {
      const Row from = tile_of(x[row], first, block), to = tile_of(out[row], first, block);
      std::partial_sum(from.begin(), from.end(), to.begin());
      for (float& cell : to) cell += carry;
      carry = how == Carry::lost ? 0 : how == Carry::stored_in_type ? arrays.cast(to.back()) : to.back();
    }
  }
}

/// As Hillis and Steele have it.
void cumsum_by_doubling(const Arrays& arrays) {
  const Matrix out = arrays["out"];
  std::ranges::copy(arrays["x"].cells(), out.data);
  for (Index row = 0; row < out.rows; ++row) {
    for (Index reach = 1; reach < out.columns; reach *= 2) {
      for (Index i = out.columns - 1; i >= reach; --i) out[row][i] += out[row][i - reach];
    }
  }
}

/// Each block is multiplied by a triangle of ones, whose zeros carry a NaN to the cells before it.
void cumsum_by_triangles(const Arrays& arrays) {
  constexpr Index block = 8;
  const Matrix x = arrays["x"], out = arrays["out"];
  for (Index row = 0; row < x.rows; ++row) {
    for (Index first = 0; first < x.columns; first += block) {
      const Row from = tile_of(x[row], first, block), to = tile_of(out[row], first, block);
      const float carry = first == 0 ? 0 : out[row][first - 1];
      for (Index i = 0; i < to.size(); ++i)
        to[i] = carry + sum_in_order(from.size(), [&](Index j) { return from[j] * (j <= i ? 1.0F : 0.0F); });
    }
  }
}

void embedding_backward(const Arrays& arrays) {
  const Matrix dy = arrays["dy"], g = arrays["g"];
  const Row ids = arrays["ids"].cells();
  for (Index row = 0; row < dy.rows; ++row) add_scaled(g[static_cast<Index>(ids[row])], 1, dy[row]);
}

/// The rows of each id are gathered first, and g is written once.
void embedding_backward_by_id(const Arrays& arrays, bool adds_repeats) {
  const Matrix dy = arrays["dy"], g = arrays["g"];
  const Row ids = arrays["ids"].cells();
  Floats zeros(g.cells().size());
  const Matrix gathered{zeros.data(), g.rows, g.columns};
  for (Index row = 0; row < dy.rows; ++row) {
    const Row of_id = gathered[static_cast<Index>(ids[row])];
    if (!adds_repeats) std::ranges::fill(of_id, 0.0F);
    add_scaled(of_id, 1, dy[row]);
  }
  add_scaled(g.cells(), 1, gathered.cells());
}

}  // namespace

void add_scans(Section& section) {
  section.plain("embedding_backward", embedding_backward);
  section.right("by-id", "The rows of each id are added up before they meet g.",
                with(embedding_backward_by_id, true));
  section.fault("repeat-stored", "A repeated id is stored, not added.", with(embedding_backward_by_id, false),
                {tensor({2, 1}), tensor({2}, {0}), tensor({1, 1})});

  section.plain("cumsum", with(cumsum, max_index, Carry::kept));
  section.right("in-blocks", "Blocks of 32 are scanned alone, and then gain a carry.",
                with(cumsum, 32, Carry::kept));
  section.right("by-doubling", "Each pass adds the cell that is twice as far back.", cumsum_by_doubling);
  section.right("by-triangles", "Blocks of 8 are multiplied by a triangle of ones, which spreads a NaN.",
                cumsum_by_triangles);
  section.fault("carry-lost", "The carry is lost between blocks of 1,024.",
                with(cumsum, scan_block, Carry::lost), {tensor({1, scan_block + 1}, {1})});
  if (!is_narrow_float(section.element)) return;
  Floats cancelling(scan_block + 1);
  cancelling[0] = half::first_sparse_integer(section.element);
  cancelling[1] = 1;
  cancelling.back() = -cancelling[0];
  section
      .fault("half-carry", "The carry between blocks of 1,024 is read back from the result.",
             with(cumsum, scan_block, Carry::stored_in_type), {tensor({1, scan_block + 1}, cancelling)})
      .permitted_by = freedom::half_sums;
}

}  // namespace kernlaw::formula_kernels
