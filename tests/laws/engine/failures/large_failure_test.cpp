#include <gmock/gmock.h>

#include <set>

#include "core/layout.hpp"
#include "core/word.hpp"
#include "generators/draw/family.hpp"
#include "kernlaw/impl.hpp"
#include "laws/engine/failures/shrinking.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw {
namespace {

/// Shrinks a call on which a right kernel's last cell is spoilt whenever `goes_wrong` says so.
struct LargeShrink {
  Call run(const Call& start, const std::function<bool(const Call&)>& goes_wrong) {
    const std::unique_ptr<KernelSubject> right = impl::subject();
    KernelSubject subject;
    subject.offer(
        *start.operation,
        [&](const Invocation& invocation) {
          Reply reply = right->run(invocation);
          const Call call = read(invocation);
          std::vector<Index> extents;
          for_each_tensor(call, [&](const Tensor& tensor, bool) {
            extents.insert(extents.end(), tensor.shape.begin(), tensor.shape.end());
          });
          shapes.insert(extents);
          const View& out = invocation.results[0];
          if (reply.status == Reply::Status::done && cell_count(out.shape) > 0 && goes_wrong(call))
            out.data[cell_count(out.shape) - 1] = -77;
          return reply;
        },
        limits);
    const Law& law = law_named(std::string(start.operation->name) + "_cells");
    const Property property(law, subject.info());
    Probe probe(subject);
    Counterexample example{
        &law, "subject", start, {}, property.check(probe, start, freedom::none).failure.value()};
    shrink(property, probe, example, gen::shrinkable(start), {}, {}, few_shapes);
    EXPECT_EQ(example.failure.call, example.input);
    return example.input;
  }

