// What a verdict rests on, for someone who reads nothing else.
#include <fmt/ranges.h>

#include <sstream>
#include "core/advice.hpp"
#include "core/text.hpp"
#include "formulas/library.hpp"
#include "formulas/reference.hpp"
#include "runner/report/renderings.hpp"
#include "runner/search/narrowing.hpp"

namespace kernlaw {
namespace {

using Texts = std::vector<std::string>;

void add_once(Texts& texts, const std::string& text) {
  if (std::ranges::count(texts, text) == 0) texts.push_back(text);
}

std::string first_few(Texts texts, std::size_t most, std::string_view separator = ", ") {
  if (texts.size() <= most + 1) return join(texts, separator);
  const std::size_t more = texts.size() - most;
  texts.resize(most);
  return fmt::format("{} and {} more", join(texts, separator), more);
}

/// "a", "a and b", "a, b and c".
std::string listed(Texts texts) {
  if (texts.size() < 2) return join(texts, "");
  const std::string last = texts.back();
  texts.pop_back();
  return join(texts, ", ") + " and " + last;
}

/// "add [20, 30] (600 cells)", or "bmm batch=1 n=5 k=7 m=3".
std::string extents_text(const Operation& operation, const gen::Extents& extents) {
  const Axes& axes = signature_of(operation).axes;
  std::string text(operation.name);
  if (axes.size() != extents.size())
    return fmt::format("{} {} ({})", text, extents, counted(gen::volume(extents), "cell", "cells"));
  for (std::size_t axis = 0; axis < axes.size(); ++axis)
    text += fmt::format(" {}={}", axes[axis], extents[axis]);
  return text;
}

std::string largest_shapes(const Report& report) {
  std::vector<const LawResult*> results;
  for (const LawResult& result : report.laws) {
    if (!result.tally.largest.empty() && !result.law->cases.operation->inner) results.push_back(&result);
  }
  std::ranges::stable_sort(results, std::greater(),
                           [](const LawResult* result) { return gen::volume(result->tally.largest); });
  std::set<const Operation*> shown;
  Texts texts;
  for (const LawResult* result : results) {
    const Operation& operation = *result->law->cases.operation;
    if (texts.size() < 2 && shown.insert(&operation).second)
      texts.push_back(extents_text(operation, result->tally.largest));
  }
  return texts.empty() ? "" : "; largest: " + join(texts, ", ");
}

/// "add", or "add (in float16 alone)" if it went unchecked in another of the types.
std::string with_types_checked(const Operation& operation, const Report& report,
                               const std::vector<Element>& types) {
  std::vector<Element> checked = types;
  std::erase_if(checked, [&](Element element) {
    return !standing_of(operation, report.laws, {}, element).is_checked();
  });
  if (checked == types || checked.empty()) return std::string(operation.name);
  return fmt::format("{} (in {} alone)", operation.name, listed(names_of(checked)));
}

std::vector<const formulas::Reference*> references_in(const Report& report) {
  std::vector<const formulas::Reference*> references;
  for (const Operation* operation : operations_through(report.laws)) {
    if (const formulas::Reference* reference = formulas::reference_of(*operation))
      references.push_back(reference);
  }
  return references;
}

std::string how_references_were_taken(const Report& report) {
  Texts notes;
  for (const formulas::Reference* reference : references_in(report))
    notes.insert(notes.end(), reference->notes.begin(), reference->notes.end());
  return notes.empty() ? "" : "Note: " + join(notes, " ");
}

std::string what_was_checked(const Report& report) {
  std::vector<Element> types;
  for (const LawResult& result : report.laws) {
    if (result.tally.judged() > 0 && std::ranges::count(types, result.element) == 0)
      types.push_back(result.element);
  }
  Texts names;
  for (const Operation* operation : operations_through(report.laws)) {
    const Standing standing = standing_of(*operation, report.laws);
    const auto is_checked_in = [&](Element element) {
      return standing_of(*operation, report.laws, {}, element).kind == Standing::Kind::checked;
    };
    if (standing.kind == Standing::Kind::checked ||
        (standing.kind == Standing::Kind::lacks_named && std::ranges::any_of(types, is_checked_in)))
      names.push_back(with_types_checked(*operation, report, types));
    if (standing.kind == Standing::Kind::in_part)
      names.push_back(fmt::format("{0} in part (without {0}_cells)", operation->name));
    if (standing.kind == Standing::Kind::trivial_calls_only)
      names.push_back(fmt::format("trivial calls of {}", operation->name));
    if (standing.kind == Standing::Kind::refusals_only)
      names.push_back(fmt::format("refusals of {}", operation->name));
  }
  if (names.empty()) return "Checked: no operation.";
  const Freedoms allowed = report.settings.allowed;
  const std::vector<const Operation*> operations = operations_through(report.laws);
  const auto formulas =
      std::ranges::count_if(operations, [](const Operation* one) { return is_formula(*one); });
  const char* standard = !references_in(report).empty() ? "within the error that the reference permits"
                         : formulas == 0                ? "against the specification's bits"
                         : formulas == std::ssize(operations)
                             ? "within the error that the formula permits"
                             : "against the specification's bits and the formulas";
  return fmt::format("Checked: {}, in {}, {}{}.", first_few(names, 6), listed(names_of(types)),
                     allowed == freedom::none ? standard : "allowing " + allow_text(allowed, ", "),
                     largest_shapes(report));
}

std::string what_passes_rest_on(const Report& report) {
  const Texts sentences = report.settings.shard ? Texts() : laws_behind_passes(report.laws);
  return join(sentences, " ");
}

/// Operations that avoided their laws come first. All are named, unless the options left out many.
std::string what_was_not_checked(const Report& report, std::vector<NotChecked> unchecked) {
  constexpr std::size_t most_reasons = 3;
  std::ranges::stable_partition(unchecked, &NotChecked::is_dodged);
  const Texts types = report.types_not_offered();
  Texts reasons;
  for (const NotChecked& item : unchecked) {
    if (std::ranges::count(types, name_of(item.element)) == 0) add_once(reasons, item.standing.reason);
  }
  Texts parts;
  for (const std::string& reason : reasons) {
    Texts names;
    for (const NotChecked& item : unchecked) {
      if (item.standing.reason == reason && std::ranges::count(types, name_of(item.element)) == 0)
        add_once(names, item.label);
    }
    const bool is_by_choice = reason == not_asked_for || reason == left_out_by_op;
    parts.push_back(is_by_choice ? first_few(names, 8) : join(names, ", "));
    if (parts.size() <= most_reasons)
      parts.back() += fmt::format(" ({}{})", names.size() > 1 ? "each: " : "", reason);
  }
  if (!types.empty()) parts.insert(parts.begin(), listed(types) + ", which the subject does not offer");
  const auto is_absent = [&](const Operation* operation) {
    return !operation->inner && std::ranges::count(unchecked, operation->name, &NotChecked::operation) == 0 &&
           !report.subjects.front().operations.contains(std::string(operation->name));
  };
  // Someone who checks a kernel against a reference expects no other operation of it.
  const bool has_reference = std::ranges::any_of(report.settings.required, [](const Operation* operation) {
    return formulas::reference_of(*operation) != nullptr;
  });
  if (const Index absent = std::ranges::count_if(all_operations(), is_absent); absent > 0 && !has_reference)
    parts.push_back(counted(absent, "operation", "operations") + " that the subject does not offer");
  return parts.empty() ? "" : "Not checked: " + join(parts, "; ") + ".";
}

bool is_short(const Report& report) {
  return report.settings.cases.value_or(full_run_cases) < full_run_cases;
}

void add_what_a_reference_left_out(const Report& report, const LawResult& result, Texts& parts) {
  const Tally& tally = result.tally;
  if (!is_cells_law(*result.law) || result.counterexample || tally.tried() == 0 ||
      formulas::reference_of(*result.law->cases.operation) == nullptr)
    return;
  if (!report.settings.cases && !report.settings.time && tally.tried() < full_run_cases)
    parts.push_back(fmt::format("more than {} drawn cases, since each is costly", tally.tried()));
  if (tally.left_out > 0)
    parts.push_back(fmt::format("{} of {} cases, on which the reference raised or that were past the limits",
                                tally.left_out, tally.tried()));
}

std::string what_was_not_tried(const Report& report) {
  Texts inputs;
  std::array<std::set<std::string>, size_state_names.size()> sizes;
  Texts declined_laws;
  Index declined = 0;
  Index unmet_pairs = 0;
  bool has_sizes = false;
  bool has_far_offsets = false;
  for (const LawResult& result : report.laws) {
    declined += result.tally.declined;
    if (status_of(result) == Status::declined) add_once(declined_laws, result.label());
    if (!result.offered || result.counterexample || result.partial) continue;
    for (const std::string& name : classes_not_tried(result)) add_once(inputs, name);
    unmet_pairs += result.tally.sizes.pairs.due.count() - result.tally.sizes.pairs.met.count();
    for (const auto& [name, state] : result.tally.sizes.classes) {
      sizes[static_cast<std::size_t>(state)].insert(name);
      has_sizes = has_sizes || is_cells_law(*result.law);
      has_far_offsets = has_far_offsets || gen::has_far_offsets(name);
    }
  }
  Texts limits;
  for (const SubjectRecord& subject : report.subjects) {
    for (const auto& [operation, phrases] : subject.operations) {
      for (const std::string& phrase : phrases) {
        // A limit on the results' layouts admits more calls, not fewer.
        if (!phrase.starts_with("results' layouts")) add_once(limits, phrase);
      }
    }
  }
  // PyTorch has no negative strides, so their absence leaves nothing out.
  if (std::ranges::all_of(report.subjects,
                          [](const SubjectRecord& one) { return one.details.contains("torch"); })) {
    std::erase(limits, describe(Limits{.layouts = Limits{}.layouts & ~unsigned{reversed_layout}}).front());
  }
  Texts parts;
  if (!report.settings.laws.empty() || !report.settings.skip.empty())
    parts.push_back(fmt::format("the laws that {} or {} leaves out", advise("law"), advise("skip")));
  if (is_short(report)) parts.emplace_back("most sizes of real models");
  if (unmet_pairs > 0 && !is_short(report))
    parts.push_back(counted(unmet_pairs, "pair", "pairs") + " of classes of shape");
  for (const SubjectRecord& subject : report.subjects) {
    if (subject.compiled.empty()) continue;
    parts.push_back(fmt::format(
        "more than {} shapes, since {} compiles {} for each shape ({} sets that number)",
        shapes_for_a_compiler, subject.name, first_few(subject.compiled, 6), advise("max-shapes")));
  }
  if (!limits.empty())
    parts.push_back("calls beyond those that the subject takes (" + first_few(limits, 2, "; ") + ")");
  if (has_sizes && !has_far_offsets) parts.emplace_back("offsets past 2^31");
  if (!std::ranges::all_of(report.subjects, &SubjectRecord::has_fences))
    parts.emplace_back("fences, which show a stray read that changes no result");
  for (const LawResult& result : report.laws) add_what_a_reference_left_out(report, result, parts);
  if (declined > 0) parts.push_back(counted(declined, "case", "cases") + " that the subject declined");
  if (!declined_laws.empty()) parts.back() += ", among them all of " + first_few(declined_laws, 6);
  if (!inputs.empty()) parts.push_back("under some laws, inputs of these classes: " + first_few(inputs, 3));
  const auto add_sizes = [&](SizeState state, const std::string& why) {
    if (const Index count = sizes[static_cast<std::size_t>(state)].size(); count > 0)
      parts.push_back(counted(count, "class", "classes") + " of size " + why);
  };
  add_sizes(SizeState::outside_limits, report.formulas().empty() ? "past the limits or " + advise("max-cells")
                                                                 : "past the limits, " + advise("max-cells") +
                                                                       " or the work that one case may take");
  if (!sizes[static_cast<std::size_t>(SizeState::unmapped)].empty())
    parts.emplace_back(
        "far offsets, since the address space is capped or the subject takes no sparse buffer");
  add_sizes(SizeState::not_tried, "that this run was too short for");
  add_sizes(SizeState::too_slow, "too slow for " + advise("timeout"));
  add_sizes(SizeState::declined, "that the subject declined");
  add_sizes(SizeState::blunt, "at which the bound was too wide to tell");
  return parts.empty() ? "" : "Not tried: " + join(parts, "; ") + ".";
}

std::string what_was_excused(const Report& report) {
  Texts laws;
  Promises broken = promise::none;
  for (const LawResult& result : report.laws) {
    if (result.tally.incidents.other_bits == 0 || result.counterexample) continue;
    add_once(laws, result.label());
    broken |= result.tally.incidents.broken;
  }
  if (laws.empty()) return "";
  const Texts flags = flags_of(broken);
  return fmt::format(
      "Excused: results whose bits changed from one call, layout or batch to another, in {}{}.",
      first_few(laws, 3), flags.empty() ? "" : "; " + join(flags, " or ") + " makes that a failure");
}

std::string what_failed(const Report& report) {
  Texts failed;
  Texts known;
  for (const LawResult* result : failures_of(report)) add_once(failed, result->label());
  for (const LawResult& result : report.laws) {
    if (status_of(result) == Status::known) add_once(known, result.label());
  }
  Texts parts;
  if (!failed.empty()) parts.push_back("Failed: " + first_few(failed, 4) + ".");
  if (!known.empty())
    parts.push_back("Still failing, as " + advise("known") + " accepts: " + first_few(known, 4) + ".");
  return join(parts, " ");
}

/// A message's first line, or for a Python traceback the one that names the exception.
std::string headline_of(const std::string& message) {
  std::istringstream lines(message);
  std::string line;
  while (std::getline(lines, line) && (line.starts_with("Traceback (") || line.starts_with(' '))) continue;
  return line;
}

std::string next_step(const Report& report, const std::vector<NotChecked>& unchecked) {
  if (report.is_out_of_memory)
    return fmt::format("run it with more memory, or with {} and a smaller {}.", advise("jobs", "1"),
                       advise("max-cells"));
  if (const std::optional<Freedoms> passing = report.passing_freedoms()) {
    if (warning_about(*passing & ~report.settings.allowed).empty())
      return "if the kernel is meant to use the freedoms below, allow them.";
    return "have the kernel work in full float32, unless the loss of accuracy below is meant.";
  }
  for (const LawResult* failed : failures_of(report)) {
    if (!failed->counterexample) continue;
    const std::string& message = failed->counterexample->failure.message;
    const Operation& operation = *failed->law->cases.operation;
    const bool is_users_formula = is_formula(operation) && formulas::reference_of(operation) == nullptr &&
                                  !formulas::is_shipped(formulas::program_of(operation));
    return fmt::format(
        "fix {} ({:.120}){}, and try its case again with {}", failed->label(), headline_of(message),
        is_users_formula ? " or its formula (see \"When a right kernel fails\" in docs/own-operation.md)"
                         : "",
        replay_command(report, *failed));
  }
  if (report.incomplete) return "run it again to its end.";
  if (report.settings.shard) return "run the other shards.";
  if (const auto dodged = std::ranges::find_if(unchecked, &NotChecked::is_dodged);
      dodged != unchecked.end()) {
    if (dodged->standing.kind == Standing::Kind::inconclusive)
      return fmt::format(
          "give the inputs of {} the ranges in which it has a value, or restate it so that less cancels.",
          dodged->operation);
    if (dodged->standing.kind == Standing::Kind::lacks_named)
      return fmt::format("name only the shapes and layouts that {} takes, and leave the run room for them.",
                         dodged->operation);
    if (dodged->standing.kind == Standing::Kind::too_easy)
      return fmt::format("allow more {}, and a larger {}.", advise("cases"), advise("max-cells"));
    if (dodged->standing.kind == Standing::Kind::confined)
      return fmt::format("widen the limits of {}, if it can take more.", dodged->operation);
    return fmt::format("have {} answer more of its calls, or declare the shapes that it takes as limits.",
                       dodged->label);
  }
  const auto refuses_its_dtype = [](const LawResult& result) {
    return result.law->cases.operation != nullptr &&
           !takes_dtype(*result.law->cases.operation, result.element);
  };
  if (!report.laws.empty() && std::ranges::all_of(report.laws, refuses_its_dtype))
    return fmt::format("choose another --dtype or --op: {}.", only_formulas_take_it);
  if (const Texts types = report.types_not_offered(); !types.empty())
    return fmt::format("if its kernels take {}, have the subject declare that among its types.",
                       listed(types));
  if (report.exit_status() != 0)
    return "kernlaw ops NAME shows an operation's signature, and the laws that check it.";
  if (std::ranges::count(report.laws, Status::known, status_of) > 0)
    return "fix the known failures, and then delete their files.";
  for (const Operation* operation : operations_through(report.laws)) {
    const Standing::Kind kind = standing_of(*operation, report.laws).kind;
    if (kind == Standing::Kind::in_part || kind == Standing::Kind::refusals_only)
      return fmt::format("run {}_cells too, which is the law that judges every result.", operation->name);
  }
  if (is_short(report))
    return "run it with " + advise("cases", "1000") + " or more, which goes on to the sizes of real models.";
  const auto could_be_checked = [](const NotChecked& item) {
    return item.standing.reason != not_asked_for && applies_to(operation_named(item.operation), item.element);
  };
  if (std::ranges::any_of(unchecked, could_be_checked))
    return "to check the other operations, run their laws too.";
  if (std::ranges::any_of(report.laws,
                          [](const LawResult& result) { return result.tally.declined > result.tally.cases; }))
    return "some laws had most of their cases declined. With limits in place of that, more would be judged.";
  return fmt::format("nothing is needed. {} {} searches further.", advise("time", "1m"),
                     advise("seed", "random"));
}

}  // namespace

std::vector<std::string> closing_summary(const Report& report) {
  const std::vector<NotChecked> unchecked = report.not_checked();
  Texts lines{what_was_checked(report),
              what_passes_rest_on(report),
              what_was_not_checked(report, unchecked),
              what_was_not_tried(report),
              how_references_were_taken(report),
              what_was_excused(report),
              what_failed(report),
              "Next: " + next_step(report, unchecked)};
  std::erase(lines, "");
  return lines;
}

}  // namespace kernlaw
