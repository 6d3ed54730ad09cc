// RMS norm and layer norm, forward and backward. RMS norm is layer norm about a centre of 0.
#include "audit/catalogue/formulas/entries.hpp"

namespace kernlaw::formula_kernels {
namespace {

enum class Norm : std::uint8_t { rms, layer };

enum class NormForm : std::uint8_t {
  plain,
  in_lanes,
  welford,
  rounds_before_weight,
  in_row_blocks,
  // Right only under `half-overflow`.
  squares_stored,
  // The rest are wrong.
  eps_lost,
  eps_constant,
  eps_outside,
  half_accumulator,
  one_pass,
  unbiased,
  floored_passes,
  short_block_lost,
};

struct Moments {
  float centre = 0;
  float variance = 0;
};

Moments by_welford(Row x) {
  Moments running;
  for (Index i = 0; i < x.size(); ++i) {
    const float step = x[i] - running.centre;
    running.centre += step / static_cast<float>(i + 1);
    running.variance += step * (x[i] - running.centre);
  }
  return {running.centre, running.variance / static_cast<float>(x.size())};
}

Moments moments_of(Row x, Norm norm, NormForm form, Element dtype) {
  if (form == NormForm::welford) return by_welford(x);
  const auto n = static_cast<float>(x.size());
  const auto sum = [&](auto term) {
    return form == NormForm::in_lanes ? sum_in_lanes(x.size(), term) : sum_in_order(x.size(), term);
  };
  const float centre = norm == Norm::rms ? 0 : sum([&](Index i) { return x[i]; }) / n;
  if (form == NormForm::one_pass)
    return {centre, std::max(0.0F, sum([&](Index i) { return x[i] * x[i]; }) / n - centre * centre)};
  const auto square = [&](Index i) { return (x[i] - centre) * (x[i] - centre); };
  if (form == NormForm::squares_stored)
    return {centre, sum([&](Index i) { return half::rounded(square(i), dtype); }) / n};
  if (form != NormForm::half_accumulator)
    return {centre, sum(square) / (form == NormForm::unbiased ? std::max(1.0F, n - 1) : n)};
  float squares = 0;
  for (Index i = 0; i < x.size(); ++i)
    squares = half::rounded(squares + square(i), is_narrow_float(dtype) ? dtype : Element::float16);
  return {centre, squares / n};
}

/// Fills `normed`, and gives the scale.
float normalise(const Arrays& arrays, Row x, Norm norm, NormForm form, Row normed) {
  const auto [centre, variance] = moments_of(x, norm, form, arrays.element);
  const float eps = form == NormForm::eps_lost       ? 0
                    : form == NormForm::eps_constant ? 1e-5F
                                                     : arrays.scalar("eps");
  const float scale =
      1 / (form == NormForm::eps_outside ? std::sqrt(variance) + eps : std::sqrt(variance + eps));
  for (Index i = 0; i < x.size(); ++i) normed[i] = (x[i] - centre) * scale;
  return scale;
}

void norm_forward(const Arrays& arrays, Norm norm, NormForm form) {
  const Matrix x = arrays["x"], out = arrays["out"];
  const Row w = arrays["w"].cells(), b = norm == Norm::layer ? arrays["b"].cells() : Row{};
  for (Index row = 0; row < x.rows; ++row) {
    const Row y = out[row];
    normalise(arrays, x[row], norm, form, y);
    for (Index i = 0; i < y.size(); ++i)
      y[i] = (form == NormForm::rounds_before_weight ? arrays.cast(y[i]) : y[i]) * w[i];
    add_scaled(y.first(b.size()), 1, b);
  }
}

void norm_backward(const Arrays& arrays, Norm norm, NormForm form) {
  const Matrix dy = arrays["dy"], x = arrays["x"], dx = arrays["dx"];
  const Index n = x.columns;
  Floats unused_db(n), normed(n), g(n), block_dw(n), block_db(n);
  const Row w = arrays["w"].cells(), dw = arrays["dw"].cells();
  const Row db = norm == Norm::layer ? arrays["db"].cells() : Row(unused_db);
  for (const Row zeroed : {dx.cells(), dw, db}) std::ranges::fill(zeroed, 0.0F);

  constexpr Index pass = 1024;
  const Index width = form == NormForm::floored_passes && n > pass ? n / pass * pass : n;
  const Index block = form == NormForm::in_row_blocks || form == NormForm::short_block_lost ? 32 : x.rows;
  for (Index row = 0; row < x.rows; ++row) {
    const float scale = normalise(arrays, x[row], norm, form, normed);
    for (Index i = 0; i < n; ++i) g[i] = dy[row][i] * w[i];
    const float level =
        norm == Norm::rms ? 0 : sum_in_order(n, [&](Index i) { return g[i]; }) / static_cast<float>(n);
    const float along = dot(g, normed) / static_cast<float>(n);
    for (Index i = 0; i < width; ++i) {
      dx[row][i] = (g[i] - level - normed[i] * along) * scale;
      block_dw[i] +=
          dy[row][i] * (form == NormForm::rounds_before_weight ? arrays.cast(normed[i]) : normed[i]);
      block_db[i] += dy[row][i];
    }
    const bool ends_short_block = row + 1 == x.rows && (form != NormForm::short_block_lost || x.rows < block);
    if ((row + 1) % block != 0 && !ends_short_block) continue;
    for (Index i = 0; i < n; ++i) {
      dw[i] += std::exchange(block_dw[i], 0);
      db[i] += std::exchange(block_db[i], 0);
    }
  }
}

void add_forward_faults(Section& section, Norm norm) {
  using enum NormForm;
  const auto add = [&](const char* kind, const char* says, NormForm form, const Floats& x, float eps) {
    const Index n = x.size();
    section.fault(kind, says, with(norm_forward, norm, form),
                  norm == Norm::rms ? Shown{tensor({1, n}, x), tensor({n}, {1}), eps}
                                    : Shown{tensor({1, n}, x), tensor({n}, {1}), tensor({n}, {0}), eps});
  };
  const Floats small = norm == Norm::rms ? Floats{0x1p-6F} : Floats{0x1p-6F, 0};
  add("eps-lost", "eps is lost.", eps_lost, small, 1e-3F);
  add("eps-constant", "eps is 1e-5, whatever is given.", eps_constant, small, 1e-3F);
  add("eps-outside", "eps is added after the root.", eps_outside, small, 1e-3F);
  // In bfloat16, each 1 is lost beside the first squares. In float16, those overflow.
  Floats spiked(section.element == Element::bfloat16 ? 32 : 2, 1);
  spiked[0] = section.element == Element::bfloat16 ? 16 : 256;
  spiked[1] = -spiked[0];
  for (Index i = 2; i < spiked.size(); i += 2) spiked[i] = -1;
  add("half-accumulator", "The squares accumulate in the 16-bit type, which for float32 is float16.",
      half_accumulator, spiked, 1e-5F);
  if (norm == Norm::rms) return;
  add("one-pass", "The variance is the mean square less the squared mean, which cancels.", one_pass,
      {255, 255, 255, 255, 255, 255, 254}, 1e-5F);
  add("unbiased", "The variance is divided by n - 1.", unbiased, {1, 0}, 1e-5F);
}

}  // namespace

void add_norms(Section& section) {
  using enum Norm;
  using enum NormForm;
  constexpr const char* welford_says = "It finds the mean and the variance in one pass, as Welford does.";
  constexpr const char* blocks_says = "Each block of 32 rows has partial sums of its own.";

  section.plain("rms_norm", with(norm_forward, rms, plain));
  section.right("llama", "It rounds to the type before it scales by w.",
                with(norm_forward, rms, rounds_before_weight));
  add_forward_faults(section, rms);
  if (section.element == Element::float16) {
    constexpr const char* says = "The squares are stored in float16, where they overflow from 256 on.";
    const Shown overflowing{tensor({1, 1}, {256}), tensor({1}, {1}), 1e-5F};
    constexpr Freedoms needed = freedom::half_steps | freedom::half_overflow;
    section.taking(needed, "squares-stored", says, with(norm_forward, rms, squares_stored), overflowing);
    Fault& fault =
        section.fault("squares-overflow", says, with(norm_forward, rms, squares_stored), overflowing);
    fault.despite = freedom::half_steps;
    fault.permitted_by = needed;
  }

  section.plain("layer_norm", with(norm_forward, layer, plain));
  section.right("in-lanes", "Its sums have 8 lanes.", with(norm_forward, layer, in_lanes));
  section.right("welford", welford_says, with(norm_forward, layer, welford));
  add_forward_faults(section, layer);

  section.plain("rms_norm_backward", with(norm_backward, rms, plain));
  section.right("llama", "dw is made from the rounded result.",
                with(norm_backward, rms, rounds_before_weight));
  section.fault("eps-lost", "eps is lost.", with(norm_backward, rms, eps_lost),
                {tensor({1, 1}), tensor({1, 1}, {0x1p-6F}), tensor({1}), 1e-3F});
  section.fault("short-block-lost", "dw lacks the rows after the last whole block of 32.",
                with(norm_backward, rms, short_block_lost),
                {ending_in({33, 1}, 1), tensor({33, 1}), tensor({1}), 1e-3F});

  section.plain("layer_norm_backward", with(norm_backward, layer, plain));
  section.right("welford", welford_says, with(norm_backward, layer, welford));
  section.right("in-row-blocks", blocks_says, with(norm_backward, layer, in_row_blocks));
  section.fault("floored-passes", "A floored count of passes of 1,024 leaves the tail 0.",
                with(norm_backward, layer, floored_passes),
                {ending_in({1, 1025}, 1), tensor({1, 1025}), tensor({1025}), 1e-3F});
  section.fault("eps-constant", "eps is 1e-5, whatever is given.", with(norm_backward, layer, eps_constant),
                {tensor({1, 2}), tensor({1, 2}, {0x1p-6F, 0}), tensor({2}), 1e-3F});
}

}  // namespace kernlaw::formula_kernels
