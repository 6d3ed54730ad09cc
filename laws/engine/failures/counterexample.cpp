#include "laws/engine/failures/counterexample.hpp"

#include <fmt/format.h>

#include "core/limits.hpp"
#include "core/signature.hpp"
#include "core/text.hpp"
#include "formulas/reference.hpp"
#include "laws/engine/failures/diagnosis.hpp"

namespace kernlaw {
namespace {

std::string indented(std::string_view text, std::string_view indent) {
  std::string result;
  for (const char letter : text) {
    result += letter;
    if (letter == '\n') result += indent;
  }
  return result;
}

}  // namespace

Index cells_of(const Call& input) {
  Index cells = largest_argument(input);
  if (!input.arrangement.repeats.empty()) {
    const gen::Geometry geometry(*input.operation);
    return geometry.cells(geometry.extents_of(input));
  }
  // The shapes of a reference's results would take a run of it to find.
  if (formulas::reference_of(*input.operation) != nullptr) return cells;
  for (const Shape& shape : oracle::model_of(input).output_shapes())
    cells = std::max(cells, cell_count(shape));
  return cells;
}

Index steps_of(const Call& input) {
  if (is_formula(*input.operation)) {
    const std::variant<formulas::Sizes, formulas::Misfit> found = formulas::sizes_of(input);
    const auto* sizes = std::get_if<formulas::Sizes>(&found);
    return std::max(
        cells_of(input),
        sizes != nullptr ? formulas::multiply_adds_like(formulas::program_of(*input.operation), *sizes) : 0);
  }
  Shape extents;
  for (const auto& [name, extent] : axis_extents(input).value_or(AxisExtents{})) {
    if (extents.size() < max_rank) extents.push_back(extent);
  }
  return std::max(cells_of(input), cell_count(extents));
}

std::string describe(const Counterexample& example) {
  const Failure& failure = example.failure;
  std::string text = fmt::format("{} on {}: {}\n", label_of(*example.law, example.element), example.subject,
                                 name_of(failure.kind));
  const auto add = [&](std::string_view label, std::string_view content) {
    text += fmt::format("  {:8} {}\n", label, indented(content, "           "));
  };
  add("law:", example.law->says);
  if (example.before.size() > 2)
    add("before:", fmt::format("{} earlier calls, which the case file lists", example.before.size()));
  for (std::size_t i = 0; example.before.size() <= 2 && i < example.before.size(); ++i)
    add("before:", show(example.before[i]));
  // An inner definition's input means less to a kernel's author than the call that was made from it.
  const bool differs = failure.call && *failure.call != example.input;
  if (!differs || !example.input.operation->inner || failure.call->operation->inner)
    add("input:", show(example.input));
  for (const Call& first : failure.before) add("first:", show(first));
  if (differs || (failure.call && !failure.before.empty())) add("call:", show(*failure.call));
  add("wrong:", failure.message);
  if (failure.mismatch) {
    const Mismatch& mismatch = *failure.mismatch;
    const Index first = mismatch.wrong.front();
    if (failure.kind == FailureKind::changed_input) {
      add("", fmt::format("{}{} was {}, and is now {}", mismatch.tensor,
                          show(coordinates(first, mismatch.actual.shape)),
                          show_word(mismatch.expected.cells[first], example.element),
                          show_word(mismatch.actual.cells[first], example.element)));
    }
    if (const std::string where = where_wrong(mismatch.actual.shape, mismatch.wrong); !where.empty())
      add("where:", where);
    if (!mismatch.permitted.empty()) add("", mismatch.permitted);
    if (!example.input.arrangement.repeats.empty())
      add("", "these positions count the distinct slices: the fault may be in any repeat of them");
  }
  add("cause:", cause_in_words(example.cause));
  if (const std::string warning = warning_about(example.explained_by()); !warning.empty()) add("", warning);
  if (!example.advice.empty()) add("advice:", example.advice);
  return text;
}

}  // namespace kernlaw
