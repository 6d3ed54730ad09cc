// The oracle as other modules see it: a table of models, whose outputs judge answers.
#include "oracle/model.hpp"

#include <gtest/gtest.h>

#include "oracle/freedoms.hpp"

namespace kernlaw::oracle {
namespace {

TEST(ModelTable, GrowsAtRunTime) {
  static const Operation unknown = op::sum_all;
  static const Operation added = op::sum_all;
  register_model(added, [](const Call& call) { return Model{.numbers = {call.tensor("x").cells.size()}}; });
  const Tensor x{{3}, {one, one, one}};
  EXPECT_EQ(answer(make_call(added, x)).numbers, std::vector<Natural>{3});
  EXPECT_TRUE(subject()->info().offers.contains(&added));
  EXPECT_THROW(answer(make_call(unknown, x)), InputError);
  EXPECT_FALSE(subject()->info().offers.contains(&unknown));
}

TEST(Output, JudgesACellAloneAsItDoesAmongTheRest) {
  const std::vector<Call> calls{
      make_call(op::mean_all, Tensor{{0}, {}}), make_call(op::sum_all, Tensor{{2}, {one, quiet_nan}}),
      make_call(op::sum_all, Tensor{{3}, {one, 1, 1}}), make_call(op::flatten, Tensor{{1}, {quiet_nan}})};
  for (const Call& call : calls) {
    const Model model = model_of(call);
    const Output& output = *model.outputs.at(0);
    EXPECT_EQ(output.is_copy(), call.operation == &op::flatten);
    for (const Freedoms allowed : {freedom::none, freedom::common, all_freedoms}) {
      EXPECT_TRUE(output.accepts(0, output.reference_at(0), allowed));
      EXPECT_FALSE(output.accepts(0, poison_word, allowed));
      for (const Word word : {quiet_nan, quiet_nan | sign_bit, poison_word, one, one + 1, one + 2})
        EXPECT_EQ(output.accepts(0, word, allowed),
                  output.wrong_cells({output.shape, {word}}, allowed, Search::list).positions.empty());
    }
  }
}

TEST(Output, ListsTheRangesThatItAccepts) {
  const Call call = make_call(op::sum_all, Tensor{{3}, {one, word_of(0x1p-30F), word_of(0x1p-30F)}});
  const Model model = model_of(call);
  EXPECT_TRUE(model.outputs.at(0)->accepted_ranges(0, one + 2, freedom::none).empty());
  EXPECT_EQ(model.outputs.at(0)->accepted_ranges(0, one + 2, freedom::reorder),
            (std::vector<WordRange>{{one - 1, one + 1}}));
}

}  // namespace
}  // namespace kernlaw::oracle
