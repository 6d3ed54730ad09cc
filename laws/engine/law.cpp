#include "laws/engine/law.hpp"

#include <fmt/format.h>

namespace kernlaw {

bool is_cells_law(const Law& law) {
  return law.cases.operation != nullptr && law.name == std::string(law.cases.operation->name) + "_cells";
}

bool applies_to(const Operation& operation, Element element) {
  return !is_half(element) || (!operation.inner && signature_of(operation).takes_tensors());
}

bool applies_to(const Law& law, const Route& route, Element element) {
  if (!is_half(element) || law.supplied_cases) return true;
  const auto applies = [element](const Operation* operation) { return applies_to(*operation, element); };
  return !law.needs_float32 && !route.uses.empty() && std::ranges::all_of(route.uses, applies);
}

bool applies_to(const Law& law, Element element) {
  return std::ranges::any_of(law.routes, [&](const Route& route) { return applies_to(law, route, element); });
}

std::string label_of(const Law& law, Element element) {
  return is_half(element) ? fmt::format("{}[{}]", law.name, name_of(element)) : law.name;
}

}  // namespace kernlaw
