#include <fmt/format.h>

#include "core/text.hpp"
#include "runner/report/figures.hpp"
#include "runner/report/markup.hpp"
#include "runner/report/renderings.hpp"

namespace kernlaw {
namespace {

/// The rows and columns around one cell. With a mismatch, its wrong cells are marked and corrected.
std::string grid(std::string_view name, const Tensor& tensor, Index focus, const Mismatch* mismatch) {
  constexpr Index most_rows = 8;
  constexpr Index most_columns = 12;
  if (tensor.cells.empty()) return {};
  const Index columns = tensor.shape.empty() ? 1 : tensor.shape.back();
  const Index rows = tensor.cells.size() / columns;
  const auto window = [](Index centre, Index extent, Index size) {
    const Index first = std::min(centre - std::min(centre, size / 2), extent - std::min(extent, size));
    return std::pair(first, std::min(extent, first + size));
  };
  const auto [top, bottom] = window(focus / columns, rows, most_rows);
  const auto [left, right] = window(focus % columns, columns, most_columns);
  std::string html =
      fmt::format("<div class=scroll><table class=grid><caption>{} {}{}</caption><tr><th>", escaped(name),
                  show(tensor.shape), rows > most_rows || columns > most_columns ? ", in part" : "");
  for (Index column = left; column < right; ++column) html += fmt::format("<th>{}", column);
  for (Index row = top; row < bottom; ++row) {
    Shape at = coordinates(row * columns, tensor.shape);
    if (!at.empty()) at.erase(at.size() - 1);
    html += "<tr><th>" + (at.empty() ? "" : show(at));
    for (Index position = row * columns + left; position < row * columns + right; ++position) {
      const Word word = tensor.cells[position];
      if (mismatch == nullptr || !std::ranges::binary_search(mismatch->wrong, position)) {
        html += fmt::format("<td title={}>{}", hex(word), decimal(word));
      } else {
        html += fmt::format("<td class=wrong>&#10007; {}<br>right: {}",
                            word == poison_word ? "unwritten" : show_word(word, mismatch->actual.element),
                            show_word(mismatch->expected.cells[position], mismatch->expected.element));
      }
    }
  }
  return html + "</table></div>";
}

}  // namespace

std::string failure_html(const Report& report, const LawResult& result) {
  const Failure& failure = result.counterexample->failure;
  const Call& call = failure.call ? *failure.call : result.counterexample->input;
  std::string html = "<pre>" + escaped(failure_text(report, result)) + "</pre>";
  const Mismatch* mismatch = failure.mismatch ? &*failure.mismatch : nullptr;
  if (mismatch != nullptr && is_too_large_to_list(mismatch->actual.shape)) html += wrong_map_html(*mismatch);
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    const auto* tensor = std::get_if<Tensor>(&call.arguments[i]);
    if (tensor == nullptr) continue;
    const bool lines_up = mismatch != nullptr && mismatch->actual.shape == tensor->shape;
    html += grid(call.operation->parameters[i].name, *tensor, lines_up ? mismatch->shown() : 0, nullptr);
  }
  return mismatch == nullptr
             ? html
             : html + grid("the answer: " + mismatch->tensor, mismatch->actual, mismatch->shown(), mismatch);
}

}  // namespace kernlaw
