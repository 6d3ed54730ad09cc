// The judge in 16-bit types, and the freedoms truncate, half-steps, half-sums and half-flush.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "oracle/arithmetic/arithmetic.hpp"
#include "oracle/bit_exact/judge/judge.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw::oracle::in_half {
namespace {

using enum Element;
using Factors = std::vector<std::pair<float, float>>;

CellExpr products(const Factors& factors, Element element, std::optional<Word> buffer = {}) {
  CellExpr expr;
  expr.element = element;
  expr.sum(0, buffer);
  for (const auto& [a, b] : factors) expr.terms.push_back({Term::Form::product, word_of(a), word_of(b)});
  return expr;
}

CellExpr addends(const std::vector<float>& values, Element element) {
  CellExpr expr = products({}, element);
  for (const float value : values) expr.terms.push_back({Term::Form::word, word_of(value)});
  return expr;
}

bool passes(const CellExpr& expr, float answer, Freedoms allowed) {
  return admits(expr, word_of(answer), allowed);
}

float to_type(float value, Element element) {
  return is_narrow_float(element) ? float_of(integer_arithmetic.round_to_half(word_of(value), element))
                                  : value;
}

/// Values of a type, from a few binades around a drawn one, and of one sign or both.
class Values {
 public:
  Values(std::mt19937& random, Element element) : random_(random), element_(element) {
    const DType& format = dtype_of(element);
    const std::array centres{0,
                             0,
                             format.min_exponent(),
                             format.min_exponent() / 2,
                             format.max_exponent() / 2,
                             format.max_exponent()};
    centre_ = centres[random() % centres.size()];
    spread_ = std::array{1, 4, 14, 26}[random() % 4];
    bits_ = std::array{1, 3, format.precision()}[random() % 3];
    has_signs_ = random() % 2 == 0;
  }

  float next(bool is_near_one = false) {
    const auto significand = static_cast<float>(random_() % (1U << bits_) | 1U);
    const float size = std::ldexp(
        significand, (is_near_one ? 0 : centre_) - bits_ + 1 - static_cast<int>(random_() % spread_));
    return float_of(cut_to(word_of(has_signs_ && random_() % 2 == 0 ? -size : size), element_));
  }

 private:
  std::mt19937& random_;
  Element element_;
  int centre_;
  int spread_;
  int bits_;
  bool has_signs_;
};

/// Any unit that the freedom describes: blocks of any size in any tree, each cut up, down or at random.
float by_some_matrix_unit(const Factors& factors, Element element, std::mt19937& random) {
  struct Operand {
    double value;
    double scale;
  };
  const auto scale_of = [](float value, Element type) {
    return value == 0 ? 0.0 : float_of(std::max(word_of(value) & infinity, dtype_of(type).least_normal));
  };
  const auto bias = random() % 3;
  const auto cut = [&](double value, double unit) {
    return unit *
           ((bias == 2 ? random() % 2 : bias) == 0 ? std::floor(value / unit) : std::ceil(value / unit));
  };
  std::vector<Operand> pending;
  for (const auto& [a, b] : factors)
    pending.push_back({double{a} * b, scale_of(a, element) * scale_of(b, element)});
  const bool is_chain = random() % 2 == 0;
  const std::size_t block = 1 + random() % 5;
  while (true) {
    const auto first = pending.end() - static_cast<std::ptrdiff_t>(std::min(block + 1, pending.size()));
    const double scale =
        std::max_element(first, pending.end(), [](auto a, auto b) { return a.scale < b.scale; })->scale;
    double sum = 0;
    for (auto operand = first; operand != pending.end(); ++operand)
      sum += std::isfinite(scale) && scale > 0 ? cut(operand->value, scale * 0x1p-23) : operand->value;
    if (std::isfinite(sum) && sum != 0) sum = cut(sum, std::ldexp(1.0, std::max(std::ilogb(sum), -126) - 23));
    const auto stored = static_cast<float>(sum);
    pending.erase(first, pending.end());
    if (pending.empty()) return stored;
    pending.insert(is_chain ? pending.end() : pending.begin(), {stored, scale_of(stored, float32)});
  }
}

TEST(Truncate, AdmitsEveryWayOfCuttingThatItDescribes) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 60'000; ++trial) {
    const Element element = bit_exact_dtypes[trial % 3];
    Values values(random, element);
    Factors factors(1 + random() % (trial % 50 == 0 ? 600 : 7));
    const bool has_plain_factor = random() % 2 == 0;
    for (auto& pair : factors) pair = {values.next(), values.next(has_plain_factor)};
    const float answer = to_type(by_some_matrix_unit(factors, element, random), element);
    ASSERT_TRUE(passes(products(factors, element), answer, freedom::truncate | freedom::zero_sign)) << trial;
  }
}

