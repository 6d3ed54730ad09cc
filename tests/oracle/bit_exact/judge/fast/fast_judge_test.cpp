// The fast judge accepts only what the exact tier does, and nearly all that correct kernels give.
#include "oracle/bit_exact/judge/fast/fast_judge.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <random>

#if defined(__SSE__)
#include <xmmintrin.h>
#endif

#include "core/text.hpp"
#include "oracle/bit_exact/judge/bit_exact_output.hpp"
#include "oracle/bit_exact/judge/fast/walk.hpp"
#include "oracle/freedoms.hpp"
#include "oracle/model.hpp"

namespace kernlaw::oracle {
namespace {

using namespace freedom;

enum class Values : std::uint8_t { ordinary, integers, nearly_exact, sparse, sprinkled, tiny, vast, edges };
constexpr std::array all_values{Values::ordinary,  Values::integers, Values::nearly_exact, Values::sparse,
                                Values::sprinkled, Values::tiny,     Values::vast,         Values::edges};

class Maker {
 public:
  Maker(unsigned seed, Values values, Element element = Element::float32)
      : random_(seed), values_(values), element_(element) {}

  Tensor operator()(const Shape& shape) {
    Tensor tensor{shape, std::vector<Word>(cell_count(shape)), {}, element_};
    for (Word& cell : tensor.cells) cell = cut_to(word(), element_);
    return tensor;
  }

  Word word() {
    constexpr std::array<Word, 10> edges{0,   1,        0x007fffff, smallest_normal, largest_finite,
                                         one, infinity, quiet_nan,  poison_word,     0x3f7fffff};
    const Word sign = below(2) == 0 ? sign_bit : 0;
    switch (values_) {
      case Values::ordinary:
        break;
      case Values::integers:
        return sign | word_of(static_cast<float>(below(4)));
      case Values::nearly_exact:
        return sign | word_of(static_cast<float>(below(2U << (below(2) == 0 ? 10 : 20 + below(3)))));
      case Values::sparse:
        return below(3) == 0 ? sign | between(-2, 2) : sign;
      case Values::sprinkled:
        if (below(40) == 0) return sign | edges[below(edges.size())];
        break;
      case Values::tiny:
        return sign | (below(2) == 0 ? between(-76, -60) : between(-127, -124));
      case Values::vast:
        return sign | (below(2) == 0 ? between(-1, 1) : between(124, 127));
      case Values::edges:
        return sign | edges[below(below(4) == 0 ? edges.size() : 6)];
    }
    return sign | between(-4, 4);
  }

 private:
  Word below(Word limit) { return random_() % limit; }
  /// float16 has its edges at an eighth of float32's exponents.
  Word between(int low, int high) {
    const int exponent = low + static_cast<int>(below(high - low + 1));
    const bool is_far = element_ == Element::float16 && std::abs(exponent) > 8;
    return (127 + (is_far ? exponent / 8 : exponent)) << 23 | below(smallest_normal);
  }

