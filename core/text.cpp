#include "core/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cctype>
#include <map>
#include <numeric>

#include "core/layout.hpp"
#include "core/limits.hpp"
#include "core/tensor_names.hpp"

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

constexpr std::size_t most_shown = 16;

/// The commonest word among evenly spread cells, which are all of them unless the tensor is large.
Word common_word(const Tensor& tensor) {
  constexpr std::size_t sample = 4096;
  std::map<Word, std::size_t> counts;
  // An odd step does not keep to one column of rows whose length is a power of two.
  for (std::size_t i = 0; i < tensor.cells.size(); i += (tensor.cells.size() / sample) | 1U)
    ++counts[tensor.cells[i]];
  return std::ranges::max_element(counts, {}, [](const auto& item) { return item.second; })->first;
}

/// The runs of cells that differ from the common word, by position, and then that word. Nothing if the cells
/// have too little in common for that to say more than the first few would.
std::optional<std::string> exceptional_cells(const Tensor& tensor) {
  const auto& cells = tensor.cells;
  const Word common = common_word(tensor);
  const auto place = [&](std::size_t i) { return show(coordinates(i, tensor.shape)); };
  std::vector<std::string> parts;
  std::size_t commons = 0;
  std::size_t unlisted = 0;
  for (std::size_t first = 0, end = 0; first < cells.size(); first = end) {
    while (end < cells.size() && cells[end] == cells[first]) ++end;
    if (cells[first] == common) {
      commons += end - first;
    } else if (parts.size() == most_shown) {
      unlisted += end - first;
    } else {
      parts.push_back(fmt::format("{}{} = {}", place(first), end - first > 1 ? " to " + place(end - 1) : "",
                                  decimal(cells[first])));
    }
  }
  if (commons == cells.size()) return fmt::format("{} in all {} cells", decimal(common), commons);
  if (commons == 1 || (unlisted > 0 && 2 * commons < cells.size())) return std::nullopt;
  if (unlisted > 0) parts.push_back(fmt::format("... {} more", unlisted));
  return fmt::format("{}, and {} in the other {}", join(parts, ", "), decimal(common), commons);
}

struct ValueText {
  std::string operator()(Index index) const { return std::to_string(index); }
  std::string operator()(Scalar scalar) const {
    return scalar.given ? fmt::format("{}", *scalar.given) : show_word(scalar.word);
  }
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

std::string axis_phrase(const AxisLimit& limit) {
  const std::string name = (place_of(limit.axis) ? "axis " : "") + limit.axis;
  if (limit.min == limit.max) return fmt::format("{} = {}", name, limit.min);
  return fmt::format("{} from {}{}{}", name, limit.min,
                     limit.max == max_index ? "" : fmt::format(" to {}", limit.max),
                     limit.multiple_of == 1 ? "" : fmt::format(" in multiples of {}", limit.multiple_of));
}

}  // namespace

std::string_view name_of(Refusal refusal) { return refusal_names.at(static_cast<std::size_t>(refusal)); }