TEST(Truncate, AdmitsWhatTheA100AndH100GiveAtSeventeenTerms) {
  Factors factors(17, {1, 0});
  factors[0].second = 1;
  factors[8].second = 0x1.ep-24F;
  factors[16].second = 0x1.ep-24F;
  const CellExpr product = products(factors, float32);
  EXPECT_FALSE(passes(product, 1, freedom::common | freedom::tf32 | freedom::flush));
  EXPECT_TRUE(passes(product, 1, freedom::truncate));
  EXPECT_TRUE(passes(product, 1, freedom::gpu));
  EXPECT_FALSE(passes(product, 0x1.ep-23F, all_freedoms)) << "the first term is dropped";
  EXPECT_FALSE(passes(product, 1 - 0x1p-20F, freedom::gpu));
}

TEST(Truncate, KeepsTheExactCaseShortOfItsLastBit) {
  const Factors ones(5000, {1, 1});
  EXPECT_TRUE(passes(products(ones, float32), 5000, freedom::gpu));
  EXPECT_FALSE(passes(products(ones, float32), 4999.9995F, freedom::gpu));
  // Aligned to 2^24, the -1 is cut away.
  const CellExpr at_the_edge = products({{4096, 4096}, {1, -1}}, float32);
  EXPECT_FALSE(passes(at_the_edge, 0x1p24F, freedom::common));
  EXPECT_TRUE(passes(at_the_edge, 0x1p24F, freedom::truncate));
}

TEST(Truncate, AlignsToTheExponentFieldOfASubnormal) {
  // The first two are aligned as if they were 2, which cuts the third away.
  const CellExpr product =
      products({{0x1p-24F, 0x1p15F}, {-0x1p-24F, 0x1p15F}, {0x1p-12F, 0x1p-12F}}, float16);
  EXPECT_FALSE(passes(product, 0, freedom::common));
  EXPECT_TRUE(passes(product, 0, freedom::truncate));
}

TEST(Truncate, LeavesOtherSumsAlone) {
  EXPECT_FALSE(passes(addends({1, 0x1.ep-24F}, float32), 1, freedom::gpu));
}

TEST(HalfSums, AdmitEveryTreeThatRoundsAnywhere) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 40'000; ++trial) {
    const Element element = trial % 2 == 0 ? bfloat16 : float16;
    Values values(random, element);
    std::vector<float> terms(1 + random() % (trial % 50 < 2 ? 3000 : 7));
    for (float& term : terms) term = values.next();
    const bool is_in_order = terms.size() < 8 && random() % 2 == 0;
    const bool may_overflow = random() % 2 == 0;
    std::vector<float> pending = terms;
    while (pending.size() > 1) {
      const auto first =
          pending.begin() + static_cast<std::ptrdiff_t>(is_in_order ? 0 : random() % (pending.size() - 1));
      first[0] += first[1];
      const bool may_round = may_overflow || element == bfloat16 || std::isfinite(to_type(first[0], element));
      if (random() % 4 != 0 && may_round) first[0] = to_type(first[0], element);
      pending.erase(first + 1);
    }
    const Freedoms allowed = freedom::half_sums | freedom::zero_sign | (is_in_order ? 0 : freedom::reorder) |
                             (may_overflow ? freedom::half_overflow : 0);
    ASSERT_TRUE(passes(addends(terms, element), to_type(pending[0], element), allowed)) << trial;
  }
}

TEST(HalfSums, OverflowFloat16OnlyUnderHalfOverflow) {
  const CellExpr sum = addends({60000, 60000, -60000}, float16);
  for (const Freedoms order : {freedom::none, freedom::reorder}) {
    EXPECT_FALSE(passes(sum, INFINITY, order | freedom::half_sums));
    EXPECT_TRUE(passes(sum, INFINITY, order | freedom::half_sums | freedom::half_overflow));
  }
}

TEST(HalfSums, AreNeededByAHalfAccumulator) {
  const CellExpr sum = addends({256, 1, 1, 1, 1, 1, 1, 1}, bfloat16);
  EXPECT_TRUE(passes(sum, 264, freedom::none));
  EXPECT_FALSE(passes(sum, 256, freedom::gpu | freedom::half_steps));
  EXPECT_TRUE(passes(sum, 256, freedom::half_sums));
  EXPECT_FALSE(passes(sum, 248, all_freedoms));
  EXPECT_FALSE(passes(addends({100, 1, 1, 1}, bfloat16), 102, all_freedoms)) << "every partial sum is exact";
}

TEST(HalfSteps, RoundAProductButNoPartialSum) {
  constexpr float wide = 1 + 0x1p-7F;  // Its square is 1 + 2^-6 + 2^-14.
  const CellExpr gradient = products({{wide, wide}}, bfloat16, word_of(-1 - 0x1p-6F));
  EXPECT_TRUE(passes(gradient, 0x1p-14F, freedom::none));
  EXPECT_FALSE(passes(gradient, 0, freedom::gpu));
  EXPECT_TRUE(passes(gradient, 0, freedom::half_steps));
  // The terms' sum of 257 is rounded before the buffer is added, which is another order too.
  const CellExpr buffered = products({{256, 1}, {1, 1}}, bfloat16, word_of(-256.0F));
  EXPECT_FALSE(passes(buffered, 0, freedom::half_steps));
  EXPECT_TRUE(passes(buffered, 0, freedom::half_steps | freedom::reorder));
}

