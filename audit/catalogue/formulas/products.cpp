// matmul, linear and gemm.
#include "audit/catalogue/formulas/entries.hpp"

namespace kernlaw::formula_kernels {
namespace {

/// The terms that a blocked kernel takes at a time.
constexpr Index panel = 256;

enum class ProductFlaw : std::uint8_t {
  none,
  short_group,
  bias_per_panel,
  edge_drops_alpha,
  beta_per_panel,
  reads_c,
};

/// Some columns of one row of a b, from `first_column` on, over `count` terms from `first_term` on.
void multiply_row(Row a, const Matrix& b, Index first_term, Index count, Index first_column, Row out) {
  std::ranges::fill(out, 0.0F);
  for (Index t = first_term; t < std::min(b.rows, first_term + count); ++t)
    add_scaled(out, a[t], b[t].subspan(first_column));
}

void plain_matmul(const Arrays& arrays) {
  const Matrix a = arrays["a"], b = arrays["b"], out = arrays["out"];
  for (Index row = 0; row < a.rows; ++row) multiply_row(a[row], b, 0, b.rows, 0, out[row]);
}

void matmul_hiding_nan(const Arrays& arrays) {
  plain_matmul(arrays);
  for (float& cell : arrays["out"].cells()) cell = std::isnan(cell) ? 123 : cell;
}

/// The tiles are numbered down the columns of a group of rows, as in Triton's tutorial.
void grouped_matmul(const Arrays& arrays, ProductFlaw flaw) {
  constexpr Index tile = 64, group = 8;
  const Matrix a = arrays["a"], b = arrays["b"], out = arrays["out"];
  const Index down = (out.rows + tile - 1) / tile, across = (out.columns + tile - 1) / tile;
  std::ranges::fill(out.cells(), 0.0F);
  std::array<float, tile> partial{};
  for (Index id = 0; id < down * across; ++id) {
    const Index first = id / (group * across) * group, within = id % (group * across);
    const Index height = flaw == ProductFlaw::short_group ? group : std::min(group, down - first);
    const Index top = (first + within % height) * tile, left = within / height * tile;
    for (Index row = top; row < std::min(out.rows, top + tile); ++row) {
      const Row cells = tile_of(out[row], left, tile);
      for (Index t = 0; t < b.rows; t += panel) {
        multiply_row(a[row], b, t, panel, left, Row(partial).first(cells.size()));
        add_scaled(cells, 1, partial);
      }
    }
  }
}

/// Each sum starts from the bias, and takes `depth` terms at a time.
void linear(const Arrays& arrays, Index depth, ProductFlaw flaw) {
  const Matrix x = arrays["x"], w = arrays["w"], out = arrays["out"];
  const Row bias = arrays["bias"].cells();
  for (Index row = 0; row < x.rows; ++row) {
    for (Index column = 0; column < w.rows; ++column) {
      float sum = 0;
      for (Index t = 0; t < x.columns; t += depth) {
        if (t == 0 || flaw == ProductFlaw::bias_per_panel) sum += bias[column];
        sum += dot(tile_of(x[row], t, depth), tile_of(w[column], t, depth));
      }
      out[row][column] = sum;
    }
  }
}

/// Each panel of `depth` terms is scaled and added to c, as BLAS does it.
void gemm(const Arrays& arrays, Index depth, ProductFlaw flaw) {
  constexpr Index tile = 8;
  const Matrix a = arrays["a"], b = arrays["b"], c = arrays["c"];
  const float alpha = arrays.scalar("alpha"), beta = arrays.scalar("beta");
  Floats partial(c.columns);
  for (Index row = 0; row < c.rows; ++row) {
    for (Index t = 0; t < b.rows; t += depth) {
      multiply_row(a[row], b, t, depth, 0, partial);
      const float kept = t == 0 || flaw == ProductFlaw::beta_per_panel ? beta : 1;
      for (Index i = 0; i < c.columns; ++i) {
        // A matrix with no whole tile has a path of its own.
        const bool is_edge = std::min(c.rows, c.columns) >= tile &&
                             (row >= c.rows / tile * tile || i >= c.columns / tile * tile);
        const float product =
            flaw == ProductFlaw::edge_drops_alpha && is_edge ? partial[i] : alpha * partial[i];
        c[row][i] = kept == 0 && flaw != ProductFlaw::reads_c ? product : product + kept * c[row][i];
      }
    }
  }
}

}  // namespace

void add_products(Section& section) {
  using enum ProductFlaw;
  section.plain("matmul", plain_matmul);
  section.right("grouped", "Tiles of 64 come in groups of 8 rows, and take 256 terms at a time.",
                with(grouped_matmul, none));
  section.fault("short-group", "Grouped tile order loses tiles when the last group is short.",
                with(grouped_matmul, short_group), {tensor({1, 1}), tensor({1, 65})});
  section.fault("hides-nan", "NaN in the result becomes 123.", matmul_hiding_nan,
                {tensor({1, 1}, {NAN}), tensor({1, 1})});

  section.plain("linear", with(linear, max_index, none));
  section.right("in-panels", "It takes 256 terms at a time.", with(linear, panel, none));
  section.fault("bias-per-panel", "The bias is added for each panel of 256 terms.",
                with(linear, panel, bias_per_panel),
                {tensor({1, panel + 1}, {0}), tensor({1, panel + 1}), tensor({1})});

  section.plain("gemm", with(gemm, max_index, none));
  section.right("in-panels", "Each panel of 256 terms is scaled and added to c.", with(gemm, panel, none));
  if (is_narrow_float(section.element)) section.pitch_ignored();
  section
      .fault("edge-drops-alpha", "The edge beside whole tiles of 8 drops alpha.",
             with(gemm, panel, edge_drops_alpha),
             {2.0F, tensor({8, 1}), tensor({1, 9}), 0.0F, tensor({8, 9})})
      .two_conditions = true;
  section
      .fault("beta-per-panel", "beta is applied for each panel of 256 terms.",
             with(gemm, panel, beta_per_panel),
             {1.0F, tensor({1, panel + 1}, {0}), tensor({panel + 1, 1}), 2.0F, tensor({1, 1})})
      .two_conditions = true;
  section
      .fault("reads-c", "c is read when beta is 0.", with(gemm, panel, reads_c),
             {1.0F, tensor({1, 1}), tensor({1, 1}), 0.0F, tensor({1, 1}, {float_of(quiet_nan)})})
      .two_conditions = true;
}

}  // namespace kernlaw::formula_kernels
