// What each pass makes of a graph.
#include <gmock/gmock.h>

#include "formulas/library.hpp"
#include "formulas/sizes.hpp"

namespace kernlaw::formulas {
namespace {

using testing::HasSubstr;
using testing::Not;

Source source_with(const std::string& body) {
  return {"test.kl", "operation f(a[n, k], b[k, m], c[n, m], ids[k]: index(n)) -> out[n, m]:\n" + body};
}
Program program_with(const std::string& body) { return programs_in(source_with(body)).front(); }
std::string graph_of(const std::string& body) { return print_graph(program_with(body)); }

TEST(Graph, CheckingTypesRewritesNothing) {
  const auto source =
      std::make_shared<const Source>(source_with("out[n, m] = sum(k: a[n, k] * b[k, m]) + c[n, m]"));
  EXPECT_EQ(print_graph(type_checked(syntax::parse(*source).front(), source)),
            "out = add(sum(over i2, multiply(a[i0, i2], b[i2, i1])), c[i0, i1])\n");
  EXPECT_EQ(print_graph(checked(syntax::parse(*source).front(), source)),
            "out = contraction(over i2, multiply(a[i0, i2], b[i2, i1]), c[i0, i1])\n");
}

TEST(Graph, NamingAStepChangesNeitherTheGraphNorTheWork) {
  const std::vector<std::pair<std::string, std::string>> pairs{
      {"p[n, k, m] = a[n, k] * b[k, m]\nout[n, m] = sum(k: p[n, k, m])",
       "out[n, m] = sum(k: a[n, k] * b[k, m])"},
      {"p[k, m, n] = a[n, k] * b[k, m]\nq[n, m, k] = p[k, m, n]\nout[n, m] = sum(k: where(k <= n, q[n, m, "
       "k], 0))",
       "out[n, m] = sum(k: where(k <= n, a[n, k] * b[k, m], 0))"},
      {"p[n, k] = square(a[n, k])\nout[n, m] = mean(k: p[n, k])", "out[n, m] = mean(k: square(a[n, k]))"},
      {"y[n, m] = sum(k: a[n, k] * b[k, m])\nout[n, m] = y[n, m] + c[n, m]",
       "out[n, m] = sum(k: a[n, k] * b[k, m]) + c[n, m]"},
      {"hot[k, n] = where(ids[k] == n, 1, 0)\nout[n, m] = sum(k: hot[k, n] * b[k, m])",
       "out[n, m] = sum(k: where(ids[k] == n, 1, 0) * b[k, m])"}};
  const Sizes sizes{{100, 200, 300}, {0, 0, 0, 0}};
  for (const auto& [named, in_place] : pairs) {
    EXPECT_EQ(graph_of(named), graph_of(in_place));
    EXPECT_EQ(work_of(program_with(named), sizes), work_of(program_with(in_place), sizes));
  }
}

TEST(Graph, ASumThatIsBroadcastOrReadTwiceKeepsItsName) {
  EXPECT_THAT(graph_of("t[n] = sum(k: a[n, k])\nout[n, m] = t[n] + c[n, m]"), HasSubstr("add(t[i0], c"));
  EXPECT_THAT(graph_of("t[n, m] = sum(k: a[n, k] * b[k, m])\nout[n, m] = (t[n, m] + 1) * t[n, m]"),
              HasSubstr("add(t["));
}

TEST(Graph, AScatterAddCostsItsOwnSize) {
  for (const char* term : {"where(ids[k] == n, 1, 0) * b[k, m]", "where(n == ids[k], b[k, m], 0)",
                           "where(ids[k] == n, 2 * b[k, m], 0)"}) {
    const Program program = program_with(std::string("out[n, m] = sum(k: ") + term + ")");
    EXPECT_THAT(print_graph(program), HasSubstr("scatter_add("));
    EXPECT_LT(work_of(program, {{32'000, 4096, 768}, {0, 0, 0, 0}}), 8.0 * 32'000 * 768);
  }
  for (const char* term : {"where(ids[k] == n, a[n, k], 0)", "where(ids[k] + m == n, 1, 0)",
                           "where(ids[k] == n, 1, 0) * where(k == n, 1, 0)"})
    EXPECT_THAT(graph_of(std::string("out[n, m] = sum(k: ") + term + ")"), Not(HasSubstr("scatter_add(")));
}

TEST(Graph, AMaskIsFollowedOnlyWhereOneTermCanStandForTheRest) {
  const std::string scores = "s[n, k] = where(k > n, -inf, a[n, k])\n";
  EXPECT_THAT(graph_of(scores + "out[n, m] = sum(k: exp(s[n, k] - c[n, m]) * b[k, m])"),
              HasSubstr("mask less(i0, i2)"));
  EXPECT_THAT(graph_of(scores + "out[n, m] = max(k: s[n, k])"), HasSubstr("mask "));
  // A NaN in b would reach one masked term and no other, and a mean counts its terms.
  for (const char* value :
       {"sum(k: exp(s[n, k] - b[k, m]))", "sum(k: s[n, k])", "mean(k: exp(s[n, k]))", "max(k: exp(s[n, k]))"})
    EXPECT_THAT(graph_of(scores + "out[n, m] = " + value), Not(HasSubstr("mask "))) << value;
}

TEST(Graph, NestedFunctionsShareTheirArguments) {
  std::string value = "c[n, m]";
  for (int i = 0; i < 40; ++i) value = "silu(" + value + ")";
  EXPECT_LT(graph_of("out[n, m] = " + value).size(), 10'000);
}

TEST(Graph, TheVerifierNamesABrokenInvariant) {
  const std::vector<std::pair<std::function<void(Node&)>, std::string>> faults{
      {[](Node& node) { node.uses = 0; }, "misstates the indices"},
      {[](Node& node) { node.operands.pop_back(); }, "number of operands"},
      {[](Node& node) { node.operands[0].which = 1; }, "reads a later definition"},
      {[](Node& node) { node.operands[1] = constant(Op::truth, 0, 1); }, "operand of the wrong sort"}};
  for (const auto& [spoil, words] : faults) {
    Program program = program_with("t[n, m] = c[n, m]\nout[n, m] = t[n, m] * 2");
    spoil(program.definitions[1].value);
    EXPECT_THAT([&] { verify(program); }, testing::ThrowsMessage<std::logic_error>(HasSubstr(words)));
  }
}

}  // namespace
}  // namespace kernlaw::formulas
