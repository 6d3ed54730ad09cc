// Each freedom admits every answer that it can cause, as real hardware arithmetic gives them, and little
// else.
#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <set>

#include "oracle/bit_exact/judge/judge.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw::oracle {
namespace {

using namespace freedom;
using Pair = std::pair<float, float>;

CellExpr sum_of(const std::vector<float>& values) {
  CellExpr expr;
  expr.sum(0);
  for (const float value : values) expr.terms.push_back({Term::Form::word, word_of(value)});
  return expr;
}

CellExpr dot_of(const std::vector<Pair>& pairs) {
  CellExpr expr;
  expr.sum(0);
  for (const auto& [a, b] : pairs) expr.terms.push_back({Term::Form::product, word_of(a), word_of(b)});
  return expr;
}

bool admitted(const CellExpr& expr, float answer, Freedoms allowed) {
  return admits(expr, word_of(answer), allowed);
}

float flushed(float value) { return is_subnormal(word_of(value)) ? std::copysign(0.0F, value) : value; }

/// What every tree over every order can give, each addition in float32 or float64 and each product fused or
/// not.
std::set<Word> every_tree(const std::vector<Pair>& terms, bool fuses) {
  std::vector<std::set<std::uint64_t>> values(1U << terms.size());
  for (unsigned subset = 1; subset < values.size(); ++subset) {
    const auto insert = [&](double value) {
      values[subset].insert(std::bit_cast<std::uint64_t>(std::isnan(value) ? NAN : value));
    };
    for (unsigned left = (subset - 1) & subset; left > 0; left = (left - 1) & subset) {
      for (const std::uint64_t a_bits : values[left]) {
        const auto a = std::bit_cast<double>(a_bits);
        if (fuses && std::has_single_bit(subset ^ left)) {
          const auto [x, y] = terms[std::countr_zero(subset ^ left)];
          if (static_cast<float>(a) == a) insert(std::fma(x, y, static_cast<float>(a)));
        }
        for (const std::uint64_t b_bits : values[subset ^ left]) {
          const auto b = std::bit_cast<double>(b_bits);
          insert(a + b);
          if (static_cast<float>(a) == a && static_cast<float>(b) == b)
            insert(static_cast<float>(a) + static_cast<float>(b));
        }
      }
    }
    if (!std::has_single_bit(subset)) continue;
    const auto [x, y] = terms[std::countr_zero(subset)];
    insert(x * y);
    if (fuses) insert(double{x} * y);
  }
  std::set<Word> results;
  for (const std::uint64_t bits : values.back()) {
    const auto result = static_cast<float>(std::bit_cast<double>(bits));
    results.insert({word_of(result), word_of(result + 0.0F)});
  }
  return results;
}

const std::vector<float> edges{0.0F,
                               -0.0F,
                               1,
                               -1,
                               0x1p-24F,
                               0x1.000002p0F,
                               -0x1.fffffep-1F,
                               0x1p24F,
                               0x1p-149F,
                               -0x1.8p-148F,
                               0x1p-126F,
                               0x1.fffffep127F,
                               -0x1.fffffep127F,
                               0x1p103F,
                               INFINITY,
                               -INFINITY,
                               NAN};

/// Visits each multiset of up to `most` items. The trees cover every order.
template <class Visit>
void for_each_multiset(const std::vector<Pair>& items, std::size_t most, std::vector<Pair>& chosen,
                       std::size_t from, Visit visit) {
  if (!chosen.empty()) visit(chosen);
  for (std::size_t i = from; i < items.size() && chosen.size() < most; ++i) {
    chosen.push_back(items[i]);
    for_each_multiset(items, most, chosen, i, visit);
    chosen.pop_back();
  }
}

TEST(AnyOrder, AdmitsEveryTreeOfUpToFiveEdgeWords) {
  std::vector<Pair> items;
  items.reserve(edges.size());
  for (const float edge : edges) items.emplace_back(edge, 1);
  std::vector<Pair> chosen;
  for_each_multiset(items, 5, chosen, 0, [](const std::vector<Pair>& terms) {
    std::vector<float> values(terms.size());
    std::ranges::transform(terms, values.begin(), &Pair::first);
    for (const Word result : every_tree(terms, false)) {
      ASSERT_TRUE(admits(sum_of(values), result, reorder))
          << testing::PrintToString(values) << std::hex << result;
    }
  });
}

TEST(AnyOrder, AdmitsEveryTreeOfUpToFiveEdgeProducts) {
  const std::vector<Pair> items{{-0.0F, 1},
                                {1, 1},
                                {0x1.001p0F, 0x1.001p0F},
                                {-0x1.000002p0F, 0x1.fffffep-1F},
                                {0x1p-75F, 0x1p-75F},
                                {-0x1.8p-75F, 0x1p-75F},
                                {-0x1p-149F, 0x1p-149F},
                                {0x1p64F, 0x1p64F},
                                {-0x1.fffffep127F, 0x1.000002p0F},
                                {0x1p-24F, 1},
                                {INFINITY, -1}};
  std::vector<Pair> chosen;
  for_each_multiset(items, 5, chosen, 0, [](const std::vector<Pair>& terms) {
    for (const bool fuses : {false, true}) {
      for (const Word result : every_tree(terms, fuses)) {
        ASSERT_TRUE(admits(dot_of(terms), result, reorder | (fuses ? freedom::fma : none)))
            << testing::PrintToString(terms) << std::hex << result;
      }
    }
  });
}

/// A kernel that uses the given freedoms at random.
class Wayward {
 public:
  Wayward(unsigned seed, Freedoms used)
      : random_(seed),
        used_(used),
        centre_(std::array{127, 127, 64, 2, 189, 250}[seed % 6]),
        spread_(1U << seed % 7) {}

