// Matrix products as the matrix units of GPUs and CPUs accumulate them. docs/verdicts.md has the table.
#include <fmt/format.h>

#include <cmath>

#include "audit/catalogue/correct/parts.hpp"
#include "audit/catalogue/half/parts.hpp"

namespace kernlaw::half {
namespace {

enum class BlockSum : std::uint8_t { toward_zero, nearest, odd };

struct Unit {
  std::string_view name;
  std::string_view says;
  Index block;
  Index tf32_block;
  int fraction_bits;
  BlockSum sum;
  bool rounds_accumulator_down = false;
  /// The fraction bits that are kept of a block's sum.
  int sum_bits = 23;
};

constexpr Unit h100{"h100", "NVIDIA's H100 and B200", 16, 8, 25, BlockSum::toward_zero};
constexpr std::array units{Unit{"v100", "NVIDIA's V100", 4, 4, 23, BlockSum::toward_zero},
                           Unit{"a100", "NVIDIA's A100", 8, 4, 24, BlockSum::toward_zero}, h100,
                           Unit{"cdna3", "AMD's CDNA3", 8, 8, 24, BlockSum::nearest, true},
                           Unit{"bfdot", "Arm's BFDOT", 2, 2, 23, BlockSum::odd}};

/// In the order of Fp8Unit.
constexpr std::array fp8_units{Unit{"h100", "", 32, 0, 13, BlockSum::toward_zero, false, 13},
                               Unit{"ada", "", 16, 0, 13, BlockSum::toward_zero, false, 13},
                               Unit{"b200", "", 32, 0, 25, BlockSum::toward_zero}};

float toward_zero(double value) {
  const auto nearest = static_cast<float>(value);
  const bool went_out = std::abs(nearest) > std::abs(value) && std::abs(value) < 0x1p128;
  return went_out ? float_of(word_of(nearest) - 1) : nearest;
}

/// a + b rounded to odd, and flushed.
float odd_sum(double a, double b) {
  const double sum = a + b;
  if (!(std::abs(sum) < 0x1p128)) return static_cast<float>(sum);
  const double lost = std::abs(a) > std::abs(b) ? (a - sum) + b : (b - sum) + a;
  const float cut = toward_zero(sum);
  if (cut == sum && lost == 0) return faults::flushed(cut);
  const bool is_below_cut = cut == sum && (lost < 0) != (sum < 0);
  return faults::flushed(float_of((word_of(cut) - (is_below_cut ? 1 : 0)) | 1U));
}

float add_pair(float sum, std::span<const float> x, const float* y) {
  std::array<float, 2> products{};
  for (std::size_t t = 0; t < x.size(); ++t)
    products[t] = odd_sum(double{faults::flushed(x[t])} * faults::flushed(y[t]), 0);
  return odd_sum(sum, odd_sum(products[0], products[1]));
}

/// Two to the power of its exponent field, as the hardware reads that: a subnormal is not normalised.
double scale_of(float value, Element dtype) {
  return value == 0 ? 0 : float_of(std::max(word_of(value) & infinity, dtype_of(dtype).least_normal));
}

float add_block(const Unit& unit, Element dtype, float sum, std::span<const float> x, const float* y) {
  if (unit.sum == BlockSum::odd) return add_pair(sum, x, y);
  double scale = scale_of(sum, Element::float32);
  double plain = sum;
  for (std::size_t t = 0; t < x.size(); ++t) {
    scale = std::max(scale, scale_of(x[t], dtype) * scale_of(y[t], dtype));
    plain += double{x[t]} * y[t];
  }
  if (!std::isfinite(plain) || scale == 0) return static_cast<float>(plain);
  // In units of the last place that is kept, where a conversion to an integer cuts.
  const double per_unit = static_cast<double>(1 << unit.fraction_bits) / scale;
  auto total =
      static_cast<std::int64_t>(unit.rounds_accumulator_down ? std::floor(sum * per_unit) : sum * per_unit);
  for (std::size_t t = 0; t < x.size(); ++t)
    total += static_cast<std::int64_t>(double{x[t]} * y[t] * per_unit);
  const double exact = static_cast<double>(total) / per_unit;
  if (unit.sum == BlockSum::nearest) return static_cast<float>(exact);
  return float_of(word_of(toward_zero(exact)) & ~((smallest_normal >> unit.sum_bits) - 1));
}

faults::Cells operand_cells(const View& view, Element dtype) {
  constexpr Word tf32_bits = 0xffffe000;
  faults::Cells cells = faults::cells_of(view);
  for (float& cell : cells) cell = is_narrow_float(dtype) ? cell : float_of(word_of(cell) & tf32_bits);
  return cells;
}

Kernel product_on(const Unit& unit, Element dtype) {
  return right_kernels::computing([&unit, dtype](const Invocation& call) {
    const View& out = call.results[0];
    const faults::Cells rows = operand_cells(call.tensor("x"), dtype);
    const faults::Cells columns = operand_cells(faults::swapped(call.tensor("y"), 1, 2), dtype);
    const Index k = call.tensor("x").shape[2];
    const Index m = out.shape[2];
    const Index block = is_narrow_float(dtype) ? unit.block : unit.tf32_block;
    for (Index cell = 0; cell < cell_count(out.shape); ++cell) {
      const float* row = rows.data() + cell / m * k;
      const float* column = columns.data() + (cell / m / out.shape[1] * m + cell % m) * k;
      float sum = 0;
      for (Index t = 0; t < k; t += block)
        sum = add_block(unit, dtype, sum, {row + t, std::min(block, k - t)}, column + t);
      out.data[cell] = sum;
    }
  });
}

/// In float16 the products are exact. It adds them in blocks of 4, and takes a subnormal factor as 0.
void product_on_mi200(const Invocation& call) {
  const View& out = call.results[0];
  faults::Cells rows = faults::cells_of(call.tensor("x"));
  faults::Cells columns = faults::cells_of(faults::swapped(call.tensor("y"), 1, 2));
  for (faults::Cells* cells : {&rows, &columns})
    std::ranges::replace_if(
        *cells, [](float cell) { return std::abs(cell) < 0x1p-14F; }, 0.0F);
  const Index k = call.tensor("x").shape[2];
  const Index m = out.shape[2];
  for (Index cell = 0; cell < cell_count(out.shape); ++cell) {
    const float* row = rows.data() + cell / m * k;
    const float* column = columns.data() + (cell / m / out.shape[1] * m + cell % m) * k;
    const auto term = [&](Index t) { return t < k ? row[t] * column[t] : 0; };
    float sum = 0;
    for (Index t = 0; t < k; t += 4) sum += (term(t) + term(t + 1)) + (term(t + 2) + term(t + 3));
    out.data[cell] = sum;
  }
}

/// The first column of y shows the flush, and the second the order.
Call mi200_witness() {
  const std::vector<float> y{0x1p-15F, 0x1p-14F, 0, 0, 0, 4096, 0, -4096};
  return in_type(Element::float16,
                 faults::witness(op::bmm, faults::tensor({1, 1, 4}, {1}), faults::tensor({1, 4, 2}, y)))()
      .front();
}

/// Each column of y shows one departure: two ways of cutting a small term, a flush, and tf32.
faults::Witness unit_witness(Element dtype) {
  constexpr Index k = 17;
  const std::array<std::array<float, 3>, 4> columns{{{1024, 0x1.8p-14F, -1024},
                                                     {1024, 0x1p-16F, -1024},
                                                     {dtype == Element::float16 ? 0 : 0x1p-130F},
                                                     {is_narrow_float(dtype) ? 0 : 1 + 0x1p-12F}}};
  std::vector<float> y(k * columns.size());
  for (std::size_t j = 0; j < columns.size(); ++j) {
    for (std::size_t i = 0; i < 3; ++i) y[8 * i * columns.size() + j] = columns[j][i];
  }
  return in_type(dtype, faults::witness(op::bmm, faults::tensor({1, 1, k}, {1}),
                                        faults::tensor({1, k, columns.size()}, y)));
}

}  // namespace

float sum_on(Fp8Unit which, std::span<const float> x, std::span<const float> y) {
  const Unit& unit = fp8_units.at(static_cast<std::size_t>(which));
  float sum = 0;
  for (Index t = 0; t < x.size(); t += unit.block)
    sum =
        add_block(unit, Element::float8_e4m3fn, sum, x.subspan(t, std::min(unit.block, x.size() - t)), &y[t]);
  return sum;
}

Kernel on_matrix_unit(Element dtype) { return product_on(h100, dtype); }

std::vector<RightKernel> matrix_units_in(Element dtype) {
  // A model is slow, and what it shows lies along k.
  const Limits few_cells{.axes = {{"n", 0, 6}, {"m", 0, 6}}};
  std::vector<RightKernel> kernels;
  for (const Unit& unit : units) {
    Freedoms needs = freedom::truncate;
    if (!is_narrow_float(dtype)) needs |= freedom::tf32;
    if (unit.sum == BlockSum::odd && dtype != Element::float16) needs |= freedom::flush;
    const Kernel product = product_on(unit, dtype);
    kernels.push_back(
        {fmt::format("bmm-unit-{}-{}", unit.name, is_narrow_float(dtype) ? name_of(dtype) : "tf32"),
         fmt::format("A model of the matrix unit of {}.", unit.says), &op::bmm,
         is_narrow_float(dtype) ? widening(product) : product, needs,
         [calls = unit_witness(dtype)] { return calls().front(); }, dtype, few_cells});
  }
  if (dtype == Element::float16) {
    kernels.push_back({"bmm-unit-mi200-float16", "Subnormal factors become zero, as on AMD's MI200.",
                       &op::bmm, widening(right_kernels::computing(product_on_mi200)),
                       freedom::half_flush | freedom::reorder, mi200_witness, dtype, few_cells});
  }
  return kernels;
}

}  // namespace kernlaw::half
