// What a file of formulas may hold, and what its author is told when it is wrong.
#include <gmock/gmock.h>

#include "formulas/library.hpp"

namespace kernlaw::formulas {
namespace {

using testing::HasSubstr;

const std::string examples = R"(
# Comments run to the end of the line. A statement goes on while a bracket is open.
operation rms_norm(x[rows, n], w[n], eps: scalar in [1e-8, 1e-3]) -> out[rows, n]:
    scale[rows] = rsqrt(mean(n: square(x[rows, n])) + eps)
    out[rows, n] = cast(x[rows, n] * scale[rows]) * w[n]

operation attention(q[batch, heads, n, d], k[batch, kv_heads, m, d], v[batch, kv_heads, m, d],
                    scale: scalar in [0.01, 1], causal: flag) -> out[batch, heads, n, d]:
    axis heads = kv_heads * group
    s[batch, heads, n, m] = where(causal and m > n, -inf,
                                  scale * sum(d: q[batch, heads, n, d] * k[batch, heads // size(group), m, d]))
    top[batch, heads, n] = max(m: s[batch, heads, n, m])
    e[batch, heads, n, m] = exp(s[batch, heads, n, m] - top[batch, heads, n])
    total[batch, heads, n] = sum(m: e[batch, heads, n, m])
    out[batch, heads, n, d] = sum(m: cast(e[batch, heads, n, m] / total[batch, heads, n])
                                     * v[batch, heads // size(group), m, d])
)";

std::string error_in(const std::string& text) {
  try {
    programs_in({"my.kl", text});
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

const std::string heading = "operation f(x[rows, n], eps: scalar in [0, 1]) -> out[rows]:\n";
std::string error_in_value(const std::string& value) {
  return error_in(heading + "    out[rows] = " + value);
}

std::string replaced(const std::string& text, char letter, const std::string& with) {
  std::string result;
  for (const char old : text) result += old == letter ? with : std::string(1, old);
  return result;
}

/// In the pattern, ? is the number of the repetition.
std::string repeated(const std::string& pattern, int times) {
  std::string text;
  for (int i = 0; i < times; ++i) text += replaced(pattern, '?', std::to_string(i));
  return text;
}

TEST(FormulaFile, TheExamplesHaveTheirSignatures) {
  const std::vector<Program> programs = programs_in({"my.kl", examples});
  ASSERT_EQ(programs.size(), 2);
  EXPECT_EQ(syntax::print_heading(programs[0].written),
            "rms_norm(x[rows, n], w[n], eps: scalar in [1e-8, 1e-3]) -> out[rows, n]");
  EXPECT_EQ(programs[0].parameters[2].domain, (ValueDomain{1e-8F, 1e-3F}));
  EXPECT_THAT(programs[1].axes, testing::ElementsAre("batch", "heads", "n", "d", "kv_heads", "m", "group"));
  EXPECT_EQ(programs[1].parameters[4].kind, Kind::flag);
  EXPECT_TRUE(programs[1].definitions.back().value.is_matrix_product());
}

TEST(FormulaFile, AnEditorsHabitsChangeNothing) {
  const auto texts = [](const std::string& text) {
    std::vector<std::string> all;
    for (const Program& program : programs_in({"my.kl", text})) all.push_back(program.text);
    return all;
  };
  const std::string wrong = heading + "    out[rows] = sum(n: y[rows, n])\n";
  const std::vector<std::function<std::string(const std::string&)>> habits{
      [](const std::string& text) { return "\xef\xbb\xbf" + text; },
      [](const std::string& text) { return replaced(text, '\n', "\r\n"); },
      [](const std::string& text) { return replaced(text, '\n', "\r"); },
      [](const std::string& text) { return replaced(text, ' ', "\t"); },
      [](const std::string& text) { return text.substr(0, text.size() - 1); }};
  for (const auto& habit : habits) {
    EXPECT_EQ(texts(habit(examples)), texts(examples));
    EXPECT_EQ(error_in(habit(wrong)), error_in(wrong));
    EXPECT_EQ(error_in(habit("operation 7\n")), error_in("operation 7\n"));
  }
  EXPECT_EQ(texts(replaced(examples, '\n', " # \xcf\x83 (\n")), texts(examples));
}

TEST(FormulaFile, AnErrorPointsAtItsPlace) {
  EXPECT_EQ(error_in_value("sum(n: x[rows, n]) + esp\n"),
            "my.kl:2:38: unknown name 'esp'; did you mean 'eps'?\n"
            "      out[rows] = sum(n: x[rows, n]) + esp\n"
            "                                       ^");
}

TEST(FormulaFile, AnUnknownNameGetsTheNearest) {
  EXPECT_THAT(error_in_value("rsqr(eps)"), HasSubstr("did you mean 'rsqrt'?"));
  EXPECT_THAT(error_in_value("sum(n: x[row, n])"), HasSubstr("did you mean 'rows'?"));
  EXPECT_THAT(error_in_value("size(rowz)"), HasSubstr("did you mean 'rows'?"));
  EXPECT_THAT(error_in(heading + "requires n > 1"), HasSubstr("did you mean 'require'?"));
  EXPECT_THAT(error_in("operation f(x[n], a: scaler in [0, 1]) -> y[n]:"),
              HasSubstr("did you mean 'scalar'?"));
  EXPECT_THAT(error_in("operation f(x[n]: float23) -> y[n]:"), HasSubstr("did you mean 'float32'?"));
}

TEST(FormulaFile, AMistakeInAValueIsNamed) {
  for (const auto& [value, words] : std::initializer_list<std::pair<const char*, const char*>>{
           {"x[rows, n]", "n runs over nothing here"},
           {"x[rows]", "x has 2 axes: x[rows, n]"},
           {"x[rows, eps]", "expected a whole number"},
           {"eps[0]", "eps is no tensor"},
           {"eps ** 2", "use pow(x, y) or square(x)"},
           {"max(eps, 1)", "for two values use maximum"},
           {"pow(eps)", "pow takes 2 arguments"},
           {"eps > 0", "where(condition, 1, 0)"},
           {"where(eps, 1, 0)", "expected a condition"},
           {"where(0 < eps < 1, 1, 0)", "comparisons do not chain"},
           {"sum(n, n: 1)", "n is here twice"},
           {"out[rows]", "out is used before it is assigned"},
           {"exp(eps", "this '(' is never closed"},
           {"sum(k in 0: 1)", "a fixed extent is a whole number from 1"},
           {"sum(k in 2.5: 1)", "a fixed extent is a whole number from 1"},
           {"sum(8: 1)", "an index needs a name, as in i in 8"},
           {"pick(rows)", "pick takes a position, and then the names"},
           {"pick(rows, x)", "pick takes no parameter"},
           {"pick(rows, x[rows, 0])", "by their names alone"},
           {"pick(eps, x)", "expected a whole number"},
           {"float16(eps, 1)", "float16 takes 1 argument"},
           {"2eps", "'2eps' is no number"},
           {"1e39", "outside the range of float32"},
           {"1 \xe2\x88\x92 eps", "typographic dash"},
           {"1 +\n 2", "expected a value, and found the end of the line"}})
    EXPECT_THAT(error_in_value(value), testing::AllOf(testing::StartsWith("my.kl:2:"), HasSubstr(words)));
}

TEST(FormulaFile, AMistakeInAnOperationIsNamed) {
  const std::string whole = heading + "out[rows] = 1\n";
  EXPECT_THAT(error_in(""), HasSubstr("my.kl:1:1: expected 'operation'"));
  EXPECT_THAT(error_in(heading), HasSubstr("out is never assigned"));
  EXPECT_THAT(error_in(heading + "out[n] = 1"), HasSubstr("out is declared as out[rows]"));
  EXPECT_THAT(error_in(heading + "x[rows, n] = 1"), HasSubstr("declared 'updated'"));
  EXPECT_THAT(error_in(whole + "out[rows] = 2"), HasSubstr("my.kl:3:1: out is already assigned"));
  EXPECT_THAT(error_in(whole + whole), HasSubstr("already an operation named 'f'"));
  EXPECT_THAT(error_in(whole + "axis n = a * b"), HasSubstr("the one unknown factor"));
  EXPECT_THAT(error_in(whole + "axis n = n + 1"), HasSubstr("cannot follow from itself"));
  EXPECT_THAT(error_in("operation f(x[n] in [2, 1]) -> y[n]:"), HasSubstr("the range is empty"));
  EXPECT_THAT(error_in("operation f(x[n]: int64 in [0, 0.5]) -> y[n]:"), HasSubstr("of whole numbers"));
  EXPECT_THAT(error_in("operation f(x[n]) -> y[n]: e4m3:\ny[n] = 1"), HasSubstr("is ambiguous"));
  EXPECT_THAT(error_in("operation f(x[8]) -> y[8]:\ny[i in 9] = 1"), HasSubstr("y is declared as y[8]"));
  EXPECT_THAT(error_in("operation f(x[n], eps) -> y[n]:"), HasSubstr("eps needs axes"));
  EXPECT_THAT(error_in(std::string("o\0p\0", 4)), HasSubstr("UTF-8"));
}

TEST(FormulaFile, FixedAxesComeAfterTheNamedAndHaveNoLimit) {
  const Program program =
      programs_in({"my.kl", "operation f(x[08, n], w[m, 8]) -> y[n, 3]:\n" +
                                repeated("a?[i in 1?] = 1\n", 40) + "y[n, j in 3] = x[j, n]"})[0];
  EXPECT_EQ(program.parameter_axes, 2);
  EXPECT_EQ(program.axes_of, (std::vector<std::vector<std::size_t>>{{2, 0}, {1, 2}}));
  EXPECT_EQ(program.fixed_extents[2], 8);
  EXPECT_THAT(Signature("f", program.parameters, program.results, std::make_shared<Program>(program)).axes,
              testing::ElementsAre("n", "m"));
  EXPECT_EQ(programs_in({"my.kl", program.text})[0].text, program.text);
}

TEST(FormulaFile, AFormulasOwnNamesHideTheBuiltInOnes) {
  const auto graph_of = [](const std::string& text) { return print_graph(programs_in({"my.kl", text})[0]); };
  EXPECT_EQ(graph_of("operation pick(floor[round], roundoff: scalar in [0, 1]) -> float16[round]:\n"
                     "pick = roundoff\nfloat16[round] = floor[round] * pick"),
            "pick = roundoff\nfloat16 = multiply(floor[i0], pick[])\n");
  EXPECT_EQ(graph_of("operation f(x[]) -> y[]:\nroundoff = x\ny = roundoff"),
            "roundoff = x[]\ny = roundoff[]\n");
  EXPECT_EQ(graph_of("operation f(roundoff[]) -> y[]:\ny = roundoff"), "y = roundoff[]\n");
}

TEST(FormulaFile, EachLimitIsReachedAndNotPassed) {
  const std::string whole = heading + "out[rows] = 1\n";
  const std::vector<std::tuple<int, std::string, std::function<std::string(int)>>> limits{
      {64 << 20, "64 MiB", [&](int bytes) { return whole + std::string(bytes - whole.size(), '#'); }},
      {1'000'000, "1,000,000 statements", [&](int count) { return whole + repeated("a? = 1\n", count - 1); }},
      {64, "limit of 64",
       [&](int deep) { return whole + "a = " + repeated("abs(", deep) + "1" + repeated(")", deep); }},
      {500, "500 operators", [&](int count) { return whole + "a = eps" + repeated(" + 1", count); }},
      {500, "500 operators", [&](int count) { return whole + "a = " + repeated("-", count) + "eps"; }},
      {32, "limit of 32", [&](int count) { return whole + "a = 1" + repeated(" + sum(n: 1)", count); }},
      {8, "limit of 8", [&](int rank) { return whole + "a[" + repeated("j? in n,", rank) + "] = 1"; }},
      {4096, "limit of 4,096",
       [](int count) { return "operation f(" + repeated("x?[],", count - 1) + ") -> y[]:\ny = 1"; }}};
  for (const auto& [limit, words, text] : limits) {
    EXPECT_EQ(error_in(text(limit)), "no error");
    EXPECT_THAT(error_in(text(limit + 1)), HasSubstr(words));
  }
  EXPECT_THAT(error_in_value(repeated("(", 60'000)),
              testing::AllOf(HasSubstr("nesting"), testing::SizeIs(testing::Lt(500))));
}

}  // namespace
}  // namespace kernlaw::formulas
