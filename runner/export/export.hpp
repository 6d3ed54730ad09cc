// What the forms of `export` share: a case's calls as they lay in memory, and what a right answer is.
#pragma once

#include <set>

#include "oracle/accuracy/model_kernel.hpp"
#include "oracle/model.hpp"
#include "runner/formats/case_file.hpp"

namespace kernlaw::commands {

/// The first line of each program and script holds this.
inline constexpr std::string_view export_mark = "Written by kernlaw export.";

/// A tensor's words, row-major. In a program a word is the bits of a cell in its own dtype.
struct Words {
  /// As a word's literal and how often it repeats, if there are few of those.
  std::vector<std::pair<std::string, Index>> runs;
  /// Otherwise as `packed` gives them, in 32 bits each.
  std::string packed;
};

/// A tensor's place in a call's guarded buffer.
struct Placed {
  enum class Role : std::uint8_t { input, updated, result };

  std::string name;
  Role role = Role::input;
  Element element = Element::float32;
  /// In cells of its own type.
  Index first = 0;
  Shape shape;
  Strides strides;
  Words words;
};

struct PlacedCall {
  const Call* call = nullptr;
  /// The narrowest of its tensors' types, in which a changed guard or input is shown.
  Element element = Element::float32;
  /// The live parts of the buffer: each one's first 32-bit word and its count. A dense buffer has one.
  std::vector<std::pair<Index, Index>> segments;
  /// The words of those parts, without the tensors.
  Words guards;
  /// In the order of for_each_tensor.
  std::vector<Placed> tensors;
  /// As Invocation::results.
  std::vector<Placed> results;
};

/// See oracle::accuracy::Tolerance. Both lists have words of 32 bits.
struct RightAsAWhole {
  Words truth;
  Words must_be_finite;
  oracle::accuracy::ErrorSizes most;
};

/// A cell as a program holds it: its own bits, or the low 32 of an int64's.
Word bits_in_program(Word word, Element element);
std::string bits_text(Word word, Element element);

struct RightTensor {
  std::string name;
  Element element = Element::float32;
  Shape shape;
  Words words;
  /// By row-major position, the other words that pass. A range of NaNs stands for any NaN but the poison.
  std::map<Index, std::vector<oracle::WordRange>> also;
  // A large tensor has too many cells to list under `also`. In these two the poison stands for no word.
  /// For each cell, the one other word that passes: the other zero, or a NaN that stands for any.
  std::optional<Words> second;
  /// For each cell, the answer that the check rejected. Any other in a cell that `also` lacks is not judged.
  std::optional<Words> rejected;
  /// If so, a cell that holds the poison may have been written.
  bool input_holds_poison = false;
  /// For indices, each cell's row. No row may repeat more of them than the right answer does.
  std::optional<Words> rows;
  /// For the `accuracy` law, in place of any ranges.
  std::optional<RightAsAWhole> whole;
};

/// It refers to its case, which must outlive it.
struct Reproducer {
  const Counterexample& example;
  /// The last one is judged.
  std::vector<PlacedCall> calls;
  /// The kinds that a refusal may name, the specification's first. None if the call is valid.
  std::vector<Refusal> refusals;
  bool may_refuse = false;
  /// In the order of Outcome::tensors.
  std::vector<RightTensor> right;

  /// Every dtype that the calls have.
  std::set<Element> dtypes() const;
  /// Lines for a comment: what failed, and what an answer is compared with.
  std::vector<std::string> notes() const;
};

/// The call's model. Throws InputError if it is a reference's, and the case has no recording of it.
oracle::Model recorded_model_of(const Call& call, oracle::Criterion criterion);
/// The call that showed the failure. Throws InputError if it is of an inner definition.
const Call& failing_call(const Counterexample& example);
/// The calls to make before it, in order and in the same memory.
std::vector<const Call*> earlier_calls(const Counterexample& example);
/// Lines for a comment, if the failure needs an unmapped page, which no export has.
std::vector<std::string> fence_notes(const Counterexample& example);
Reproducer reproducer_of(const Counterexample& example);

/// A string literal of printable ASCII with the same bytes, in C and in Python.
std::string string_literal(std::string_view text);
/// The items with commas between, on lines of their own if they are many.
std::string wrapped(const std::vector<std::string>& items, std::string_view indent);
/// The text as string literals, each on a line of its own and with `ending` after it.
std::string literal_lines(std::string_view base64, std::string_view indent, std::string_view ending);
/// The fields of a program's format, from `size` on, which describe the dtype to a program that has no table.
std::vector<std::pair<std::string_view, std::string>> format_fields(Element element);
/// The dtype's name in a program, such as BFLOAT16.
std::string constant_name(Element element);

std::string c_program(const Reproducer& reproducer);
std::string python_program(const Reproducer& reproducer);
/// Returns the command that verifies the user's results, to be run in the folder.
std::string write_arrays(const Counterexample& example, const std::filesystem::path& folder, bool overwrite);

}  // namespace kernlaw::commands
