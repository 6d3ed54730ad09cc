// Subjects that are right wherever they answer, and answer too little to deserve a pass.
#pragma once

#include <memory>

#include "kernlaw/call.hpp"

namespace kernlaw {

struct Dodger {
  std::string name;
  std::string says;
  const Operation* operation = nullptr;
  /// Its reply in place of the right one, if it has one, given the number of calls that came before.
  std::function<std::optional<Reply>(const Invocation& call, Index earlier_calls)> evasion;
  Limits limits{};
};

const std::vector<Dodger>& all_dodgers();

/// It offers that operation alone, in this process.
std::unique_ptr<KernelSubject> subject_with(const Dodger& dodger);

}  // namespace kernlaw