  float word() {
    if (random_() % 200 == 0) return edges[random_() % edges.size()];
    const auto exponent =
        static_cast<Word>(std::clamp<int>(centre_ + random_() % spread_ - spread_ / 2, 0, 254));
    const Word fraction = random_() & (spread_ == 2 ? 0x700000 : 0x7fffff);
    return float_of((random_() & sign_bit) | exponent << 23 | fraction);
  }
  bool uses(Freedoms freedom) { return (used_ & freedom) != 0 && random_() % 3 != 0; }
  float tiny(float value) { return uses(flush) ? flushed(value) : value; }
  float quotient(float a, float b) {
    return tiny(uses(reciprocal) ? tiny(a) * tiny(1 / tiny(b)) : tiny(a) / tiny(b));
  }
  float dot(std::span<Pair> terms) {
    if (terms.size() > 1 && uses(reorder)) {
      const std::size_t cut = 1 + random_() % (terms.size() - 1);
      return tiny(dot(terms.first(cut)) + dot(terms.subspan(cut)));
    }
    float sum = 0;
    for (const auto& [x, y] : terms) {
      const float a = tiny(narrowed(x));
      const float b = tiny(narrowed(y));
      sum = tiny(uses(freedom::fma) ? std::fma(a, b, sum) : sum + tiny(a * b));
    }
    return sum;
  }
  std::mt19937& random() { return random_; }

 private:
  float narrowed(float value) {
    return uses(tf32) && std::isfinite(value)
               ? float_of((word_of(value) + (random_() % 2 == 0 ? 0x1000 : 0)) & ~0x1fffU)
               : value;
  }

