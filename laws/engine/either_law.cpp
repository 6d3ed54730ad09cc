// A result earns its pass by OP_cells or by OP_accuracy.
#include <fmt/format.h>

#include "core/text.hpp"
#include "laws/engine/pass_rule.hpp"

namespace kernlaw {
namespace {

/// The counts of a law's own operation, for each of its results. Empty if it judged no substantial call.
std::vector<SharpCalls> sharp_calls_of(const LawResult& result) {
  const auto& all = result.tally.answers.sharp_calls;
  const auto found = all.find(result.law->cases.operation);
  return found == all.end() ? std::vector<SharpCalls>() : found->second;
}

/// For each result, whether the law earns its pass where `other` does not. A law that was dodged earns
/// nothing.
std::vector<bool> earned_by(const LawResult& law, const LawResult& other) {
  const auto& substantial = law.tally.answers.substantial;
  const auto count = substantial.find(law.law->cases.operation);
  const bool was_answered = count != substantial.end() && count->second.is_fair_share() &&
                            Answers::Count{law.tally.cases, law.tally.declined}.is_fair_share();
  const std::vector<SharpCalls> others = sharp_calls_of(other);
  std::vector<bool> earned;
  for (const SharpCalls& calls : sharp_calls_of(law)) {
    const bool needs_large = earned.size() < others.size() && others[earned.size()].large_untold >= 10;
    earned.push_back(was_answered && !law.counterexample && calls.earn_a_pass() &&
                     (needs_large ? calls.large_sharp : calls.sharp) > 0);
  }
  return earned;
}

bool are_partners(const LawResult& a, const LawResult& b) {
  return a.law != b.law && a.law->cases.operation == b.law->cases.operation && a.element == b.element &&
         a.subject == b.subject && judges_values(*a.law) && judges_values(*b.law);
}

std::vector<Grounds> grounds_of(const LawResult& cells) {
  const std::vector<bool>& by_accuracy = cells.earned_by_other_law;
  std::vector<Grounds> grounds;
  for (const SharpCalls& calls : sharp_calls_of(cells)) {
    const std::size_t i = grounds.size();
    grounds.push_back({signature_of(*cells.law->cases.operation).outputs.at(i).shown_name(),
                       calls.earn_a_pass(), i < by_accuracy.size() && by_accuracy[i]});
  }
  return grounds;
}

}  // namespace

void pool_evidence(std::vector<LawResult>& results) {
  for (LawResult& one : results) {
    if (!is_accuracy_law(*one.law)) continue;
    const auto other = std::ranges::find_if(results, std::bind_front(are_partners, std::cref(one)));
    if (other == results.end()) continue;
    for (const auto& [to, from] : {std::pair(&one, &*other), std::pair(&*other, &one)}) {
      to->earned_by_other_law = earned_by(*from, *to);
      for (const std::string& name : from->tally.sizes.classes_that_are(SizeState::reached)) {
        const auto own = to->tally.sizes.classes.find(name);
        if (own != to->tally.sizes.classes.end() && own->second == SizeState::blunt)
          own->second = SizeState::reached;
      }
    }
  }
}

std::string grounds_in_words(const std::vector<Grounds>& results) {
  std::vector<std::string> parts;
  const auto add = [&](bool by_cells, bool by_accuracy, std::string_view of_one,
                       std::string_view of_several) {
    std::vector<std::string> names;
    for (const Grounds& one : results) {
      if (one.by_cells == by_cells && one.by_accuracy == by_accuracy) names.push_back(one.result);
    }
    if (names.empty()) return;
    const char* verb = !parts.empty() ? "" : names.size() == 1 ? " rests" : " rest";
    parts.push_back(
        fmt::format("{}{} on {}", join(names, ", "), verb, names.size() == 1 ? of_one : of_several));
  };
  add(true, true, "both cells and accuracy", "both cells and accuracy");
  add(true, false, "cells alone, since accuracy told little of it",
      "cells alone, since accuracy told little of them");
  add(false, true, "accuracy alone, since most of its intervals were blunt",
      "accuracy alone, since most of their intervals were blunt");
  return join(parts, "; ");
}

std::vector<std::string> laws_behind_passes(const std::vector<LawResult>& results) {
  std::vector<std::string> sentences;
  for (const LawResult& accuracy : results) {
    if (!is_accuracy_law(*accuracy.law) || accuracy.counterexample) continue;
    const auto cells = std::ranges::find_if(results, std::bind_front(are_partners, std::cref(accuracy)));
    if (cells == results.end() || status_of(*cells) != Status::passed || sharp_calls_of(*cells).empty())
      continue;
    const std::string type =
        dtypes_of(results).size() > 1 ? fmt::format(" in {}", name_of(cells->element)) : "";
    sentences.push_back(fmt::format("For {}{}: {}.", cells->law->cases.operation->name, type,
                                    grounds_in_words(grounds_of(*cells))));
  }
  return sentences;
}

}  // namespace kernlaw
