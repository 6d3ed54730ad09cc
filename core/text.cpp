#include "core/text.hpp"

#include <fmt/format.h>

#include <numeric>

#include "core/layout.hpp"

namespace kernlaw {
namespace {

constexpr std::array<std::string_view, 11> refusal_names{
    "unnamed",         "axis-out-of-bounds", "step-not-positive", "out-of-range", "incompatible-broadcast",
    "shape-mismatch",  "not-a-permutation",  "unknown-node",      "not-leaf",     "invalid-learning-rate",
    "invalid-argument"};

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

struct ValueText {
  std::string operator()(Index index) const { return std::to_string(index); }
  std::string operator()(Scalar scalar) const { return show_word(scalar.word); }
  std::string operator()(const Shape& shape) const { return show(shape); }
  std::string operator()(const Ids& ids) const { return fmt::format("[{}]", fmt::join(ids, ", ")); }
  std::string operator()(const Natural& number) const { return number.get_str(); }
  std::string operator()(const Rational& number) const { return number.get_str(); }
  std::string operator()(const Tensor& tensor) const { return show(tensor); }
  std::string operator()(const Tape& tape) const {
    std::string text = fmt::format("{} {}", tape.size(), tape.size() == 1 ? "entry" : "entries");
    for (std::size_t id = 0; id < tape.size(); ++id) {
      const Entry& entry = tape[id];
      text += fmt::format("\n    {}: {}\n       value = {}\n       grad = {}", id,
                          entry.operands.empty() ? "leaf" : "operands " + (*this)(entry.operands),
                          show(entry.value), entry.grad ? show(*entry.grad) : "none");
    }
    return text;
  }
};

}  // namespace

std::string_view name_of(Refusal refusal) { return refusal_names.at(static_cast<std::size_t>(refusal)); }

std::optional<Refusal> refusal_named(std::string_view name) {
  const auto* found = std::ranges::find(refusal_names, name);
  if (found == refusal_names.end()) return std::nullopt;
  return static_cast<Refusal>(found - refusal_names.begin());
}

std::string hex(Word word) { return fmt::format("0x{:08x}", word); }
std::string decimal(Word word) { return fmt::format("{}", float_of(word)); }
std::string show_word(Word word) { return fmt::format("{} ({})", decimal(word), hex(word)); }
std::string show(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string show(const Tensor& tensor) {
  constexpr std::size_t most_shown = 16;
  std::string text = "shape " + show(tensor.shape);
  if (tensor.layout.same_as_previous) return text + ", the same view as the tensor before it";
  const Placement placed = placement(tensor);
  if ((layout_traits(tensor) & ~offset_layout) != 0) {
    text += fmt::format(", strides [{}]", fmt::join(placed.strides, ", "));
  }
  if (placed.origin != 0) text += fmt::format(", offset {}", placed.origin);
  std::vector<std::string> cells;
  for (std::size_t i = 0; i < std::min(tensor.cells.size(), most_shown); ++i) {
    const Word word = tensor.cells[i];
    cells.push_back(tensor.cells.size() <= 4 ? show_word(word) : decimal(word));
  }
  if (tensor.cells.size() > most_shown) cells.push_back(fmt::format("... {} in all", tensor.cells.size()));
  return fmt::format("{}: {{{}}}", text, join(cells, ", "));
}

std::string show(const Call& call) {
  std::string text(call.operation->name);
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    text += fmt::format("\n  {} = {}", call.operation->parameters[i].name,
                        std::visit(ValueText{}, call.arguments[i]));
  }
  return text;
}

std::vector<std::string> describe(const Limits& limits) {
  const Limits none;
  std::vector<std::string> phrases;
  std::vector<std::string> layouts{"contiguous"};
  std::vector<std::string> ranks;
  for (unsigned bit = 0; bit <= max_rank; ++bit) {
    if (bit < layout_names.size() && (limits.layouts >> bit & 1U) != 0)
      layouts.emplace_back(layout_names[bit]);
    if ((limits.ranks >> bit & 1U) != 0) ranks.push_back(std::to_string(bit));
  }
  if (limits.layouts != none.layouts) phrases.push_back("layouts: " + join(layouts, ", "));
  if (limits.ranks != none.ranks) phrases.push_back("ranks: " + join(ranks, ", "));
  if (limits.alignment != none.alignment)
    phrases.push_back(fmt::format("aligned to {} bytes", limits.alignment));
  if (limits.min_extent != none.min_extent)
    phrases.push_back(fmt::format("extents from {}", limits.min_extent));
  if (limits.max_extent != none.max_extent)
    phrases.push_back(fmt::format("extents up to {}", limits.max_extent));
  for (const Multiple& multiple : limits.multiples) {
    phrases.push_back(fmt::format(
        "{}{} a multiple of {}", multiple.axis ? fmt::format("axis {}", *multiple.axis) : "every extent",
        multiple.argument.empty() ? "" : " of " + multiple.argument, multiple.factor));
  }
  if (limits.same_shape) phrases.emplace_back("operands of one shape");
  if (!limits.validates) phrases.emplace_back("valid calls only");
  return phrases;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string unknown_name(std::string_view what, std::string_view name,
                         const std::vector<std::string>& known) {
  const std::string_view start = name.substr(0, 100);
  std::string message = fmt::format("unknown {} '{}'", what, start);
  const auto nearest = std::ranges::min_element(
      known, {}, [&](const std::string& candidate) { return edit_distance(start, candidate); });
  return nearest == known.end() ? message : fmt::format("{}; did you mean '{}'?", message, *nearest);
}

}  // namespace kernlaw
