// An operation that is registered at run time, whose parameters have the names of built-in operations' ones.
#include <gtest/gtest.h>

#include "core/layout.hpp"
#include "core/text.hpp"
#include "generators/families/named_axes.hpp"
#include "laws/engine/law_run.hpp"
#include "laws/spec/families.hpp"
#include "oracle/bit_exact/models/builders.hpp"
#include "runner/formats/case_file.hpp"

namespace kernlaw {
namespace {

/// out[i, j] = x[i, (j + t) % n] * dy[(j + depth) % n], and x is added to g.
oracle::Model rolled_model(const Call& call) {
  using namespace oracle;
  const Tensor& x = call.tensor("x");
  Model model = models::giving({}, x.shape, [&](const Shape& at, CellExpr& cell) {
    const Index n = x.shape[1];
    cell.binary(CellExpr::Form::mul, models::cell_at(x, {at[0], (at[1] + call.index("t")) % n}),
                call.tensor("dy").cells[(at[1] + call.index("depth")) % n]);
  });
  return models::giving(std::move(model), x.shape, [&](const Shape& at, CellExpr& cell) {
    cell.binary(CellExpr::Form::add, models::cell_at(call.tensor("g"), at), models::cell_at(x, at));
  });
}

const Operation& rolled() {
  static const Operation& operation =
      laws::define_operation({"rolled",
                              {{"x", Kind::tensor, Axes{"rows", "n"}},
                               {"dy", Kind::tensor, Axes{"n"}},
                               {"g", Kind::updated, Axes{"rows", "n"}},
                               {"t", Kind::count, IntegerRange{max_adam_step + 1, max_index}},
                               {"depth", Kind::count, IntegerRange{29, 1000}},
                               {"perm", Kind::flag},
                               {"stop", Kind::scalar},
                               {"tape", Kind::scalar}},
                              {{"out", Kind::tensor, Axes{"rows", "n"}}}},
                             "out is x times dy, each rolled along n, and x is added to g.", rolled_model);
  return operation;
}

enum class Slip : std::uint8_t { none, signed_t, last_of_g_skipped };

std::unique_ptr<KernelSubject> rolled_subject(Slip slip) {
  auto subject = std::make_unique<KernelSubject>();
  subject->offer(rolled(), [slip](const Invocation& call) {
    const Tensor x = read(call.tensor("x"));
    const Tensor dy = read(call.tensor("dy"));
    Tensor g = read(call.tensor("g"));
    const Index n = x.shape[1];
    Index t = call.index("t");
    if (slip == Slip::signed_t) t = static_cast<Index>(static_cast<std::int32_t>(t));
    for (Index i = 0; i < x.cells.size(); ++i) {
      call.results[0].data[i] = float_of(x.cells[i - i % n + (i % n + t) % n]) *
                                float_of(dy.cells[(i % n + call.index("depth")) % n]);
      if (slip == Slip::last_of_g_skipped && i + 1 == x.cells.size()) break;
      g.cells[i] = word_of(float_of(g.cells[i]) + float_of(x.cells[i]));
    }
    write(call.tensor("g"), g.cells);
    return Reply{};
  });
  return subject;
}

Verdict replayed(const Counterexample& stored, Subject& subject) {
  Probe probe(subject);
  return Property(*stored.law, subject.info()).check(probe, stored.input, stored.allowed);
}

TEST(RegisteredOperation, JoinsTheRegistryAndMovesNoLaw) {
  const Law* earlier = &law_named("add_cells");
  const Operation& operation = rolled();
  EXPECT_EQ(&operation_named("rolled"), &operation);
  EXPECT_EQ(std::ranges::count(all_operations(), &operation), 1);
  EXPECT_EQ(&law_named("add_cells"), earlier);

  const std::size_t operations = all_operations().size();
  EXPECT_THROW(laws::define_operation({"rolled", {}, {}}, "", rolled_model), InputError);
  EXPECT_THROW(register_operation({"bmm", {}, {}}), InputError);
  EXPECT_THROW(laws::define_operation({"any_rank", {{"x"}}, {}}, "", rolled_model), InputError);
  EXPECT_EQ(all_operations().size(), operations);
}

TEST(RegisteredOperation, ACorrectKernelPasses) {
  const auto subject = rolled_subject(Slip::none);
  for (const char* law : {"rolled_cells", "rolled_same_bits"})
    EXPECT_EQ(status_of(run_law(law_named(law), *subject, {.cases = 1000})), Status::passed) << law;
}

TEST(RegisteredOperation, AWrongKernelIsCaughtShrunkStoredAndReplayed) {
  const auto wrong = rolled_subject(Slip::signed_t);
  const LawResult result = run_law(law_named("rolled_cells"), *wrong, {.cases = 200});
  ASSERT_TRUE(result.counterexample);

  // The sign adds 2^64 - 2^32 to t, and the least extents that do not divide that are 7 and 9.
  const Call& input = result.counterexample->input;
  const AxisExtents extents = axis_extents(input).value();
  EXPECT_EQ(extents.at("rows"), 1);
  EXPECT_LE(extents.at("n"), 9);
  // A shorter row fails only where adding its column takes t round 2^64.
  EXPECT_TRUE(extents.at("n") < 7 ? input.index("t") > max_index - 7 : input.index("t") == Index{1} << 31)
      << show(input);
  EXPECT_EQ(input.index("depth"), 29);

  const Counterexample stored = parse_case_file(case_file_text(*result.counterexample));
  EXPECT_EQ(stored.input, input);
  EXPECT_TRUE(replayed(stored, *wrong).failed());
  EXPECT_EQ(replayed(stored, *rolled_subject(Slip::none)).status, Verdict::Status::passed);
}

TEST(RegisteredOperation, TheOracleGivesBothOutputs) {
  rolled();
  EXPECT_EQ(status_of(run_law(law_named("rolled_cells"), *oracle::subject(), {.cases = 100})),
            Status::passed);
}

TEST(RegisteredOperation, AWrongOutputInPlaceIsNamed) {
  const auto wrong = rolled_subject(Slip::last_of_g_skipped);
  const LawResult result = run_law(law_named("rolled_cells"), *wrong, {.cases = 50});
  ASSERT_TRUE(result.counterexample);
  EXPECT_EQ(result.counterexample->input.tensor("g").cells.size(), 1);
  EXPECT_TRUE(result.counterexample->failure.message.starts_with("g"))
      << result.counterexample->failure.message;
}

TEST(RegisteredOperation, CallsFitASignatureWithManyAxesAndOneOfThemTwice) {
  const Operation& operation =
      laws::define_operation({"many_axes",
                              {{"a", Kind::tensor, Axes{"p", "q", "r", "s", "t"}},
                               {"b", Kind::tensor, Axes{"u", "v", "w", "n"}},
                               {"square", Kind::updated, Axes{"n", "n"}}},
                              {}},
                             "Nothing changes.", [](const Call&) { return oracle::Model{}; });
  const gen::Family family = gen::signature_calls(operation);
  const gen::Scope scope;
  for (Index turn = 0; turn < 300; ++turn) {
    gen::Draw draw(turn, turn < 60 ? gen::Size::large : gen::Size::small, turn, scope);
    const Call call = family.draw(draw);
    validate(call);
    EXPECT_TRUE(axis_extents(call));
    EXPECT_LE(call.tensor("square").cells.size(), 4 * draw.cell_budget());
  }
}

}  // namespace
}  // namespace kernlaw
