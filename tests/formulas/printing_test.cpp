// Printing and parsing agree, on trees that need not mean anything.
#include <gtest/gtest.h>

#include <random>

#include "formulas/syntax/tree.hpp"

namespace kernlaw::formulas::syntax {
namespace {

class RandomTree {
 public:
  explicit RandomTree(unsigned seed) : engine_(seed) {}

  Formula formula() {
    const auto declared = [this] { return declaration(); };
    return {name(), some(0, 3, declared), some(0, 2, declared), some(0, 3, [this] { return statement(); })};
  }

 private:
  bool one_in(unsigned odds) { return engine_() % odds == 0; }
  Text among(std::initializer_list<const char*> texts) { return {texts.begin()[engine_() % texts.size()]}; }

  template <class Draw>
  auto some(unsigned least, unsigned most, Draw draw) -> std::vector<decltype(draw())> {
    std::vector<decltype(draw())> items(least + engine_() % (most - least + 1));
    for (auto& item : items) item = draw();
    return items;
  }

  /// Only `and`, `or`, `not` and `in` are reserved.
  Text name() {
    return among(
        {"x", "n", "e", "_1", "sum", "inf", "axis", "require", "operation", "updated", "index", "notes"});
  }
  Text number() { return among({"0", "12", "1.5", ".5", "2.", "1e-8", "3E+4"}); }
  Text signed_number() {
    return {(one_in(2) ? "-" : "") + (one_in(3) ? among({"inf", "nan"}) : number()).text};
  }

  std::vector<IndexName> indices(unsigned least) {
    return some(least, 3, [this] { return IndexName{name(), name()}; });
  }

  Declaration declaration() {
    Declaration declared{one_in(3), name()};
    if (!one_in(3)) declared.axes = some(0, 3, [this] { return name(); });
    if (one_in(2)) declared.type = among({"float32", "scalar", "index"});
    if (declared.type == Text{"index"}) declared.indexed_axis = name();
    if (one_in(3)) declared.range = {signed_number(), signed_number()};
    if (one_in(3)) declared.besides = signed_number();
    return declared;
  }

  Statement statement() {
    if (one_in(5)) return {Statement::Form::require, {"require"}, {}, expression(3)};
    if (one_in(5)) return {Statement::Form::axis, name(), {}, expression(3)};
    return {Statement::Form::assignment, name(), indices(0), expression(5)};
  }

  Expression expression(int depth) {
    using Form = Expression::Form;
    if (depth == 0 || one_in(6))
      return one_in(2) ? Expression{Form::number, number()} : Expression{Form::name, name()};
    const auto inner = [&] { return expression(depth - 1); };
    if (one_in(5)) return {one_in(2) ? Form::cell : Form::call, name(), some(0, 3, inner)};
    if (one_in(8)) return {Form::reduction, name(), {inner()}, indices(1)};
    if (one_in(4)) return {Form::prefix, among({"-", "not"}), {inner()}};
    return {Form::infix,
            among({"or", "and", "<", "<=", ">", ">=", "==", "!=", "+", "-", "*", "/", "//", "%"}),
            {inner(), inner()}};
  }

  std::mt19937 engine_;
};

TEST(FormulaText, ParsesToTheTreeThatWasPrinted) {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    RandomTree random(seed);
    const std::vector<Formula> formulas{random.formula(), random.formula()};
    const std::string text = print(formulas[0]) + print(formulas[1]);
    ASSERT_TRUE(parse({"printed.kl", text}) == formulas) << "seed " << seed << "\n" << text;
  }
}

TEST(FormulaText, KeepsOnlyTheBracketsThatMatter) {
  const auto reprinted = [](const std::string& value) {
    return print(parse({"a.kl", "operation f(x[]):\n y = " + value})[0].statements[0].value);
  };
  EXPECT_EQ(reprinted("((a - b) - (c - d)) * (-(e)) + (f * g)"), "(a - b - (c - d)) * -e + f * g");
  EXPECT_EQ(reprinted("(not (a < b)) or (c and (d or e))"), "not a < b or c and (d or e)");
  EXPECT_EQ(reprinted("sum(n in n,j in n:(x[(j)]))"), "sum(n, j in n: x[j])");
}

}  // namespace
}  // namespace kernlaw::formulas::syntax
