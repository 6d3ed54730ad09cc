#include "core/advice.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kernlaw {
namespace {

std::string (*front_ends_wording)(const Advice&) = as_flag;

}  // namespace

std::string as_flag(const Advice& advice) {
  const bool shows_value = !advice.value.empty() && advice.value != "true";
  return fmt::format("--{}{}", advice.option, shows_value ? " " + advice.value : "");
}

std::string as_keyword(const Advice& advice) {
  const auto& [option, value] = advice;
  std::string keyword(option == "axis" ? "axes" : option == "shape" ? "shapes" : option);
  std::ranges::replace(keyword, '-', '_');
  if (value.empty()) return keyword;
  if (value == "true") return keyword + "=True";
  const bool is_number = value.find_first_not_of("0123456789") == std::string::npos;
  return is_number ? keyword + "=" + value : fmt::format("{}=\"{}\"", keyword, value);
}

void word_advice_with(std::string (*wording)(const Advice&)) { front_ends_wording = wording; }

std::string advise(std::string_view option, std::string value) {
  return front_ends_wording({option, std::move(value)});
}

}  // namespace kernlaw
