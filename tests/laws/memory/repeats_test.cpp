#include "core/repeats.hpp"

#include <gmock/gmock.h>

#include "generators/draw/family.hpp"
#include "kernlaw/impl.hpp"
#include "laws/engine/probe.hpp"

namespace kernlaw {
namespace {

/// A product of 3 distinct rows and 4 distinct columns, which the kernel gets as 50 rows and 70 columns.
Call repeated_product(Element element, const Layout& layout = {}) {
  Call call = make_call(op::bmm, gen::counting({2, 3, 2}, 1, element), gen::counting({2, 2, 4}, 1, element));
  call.get<Tensor>("y").layout = layout;
  call.arrangement.repeats = {{1, 50}, {3, 70}};
  return call;
}

/// Empty if impl conforms, after `spoil` has had its way with the call.
std::string complaint_of_repeats(const Call& call, const std::function<void(const Invocation&)>& spoil) {
  const auto right = impl::subject();
  KernelSubject subject;
  subject.info().elements = {element_of(call)};
  subject.offer(op::bmm, [&](const Invocation& given) {
    Reply reply = right->run(given);
    spoil(given);
    return reply;
  });
  Probe probe(subject);
  probe.set_element(element_of(call));
  try {
    probe.conforms(call);
  } catch (const Failure& failure) {
    return std::string(name_of(failure.kind)) + ": " + failure.message;
  }
  return "";
}

void set_cell(const View& view, Index position, Word word) {
  Tensor cells = read(view);
  cells.cells[position] = word;
  write(view, cells.cells);
}

TEST(Repeats, AKernelGetsWhatTheCallWrittenOutHolds) {
  Layout transposed_and_padded;
  transposed_and_padded.axes[1] = {.depth = 1, .gap = 3};
  for (const Element element : {Element::float32, Element::bfloat16}) {
    for (const Layout& layout : {Layout{}, transposed_and_padded}) {
      const Call call = repeated_product(element, layout);
      const Call whole = written_out(call);
      ASSERT_EQ(whole.tensor("y").shape, (Shape{2, 2, 70}));
      EXPECT_EQ(complaint_of_repeats(call,
                                     [&](const Invocation& given) {
                                       for (const char* name : {"x", "y"})
                                         EXPECT_EQ(read(given.tensor(name)).cells, whole.tensor(name).cells);
                                     }),
                "");
    }
  }
}

TEST(Repeats, NeighboursDifferAndNoShortPeriodHolds) {
  const std::vector<Word> cells = written_out(repeated_product(Element::float32)).tensor("y").cells;
  const std::span row = std::span(cells).first(70);
  EXPECT_EQ(std::ranges::adjacent_find(row), row.end());
  for (std::size_t period = 2; period <= 64; ++period)
    EXPECT_FALSE(std::ranges::equal(row.subspan(period), row.first(row.size() - period))) << period;
}

TEST(Repeats, OneWrongCellShowsWhereverItIs) {
  const Call call = repeated_product(Element::bfloat16);
  for (Index position = 0; position < Index{2} * 50 * 70; position += 97) {
    for (const Word word : {word_of(-1.0F), word_of(4096.0F), quiet_nan, infinity}) {
      EXPECT_THAT(complaint_of_repeats(
                      call, [&](const Invocation& given) { set_cell(given.results[0], position, word); }),
                  testing::StartsWith("wrong-value"))
          << position;
    }
  }
}

TEST(Repeats, AChangedInputShowsPastTheCorner) {
  const auto spoil = [](const Invocation& given) { set_cell(given.tensor("x"), 199, 0); };
  EXPECT_EQ(complaint_of_repeats(repeated_product(Element::float32), spoil),
            "changed-input: the input x was changed");
}

TEST(Repeats, MustFitTheirAxes) {
  Call call = repeated_product(Element::float32);
  EXPECT_NO_THROW(validate(call));
  call.arrangement.repeats[0].extent = 2;
  EXPECT_THROW(validate(call), InputError);
  call.arrangement.repeats[0] = {9, 50};
  EXPECT_THROW(validate(call), InputError);
  call.arrangement.repeats[0] = {1, max_index};
  EXPECT_THROW(validate(call), InputError);
}

}  // namespace
}  // namespace kernlaw
