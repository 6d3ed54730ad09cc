#include "core/tensor_names.hpp"

#include <fmt/format.h>

namespace kernlaw {

std::vector<std::string> tensor_names(const Call& call) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (std::holds_alternative<Tensor>(call.arguments[i]))
      names.emplace_back(call.operation->parameters[i].name);
    const auto* tape = std::get_if<Tape>(&call.arguments[i]);
    for (std::size_t id = 0; tape != nullptr && id < tape->size(); ++id) {
      names.push_back(fmt::format("tape[{}].value", id));
      if ((*tape)[id].grad) names.push_back(fmt::format("tape[{}].grad", id));
      names.insert(names.end(), (*tape)[id].saved.size(), fmt::format("tape[{}].saved", id));
    }
  }
  return names;
}

}  // namespace kernlaw
