#include "runner/cli/option_values.hpp"

#include <fmt/format.h>

#include <charconv>
#include <random>

#include "core/advice.hpp"

namespace kernlaw {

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

}  // namespace kernlaw
