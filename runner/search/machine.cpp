#include "runner/search/machine.hpp"

#include <fstream>
#include <sstream>

#include "core/text.hpp"
#include "runner/search/workers.hpp"

namespace kernlaw {

std::map<std::string, std::string> describe_machine() {
  constexpr std::array<std::string_view, 9> prefixes{"sse", "ssse",  "avx", "fma", "f16c",
                                                     "amx", "asimd", "sve", "bf16"};
  std::map<std::string, std::string> machine{{"cores", std::to_string(default_jobs())}};
  std::ifstream processors("/proc/cpuinfo");
  for (std::string line; std::getline(processors, line) && !line.empty();) {
    const std::string value = line.substr(std::min(line.size(), line.find(':') + 2));
    if (line.starts_with("model name")) machine["cpu"] = value;
    if (!line.starts_with("flags") && !line.starts_with("Features")) continue;
    std::vector<std::string> features;
    std::istringstream words(value);
    for (std::string word; words >> word;) {
      if (std::ranges::any_of(prefixes, [&](std::string_view prefix) { return word.starts_with(prefix); }))
        features.push_back(word);
    }
    machine["features"] = join(features, " ");
  }
  return machine;
}

}  // namespace kernlaw
