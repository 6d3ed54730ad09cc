#include "oracle/judge/freedoms.hpp"

#include "core/text.hpp"

namespace kernlaw {

std::vector<std::string> names_of(Freedoms freedoms) {
  std::vector<std::string> names;
  for (std::size_t bit = 0; bit < freedom_names.size(); ++bit) {
    if ((freedoms >> bit & 1U) != 0) names.emplace_back(freedom_names[bit]);
  }
  return names;
}

Freedoms freedoms_named(const std::vector<std::string>& names) {
  std::vector<std::string> known = names_of(all_freedoms);
  known.emplace_back("common");
  Freedoms freedoms = freedom::none;
  for (const std::string& name : names) {
    if (name == "none") continue;
    const auto found = std::ranges::find(known, name);
    if (found == known.end()) throw InputError(unknown_name("freedom", name, known));
    freedoms |= name == "common" ? freedom::common : 1U << (found - known.begin());
  }
  return freedoms;
}

}  // namespace kernlaw
