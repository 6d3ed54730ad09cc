// Softmax, its logarithm and cross-entropy, which all start from a row's maximum and its sum of exponentials.
#include "audit/catalogue/formulas/entries.hpp"

namespace kernlaw::formula_kernels {
namespace {

struct RowTotal {
  float top = -HUGE_VALF;
  float total = 0;
};
using Totalling = RowTotal (*)(Row);

RowTotal total_below(float top, Row x) {
  return {top, sum_in_order(x.size(), [&](Index i) { return std::exp(x[i] - top); })};
}

RowTotal in_two_passes(Row x) { return total_below(std::ranges::max(x), x); }

/// One pass, in which the total is rescaled whenever the maximum moves.
template <Index tile, bool skips_masked = true>
RowTotal online(Row x) {
  RowTotal so_far;
  for (Index first = 0; first < x.size(); first += tile) {
    const Row part = tile_of(x, first, tile);
    const float top = std::max(so_far.top, std::ranges::max(part));
    // To go by the maximum would skip a NaN too.
    if (skips_masked && std::ranges::all_of(part, [](float cell) { return cell == -HUGE_VALF; })) continue;
    so_far = {top, so_far.total * std::exp(so_far.top - top) + total_below(top, part).total};
  }
  return so_far;
}

/// As a kernel has it that keeps one number for each row.
RowTotal as_logsumexp(Row x) {
  const auto [top, total] = online<32>(x);
  return {top + std::log(total), 1};
}

RowTotal without_maximum(Row x) { return total_below(0, x); }
RowTotal maximum_from_zero(Row x) { return total_below(std::max(0.0F, std::ranges::max(x)), x); }

RowTotal without_ragged_end(Row x) {
  const bool is_ragged = x.size() > faults::lanes && x.size() % faults::lanes != 0;
  return total_below(std::ranges::max(x), x.first(x.size() - (is_ragged ? 1 : 0)));
}

/// out = finish(x - top, total).
template <class Finish>
Body normalising(Totalling totalling, Finish finish) {
  return [=](const Arrays& arrays) {
    const Matrix x = arrays["x"], out = arrays["out"];
    for (Index row = 0; row < x.rows; ++row) {
      const RowTotal of_row = totalling(x[row]);
      for (Index i = 0; i < x.columns; ++i) out[row][i] = finish(x[row][i] - of_row.top, of_row.total);
    }
  };
}

Body softmax(Totalling totalling) {
  return normalising(totalling, [](float shifted, float total) { return std::exp(shifted) / total; });
}

Body log_softmax(Totalling totalling) {
  return normalising(totalling, [](float shifted, float total) { return shifted - std::log(total); });
}

/// The dot product takes in at most `widest` cells.
void softmax_backward(const Arrays& arrays, Index widest) {
  const Matrix dy = arrays["dy"], y = arrays["y"], dx = arrays["dx"];
  for (Index row = 0; row < y.rows; ++row) {
    const float along = dot(tile_of(dy[row], 0, widest), y[row]);
    for (Index i = 0; i < y.columns; ++i) dx[row][i] = y[row][i] * (dy[row][i] - along);
  }
}

enum class LossFlaw : std::uint8_t { none, ignored_counts, dy_lost };

void cross_entropy(const Arrays& arrays, Totalling totalling, LossFlaw flaw) {
  const Matrix x = arrays["x"];
  const Row target = arrays["target"].cells(), out = arrays["out"].cells();
  for (Index row = 0; row < x.rows; ++row) {
    const auto [top, total] = totalling(x[row]);
    const float picked = x[row][static_cast<Index>(std::max(0.0F, target[row]))];
    out[row] = target[row] < 0 && flaw != LossFlaw::ignored_counts ? 0 : std::log(total) - (picked - top);
  }
}

void cross_entropy_backward(const Arrays& arrays, Totalling totalling, LossFlaw flaw) {
  const Matrix x = arrays["x"], dx = arrays["dx"];
  const Row target = arrays["target"].cells(), dy = arrays["dy"].cells();
  for (Index row = 0; row < x.rows; ++row) {
    const auto [top, total] = totalling(x[row]);
    const float log_total = std::log(total);
    const bool is_ignored = target[row] < 0 && flaw != LossFlaw::ignored_counts;
    const float factor = is_ignored ? 0 : flaw == LossFlaw::dy_lost ? 1 : dy[row];
    for (Index i = 0; i < x.columns; ++i)
      dx[row][i] = is_ignored ? 0 : factor * std::exp(x[row][i] - top - log_total);
    if (target[row] >= 0) dx[row][static_cast<Index>(target[row])] -= factor;
  }
}

constexpr const char* online_says = "It keeps a running maximum over tiles of 32, and rescales the total.";
constexpr const char* ragged_says = "The last cell of a ragged row is left out of the sum.";

void add_losses(Section& section) {
  using enum LossFlaw;
  constexpr const char* logsumexp_says = "It adds the maximum to the logarithm before it takes off a logit.";
  section.plain("cross_entropy", with(cross_entropy, in_two_passes, none));
  section.right("online", online_says, with(cross_entropy, online<32>, none));
  section.right("by-logsumexp", logsumexp_says, with(cross_entropy, as_logsumexp, none));
  section.fault("ignored-counts", "A target of -100 is clamped to class 0.",
                with(cross_entropy, in_two_passes, ignored_counts), {tensor({1, 2}), tensor({1}, {-100})});
  section.fault("no-maximum", "The maximum is not taken off.", with(cross_entropy, without_maximum, none),
                {tensor({1, 1}, {100}), tensor({1}, {0})});

  section.plain("cross_entropy_backward", with(cross_entropy_backward, in_two_passes, none));
  section.right("online", online_says, with(cross_entropy_backward, online<32>, none));
  section.right("by-logsumexp", logsumexp_says, with(cross_entropy_backward, as_logsumexp, none));
  section.fault("ignored-counts", "A row whose target is -100 keeps its softmax.",
                with(cross_entropy_backward, in_two_passes, ignored_counts),
                {tensor({1}), tensor({1, 1}), tensor({1}, {-100})});
  section.fault("dy-lost", "It takes dy to be 1.", with(cross_entropy_backward, in_two_passes, dy_lost),
                {tensor({1}, {2}), tensor({1, 2}), tensor({1}, {0})});
}

}  // namespace

void add_softmaxes(Section& section) {
  section.plain("softmax", softmax(in_two_passes));
  section.right("online", "It keeps a running maximum, and rescales the total at each cell.",
                softmax(online<1>));
  section.right(
      "by-reciprocal", "It goes by tiles of 32, and multiplies by the reciprocal of the total.",
      normalising(online<32>, [](float shifted, float total) { return std::exp(shifted) * (1 / total); }));
  section.fault("no-maximum", "The maximum is not taken off.", softmax(without_maximum),
                {tensor({1, 1}, {100})});
  section.fault("ragged-end-lost", ragged_says, softmax(without_ragged_end), {ending_in({1, 9}, 1)});
  section.fault("maximum-from-zero", "The maximum starts from 0, so a row far below that underflows.",
                softmax(maximum_from_zero), {tensor({1, 1}, {-128})});
  section
      .fault("masked-start", "A first tile of 32 that is all -inf makes the rescale NaN.",
             softmax(online<32, false>), {faults::Pattern{{1, 33}, {-HUGE_VALF}, {}, 0}})
      .two_conditions = true;
  section
      .fault("ignores-input", "Every cell is 1 / n. It must show in two shapes.",
             [](const Arrays& arrays) {
               const Matrix out = arrays["out"];
               std::ranges::fill(out.cells(), 1 / static_cast<float>(out.columns));
             },
             {tensor({1, 2}, {0, 1})})
      .max_shapes = 2;

  section.plain("log_softmax", log_softmax(in_two_passes));
  section.right("online", online_says, log_softmax(online<32>));
  section.fault("of-softmax", "It takes the logarithm of the softmax, which underflows.",
                normalising(in_two_passes,
                            [](float shifted, float total) { return std::log(std::exp(shifted) / total); }),
                {tensor({1, 2}, {0, 128})});
  section.fault("ragged-end-lost", ragged_says, log_softmax(without_ragged_end), {ending_in({1, 9}, 1)});

  section.plain("softmax_backward", with(softmax_backward, max_index));
  section.fault("one-block", "The dot product takes in only the first 1,024 cells.",
                with(softmax_backward, 1024), {ending_in({1, 1025}, 1), ending_in({1, 1025}, 1)});

  add_losses(section);
}

}  // namespace kernlaw::formula_kernels
