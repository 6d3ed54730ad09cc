// The outputs of a reference, on recordings that are made by hand.
#include <gmock/gmock.h>

#include "draws.hpp"
#include "oracle/intervals/interval_output.hpp"

namespace kernlaw::oracle::intervals {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Floats = std::vector<float>;

constexpr float inf = HUGE_VALF;
constexpr float not_a_number = NAN;

Tensor tensor_of(const Floats& values, Element element = Element::float32) {
  Tensor tensor{{values.size()}, {}, {}, element};
  for (const float value : values) tensor.cells.push_back(word_of(value));
  return tensor;
}

struct Recorded {
  /// Of the cell x[i]. Empty for no graph.
  std::string value;
  Floats x;
  Floats own;
  Floats truth = own;
  Element element = Element::float32;

  std::shared_ptr<Recording> recording() const {
    auto made = std::make_shared<Recording>();
    made->own = {tensor_of(own, element)};
    made->truth = {tensor_of(truth)};
    made->is_exact = {value.empty() && is_integer(element)};
    made->working = is_integer(element) ? Element::float32 : element;
    made->has_finite_inputs = std::ranges::all_of(x, [](float cell) { return std::isfinite(cell); });
    if (value.empty()) return made;
    const std::string n = std::to_string(x.size());
    made->operation = recorded_operation(
        {"recording", "operation r(x[" + n + "]) -> r0[" + n + "]:\n r0[i in " + n + "] = " + value});
    made->graph = make_call(*made->operation, tensor_of(x, element));
    return made;
  }

