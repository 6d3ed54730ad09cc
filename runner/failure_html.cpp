#include "runner/failure_html.hpp"

#include <fmt/core.h>

#include "core/layout.hpp"
#include "core/text.hpp"
#include "core/word.hpp"
#include "runner/markup.hpp"
#include "runner/renderings.hpp"
#include "runner/report_phrases.hpp"

namespace kernlaw {
namespace {

constexpr Index window_size = 8;
constexpr std::size_t most_input_grids = 8;

/// The rows or the columns that a grid shows.
struct Window {
  Index begin;
  Index end;

  Window(Index centre, Index extent)
      : begin(std::min(centre - std::min(centre, window_size / 2), extent - std::min(extent, window_size))),
        end(std::min(begin + window_size, extent)) {}
};

/// The coordinates that the cells of a row share.
std::string row_label(Index position, const Shape& shape) {
  Shape at = coordinates(position, shape);
  at.erase(at.size() - 1);
  return show(at);
}

std::string cell_html(Word word, std::string_view mark) {
  const std::string value = word == poison_word ? "poison" : decimal(word);
  if (mark.empty()) return fmt::format(R"(<td title="{}">{})", hex(word), value);
  return fmt::format(R"(<td class="{}">{} {}<small>{}</small>)", mark, mark == "wrong" ? "✗" : "✓", value,
                     hex(word));
}

/// The last axis runs across and all the others down. The cells of `marked` get the class `mark`.
std::string grid(std::string_view name, const Tensor& tensor, Index centre,
                 std::span<const Index> marked = {}, std::string_view mark = {}) {
  const Shape& shape = tensor.shape;
  const Index total = tensor.cells.size();
  if (total == 0) return "";
  const Index width = shape.empty() ? 1 : shape.back();
  const Window rows(centre / width, total / width);
  const Window columns(centre % width, width);
  const Index shown = (rows.end - rows.begin) * (columns.end - columns.begin);
  const bool labels_rows = shape.size() > 1;

  std::string html = fmt::format(
      R"(<figure><figcaption><b>{}</b> shape {}{}</figcaption><div class="scroll"><table class="grid">)",
      escaped(name), show(shape), shown < total ? fmt::format(", {} of {} cells shown", shown, total) : "");
  if (!shape.empty()) {
    html += labels_rows ? "<tr><th>" : "<tr>";
    for (Index column = columns.begin; column < columns.end; ++column) html += fmt::format("<th>{}", column);
  }
  for (Index row = rows.begin; row < rows.end; ++row) {
    html += labels_rows ? "<tr><th>" + row_label(row * width, shape) : "<tr>";
    for (Index position = row * width + columns.begin; position < row * width + columns.end; ++position)
      html += cell_html(tensor.cells[position], std::ranges::binary_search(marked, position) ? mark : "");
  }
  return html + "</table></div></figure>\n";
}

std::vector<std::pair<std::string, const Tensor*>> named_tensors(const Call& call) {
  std::vector<std::pair<std::string, const Tensor*>> tensors;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (const auto* tensor = std::get_if<Tensor>(&call.arguments[i]))
      tensors.emplace_back(call.operation->parameters[i].name, tensor);
    const auto* tape = std::get_if<Tape>(&call.arguments[i]);
    for (std::size_t id = 0; tape != nullptr && id < tape->size(); ++id) {
      const Entry& entry = (*tape)[id];
      tensors.emplace_back(fmt::format("tape[{}].value", id), &entry.value);
      if (entry.grad) tensors.emplace_back(fmt::format("tape[{}].grad", id), &*entry.grad);
    }
  }
  return tensors;
}

std::string input_grids(const Call& call, const std::optional<Mismatch>& mismatch) {
  const auto tensors = named_tensors(call);
  std::string html;
  for (const auto& [name, tensor] : std::span(tensors).first(std::min(tensors.size(), most_input_grids))) {
    const bool lines_up = mismatch && mismatch->actual.shape == tensor->shape;
    html += grid(name, *tensor, lines_up ? mismatch->wrong.front() : 0);
  }
  if (tensors.size() > most_input_grids)
    html += fmt::format("<p>and {} more in the case file</p>", tensors.size() - most_input_grids);
  return html;
}

std::string result_grids(const Mismatch& mismatch) {
  const Index first = mismatch.wrong.front();
  return grid(mismatch.tensor + " is", mismatch.actual, first, mismatch.wrong, "wrong") +
         grid("and should be", mismatch.expected, first, mismatch.wrong, "right");
}

std::string grids_term(std::string_view term, const std::string& grids) {
  return grids.empty() ? "" : html_term(term, R"(<div class="grids">)" + grids + "</div>");
}

std::string preformatted(std::string_view text) { return "<pre>" + escaped(text) + "</pre>"; }

}  // namespace

std::string html_term(std::string_view term, std::string_view html) {
  return html.empty() ? "" : fmt::format("<dt>{}<dd>{}", escaped(term), html);
}

std::string failure_html(const Report& report, const LawResult& result) {
  const Counterexample& example = *result.counterexample;
  const Failure& failure = example.failure;
  std::string html = fmt::format(R"(<section class="failure"><h4>{} on {}: {}</h4><dl>)",
                                 name_of(failure.kind), escaped(result.subject), explanation_of(example));
  html += html_term("Wrong", preformatted(failure.message));
  if (!result.repeats)
    html +=
        html_term("Flaky", "It did not fail again in a fresh process, so this is the case as first seen.");
  if (failure.mismatch) {
    html += html_term("Where", escaped(where_wrong(*failure.mismatch)));
    html += html_term("Freedoms", escaped(failure.mismatch->permitted));
    html += grids_term("Result", result_grids(*failure.mismatch));
  }
  if (!example.before.empty())
    html +=
        html_term("Before", counted(example.before.size(), "earlier call") + ", which the case file lists");
  html += html_term("Input", preformatted(show(example.input)));
  if (failure.call && *failure.call != example.input)
    html += html_term("Call", preformatted(show(*failure.call)));
  html += grids_term("Operands", input_grids(failure.call ? *failure.call : example.input, failure.mismatch));
  html += html_term("In common", escaped(join(example.classes, ", ")));
  html += html_term("Replay",
                    R"(<pre class="command">)" + escaped(replay_command_for(report, result)) + "</pre>");
  return html + "</dl></section>\n";
}

}  // namespace kernlaw
