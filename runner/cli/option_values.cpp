#include "runner/cli/option_values.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string.hpp>
#include <charconv>
#include <random>

#include "core/advice.hpp"
#include "core/limits.hpp"
#include "core/operations.hpp"
#include "runner/cli/argument_numbers.hpp"
#include "runner/cli/argument_values.hpp"

namespace kernlaw {
namespace {

/// An axis that is named by its place gets one spelling, so that "-01" and "-1" are the same axis.
std::string axis_name(const std::string& text) {
  const std::optional<int> place = place_of(text);
  return place ? std::to_string(*place) : text;
}

Index parse_extent(const std::string& text) {
  return parse_count("an extent", boost::trim_copy(text), 0, max_index);
}

}  // namespace

Index parse_count(std::string_view option, const std::string& text, Index least, Index most) {
  Index count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc{} || end != text.data() + text.size() || count < least || count > most) {
    throw InputError(
        fmt::format("{} takes a whole number from {} to {}, not '{}'", option, least, most, text));
  }
  return count;
}

std::chrono::milliseconds parse_duration(std::string_view option, const std::string& text) {
  static const std::map<std::string, double> units{{"", 1e3},  {"ms", 1},    {"s", 1e3},
                                                   {"m", 6e4}, {"min", 6e4}, {"h", 36e5}};
  double amount = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  const auto unit = units.find(end);
  const double milliseconds = error == std::errc{} && unit != units.end() ? amount * unit->second : 0;
  if (!(milliseconds >= 1 && milliseconds <= 1e11)) {
    throw InputError(fmt::format("{} takes a duration such as 500ms, 10s, 5m or 1h, not '{}'", option, text));
  }
  return std::chrono::milliseconds(static_cast<std::int64_t>(milliseconds));
}

Index parse_bytes(std::string_view option, const std::string& text) {
  double amount = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  const std::string_view unit = end;
  const std::size_t power =
      unit.empty() ? 0 : std::string_view("KMGT").find(static_cast<char>(std::toupper(unit[0]))) + 1;
  const bool has_unit =
      unit.empty() || (power > 0 && (unit.size() == 1 || unit.substr(1) == "B" || unit.substr(1) == "iB"));
  const double bytes =
      error == std::errc{} && has_unit ? amount * static_cast<double>(Index{1} << (10 * power)) : 0;
  if (!(bytes >= 0x1p20 && bytes <= 0x1p50))
    throw InputError(fmt::format("{} takes a size such as 512M or 4G, not '{}'", option, text));
  return static_cast<Index>(bytes);
}

std::uint64_t parse_seed(const std::string& text) {
  if (text != "random") return parse_count(advise("seed"), text, 0);
  const std::uint64_t seed = std::random_device{}();
  // At once, so that it is known even if the run never ends.
  fmt::print(stderr, "seed {}\n", seed);
  return seed;
}

Assignment parse_assignment(const std::string& text, std::string_view form) {
  const std::size_t equals = text.find('=');
  Assignment assignment{boost::trim_copy(text.substr(0, equals)), ""};
  if (equals != std::string::npos) assignment.value = boost::trim_copy(text.substr(equals + 1));
  if (assignment.name.empty() || assignment.value.empty())
    throw InputError(fmt::format("{} is not of the form {}", excerpt(text), form));
  return assignment;
}

AxisLimit parse_axis_limit(const std::string& text) {
  const auto [name, value] = parse_assignment(text, "n=128, n=16..4096 or n=16..4096/16");
  AxisLimit limit{axis_name(name)};
  const std::size_t slash = value.find('/');
  if (slash != std::string::npos)
    limit.multiple_of = parse_count("a factor", boost::trim_copy(value.substr(slash + 1)), 1, max_cells);
  const std::string ends = value.substr(0, slash);
  const std::size_t dots = ends.find("..");
  limit.min = parse_extent(ends.substr(0, dots));
  limit.max = dots == std::string::npos ? limit.min : parse_extent(ends.substr(dots + 2));
  if (limit.min > limit.max) throw InputError("the range is empty, since it ends before it starts");
  if (ExtentRange{}.narrowed(limit.min, limit.max, limit.multiple_of).empty())
    throw InputError(fmt::format("the range is empty, since it has no multiple of {}", limit.multiple_of));
  return limit;
}

std::map<std::string, Index> parse_extents(const std::string& text) {
  std::map<std::string, Index> extents;
  std::vector<std::string> assignments;
  for (const std::string& assignment : boost::split(assignments, text, boost::is_any_of(","))) {
    const auto [name, value] = parse_assignment(assignment, "AXIS=EXTENT");
    const Index extent = parse_extent(value);
    const Index first = extents.try_emplace(axis_name(name), extent).first->second;
    if (first != extent) throw InputError(fmt::format("{} is both {} and {}", name, first, extent));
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
