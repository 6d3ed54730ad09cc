// Subjects that are right wherever they answer, and answer too little to deserve a pass.
#pragma once

#include <memory>

#include "kernlaw/oracle.hpp"

namespace kernlaw {

struct Dodger {
  std::string name;
  std::string says;
  const Operation* operation = nullptr;
  /// Its reply in place of the right one, if it has one, given the number of calls that came before.
  std::function<std::optional<Reply>(const Invocation& call, Index earlier_calls)> evasion;
  Limits limits{};
  /// The types that it offers, and the options of its check.
  std::vector<Element> elements{Element::float32};
  std::vector<std::map<std::string, Index>> shapes{};
  Index max_cells = kernlaw::max_cells;
  std::optional<Index> cases{};
  Freedoms allowed = freedom::none;
};

const std::vector<Dodger>& all_dodgers();

/// It offers that operation alone, in this process.
std::unique_ptr<KernelSubject> subject_with(const Dodger& dodger);

}  // namespace kernlaw