TEST(HalfSteps, DoNotLetACountLeaveTheTypesRange) {
  constexpr Index count = 3 << 21;
  CellExpr mean = addends({3 << 13}, float16);
  mean.count = count;
  CellExpr share;
  share.element = float16;
  share.over_count(word_of(3 << 13), count);
  for (const CellExpr& expr : {mean, share}) {
    EXPECT_TRUE(passes(expr, 0x1p-8F, freedom::none));
    for (const float answer : {0.0F, 0x1p-9F, 0x1.1p-8F})
      EXPECT_FALSE(passes(expr, answer, freedom::gpu | freedom::half_steps)) << answer;
  }
}

TEST(HalfFreedoms, DoNothingInFloat32) {
  EXPECT_FALSE(passes(addends({256, 1, 1}, float32), 256, all_freedoms));
}

TEST(HalfResults, AreRightIfARightFloat32RoundsToThem) {
  // The exact sum is 257 + 2^-16, which some orders leave at the tie.
  const CellExpr near_tie = addends({256, 0x1p-17F, 0x1p-17F, 1}, bfloat16);
  for (const float answer : {256.0F, 258.0F}) EXPECT_TRUE(passes(near_tie, answer, freedom::reorder));
  EXPECT_FALSE(passes(near_tie, 258, freedom::none));
  EXPECT_FALSE(passes(near_tie, 260, freedom::gpu));
  const CellExpr overflowing = addends({65504, 8, 8}, float16);
  EXPECT_TRUE(passes(overflowing, HUGE_VALF, freedom::gpu));
  EXPECT_FALSE(passes(overflowing, 65504, freedom::gpu));
  const CellExpr underflowing = products({{-0x1p-14F, 0x1p-14F}}, float16);
  EXPECT_TRUE(passes(underflowing, -0.0F, freedom::reorder));
  EXPECT_FALSE(passes(underflowing, 0, freedom::reorder));
}

TEST(HalfResults, MayComeStraightFromFloat64) {
  CellExpr cell;
  cell.element = bfloat16;
  // Just past the tie at 257, where float32 would put it.
  cell.descend(word_of(256.0F), word_of(1 + 0x1p-20F), word_of(-1.0F), 1);
  EXPECT_TRUE(passes(cell, 256, freedom::none));
  EXPECT_FALSE(passes(cell, 258, freedom::fma));
  EXPECT_TRUE(passes(cell, 258, freedom::fma | freedom::reorder));
}

TEST(HalfResults, AreRoundedAfterEachUpdateOfAParameter) {
  CellExpr cell;
  cell.element = bfloat16;
  cell.descend(word_of(256.0F), one, word_of(-1.0F), 2);
  EXPECT_TRUE(passes(cell, 256, freedom::none));
  EXPECT_FALSE(passes(cell, 258, freedom::gpu));
}

TEST(HalfFlush, DropsOnlySubnormalFactorsOfAMatrixProductInFloat16) {
  const Factors factors{{0x1p-15F, 1024}, {1, 1}};
  for (const Freedoms order : {freedom::none, freedom::gpu}) {
    const Freedoms allowed = order | freedom::half_flush;
    EXPECT_FALSE(passes(products(factors, float16), 1, order));
    EXPECT_TRUE(passes(products(factors, float16), 1, allowed));
    EXPECT_TRUE(passes(products(factors, float16), 1.03125F, allowed));
    EXPECT_FALSE(passes(products(factors, float16), 1 - 0x1p-11F, allowed));
    EXPECT_TRUE(passes(products({{INFINITY, -0x1p-24F}}, float16), NAN, allowed));
    EXPECT_FALSE(passes(products({{0x1p-14F, 1024}}, float16), 0, allowed));
    EXPECT_FALSE(passes(products({{0x1p-8F, 0x1p-8F}}, float16), 0, allowed)) << "a subnormal result stays";
    EXPECT_FALSE(passes(products(factors, bfloat16), 1, allowed));
    EXPECT_FALSE(passes(products(factors, float16, 0), 1, allowed)) << "no unit adds up a gradient";
    EXPECT_FALSE(passes(addends({0x1p-15F}, float16), 0, allowed));
  }
}

TEST(Gpu, LeavesOutTheFreedomsThatLoseAccuracy) {
  EXPECT_EQ(freedoms_named({"gpu"}),
            all_freedoms & ~freedoms_named({"tf32", "half-steps", "half-sums", "half-overflow", "half-flush",
                                            "approx-tanh", "fp8-sums"}));
  EXPECT_EQ(warning_about(freedom::gpu), "");
  for (const std::string& name : names_of(all_freedoms & ~freedom::gpu))
    EXPECT_NE(warning_about(freedoms_named({name})).find(name), std::string::npos) << name;
  EXPECT_EQ(allow_text(freedom::gpu | freedom::tf32), "gpu,tf32");
}

}  // namespace
}  // namespace kernlaw::oracle::in_half