  std::mt19937 random_;
  Values values_;
  Element element_;
};

/// Every kind of arithmetic, with sums of 1 to 40 terms, on the tiled path and off it.
std::vector<Call> arithmetic_calls(Maker make) {
  std::vector<Call> calls;
  for (const Operation* operation : {&op::add, &op::sub, &op::mul, &op::div})
    calls.push_back(make_call(*operation, make({4, 1, 3}), make({3, 1})));
  for (const Operation* operation :
       {&op::add_backward, &op::sub_backward, &op::mul_backward, &op::div_backward}) {
    calls.push_back(make_call(*operation, make({3, 4}), make({3, 4}), make({4}), make({3, 4}), make({4})));
    calls.push_back(make_call(*operation, make({2, 7}), make({2, 1}), make({7}), make({2, 1}), make({7})));
  }
  for (const Index length : {2, 3, 5, 40}) {
    calls.push_back(make_call(op::sum_axis, make({2, length, 3}), Index{1}, Index{0}));
    calls.push_back(make_call(op::mean_axis, make({6, length}), Index{1}));
  }
  calls.push_back(make_call(op::sum_axis, make({3, 35}), Index{0}, Index{1}));
  calls.push_back(make_call(op::mean_axis, make({5}), Index{3}));
  calls.push_back(make_call(op::sum_all, make({5, 7})));
  calls.push_back(make_call(op::mean_all, make({5, 7})));
  calls.push_back(make_call(op::sum_to, make({2, 3, 2, 3}), make({3, 1, 3})));
  calls.push_back(make_call(op::mean_axis_backward, make({5}), Shape{5, 3}, Index{1}));
  calls.push_back(make_call(op::mean_all_backward, make({}), Shape{7}));
  calls.push_back(make_call(op::sgd_update, make({4, 5}), make({5}), Scalar{magnitude(make.word())}));
  calls.push_back(make_call(op::conv_bias_backward, make({3, 4, 3, 3}), Index{2}));
  calls.push_back(make_call(op::bmm, make({1, 7, 4}), make({1, 4, 10})));
  calls.push_back(make_call(op::bmm_dx, make({1, 4, 16}), make({1, 4, 16})));
  calls.push_back(make_call(op::bmm_dy, make({2, 3, 2}), make({2, 3, 3})));
  calls.push_back(make_call(op::bmm, make({1, 3, 2}), make({1, 2, 3})));
  return calls;
}

void for_each_output(const std::vector<Call>& calls,
                     const std::function<void(const BitExactOutput&)>& check) {
  for (const Call& call : calls) {
    SCOPED_TRACE(call.operation->name);
    const Model model = model_of(call);
    ASSERT_FALSE(model.refused());
    for (const auto& output : model.outputs) check(dynamic_cast<const BitExactOutput&>(*output));
  }
}

std::vector<bool> fast_accepts(const BitExactOutput& output, const std::vector<Word>& answer,
                               Freedoms allowed) {
  const Bulk whole = output.bulk();
  fast::FastJudge judge(whole, allowed);
  std::vector<bool> accepted;
  fast::for_each_slab(whole, [&](const Bulk& slab, Index first) {
    judge.settle(slab, &answer[first]);
    judge.settle_uncommon(slab, &answer[first], 0);
    for (Index cell = 0; cell < slab.cells(); ++cell) accepted.push_back(!judge.is_open(cell));
    return true;
  });
  return accepted;
}

/// Answers whose cells lie at, just inside and just outside each end of what the exact tier accepts.
std::vector<std::vector<Word>> answers_at_the_bounds(const BitExactOutput& output, Freedoms allowed) {
  const std::vector<Word> reference = output.cells_in(integer_arithmetic).cells;
  const Element element = output.element;
  const auto moved = [element](Word word, Word steps) {
    return is_narrow_float(element) ? word_from_bits(bits_from_word(word, element) + steps, element)
                                    : word + steps;
  };
  std::vector<std::vector<Word>> answers;
  for (Index cell = 0; cell < reference.size(); ++cell) {
    const Word right = reference[cell];
    std::vector<Word> words{
        0, sign_bit, infinity, infinity | sign_bit, quiet_nan, poison_word, dtype_of(element).largest};
    for (Word steps = 0; steps <= 6; ++steps) words.push_back(moved(right, steps - 3));
    for (const auto& [low, high] : output.accepted_ranges(cell, right, allowed))
      words.insert(words.end(), {moved(low, -1), low, moved(low, 1), moved(high, -1), high, moved(high, 1)});
    answers.resize(std::max(answers.size(), words.size()), reference);
    for (std::size_t i = 0; i < words.size(); ++i) answers[i][cell] = words[i];
  }
  return answers;
}

void on_every_target(const std::function<void()>& check) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(FastJudge, AcceptsOnlyWhatTheExactTierDoes) {
  Index accepted_count = 0;
  const auto check = [&](const BitExactOutput& output, Freedoms allowed) {
    for (const std::vector<Word>& answer : answers_at_the_bounds(output, allowed)) {
      std::vector<bool> by_some_target(answer.size());
      on_every_target([&] {
        const std::vector<bool> accepted = fast_accepts(output, answer, allowed);
        for (Index cell = 0; cell < answer.size(); ++cell)
          by_some_target[cell] = by_some_target[cell] || accepted[cell];
      });
      for (Index cell = 0; cell < answer.size(); ++cell) {
        if (!by_some_target[cell]) continue;
        ++accepted_count;
        ASSERT_TRUE(output.accepts(cell, answer[cell], allowed))
            << hex(answer[cell]) << " in cell " << cell << " under " << join(names_of(allowed), ",");
      }
    }
  };
  unsigned seed = static_cast<unsigned>(GTEST_FLAG_GET(random_seed));
  for (const Values values : all_values) {
    SCOPED_TRACE(static_cast<int>(values));
    std::mt19937 random(++seed);
    for_each_output(arithmetic_calls(Maker(seed, values)), [&](const BitExactOutput& output) {
      const Freedoms some = random() & all_freedoms;
      for (const Freedoms allowed : {none, reorder, common, some}) check(output, allowed);
    });
    for (const Element element : {Element::bfloat16, Element::float16}) {
      SCOPED_TRACE(name_of(element));
      for_each_output(arithmetic_calls(Maker(seed, values, element)), [&](const BitExactOutput& output) {
        const Freedoms some = random() & all_freedoms;
        for (const Freedoms allowed : {common, reorder | half_steps, reorder | half_flush, some})
          check(output, allowed);
      });
    }
  }
  EXPECT_GT(accepted_count, 50'000);
}

/// Calls that cross the edges of tables, chunks, slabs, blocks and tiles.
std::vector<Call> large_calls(Maker make) {
  const Tensor high{make({3, 2, 5, 1, 7, 3, 2, 2})};
  const Tensor wide{make({3, 150, 301})};
  const Shape& shape = wide.shape;
  const Shape perm{7, 2, 0, 4, 1, 6, 3, 5};
  const Tape tape{{{}, {}, make({40, 1}), {}, make({9})}, {{}, {}, make({300}), {}, std::nullopt}};
  return {
      make_call(op::slice, wide, Index{2}, Index{5}, Index{300}, Index{2}),
      make_call(op::narrow, high, Index{4}, Index{2}, Index{4}),
      make_call(op::select, wide, Index{1}, Index{17}),
      make_call(op::slice_backward, make({3, 49, 301}), shape, Index{1}, Index{4}, Index{150}, Index{3}),
      make_call(op::narrow_backward, make({3, 150, 3}), shape, Index{2}, Index{7}),
      make_call(op::select_backward, make({3, 150}), shape, Index{2}, Index{300}),
      make_call(op::reshape, wide, Shape{450, 301}),
      make_call(op::flatten, high),
      make_call(op::permute, high, perm),
      make_call(op::permute_backward, high, perm),
      make_call(op::transpose, wide, Index{0}, Index{2}),
      make_call(op::cat, make({500, 2}), make({500, 33}), Index{1}),
      make_call(op::cat, make({0, 20}), make({30, 20}), Index{0}),
      make_call(op::cat_backward, wide, Index{1}, Index{40}),
      make_call(op::sum_axis_backward, make({3, 301}), shape, Index{1}),
      make_call(op::sum_all_backward, make({}), shape),
      make_call(op::mean_axis_backward, make({3, 150}), shape, Index{2}),
      make_call(op::div, make({20000, 1}), make({2, 1, 2})),
      make_call(op::sgd_step, tape, Scalar{word_of(0.1F)}, Ids{0, 1, 0}),
      make_call(op::sum_axis, wide, Index{0}, Index{0}),
      make_call(op::mean_axis, make({2, 2, 40000}), Index{1}),
      make_call(op::sum_all, wide),
      make_call(op::sum_to, high, make({5, 1, 1, 3, 1, 2})),
      make_call(op::div_backward, wide, make({150, 301}), make({3, 1, 1}), make({150, 301}), make({3, 1, 1})),
      make_call(op::conv_bias_backward, make({5, 7, 11, 13}), Index{6}),
      make_call(op::bmm, make({2, 100, 130}), make({2, 130, 35})),
      make_call(op::bmm_dx, make({1, 5, 9}), make({1, 1030, 9})),
      make_call(op::bmm_dy, make({1, 2, 600}), make({1, 2, 900})),
      make_call(op::bmm_dy, make({2, 70, 50}), make({2, 70, 1}))};
}

TEST(FastJudge, GivesTheReferenceOfEveryKindOfOutput) {
  for (const Element element : bit_exact_dtypes) {
    for_each_output(large_calls(Maker(1, Values::sprinkled, element)), [](const BitExactOutput& output) {
      ASSERT_TRUE(output.is_judged_in_bulk());
      const Tensor exact = output.cells_in(integer_arithmetic);
      on_every_target([&] { ASSERT_TRUE(output.reference() == exact); });
    });
  }
}

TEST(FastJudge, FindsOneWrongCellAnywhere) {
  std::mt19937 random(1);
  for_each_output(large_calls(Maker(2, Values::integers)), [&](const BitExactOutput& output) {
    Tensor answer = output.reference();
    for (const Index position : {Index{0}, random() % answer.cells.size(), answer.cells.size() - 1}) {
      const Word right = std::exchange(answer.cells[position], word_of(1e9F));
      for (const Search search : {Search::first, Search::list})
        EXPECT_EQ(output.wrong_cells(answer, common, search).positions, std::vector{position});
      answer.cells[position] = right;
    }
  });
}

TEST(FastJudge, SetsAndRestoresTheFloatingPointMode) {
  const auto check = [](const BitExactOutput& output) {
    for (const std::vector<Word>& answer : answers_at_the_bounds(output, common)) {
      const std::vector<bool> expected = fast_accepts(output, answer, common);
      for (const int rounding : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
        const fast::DefaultFloatMode of_the_test;
        std::fesetround(rounding);
#if defined(__SSE__)
        constexpr unsigned flush_and_denormals_are_zero = 0x8040;
        _mm_setcsr(_mm_getcsr() | flush_and_denormals_are_zero);
        const unsigned before = _mm_getcsr();
#endif
        ASSERT_EQ(fast_accepts(output, answer, common), expected);
        ASSERT_EQ(fast::reference_cells(output.bulk()), output.cells_in(integer_arithmetic).cells);
        ASSERT_EQ(std::fegetround(), rounding);
#if defined(__SSE__)
        ASSERT_EQ(_mm_getcsr(), before);
#endif
      }
    }
  };
  for (const Values values : {Values::ordinary, Values::tiny})
    for_each_output(arithmetic_calls(Maker(3, values)), check);
  for_each_output(arithmetic_calls(Maker(3, Values::tiny, Element::float16)), check);
}

/// A product of square matrices that adds from the last term to the first.
std::vector<Word> product_backwards(const Call& call, bool fuses, Word kept_bits) {
  const Index side = call.tensor("x").shape[1];
  const auto at = [&](const char* name, Index i, Index j) {
    return float_of(call.tensor(name).cells[i * side + j] & kept_bits);
  };
  std::vector<Word> cells;
  for (Index cell = 0; cell < side * side; ++cell) {
    float sum = 0;
    for (Index t = side; t-- > 0;) {
      const float x = at("x", cell / side, t);
      const float y = at("y", t, cell % side);
      sum = fuses ? std::fma(x, y, sum) : sum + x * y;
    }
    const Element element = call.tensor("x").element;
    cells.push_back(is_narrow_float(element) ? integer_arithmetic.round_to_half(word_of(sum), element)
                                             : word_of(sum));
  }
  return cells;
}

void expect_mostly_settled(const Call& call, const std::vector<Word>& answer, Freedoms allowed) {
  for_each_output({call}, [&](const BitExactOutput& output) {
    const std::vector<bool> accepted = fast_accepts(output, answer, allowed);
    EXPECT_LE(std::ranges::count(accepted, false), answer.size() / 50) << join(names_of(allowed), ",");
  });
}

TEST(FastJudge, SettlesWhatCorrectKernelsGive) {
  for (const Values values : {Values::ordinary, Values::integers, Values::sparse}) {
    Maker make(4, values);
    const Call product = make_call(op::bmm, make({1, 60, 60}), make({1, 60, 60}));
    expect_mostly_settled(product, product_backwards(product, true, ~0U), common);
    expect_mostly_settled(product, product_backwards(product, false, ~0U), reorder);
    expect_mostly_settled(product, product_backwards(product, true, ~0U << 13), common | tf32);
    for (const Element element : {Element::bfloat16, Element::float16}) {
      Maker make_half(4, values, element);
      const Call half = make_call(op::bmm, make_half({1, 60, 60}), make_half({1, 60, 60}));
      expect_mostly_settled(half, product_backwards(half, true, ~0U), gpu);
    }

    const Tensor x = make({500, 7});
    std::vector<Word> means;
    for (Index row = 0; row < 500; ++row) {
      double sum = 0;
      for (Index k = 0; k < 7; ++k) sum += float_of(x.cells[row * 7 + k]);
      means.push_back(word_of(static_cast<float>(sum / 7)));
    }
    expect_mostly_settled(make_call(op::mean_axis, x, Index{1}), means, reorder);
  }

  const Tensor a = Maker(5, Values::ordinary)({1000});
  const Tensor b = Maker(6, Values::ordinary)({1000});
  const Tensor tiny = Maker(7, Values::tiny)({1000});
  const auto flushed = [](Word word) { return is_subnormal(word) ? word & sign_bit : word; };
  std::vector<Word> quotients;
  std::vector<Word> products;
  for (Index i = 0; i < 1000; ++i) {
    quotients.push_back(word_of(float_of(a.cells[i]) * (1 / float_of(b.cells[i]))));
    products.push_back(flushed(word_of(float_of(a.cells[i]) * float_of(flushed(tiny.cells[i])))));
  }
  expect_mostly_settled(make_call(op::div, a, b), quotients, reciprocal);
  expect_mostly_settled(make_call(op::div, a, b), quotients, approx_div);
  expect_mostly_settled(make_call(op::mul, a, tiny), products, flush);
}

TEST(FastJudge, ListsTheRestUnjudgedOnceAnAnswerIsWrong) {
  Maker make(8, Values::ordinary);
  const Call call = make_call(op::bmm, make({1, 60, 60}), make({1, 60, 60}));
  const Model model = model_of(call);
  const Output& output = *model.outputs.front();
  const Tensor answer{output.shape, product_backwards(call, true, ~0U)};
  const WrongCells counted = output.wrong_cells(answer, freedom::fma, Search::count);
  const WrongCells listed = output.wrong_cells(answer, freedom::fma, Search::list);
  ASSERT_TRUE(counted.is_exact);
  ASSERT_FALSE(counted.positions.empty());
  EXPECT_FALSE(listed.is_exact);
  EXPECT_EQ(listed.positions.front(), counted.positions.front());
  EXPECT_TRUE(std::ranges::includes(listed.positions, counted.positions));
  // Only a diagnosis may stop at a cell that is right.
  const Tensor exact = output.reference();
  Tensor nudged = exact;
  for (Word& cell : nudged.cells)
    cell = output.accepts(&cell - nudged.cells.data(), cell + 1, tf32) ? cell + 1 : cell;
  EXPECT_TRUE(output.wrong_cells(nudged, tf32, Search::first).positions.empty());
  EXPECT_FALSE(output.wrong_cells(nudged, tf32, Search::first_or_undecided).is_exact);
}

TEST(FastJudge, IsCaughtWhereItsDescriptionIsWrong) {
  struct Misdescribed final : BitExactOutput {
    Misdescribed() : BitExactOutput({1 << 16}, 1) {}
    void state_cell(const Shape&, CellExpr& cell) const override { cell.copy(one); }
    bool has_bulk() const override { return true; }
    Bulk bulk() const override { return {.space = shape}; }
  };
  const Misdescribed output;
  EXPECT_THROW(output.wrong_cells({output.shape, std::vector<Word>(1 << 16)}, none, Search::first),
               std::logic_error);
  EXPECT_THROW(output.reference(), std::logic_error);
}

}  // namespace
}  // namespace kernlaw::oracle
