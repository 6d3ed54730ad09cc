#include "oracle/freedoms.hpp"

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
  known.insert(known.end(), {"common", "gpu"});
  Freedoms freedoms = freedom::none;
  for (const std::string& name : names) {
    if (name == "none") continue;
    const auto found = std::ranges::find(known, name);
    if (found == known.end()) throw InputError(unknown_name("freedom", name, known));
    const std::size_t place = found - known.begin();
    if (place < freedom_names.size()) freedoms |= 1U << place;
    if (name == "common") freedoms |= freedom::common;
    if (name == "gpu") freedoms |= freedom::gpu;
  }
  return freedoms;
}

std::string allow_text(Freedoms freedoms, std::string_view separator) {
  if ((freedoms & freedom::gpu) != freedom::gpu) return join(names_of(freedoms), separator);
  std::vector<std::string> names = names_of(freedoms & ~freedom::gpu);
  names.insert(names.begin(), "gpu");
  return join(names, separator);
}

std::string warning_about(Freedoms freedoms) {
  std::vector<std::string> costs;
  if ((freedoms & freedom::tf32) != 0) costs.emplace_back("tf32 keeps 11 of an operand's 24 bits");
  if ((freedoms & freedom::half_steps) != 0) costs.emplace_back("half-steps rounds to 16 bits between steps");
  if ((freedoms & freedom::half_sums) != 0)
    costs.emplace_back("half-sums lets a long sum lose whole terms, and hides faults that do so");
  if ((freedoms & freedom::half_overflow) != 0)
    costs.emplace_back("half-overflow lets a step past 65,504 spoil a result that float16 can hold");
  if ((freedoms & freedom::half_flush) != 0)
    costs.emplace_back("half-flush drops each product with a float16 factor under 6.1e-5");
  if ((freedoms & freedom::approx_tanh) != 0)
    costs.emplace_back("approx-tanh keeps 11 bits of a tanh, and none of a sigmoid or a GELU far below 0");
  if ((freedoms & freedom::fp8_sums) != 0)
    costs.emplace_back("fp8-sums keeps 14 bits of a whole sum of 8-bit products, so a long one loses terms");
  if (costs.empty()) return "";
  return "Warning: this loses accuracy, so allow it only if that is meant: " + join(costs, "; ") +
         ". If the kernel does no such thing, it has another fault that costs as much.";
}

}  // namespace kernlaw