  Limits limits;
  bool few_shapes = false;
  std::set<std::vector<Index>> shapes;
};

Call large_product(Index batch, Index n, Index k, Index m) {
  return make_call(operation_named("bmm"), gen::counting({batch, n, k}), gen::counting({batch, k, m}));
}

Call large_pair(std::string_view operation, const Shape& shape) {
  return make_call(operation_named(operation), gen::counting(shape), gen::counting(shape, 5));
}

bool has_far_tiles(const Call& call) {
  const Shape& x = call.tensor("x").shape;
  return x[1] > 128 && x[2] > 32 && call.tensor("y").shape[2] > 128;
}

TEST(LargeShrink, FindsEachThresholdOfAProduct) {
  Call start = large_product(2, 150, 45, 170);
  start.get<Tensor>("y").layout.axes[1].depth = 1;
  const Call shrunk = LargeShrink().run(start, has_far_tiles);
  EXPECT_TRUE(shrunk.tensor("x") == (Tensor{{1, 129, 33}, std::vector<Word>(Index{129} * 33, one)}));
  EXPECT_TRUE(shrunk.tensor("y") == (Tensor{{1, 33, 129}, std::vector<Word>(Index{129} * 33, one)}));
}

TEST(LargeShrink, StaysInsideTheLimits) {
  LargeShrink shrinking{.limits = {.multiples = {{24, "", 1}, {24, "", 2}}}};
  const Call shrunk = shrinking.run(large_product(1, 192, 96, 168), has_far_tiles);
  EXPECT_EQ(shrunk.tensor("x").shape, (Shape{1, 144, 48}));
  EXPECT_EQ(shrunk.tensor("y").shape, (Shape{1, 48, 144}));
}

TEST(LargeShrink, TriesFewShapesWhereTheyAreDear) {
  LargeShrink shrinking{.few_shapes = true};
  const Call shrunk = shrinking.run(large_product(2, 150, 45, 170), has_far_tiles);
  EXPECT_EQ(shrunk.tensor("x").shape, (Shape{1, 129, 33}));
  shrinking.shapes.clear();
  shrinking.run(large_pair("mul", {3, 5, 2, 4, 7, 6, 9}),
                [](const Call& call) { return call.tensor("a").cells.size() > 4096; });
  EXPECT_LE(shrinking.shapes.size(), 41);
}

TEST(LargeShrink, ComesNearAThresholdOfCells) {
  const Call matrix = LargeShrink().run(large_pair("add", {700, 900}), [](const Call& call) {
    return call.tensor("a").shape.size() == 2 && call.tensor("a").cells.size() > 262'144;
  });
  EXPECT_LT(matrix.tensor("a").cells.size(), 263'000);
  const Call flat = LargeShrink().run(
      large_pair("add", {300, 500}), [](const Call& call) { return call.tensor("a").cells.size() > 20'000; });
  EXPECT_EQ(flat.tensor("a").shape, Shape{20'001});
}

TEST(LargeShrink, KeepsARemainder) {
  const Call shrunk = LargeShrink().run(large_pair("add", {100'003}), [](const Call& call) {
    return call.tensor("a").cells.size() > 10'000 && call.tensor("a").cells.size() % 64 == 35;
  });
  EXPECT_LT(shrunk.tensor("a").cells.size(), 20'000);
}

TEST(LargeShrink, FindsTheOneCellThatMatters) {
  const auto has_it = [](const Call& call) {
    return std::ranges::count(call.tensor("a").cells, word_of(77'777)) > 0;
  };
  EXPECT_EQ(LargeShrink().run(large_pair("add", {300, 500}), has_it).tensor("a").cells.size(), 1);
  const Call large = LargeShrink().run(large_pair("add", {100'000}), [&](const Call& call) {
    return call.tensor("a").cells.size() >= 90'000 && has_it(call);
  });
  EXPECT_EQ(std::ranges::count(large.tensor("a").cells, one), 89'999);
}

TEST(LargeShrink, MovesPositionsOutOfTheWay) {
  const Call start =
      make_call(operation_named("narrow"), gen::counting({90'000}), Index{0}, Index{50'000}, Index{40'000});
  const Call shrunk =
      LargeShrink().run(start, [](const Call& call) { return call.index("length") > 16'384; });
  EXPECT_EQ(shrunk.tensor("x").shape, Shape{16'385});
}

std::string where_in(const Shape& shape, bool (*is_wrong)(Index batch, Index row, Index column)) {
  Mismatch mismatch{"out", {shape, {}}, {shape, {}}, {}, {}};
  for (Index position = 0; position < cell_count(shape); ++position) {
    const Shape at = coordinates(position, shape);
    if (is_wrong(at[0], at[1], at[2])) mismatch.wrong.push_back(position);
  }
  return where_wrong(mismatch.actual.shape, mismatch.wrong);
}

TEST(WhereWrong, NamesThePartOfALargeTensor) {
  const Shape shape{3, 200, 228};
  EXPECT_EQ(where_in(shape, [](Index, Index i, Index j) { return i >= 128 && j >= 128 && (i + j) % 4 > 0; }),
            "rows 128 on, columns 128 on: 75% of those");
  EXPECT_EQ(where_in(shape, [](Index b, Index, Index) { return b > 0; }), "batches 1 on: all of those");
  EXPECT_EQ(where_in(shape, [](Index b, Index, Index j) { return b == 1 && j % 16 >= 14; }),
            "batch 1, columns 14 to 15 of every 16: all of those");
  EXPECT_EQ(where_in(shape, [](Index, Index i, Index) { return i % 6 == 5 && i > 96; }),
            "row 5 of every 6 from 101: all of those");
  EXPECT_EQ(where_in(shape, [](Index, Index i, Index j) { return i >= 192 || j >= 224; }),
            "rows 192 on, and also columns 224 on: all of those");
  EXPECT_EQ(where_in(shape, [](Index b, Index i, Index j) { return b == 0 && (i * 228 + j) / 100 == 2; }),
            "cells 200 to 299 in row-major order: all of those");
  EXPECT_EQ(where_in(shape, [](Index, Index i, Index j) { return j >= i; }),
            "77100 of the 136800 cells, all over the tensor");
}

}  // namespace
}  // namespace kernlaw
