#include "core/text.hpp"

#include <fmt/format.h>

#include <cctype>
#include <numeric>

#include "core/layout.hpp"

namespace kernlaw {
namespace {

constexpr std::array<std::string_view, 11> refusal_names{
    "unnamed",         "axis-out-of-bounds", "step-not-positive", "out-of-range", "incompatible-broadcast",
    "shape-mismatch",  "not-a-permutation",  "unknown-node",      "not-leaf",     "invalid-learning-rate",
    "invalid-argument"};

/// Counts each letter that is added, dropped, replaced or swapped with its neighbour, and ignores case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  const auto same = [&](std::size_t i, std::size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) ==
           std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector<std::vector<std::size_t>> edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  std::iota(edits[0].begin(), edits[0].end(), std::size_t{0});
  for (std::size_t i = 1; i <= a.size(); ++i) {
    edits[i][0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      edits[i][j] =
          std::min({edits[i - 1][j - 1] + (same(i, j) ? 0 : 1), edits[i - 1][j] + 1, edits[i][j - 1] + 1});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j))
        edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
    }
  }
  return edits.back().back();
}

/// Whether the name is the candidate with a slip or a few, or cut short.
bool is_near(std::string_view name, std::string_view candidate, std::size_t distance) {
  const std::size_t longer = std::max(name.size(), candidate.size());
  const std::size_t most_slips = longer < 3 ? 0 : std::clamp<std::size_t>(longer / 4, 1, 4);
  return distance <= most_slips || (name.size() >= 3 && candidate.starts_with(name));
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
  const std::string* nearest = nullptr;
  std::size_t least = SIZE_MAX;
  for (const std::string& candidate : known) {
    const std::size_t distance = edit_distance(start, candidate);
    if (distance >= least || !is_near(start, candidate, distance)) continue;
    nearest = &candidate;
    least = distance;
  }
  if (nearest != nullptr) return fmt::format("{}; did you mean '{}'?", message, *nearest);
  constexpr std::size_t most_listed = 40;
  if (known.empty() || known.size() > most_listed) return message;
  return fmt::format("{}; the choices are {}", message, join(known, ", "));
}

}  // namespace kernlaw