  std::mt19937 random_;
  Freedoms used_;
  int centre_;
  unsigned spread_;
};

Freedoms some_freedoms(unsigned seed) {
  return std::mt19937(seed)() & (freedom::fma | reorder | reciprocal | flush | tf32);
}

TEST(Freedoms, AdmitRandomDotProductsThatUseThem) {
  for (unsigned seed = 0; seed < 12'000; ++seed) {
    const Freedoms used = some_freedoms(seed);
    Wayward kernel(seed, used);
    std::vector<Pair> terms(1 + kernel.random()() % (seed % 101 == 0 ? 5000 : seed % 5 == 0 ? 40 : 4));
    for (Pair& term : terms) term = {kernel.word(), kernel.word()};
    const CellExpr expr = dot_of(terms);
    if ((used & reorder) != 0) std::shuffle(terms.begin(), terms.end(), kernel.random());
    const float answer = kernel.dot(terms);
    ASSERT_TRUE(admitted(expr, answer, used)) << seed;
    ASSERT_TRUE(admitted(expr, answer, all_freedoms)) << seed;
  }
}

TEST(Freedoms, AdmitRandomMeansAndDivisorGradientsThatUseThem) {
  for (unsigned seed = 0; seed < 6000; ++seed) {
    const Freedoms used = some_freedoms(seed) & ~tf32;
    Wayward kernel(seed, used);
    CellExpr mean = sum_of({});
    CellExpr gradient;
    float accumulated = kernel.word();
    gradient.sum(0, word_of(accumulated));
    std::vector<Pair> terms(1 + kernel.random()() % 12);
    double wide = 0;
    for (Pair& term : terms) {
      term = {kernel.word(), 1};
      wide += term.first;
      mean.terms.push_back({Term::Form::word, word_of(term.first)});
      const float p = kernel.word();
      const float q = kernel.word();
      gradient.terms.push_back({Term::Form::divisor_gradient, word_of(term.first), word_of(p), word_of(q)});
      const float slope = kernel.quotient(kernel.quotient(p, q), q);
      accumulated =
          kernel.tiny(kernel.uses(freedom::fma) ? std::fma(-term.first, slope, accumulated)
                                                : accumulated + (0 - kernel.tiny(term.first * slope)));
    }
    mean.count = terms.size();
    const auto count = static_cast<float>(terms.size());
    for (const Freedoms allowed : {used, used | reorder, all_freedoms}) {
      ASSERT_TRUE(admitted(mean, kernel.quotient(kernel.dot(terms), count), allowed)) << seed;
      ASSERT_TRUE(admitted(gradient, accumulated, allowed)) << seed;
    }
    ASSERT_TRUE(admitted(mean, static_cast<float>(wide / count), reorder)) << seed;
  }
}

TEST(AnyOrder, IsExactWhereEveryPartialSumIs) {
  const CellExpr ones = sum_of(std::vector<float>(100'000, 1));
  EXPECT_TRUE(admitted(ones, 100'000, all_freedoms));
  EXPECT_FALSE(admitted(ones, 99'999, all_freedoms));
  EXPECT_FALSE(admitted(ones, std::nextafter(100'000.0F, 0.0F), all_freedoms));
}

TEST(AnyOrder, StopsAtTheBound) {
  // S is just over 1, and B just over 2u for words and 3u for exact products. Below 1, words are u apart.
  const CellExpr words = sum_of({1, 0x1p-30F, 0x1p-30F});
  const CellExpr products = dot_of({{1, 1}, {0x1p-30F, 1}, {0x1p-30F, 1}});
  for (int step = -4; step <= 4; ++step) {
    EXPECT_EQ(admits(words, one + step, common), -1 <= step && step <= 1) << step;
    EXPECT_EQ(admits(products, one + step, reorder), -1 <= step && step <= 1) << step;
    EXPECT_EQ(admits(products, one + step, common), -2 <= step && step <= 1) << step;
  }
}

TEST(AnyOrder, RefusesWhatNoOrderGives) {
  EXPECT_FALSE(admitted(sum_of({1, 0x1.8p-24F}), 1, common));  // Two terms are rounded once.
  EXPECT_FALSE(admitted(sum_of({0.1F, 0.2F, 0.3F}), 0.6000003F, common));
  EXPECT_FALSE(admitted(sum_of({1, -1}), -0.0F, reorder));
  EXPECT_FALSE(admitted(sum_of({}), -0.0F, reorder));
  EXPECT_FALSE(admitted(sum_of({1, 2, 3.1F}), NAN, common));
  EXPECT_FALSE(admitted(sum_of({1, 2, 3.1F}), INFINITY, common));
  EXPECT_FALSE(admitted(sum_of({1, 2, NAN}), 3, all_freedoms));
  EXPECT_FALSE(admitted(sum_of({INFINITY, -INFINITY, 1}), INFINITY, all_freedoms));
  EXPECT_FALSE(admitted(sum_of({INFINITY, 1}), 0x1.fffffep127F, all_freedoms));
  EXPECT_FALSE(admitted(sum_of({0x1p-149F, 0x1p-149F, 0x1p-149F}), 0, common));
  EXPECT_FALSE(admitted(dot_of({{1024.5F, 1}}), 1024, common));
  EXPECT_FALSE(admitted(dot_of({{1028, 1}, {1, 1}}), 1025, all_freedoms));
  EXPECT_FALSE(admitted(dot_of({{0, INFINITY}}), 0, all_freedoms));
}

TEST(AnyOrder, OverflowsInOneRoundingOnlyIfTheSumDoes) {
  constexpr float most = 0x1.fffffep127F;
  for (const Freedoms allowed : {reorder, all_freedoms}) {
    for (const float sign : {1.0F, -1.0F}) {
      for (const std::optional<Index> count : {std::optional<Index>(), std::optional<Index>(2)}) {
        const auto overflows_with = [&](float other) {
          CellExpr sum = sum_of({sign * most, sign * other});
          sum.count = count;
          return admitted(sum, sign * INFINITY, allowed);
        };
        EXPECT_FALSE(overflows_with(-1));
        EXPECT_FALSE(overflows_with(0x1p-149F));
        EXPECT_FALSE(overflows_with(0x1.fffffep102F));
        EXPECT_TRUE(overflows_with(0x1p103F));
      }
    }
  }
  EXPECT_FALSE(admitted(sum_of({most, -1, -INFINITY}), NAN, reorder));
  EXPECT_TRUE(admitted(sum_of({most, most, -INFINITY}), NAN, reorder));
}

TEST(AnyOrder, KeepsWhatAnApproximateQuotientReachesFromAPowerOfTwo) {
  for (const float sign : {1.0F, -1.0F}) {
    CellExpr mean = sum_of({sign * -0x1p-24F, sign * -0x1p24F, sign * 0x1p127F});
    mean.count = 2;
    EXPECT_TRUE(admitted(mean, sign * float_of(0x7e7ffffb), approx_div));
    EXPECT_TRUE(admitted(mean, sign * float_of(0x7e7ffffb), approx_div | reorder));
    EXPECT_FALSE(admitted(mean, sign * float_of(0x7e7ffff9), approx_div | reorder));
  }
}

TEST(AnyOrder, GivesAnEmptyMeanAnyNan) {
  CellExpr mean = sum_of({});
  mean.count = 0;
  EXPECT_EQ(admitted_ranges(mean, 0, reorder), (std::vector<WordRange>{{quiet_nan, quiet_nan}}));
}

TEST(Freedoms, GiveTheSgdCellThreeAnswers) {
  CellExpr cell;
  cell.descend(0x3f800000, 0x3dcccccd, 0x41200000, 1);
  EXPECT_FALSE(admits(cell, 0xb2800000, all_freedoms & ~freedom::fma));
  EXPECT_TRUE(admits(cell, 0xb2800000, freedom::fma));
  EXPECT_FALSE(admits(cell, 0xb2000000, common));
  // The exact value is just under a midpoint, and float64 rounds it onto the midpoint.
  const float p = 0x1.000002p0F;
  const float lr = 0x1.000002p-12F;
  const float g = -0x1.fffffcp-13F;
  const auto by_float64 = static_cast<float>(double{p} - double{lr} * g);
  cell.descend(word_of(p), word_of(lr), word_of(g), 1);
  ASSERT_NE(by_float64, std::fma(-lr, g, p));
  EXPECT_TRUE(admitted(cell, by_float64, freedom::fma | reorder));
}

TEST(Freedoms, BoundAQuotient) {
  CellExpr quotient;
  quotient.binary(CellExpr::Form::div, word_of(169), word_of(13));
  EXPECT_TRUE(admitted(quotient, 169 * (1.0F / 13), reciprocal));
  EXPECT_FALSE(admitted(quotient, 169 * (1.0F / 13), common));
  for (int ulps = -4; ulps <= 4; ++ulps)
    EXPECT_EQ(admits(quotient, word_of(13) + ulps, approx_div), std::abs(ulps) <= 2);
}

TEST(Freedoms, LeaveCopiesAndAdditionsExact) {
  CellExpr cell;
  cell.copy(sign_bit);
  EXPECT_FALSE(admits(cell, 0, all_freedoms));
  cell.copy(0x7f800001);
  EXPECT_FALSE(admits(cell, 0x7fc00001, all_freedoms));
  cell.binary(CellExpr::Form::add, word_of(0.1F), word_of(0.2F));
  EXPECT_FALSE(admits(cell, word_of(0.1F + 0.2F) - 1, all_freedoms));
}

}  // namespace
}  // namespace kernlaw::oracle
