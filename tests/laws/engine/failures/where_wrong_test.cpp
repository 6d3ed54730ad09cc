#include <gtest/gtest.h>

#include "laws/engine/failures/counterexample.hpp"

namespace kernlaw {
namespace {

std::string where(const Shape& shape, bool (*is_wrong)(Index position)) {
  Mismatch mismatch{"out", {shape, {}}, {shape, {}}, {}, {}};
  for (Index position = 0; position < cell_count(shape); ++position) {
    if (is_wrong(position)) mismatch.wrong.push_back(position);
  }
  return where_wrong(mismatch.actual.shape, mismatch.wrong);
}

TEST(WhereWrong, NamesThePattern) {
  EXPECT_EQ(where({4, 19}, [](Index i) { return i % 19 >= 16; }), "the last 3 of each row");
  EXPECT_EQ(where({4, 19}, [](Index i) { return i >= 38; }), "the last 2 of the 4 slices along axis 0");
  EXPECT_EQ(where({4, 19}, [](Index i) { return i >= 72; }), "the last 4 of the 76 cells");
  EXPECT_EQ(where({2, 8}, [](Index i) { return i % 2 == 1; }), "one in every 2, from number 1, of each row");
  EXPECT_EQ(where({4, 19}, [](Index i) { return i == 20 || i == 43; }),
            "2 of the 76 cells, between [1, 1] and [2, 5]");
  EXPECT_EQ(where({4, 19}, [](Index) { return true; }), "all 76 cells");
  EXPECT_EQ(where({4, 19}, [](Index i) { return i == 3; }), "");
}

}  // namespace
}  // namespace kernlaw
