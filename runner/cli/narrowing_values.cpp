#include "runner/cli/narrowing_values.hpp"

#include <fmt/format.h>

#include "core/limits.hpp"
#include "core/operations.hpp"
#include "runner/cli/argument_numbers.hpp"
#include "runner/cli/argument_values.hpp"
#include "runner/cli/option_values.hpp"

namespace kernlaw {
namespace {

std::string without_spaces_around(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  return std::string(text.substr(0, text.find_last_not_of(" \t") + 1));
}

/// A place has one spelling, so that "-01" is "-1" to all that follows.
std::string axis_name(const std::string& text) {
  const std::optional<int> place = place_of(text);
  return place ? std::to_string(*place) : text;
}

Index parse_extent(std::string_view text) {
  return parse_count("an extent", without_spaces_around(text), 0, max_index);
}

}  // namespace

Assignment parse_assignment(std::string_view text, std::string_view form) {
  const std::size_t equals = text.find('=');
  Assignment assignment{without_spaces_around(text.substr(0, equals)), ""};
  if (equals != std::string_view::npos) assignment.value = without_spaces_around(text.substr(equals + 1));
  if (assignment.name.empty() || assignment.value.empty())
    throw InputError(fmt::format("{} is not of the form {}", excerpt(text), form));
  return assignment;
}

AxisLimit parse_axis_limit(std::string_view text) {
  const auto [name, value] = parse_assignment(text, "n=128, n=16..4096 or n=16..4096/16");
  AxisLimit limit{axis_name(name)};
  const std::size_t slash = value.find('/');
  if (slash != std::string::npos)
    limit.multiple_of = parse_count("a factor", without_spaces_around(value.substr(slash + 1)), 1, max_cells);
  const std::string ends = value.substr(0, slash);
  const std::size_t dots = ends.find("..");
  limit.min = parse_extent(ends.substr(0, dots));
  limit.max = dots == std::string::npos ? limit.min : parse_extent(ends.substr(dots + 2));
  if (limit.min > limit.max) throw InputError("the range is empty, since it ends before it starts");
  if (ExtentRange{}.narrowed(limit.min, limit.max, limit.multiple_of).empty())
    throw InputError(fmt::format("the range is empty, since it has no multiple of {}", limit.multiple_of));
  return limit;
}

std::map<std::string, Index> parse_extents(std::string_view text) {
  std::map<std::string, Index> extents;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t comma = std::min(text.find(',', start), text.size());
    const auto [name, value] = parse_assignment(text.substr(start, comma - start), "AXIS=EXTENT");
    const Index extent = parse_extent(value);
    const Index first = extents.try_emplace(axis_name(name), extent).first->second;
    if (first != extent) throw InputError(fmt::format("{} is both {} and {}", name, first, extent));
    start = comma + 1;
  }
  return extents;
}

FixedArgument parse_fixed(const Operation& operation, const Parameter& parameter, const std::string& text) {
  const std::string name(parameter.name);
  if (parameter.kind != Kind::axis) return {name, parse_value(operation, parameter, text)};
  const std::optional<int> place = place_of(text);
  if (!place || !axis_at(*place, max_rank))
    throw InputError(fmt::format("{} is an axis, from -{} to {}", name, max_rank, max_rank - 1));
  return {name, static_cast<Index>(std::abs(*place)), *place < 0};
}

}  // namespace kernlaw
