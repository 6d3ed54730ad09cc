#include "laws/engine/pass_rule.hpp"

#include <fmt/format.h>

#include "core/advice.hpp"
#include "core/text.hpp"

namespace kernlaw {
namespace {

/// Why some result of a formula earns no pass. Empty if each does.
std::string why_inconclusive(const LawResult& result) {
  if (!judges_values(*result.law)) return {};
  for (const auto& [operation, results] : result.tally.answers.sharp_calls) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      const SharpCalls& calls = results[i];
      const std::vector<bool>& earned = result.earned_by_other_law;
      if (calls.earn_a_pass() || (i < earned.size() && earned[i])) continue;
      const bool by_large = calls.are_mostly_sharp();
      return fmt::format("most cells of {} were blunt or not judged in {} of {} cases{}",
                         signature_of(*operation).outputs.at(i).shown_name(),
                         by_large ? calls.large_untold : calls.untold,
                         by_large ? calls.large_sharp + calls.large_untold : calls.sharp + calls.untold,
                         by_large ? " of over 64 cells" : "");
    }
  }
  return {};
}

std::string not_judged(const std::string& what, SizeState state) {
  constexpr std::array why{
      "no call within the limits has it", "its buffer could not be mapped",
      "the run had no room for it",       "it was too slow",
      "the subject declined it",          "the bound was too wide to tell at most of its cells"};
  static_assert(why.size() == static_cast<std::size_t>(SizeState::reached));
  return fmt::format("{} was not judged, as {}", what, why.at(static_cast<std::size_t>(state)));
}

/// Why one of the user's shapes was not judged. Empty if all were.
std::string unjudged_shape(const SizeTally& sizes) {
  for (const auto& [name, state] : sizes.classes) {
    if (gen::is_users_shape(name) && state != SizeState::reached)
      return not_judged("the shape" + name.substr(name.find(' ')), state);
  }
  return {};
}

/// Why a named layout was not judged. Contiguous counts as named, so a subject may not decline all of those.
std::string unjudged_layout(const LawResult& result) {
  const Tally& tally = result.tally;
  const bool lacks_contiguous = tally.reached[std::countr_zero(gen::trait::contiguous)] == 0;
  const Classes unjudged = (result.named_layouts & ~tally.layouts_judged) |
                           (lacks_contiguous ? tally.declined_classes & gen::trait::contiguous : 0);
  if (unjudged == 0) return {};
  const unsigned bit = std::countr_zero(unjudged);
  const bool is_declined = (tally.declined_classes >> bit & 1U) != 0;
  return not_judged("the layout '" + class_name(*result.law, bit) + "'",
                    is_declined ? SizeState::declined : SizeState::not_tried);
}

/// Whether the run has a type that no subject offers, or an operation that is checked in only some types.
bool lacks_a_type(const std::vector<LawResult>& results) {
  const std::vector<Element> elements = dtypes_of(results);
  for (const Element dtype : elements) {
    const auto offers = [&](const LawResult& result) {
      return result.element == dtype && !result.lacks_type();
    };
    if (std::ranges::none_of(results, offers)) return true;
  }
  return elements.size() > 1 &&
         std::ranges::any_of(operations_through(results), [&](const Operation* operation) {
           std::vector<Standing> standings;
           for (const Element dtype : elements)
             standings.push_back(standing_of(*operation, results, {}, dtype));
           return std::ranges::any_of(standings, &Standing::is_checked) &&
                  std::ranges::any_of(standings, &Standing::is_dodged);
         });
}

}  // namespace

bool fails_the_run(Status status) {
  return status == Status::failed || status == Status::flaky || status == Status::vacuous;
}

std::string_view name_of(Status status) {
  constexpr std::array<std::string_view, 10> names{"passed",         "excused",     "failed",   "flaky",
                                                   "known",          "vacuous",     "declined", "not-offered",
                                                   "not-applicable", "inconclusive"};
  return names[static_cast<std::size_t>(status)];
}

std::string_view label_of(Status status) { return status == Status::vacuous ? "unreached" : name_of(status); }

Status status_of(const LawResult& result) {
  const Tally& tally = result.tally;
  if (result.counterexample) return result.repeats ? Status::failed : Status::flaky;
  const Classes missed = result.uncovered() & ~result.excused & ~tally.declined_classes;
  if (result.is_ours && tally.cases > 0 && !result.partial && missed != 0) return Status::vacuous;
  if (!why_inconclusive(result).empty()) return Status::inconclusive;
  if (std::ranges::count(result.known, KnownFailure::State::still_fails, &KnownFailure::state) > 0)
    return Status::known;
  if (tally.judged() > 0) return tally.incidents.other_bits > 0 ? Status::excused : Status::passed;
  if (!applies_to(*result.law, result.element)) return Status::not_applicable;
  return tally.declined > 0 ? Status::declined : Status::not_offered;
}