std::string hex(Word word, Element dtype) {
  if (is_integer(dtype) && !is_pair(dtype))
    return fmt::format("{:.0f}", float_of(word == poison_word ? sentinels_of(dtype).poison : word) + 0.0F);
  return fmt::format("0x{:0{}x}", bits_from_word(word, dtype), 2 * dtype_of(dtype).bytes);
}
std::string decimal(Word word) { return fmt::format("{}", float_of(word)); }
std::string show_word(Word word, Element dtype) {
  if (is_pair(dtype)) {
    const auto [first, second] = halves_of_pair(word);
    return fmt::format("{} and {} ({})", decimal(first), decimal(second), hex(word, dtype));
  }
  if (is_integer(dtype)) return hex(word, dtype);
  return fmt::format("{} ({})", decimal(word), hex(word, dtype));
}
std::string show(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::string show(const Tensor& tensor) {
  std::string text = "shape " + show(tensor.shape);
  if (tensor.element != default_dtype) text = fmt::format("{}, {}", name_of(tensor.element), text);
  if (tensor.layout.same_as_previous) return text + ", the same view as the tensor before it";
  const Placement placed = placement(tensor);
  if ((layout_traits(tensor) & ~offset_layout) != 0) {
    text += fmt::format(", strides [{}]", fmt::join(placed.strides, ", "));
  }
  if (placed.origin != 0) text += fmt::format(", offset {}", placed.origin);
  if (tensor.cells.size() > most_shown) {
    if (const auto exceptional = exceptional_cells(tensor))
      return fmt::format("{}: {{{}}}", text, *exceptional);
  }
  std::vector<std::string> cells;
  for (std::size_t i = 0; i < std::min(tensor.cells.size(), most_shown); ++i) {
    const Word word = tensor.cells[i];
    cells.push_back(tensor.cells.size() <= 4 ? show_word(word, tensor.element) : decimal(word));
  }
  if (tensor.cells.size() > most_shown) cells.push_back(fmt::format("... {} in all", tensor.cells.size()));
  return fmt::format("{}: {{{}}}", text, join(cells, ", "));
}

namespace {

std::string overlap_in_words(const Call& call, std::size_t i) {
  const Layout& layout = std::get<Tensor>(call.arguments[i]).layout;
  const std::string previous = label_of(*call.operation, call.operation->parameters[i - 1].name);
  if (layout.overlap == Overlap::transposed) return fmt::format("the transposed view of {}", previous);
  return fmt::format("a view of the same memory, one position {} {} on axis {}",
                     layout.overlap == Overlap::ahead ? "ahead of" : "behind", previous, layout.shifted_axis);
}

/// A result's extents are not part of its call, so this gives the recipe and not the strides.
std::string result_layout_in_words(const Layout& from_last) {
  std::vector<std::string> phrases;
  std::size_t ordered = 0;
  for (std::size_t back = 0; back < max_rank; ++back) {
    const AxisLayout& along = from_last.axes[back];
    if (along.depth != 0) ordered = std::min(back + 2, max_rank);
    if (along.step != 1) phrases.push_back(fmt::format("step {} on axis -{}", along.step, back + 1));
    if (along.gap != 0) phrases.push_back(fmt::format("a gap of {} after axis -{}", along.gap, back + 1));
    if (along.pitch_log2 != 0)
      phrases.push_back(fmt::format("a pitch of 2^{} on axis -{}", along.pitch_log2, back + 1));
  }
  std::vector<int> axes;
  for (std::size_t back = ordered; back > 0; --back) axes.push_back(-static_cast<int>(back));
  std::ranges::stable_sort(axes, {}, [&](int axis) { return from_last.axes[-axis - 1].depth; });
  if (!std::ranges::is_sorted(axes))
    phrases.push_back(fmt::format("axes in the order [{}] in memory", fmt::join(axes, ", ")));
  if (from_last.offset != 0) phrases.push_back(fmt::format("offset {}", from_last.offset));
  return join(phrases, ", ");
}

std::string argument_text(const Call& call, std::size_t i) {
  const auto* choice = std::get_if<Index>(&call.arguments[i]);
  if (choice != nullptr && is_formula(*call.operation)) {
    const std::vector<std::string>& choices = signature_of(*call.operation).parameters[i].choices;
    if (*choice < choices.size()) return choices[*choice];
  }
  return std::visit(ValueText{}, call.arguments[i]);
}

std::string fence_in_words(const Call& call, const Fence& fence) {
  std::vector<std::string> names = tensor_names(call);
  names.insert(names.end(), call.operation->results.begin(), call.operation->results.end());
  if (fence.tensor >= names.size()) return "";
  return fmt::format("\n  {} lies just {} an unmapped page", label_of(*call.operation, names[fence.tensor]),
                     fence.after ? "before" : "after");
}

}  // namespace

std::string show(const Call& call) {
  std::string text(call.operation->name);
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    text += fmt::format("\n  {} = {}", label_of(*call.operation, call.operation->parameters[i].name),
                        argument_text(call, i));
    if (overlaps_previous(call, i)) text += ", " + overlap_in_words(call, i);
  }
  const Arrangement& arrangement = call.arrangement;
  for (std::size_t i = 0; i < std::min(arrangement.results.size(), call.operation->results.size()); ++i) {
    const std::string words = result_layout_in_words(arrangement.results[i]);
    if (!words.empty()) text += fmt::format("\n  {} has {}", call.operation->results[i], words);
  }
  if (const std::optional<Reuse>& reuse = arrangement.reuse;
      reuse && reuse->result < call.operation->results.size() && can_be_reused(call, reuse->argument)) {
    text += fmt::format("\n  {} lies in the buffer of {}",
                        label_of(*call.operation, call.operation->results[reuse->result]),
                        label_of(*call.operation, call.operation->parameters[reuse->argument].name));
  }
  for (const Repeat& repeat : arrangement.repeats) {
    text += fmt::format("\n  the kernel gets {} = {}: these slices, repeated in an irregular order",
                        signature_of(*call.operation).axes[repeat.axis], repeat.extent);
  }
  return arrangement.fence ? text + fence_in_words(call, *arrangement.fence) : text;
}

std::vector<std::string> describe(const Limits& limits) {
  const Limits none;
  std::vector<std::string> phrases;
  std::vector<std::string> layouts{"contiguous"};
  std::vector<std::string> out_layouts{"contiguous"};
  std::vector<std::string> ranks;
  for (unsigned bit = 0; bit <= max_rank; ++bit) {
    if (bit < layout_names.size() && (limits.layouts >> bit & 1U) != 0)
      layouts.emplace_back(layout_names[bit]);
    if (bit < layout_names.size() && (limits.out_layouts >> bit & 1U) != 0)
      out_layouts.emplace_back(layout_names[bit]);
    if ((limits.ranks >> bit & 1U) != 0) ranks.push_back(std::to_string(bit));
  }
  if (limits.layouts != none.layouts) phrases.push_back("layouts: " + join(layouts, ", "));
  if (limits.out_layouts != 0) phrases.push_back("results' layouts: " + join(out_layouts, ", "));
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
  std::ranges::transform(limits.axes, std::back_inserter(phrases), axis_phrase);
  if (limits.max_index != none.max_index)
    phrases.push_back(fmt::format("positions, steps and counts up to {}", limits.max_index));
  for (const FixedArgument& fixed : limits.fixed) {
    phrases.push_back(fmt::format("{} = {}{}", fixed.name, fixed.from_end ? "-" : "",
                                  std::visit(ValueText{}, fixed.value)));
  }
  if (limits.same_shape) phrases.emplace_back("operands of one shape");
  if (!limits.validates) phrases.emplace_back("valid calls only");
  return phrases;
}

std::string counted(Index count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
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

std::string unknown_axis(std::string_view axis, const std::vector<const Signature*>& signatures) {
  std::vector<std::string> names;
  bool has_places = false;
  for (const Signature* signature : signatures) {
    has_places = has_places || placed_operand(*signature) != nullptr;
    for (const std::string& name : signature->axes) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  const std::string message = unknown_name("axis", axis, names);
  if (!has_places) return names.empty() ? message + "; there are no axes" : message;
  return fmt::format("{}{} where the rank varies, an axis is its place in the first tensor, from -{} to {}",
                     message, message.ends_with('?') ? " Or," : ";", max_rank, max_rank - 1);
}

}  // namespace kernlaw