  /// Also expects every search, and every query of one cell, to agree.
  WrongCells judged(const Floats& cells, Freedoms allowed = freedom::none) const {
    const Tensor answer = tensor_of(cells, element);
    const Model model = recorded_model(recording());
    const Output& output = *model.outputs[0];
    WrongCells wrong = output.wrong_cells(answer, allowed, Search::list);
    EXPECT_EQ(output.wrong_cells(answer, allowed, Search::count).positions, wrong.positions);
    EXPECT_EQ(output.wrong_cells(answer, allowed, Search::first).positions.empty(), wrong.positions.empty());
    EXPECT_EQ(wrong.accuracy.cells(), cells.size());
    for (Index cell = 0; cell < cells.size(); ++cell) {
      const Word word = answer.cells[cell];
      const bool is_right = !std::ranges::binary_search(wrong.positions, cell);
      EXPECT_EQ(recorded_model(recording()).outputs[0]->accepts(cell, word, allowed), is_right) << cell;
      const auto holds_it = [&](const WordRange& range) {
        return is_nan(word) ? is_nan(range.first) && word != poison_word
                            : range.first <= word && word <= range.second;
      };
      EXPECT_EQ(std::ranges::any_of(output.accepted_ranges(cell, word, allowed), holds_it), is_right) << cell;
    }
    return wrong;
  }
  std::vector<Index> wrong(const Floats& cells, Freedoms allowed = freedom::none) const {
    return judged(cells, allowed).positions;
  }
  std::string described(Index cell) const {
    return recorded_model(recording()).outputs[0]->describe_permitted(cell, freedom::none);
  }
};

TEST(RecordedOutput, AnIntervalReachesOutToTheOwnAnswer) {
  const Recorded doubled{"x[i] * 2", {1, 2, 3}, {2, 4.125, 9}, {2, 4, 6}};
  const WrongCells own = doubled.judged(doubled.own);
  EXPECT_THAT(own.positions, IsEmpty());
  EXPECT_EQ(own.accuracy.sharp, 2);
  EXPECT_EQ(own.accuracy.blunt, 1);
  EXPECT_THAT(doubled.wrong({2, 4.0625, 6}), IsEmpty());
  EXPECT_THAT(doubled.wrong({2.0625, 3.9375, 9.5}), ElementsAre(0, 1, 2));
  EXPECT_EQ(doubled.described(1), "the reference permits 4 to 4.125");
  EXPECT_EQ(doubled.judged({2, 4.25, 6}).worst->times_permitted, 2);
}

TEST(RecordedOutput, AnOwnAnswerThatIsNotFiniteIsAcceptedAlone) {
  const Recorded doubled{"x[i] * 2", {1, 2}, {inf, not_a_number}, {2, 4}};
  EXPECT_THAT(doubled.wrong(doubled.own), IsEmpty());
  EXPECT_THAT(doubled.wrong(doubled.truth), IsEmpty());
  EXPECT_THAT(doubled.wrong({3, inf}), ElementsAre(0, 1));
  EXPECT_THAT(doubled.wrong({-inf, 4}), ElementsAre(0));
  EXPECT_EQ(doubled.described(0), "the reference permits only 2, or its own inf");
}

TEST(RecordedOutput, IntervalsThatMissTheTruthAreSetAside) {
  const WrongCells wrong = Recorded{"x[i] * 2", {1, 2}, {2, 4.001F}}.judged({7, 7});
  EXPECT_THAT(wrong.positions, IsEmpty());
  EXPECT_EQ(wrong.accuracy.distrusted, 1);
  EXPECT_EQ(wrong.accuracy.not_judged, 2);
  EXPECT_EQ((Recorded{"x[i] * 2", {1, 2}, {2, 4.001F}}.judged({7, inf}).positions.size()), 1);
  EXPECT_EQ((Recorded{"log(-x[i])", {1}, {0}}.judged({7}).accuracy.distrusted), 1);
  const WrongCells rounded = Recorded{"x[i] - 1", {1, 1025}, {0, 1024}, {1e-12F, 1024}}.judged({0, 7});
  EXPECT_THAT(rounded.positions, ElementsAre(1));
  EXPECT_EQ(rounded.accuracy.distrusted, 0);
}

TEST(RecordedOutput, FiniteInputsDemandAFiniteAnswerHoweverBlunt) {
  for (const char* value : {"", "1 / within(x[i], 2, 0)", "sqrt(within(x[i], 2, 0))"}) {
    const Recorded blunt{value, {1, 1, 1, 1}, {1, 1, 1, 1}};
    const WrongCells wrong = blunt.judged({1e30F, inf, not_a_number, float_of(poison_word)});
    EXPECT_THAT(wrong.positions, ElementsAre(1, 2, 3)) << value;
    EXPECT_EQ(wrong.accuracy.sharp, 0);
    EXPECT_THAT(blunt.described(1), HasSubstr("the reference permits no NaN or infinity"));
  }
}

TEST(RecordedOutput, OverflowIsPermittedNearTheEndOfTheRangeOrByItsFreedom) {
  const Recorded halves{"", {1, 1, 1}, {16376, 16384, inf}, {16376, 16384, 1}, Element::float16};
  EXPECT_THAT(halves.wrong({inf, inf, not_a_number}), ElementsAre(0));
  EXPECT_THAT(halves.wrong({inf, inf, not_a_number}, freedom::half_overflow), IsEmpty());
  EXPECT_EQ(relevant_freedoms(recorded_model(halves.recording())), freedom::half_overflow);
  EXPECT_THAT((Recorded{"", {1}, {1}}.wrong({inf}, freedom::half_overflow)), ElementsAre(0));
}

TEST(RecordedOutput, FiniteInputsWithNoFiniteTruthAreNotJudged) {
  for (const char* value : {"", "log(x[i])"}) {
    const Recorded logarithm{value, {0, -1, -1}, {-inf, not_a_number, not_a_number}};
    const WrongCells wrong = logarithm.judged({5, 5, float_of(poison_word)});
    EXPECT_THAT(wrong.positions, ElementsAre(2));
    EXPECT_EQ(wrong.accuracy.not_judged, 3);
  }
}

TEST(RecordedOutput, InputsThatAreNotFiniteAreLeftToTheInterval) {
  const Floats x{-inf, inf, 1};
  EXPECT_THAT((Recorded{"x[i] * 2", x, {-inf, inf, 2}}.wrong({0, inf, inf})), ElementsAre(0, 2));
  EXPECT_THAT((Recorded{"", x, {-inf, 7, 2}, {-inf, inf, 2}}.wrong({0, 0, inf})), ElementsAre(0));
  const Floats nans{not_a_number, not_a_number, 0};
  EXPECT_THAT((Recorded{"x[i] - x[i]", x, nans}.wrong({not_a_number, 5, 0})), ElementsAre(1));
  const WrongCells wrong = Recorded{"0", x, nans}.judged({not_a_number, 5, 0});
  EXPECT_THAT(wrong.positions, IsEmpty());
  EXPECT_EQ(wrong.accuracy.not_judged, 2);
}

TEST(RecordedOutput, IntegersAndEmptyOutputsAreNotInTheGraph) {
  const Recorded counts{"", {1}, {3, -1, 0}, {3, -1, 0}, Element::int64};
  const WrongCells wrong = counts.judged({3, 1, 0});
  EXPECT_THAT(wrong.positions, ElementsAre(1));
  EXPECT_EQ(wrong.accuracy.sharp, 3);

  const auto mixed = Recorded{"x[i] * 2", {1}, {2}}.recording();
  mixed->own.insert(mixed->own.begin(), {tensor_of({3}, Element::int64), tensor_of({})});
  mixed->truth.insert(mixed->truth.begin(), {tensor_of({3}), tensor_of({})});
  mixed->is_exact = {true, false, false};
  const Model model = recorded_model(mixed);
  EXPECT_EQ(model.outputs[0]->reference(), mixed->own[0]);
  EXPECT_THAT(model.outputs[1]->wrong_cells(tensor_of({}), freedom::none, Search::count).positions,
              IsEmpty());
  EXPECT_FALSE(model.outputs[2]->accepts(0, word_of(3.0F), freedom::none));
}

TEST(RecordedOutput, TheWorkingTypeSetsTheRoundoff) {
  const auto recording = Recorded{"within(x[i], roundoff, 0)", {1}, {1}}.recording();
  const Word near = word_of(1 + 0x1p-9F);
  EXPECT_FALSE(recorded_model(recording).outputs[0]->accepts(0, near, freedom::none));
  EXPECT_NE(relevant_freedoms(recorded_model(recording)) & freedom::tf32, 0);
  recording->working = Element::bfloat16;
  EXPECT_TRUE(recorded_model(recording).outputs[0]->accepts(0, near, freedom::none));
}

TEST(RecordedOutput, ItsReferenceIsTheTruthInItsOwnType) {
  const Model model =
      recorded_model(Recorded{"", {1}, {1, 1}, {1.004F, 1.0039F}, Element::bfloat16}.recording());
  EXPECT_EQ(model.outputs[0]->reference(), tensor_of({1.0078125, 1}, Element::bfloat16));
}

TEST(RecordedOutput, AFreedomHasTheLinesThatItActsOn) {
  Recording recording{.own = {Tensor{{2, 2}, std::vector<Word>(4)}, tensor_of({1, 1})},
                      .is_exact = {false, false}};
  recording.truth = recording.own;
  recording.operation = recorded_operation({"recording", R"(operation r(x[2, 2]) -> r0[2, 2], r1[2]:
    a[i in 2, j in 2] = sum(k in 2: x[i, k] * x[k, j])  # net.py:3
    r1[i in 2] = exp(x[i, 0])  # net.py:4
    b[i in 2, j in 2] = sigmoid(a[i, j]) # net.py:5
    c[i in 2, j in 2] = tanh(b[i, j])
    r0[i in 2, j in 2] = log(c[i, j]) # net.py:5)"});
  recording.graph = make_call(*recording.operation, recording.own[0]);
  const Model model = recorded_model(std::make_shared<Recording>(recording));
  EXPECT_THAT(model.outputs[0]->lines_using(freedom::tf32), ElementsAre("net.py:3"));
  EXPECT_THAT(model.outputs[0]->lines_using(freedom::approx_math), ElementsAre("net.py:5"));
  EXPECT_THAT(model.outputs[1]->lines_using(freedom::approx_math | freedom::tf32), ElementsAre("net.py:4"));
  EXPECT_EQ(find_operation("r"), nullptr);
}

}  // namespace
}  // namespace kernlaw::oracle::intervals