Standing standing_of(const Operation& operation, const std::vector<LawResult>& results,
                     std::string_view subject, std::optional<Element> dtype) {
  using enum Standing::Kind;
  if (dtype && !takes_dtype(operation, *dtype)) return {not_called, std::string(only_formulas_take_it)};
  if (dtype && !applies_to(operation, *dtype))
    return {not_called, "it has no tensors, so it is checked in float32 alone"};
  Answers answers;
  bool is_called = false;
  std::string mostly_blunt;
  std::string unjudged;
  SizeTally sizes_of_other_laws;
  // Only OP_cells holds every cell to the oracle's, and other laws may have cases that are easy to answer.
  std::optional<Answers> of_cells_law;
  const std::string cells_law = std::string(operation.name) + "_cells";
  for (const LawResult& result : results) {
    if (!subject.empty() && result.subject != subject) continue;
    if (dtype && result.element != *dtype) continue;
    if (dtype && result.lacks_type())
      return {not_called, fmt::format("the subject does not offer {}", name_of(*dtype))};
    if (std::ranges::count(result.through, operation.name) == 0) continue;
    answers += result.tally.answers;
    is_called = true;
    if (result.law->name != cells_law) {
      if (mostly_blunt.empty() && status_of(result) == Status::inconclusive)
        mostly_blunt = why_inconclusive(result);
      if (result.law->cases.operation == &operation) sizes_of_other_laws += result.tally.sizes;
      continue;
    }
    if (status_of(result) == Status::inconclusive) mostly_blunt = why_inconclusive(result);
    if (!result.counterexample && !result.partial) {
      if (unjudged.empty()) unjudged = unjudged_shape(result.tally.sizes);
      if (unjudged.empty()) unjudged = unjudged_layout(result);
    }
    if (!of_cells_law) of_cells_law.emplace();
    *of_cells_law += result.tally.answers;
  }
  if (!is_called) return {not_called, "none of the chosen laws calls it"};
  if (answers.confined.contains(&operation))
    return {confined,
            "its limits admit only calls with under 4 cells, an empty result or one term in each sum"};
  const Answers::Count count = of_cells_law.value_or(answers).substantial[&operation];
  if (count.declined > 0 && !count.is_fair_share()) {
    return {declined, fmt::format("it declined {} of the {} valid calls that had several cells to work on",
                                  count.declined, count.judged + count.declined)};
  }
  if (!mostly_blunt.empty()) return {inconclusive, mostly_blunt};
  if (!of_cells_law) unjudged = unjudged_shape(sizes_of_other_laws);
  if (count.judged > 0 && !unjudged.empty()) return {lacks_named, unjudged};
  if (count.judged > 0) return {of_cells_law ? checked : in_part};
  if (answers.valid.contains(&operation) && of_cells_law && !operation.inner)
    return {too_easy, "none of its calls could have shown a fault, for want of several cells that differ"};
  if (answers.valid.contains(&operation)) return {trivial_calls_only};
  if (answers.declined.contains(&operation)) return {declined, "it declined every valid call"};
  if (answers.invalid.contains(&operation)) return {refusals_only};
  return {not_called, "no call was made, as the laws have none within its limits and " + advise("max-cells")};
}

std::vector<Element> dtypes_of(const std::vector<LawResult>& results) {
  std::vector<Element> elements;
  for (const LawResult& result : results) {
    if (std::ranges::count(elements, result.element) == 0) elements.push_back(result.element);
  }
  return elements;
}

std::vector<Element> dtypes_due(const Operation& operation, std::vector<Element> tried) {
  const Element first = tried.empty() ? default_dtype : tried.front();
  std::erase_if(tried, [&](Element dtype) { return !applies_to(operation, dtype); });
  return tried.empty() ? std::vector{first} : tried;
}

std::vector<std::string> unchecked_among(const std::vector<const Operation*>& operations,
                                         const std::vector<LawResult>& results) {
  std::vector<std::string> unchecked;
  for (const Operation* operation : operations) {
    const std::vector<Element> due = dtypes_due(*operation, dtypes_of(results));
    std::vector<Element> missed;
    std::ranges::copy_if(due, std::back_inserter(missed), [&](Element dtype) {
      return !standing_of(*operation, results, {}, dtype).is_checked();
    });
    if (missed.empty()) continue;
    unchecked.emplace_back(operation->name);
    if (missed != due) unchecked.back() += " in " + join(names_of(missed), " and ");
  }
  return unchecked;
}

std::vector<const Operation*> operations_through(const std::vector<LawResult>& results) {
  std::set<std::string_view> names;
  for (const LawResult& result : results) names.insert(result.through.begin(), result.through.end());
  std::vector<const Operation*> operations;
  for (const Operation* operation : all_operations()) {
    if (!operation->inner && names.contains(operation->name)) operations.push_back(operation);
  }
  return operations;
}

