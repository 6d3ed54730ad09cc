#include "runner/formats/law_declarations.hpp"

#include <gtest/gtest.h>

#include <random>

namespace kernlaw {
namespace {

using Names = std::vector<std::string>;

const Names source_lines = {"# Stacks. Each law says: what goes in comes out",
                            "law push_then_pop:",
                            "  for +item: Nat",
                            "  {pop(push(item)) == item : Nat}",
                            "",
                            "def shallow(a: List<Nat>, b: Nat) -> Bool:",
                            "  a <b",
                            "# There is a flaw here: depth is unbounded, unlike in the",
                            "law bounded:",
                            "  {depth(empty) > 0 : Bool}",
                            "# The law below: about two stacks",
                            "law swap_2:",
                            "  for +left: Stack",
                            "  {swap(swap(left)) == left : Stack}"};
const Names source_laws = {"push_then_pop", "bounded", "swap_2"};

/// With a `number_suffix`, each line gets its number and that suffix in front.
std::string source(const std::string& ending, const char* number_suffix = nullptr) {
  std::string text;
  int number = 0;
  for (const auto& line : source_lines) {
    if (number_suffix != nullptr) text.append(std::to_string(++number)).append(number_suffix);
    text.append(line).append(ending);
  }
  return text;
}

std::string replaced(const std::string& text, char old, const std::string& replacement) {
  std::string result;
  for (const char c : text) result += c == old ? replacement : std::string(1, c);
  return result;
}

TEST(LawDeclarations, AreFoundWithAnyLineEndingAndLineNumbers) {
  for (const char* ending : {"\n", "\r\n", "\r", " ", "", "<br>", "<BR />", "&#10;"}) {
    EXPECT_EQ(declared_laws(source(ending)), source_laws) << source(ending);
    for (const char* suffix : {"", " ", "\t", ": ", ". ", " | ", "\n", "\xe2\x94\x82"}) {
      EXPECT_EQ(declared_laws(source(ending, suffix)), source_laws) << source(ending, suffix);
    }
  }
  EXPECT_EQ(declared_laws("#1 law first:\n#2 # law second:\n"), Names{"first"});
}

TEST(LawDeclarations, AreFoundOnOneLineBelowAHeading) {
  EXPECT_EQ(declared_laws("Stacks\n" + source(" ") + "\nEnd of page"), source_laws);
  EXPECT_EQ(declared_laws("Stacks\n# About depth. law deep: {a == a}\n"), Names{"deep"});
}

TEST(LawDeclarations, AreFoundWithAnyKindOfSpace) {
  for (const char* space : {"\t", "\xc2\xa0", "\xa0", "\xe2\x80\xaf", "&nbsp;", "&#160;", "&#xA0;"}) {
    EXPECT_EQ(declared_laws(replaced(source("\n"), ' ', space)), source_laws) << space;
  }
  EXPECT_EQ(declared_laws("law one\xe2\x80\x8b_two :"), Names{"one_two"});
}

TEST(LawDeclarations, AreFoundInEachEncoding) {
  std::string little;
  std::string big;
  for (const char c : replaced(source("\r\n"), ' ', "\xa0")) {
    little += {c, '\0'};
    big += {'\0', c};
  }
  for (const auto& bytes : {little, big, "\xff\xfe" + little, "\xfe\xff" + big}) {
    EXPECT_EQ(declared_laws(bytes), source_laws);
  }
  EXPECT_EQ(declared_laws("\xef\xbb\xbflaw first:"), Names{"first"});
  EXPECT_EQ(declared_laws("law gr\xc3\xb6sse:"), Names{"gr\xc3\xb6sse"});
}

TEST(LawDeclarations, AreFoundInHighlightedHtml) {
  EXPECT_EQ(declared_laws("<html><style>b{color:#fff}</style><table>"
                          "<tr><td id=L1>1</td><td><i># law withdrawn:</i></td></tr>"
                          "<tr><td>2</td><td><span class=\"k\" title='a > b'>law</span>&nbsp;"
                          "<a href=\"#x\">first<wbr>&#95;one</a><!-- --><b>&colon;</b></td></tr>"
                          "<tr><td>3</td><td>law second:</td></tr></table></html>"),
            (Names{"first_one", "second"}));
}

TEST(LawDeclarations, ComeInOrderWithoutRepeats) {
  EXPECT_EQ(declared_laws("law b:\nlaw a:\n  law b:\n"), (Names{"b", "a"}));
}

TEST(LawDeclarations, AreNotCommentsOrOtherWords) {
  for (const char* text : {"", "law", "law :", "law unfinished", "outlaw band:", "def check_law x:\n  x",
                           "# the law says: nothing", "# law withdrawn:\n#   {a == a}\n",
                           "x = 1  # see law other_one: it is stronger\ny = 2\n"}) {
    EXPECT_EQ(declared_laws(text), Names{}) << text;
  }
}

TEST(LawDeclarations, AreNotHiddenByBrokenMarkupAroundThem) {
  const Names pieces = {"<", ">", "<b", "</", "=", "&", "&#", ";", "#", " ", "\n", "law", "\xe2", "\xf0\x9f"};
  std::mt19937 random(2);
  const auto noise = [&] {
    std::string text;
    for (auto count = random() % 8; count > 0; --count) text += pieces[random() % pieces.size()];
    return text;
  };
  for (int i = 0; i < 5000; ++i) {
    std::string text = noise() + "\nlaw kept:\n";
    text += noise();
    ASSERT_EQ(declared_laws(text), Names{"kept"}) << text;
  }
}

}  // namespace
}  // namespace kernlaw
