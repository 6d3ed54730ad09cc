#include "laws/engine/law.hpp"

#include <fmt/format.h>

#include "core/signature.hpp"

namespace kernlaw {

bool is_cells_law(const Law& law) {
  return law.cases.operation != nullptr && law.name == std::string(law.cases.operation->name) + "_cells";
}

bool is_accuracy_law(const Law& law) {
  return law.cases.operation != nullptr && law.name == std::string(law.cases.operation->name) + "_accuracy";
}

bool applies_to(const Operation& operation, Element dtype) {
  if (dtype == default_dtype) return true;
  if (operation.inner) return false;
  // A formula that gives every tensor its type is the same in every run.
  const Signature& signature = signature_of(operation);
  const auto has_own_type = [](const Operand& output) { return output.element.has_value(); };
  const bool is_typed = signature.formula && std::ranges::all_of(signature.outputs, has_own_type);
  return (signature.takes_tensors() || is_typed) && takes_dtype(operation, dtype);
}

bool applies_to(const Law& law, const Route& route, Element dtype) {
  if (dtype == default_dtype || law.supplied_cases) return true;
  const auto applies = [dtype](const Operation* operation) { return applies_to(*operation, dtype); };
  return !law.needs_float32 && !route.uses.empty() && std::ranges::all_of(route.uses, applies);
}

bool applies_to(const Law& law, Element dtype) {
  return std::ranges::any_of(law.routes, [&](const Route& route) { return applies_to(law, route, dtype); });
}

std::string label_of(const Law& law, Element dtype) {
  return dtype != default_dtype ? fmt::format("{}[{}]", law.name, name_of(dtype)) : law.name;
}

}  // namespace kernlaw