RunVerdict verdict_on(const std::vector<LawResult>& results, const std::vector<const Operation*>& required) {
  if (std::ranges::any_of(results, fails_the_run, status_of)) return RunVerdict::law_failed;
  if (std::ranges::none_of(results, [](const LawResult& result) { return result.tally.judged() > 0; }))
    return RunVerdict::nothing_checked;
  if (std::ranges::count(results, Status::inconclusive, status_of) > 0) return RunVerdict::inconclusive;
  std::vector<Standing> standings;
  for (const Operation* operation : operations_through(results))
    standings.push_back(standing_of(*operation, results));
  if (lacks_a_type(results) ||
      std::ranges::count(standings, Standing::Kind::lacks_named, &Standing::kind) > 0)
    return RunVerdict::lacks_named;
  if (!unchecked_among(required, results).empty()) return RunVerdict::requirement_unchecked;
  if (std::ranges::none_of(standings, &Standing::is_dodged)) return RunVerdict::conforms;
  if (std::ranges::none_of(standings, &Standing::is_checked)) return RunVerdict::nothing_checked;
  // A user who offers an operation wants it checked. An adapter offers whatever its library may have.
  const auto is_users = [](const LawResult& result) { return !result.is_ours && !result.is_library; };
  return std::ranges::any_of(results, is_users) ? RunVerdict::lacks_named : RunVerdict::conforms;
}

std::string class_label(const std::string& name) {
  return name == gen::trait_names.front() ? "all values finite" : name;
}

std::vector<std::string> classes_not_tried(const LawResult& result) {
  std::vector<std::string> names = class_names(*result.law, result.uncovered());
  std::ranges::transform(names, names.begin(), class_label);
  return names;
}

std::string accuracy_in_words(const oracle::Accuracy& accuracy) {
  const auto percent = [](Index part, Index whole) {
    const double share = 100 * static_cast<double>(part) / static_cast<double>(whole);
    return share > 0 && share < 0.1 ? "under 0.1%"
                                    : fmt::format("{:.{}f}%", share, share < 10 && share > 0 ? 1 : 0);
  };
  constexpr Index whole = oracle::Accuracy::whole_share;
  std::vector<std::string> parts;
  if (accuracy.measured > 0) {
    parts.push_back(fmt::format("used up to {} of the permitted error, and {} on average",
                                percent(accuracy.most_used, whole),
                                percent(accuracy.total_used, whole * accuracy.measured)));
  }
  parts.push_back(fmt::format("{} of the cells blunt, {} not judged",
                              percent(accuracy.blunt, accuracy.cells()),
                              percent(accuracy.not_judged, accuracy.cells())));
  if (accuracy.rechecked > 0)
    parts.push_back(counted(accuracy.rechecked, "interval", "intervals") + " rechecked in MPFR");
  if (accuracy.distrusted > 0) {
    parts.push_back(fmt::format(
        "the intervals of {} missed the float64 run and were set aside, which is a fault of kernlaw's own",
        counted(accuracy.distrusted, "result", "results")));
  }
  return join(parts, "; ");
}

std::string outcome_of(const LawResult& result) {
  if (!applies_to(*result.law, result.element))
    return fmt::format("it does not apply to {}", name_of(result.element));
  if (!result.offered) return "the subject lacks " + join(result.lacking, ", ");
  const Tally& tally = result.tally;
  std::string text = counted(tally.cases, "case", "cases");
  if (tally.failures > 0) text += fmt::format(", {} failed", tally.failures);
  if (tally.sizes.cases > 0) text += fmt::format(", {} more at real sizes", tally.sizes.cases);
  if (tally.sizes.failures > 0)
    text += fmt::format(" of which {}{} failed", tally.failures > 0 ? "at least " : "", tally.sizes.failures);
  if (tally.declined > 0) text += fmt::format(", {} declined", tally.declined);
  if (tally.left_out > 0) text += fmt::format(", {} outside its limits", tally.left_out);
  if (tally.incidents.other_bits > 0) {
    text += fmt::format("; other bits in {}, which the freedoms excuse", tally.incidents.other_bits);
  } else if (tally.incidents.excused > 0) {
    text += fmt::format(", {} excused by a freedom", tally.incidents.excused);
  }
  if (result.stored > 0)
    text += result.stored_failures > 0 ? ", and its stored case fails" : ", and its stored case passes";
  for (const KnownFailure& known : result.known) {
    if (known.state == KnownFailure::State::still_fails)
      text += fmt::format(", {} absorbed by {}", known.absorbed, known.file);
  }
  if (judges_values(*result.law) && result.accuracy().cells() > 0 && !result.counterexample)
    text += "; " + accuracy_in_words(result.accuracy());
  if (!result.exhausted.empty()) text += "; exhaustive for " + result.exhausted;
  if (status_of(result) == Status::vacuous)
    return text + "; never reached: " + join(classes_not_tried(result), ", ");
  const int uncovered =
      status_of(result) == Status::passed && !result.partial ? std::popcount(result.uncovered()) : 0;
  return uncovered == 0
             ? text
             : text + fmt::format(", {} {} uncovered", uncovered, uncovered == 1 ? "class" : "classes");
}

}  // namespace kernlaw
