// An option that a message tells its reader about. The message holds it as data, and the front end words it.
#pragma once

#include <string>
#include <string_view>

namespace kernlaw {

struct Advice {
  /// As in the settings file, such as "max-cells".
  std::string_view option;
  /// What to give it, if the message says. "true" turns a flag on.
  std::string value{};
};

/// As the command takes it: "--max-cells", "--allow gpu", "--fence".
std::string as_flag(const Advice& advice);
/// As the Python package takes it: "max_cells", "allow=\"gpu\"", "fence=True".
std::string as_keyword(const Advice& advice);

/// A process serves one front end, which is the command unless it says otherwise before any work starts.
void word_advice_with(std::string (*wording)(const Advice&));
/// In the words of that front end.
std::string advise(std::string_view option, std::string value = "");

}  // namespace kernlaw
