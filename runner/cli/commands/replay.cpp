// The commands that work on a stored case and a subject: replay and shrink.
#include <fmt/format.h>

#include "laws/engine/failures/shrinking.hpp"
#include "runner/cli/commands/commands.hpp"
#include "runner/cli/debugger.hpp"
#include "runner/formats/own_files.hpp"
#include "runner/report/console.hpp"
#include "runner/search/narrowing.hpp"
#include "runner/search/search.hpp"

namespace kernlaw::commands {
namespace {

Counterexample load(const std::string& file, const ReplayOptions& options) {
  Counterexample example = read_case_file(file, Carried::replaces);
  if (!options.formulas.empty()) {
    Settings settings;
    settings.narrowing = options.narrowing;
    settings.formulas = options.formulas;
    load_formula_files(options.formulas.files);
    settle_formulas(settings);
    example = read_case_file(file, Carried::gives_way);
  }
  if (!options.subject.empty()) {
    example.subject = options.subject;
  } else if (example.subject.starts_with("cmd:")) {
    throw InputError(
        file +
        " names a command as its subject, and kernlaw runs no command from a file; give it with --subject");
  }
  return example;
}

SubjectOptions subject_options_for(const Counterexample& example, const ReplayOptions& options) {
  SubjectOptions subject_options = options.subject_options;
  subject_options.elements = {example.element};
  subject_options.asked.emplace(example.input.operation->name);
  for (const Call& call : example.before) subject_options.asked.emplace(call.operation->name);
  return subject_options;
}

/// The same options serve the cases of every law, so they may be about other operations than this one's.
std::unique_ptr<Subject> open_for(const Counterexample& example, const ReplayOptions& options) {
  Settings settings;
  settings.subject_options = subject_options_for(example, options);
  if (example.input.arrangement.fence) settings.subject_options.fence = true;
  settings.narrowing = options.narrowing;
  if (!is_named(settings.narrowing, *example.law)) settings.narrowing.operations.clear();
  return open_narrowed(example.subject, settings, chosen_laws({}));
}

/// A stored case, run again on a fresh subject and diagnosed afresh.
class Replayed {
 public:
  Replayed(Counterexample stored, Freedoms allowed, const ReplayOptions& options)
      : example(std::move(stored)),
        subject(open_for(example, options)),
        property(*example.law, subject->info(), max_cells, options.demanded, example.element),
        probe(*subject),
        verdict(kernlaw::replay(property, probe, example, allowed)) {
    if (!verdict.failed()) return;
    Explanations explanations;
    example.failure = *verdict.failure;
    example.cause = explanations.add(property, probe, example.input, allowed, example.failure);
    example.allowed = allowed;
    example.advice.clear();  // The stored advice was tried on the kernel as it was then.
  }

  /// Prints the outcome, and gives the exit status.
  int print(const std::string& file) const {
    if (verdict.failed()) {
      fmt::print("{} ", painted("FAILED", Status::failed));
      print_text(describe(example));
      return 1;
    }
    const bool passed = verdict.status == Verdict::Status::passed;
    fmt::print("{} ", passed ? painted("passed", Status::passed) : painted("not checked", Status::declined));
    const char* why = passed                                        ? ""
                      : verdict.status == Verdict::Status::declined ? ": the subject declined it"
                                                                    : ": the subject does not take it";
    print_text(fmt::format("{} on {} ({}){}\n", label_of(*example.law, example.element), example.subject,
                           file, why));
    return passed ? 0 : 2;
  }

  Counterexample example;
  std::unique_ptr<Subject> subject;
  Property property;
  Probe probe;
  Verdict verdict;
};

}  // namespace

void define_formulas_of(const std::vector<std::string>& files) {
  for (const std::string& file : files) read_case_file(file, Carried::replaces);
}

int replay(const ReplayOptions& options) {
  // None is run unless all can be read. Each is read again, since two may have other formulas of one name.
  for (const std::string& file : options.files) load(file, options);
  if (options.under_gdb && options.files.size() != 1) throw InputError("--gdb takes one case");
  int status = 0;
  for (const std::string& file : options.files) {
    const Counterexample example = load(file, options);
    const Replayed replayed(example, options.allowed.value_or(freedom::none), options);
    const int own = replayed.print(file);
    status = status == 1 || own == 1 ? 1 : std::max(status, own);
    if (!options.under_gdb || own == 2) continue;
    std::vector<Call> calls = example.before;
    for (Call& call : replayed.probe.calls()) calls.push_back(std::move(call));
    run_under_gdb(example.subject, subject_options_for(example, options), calls, options.gdb_arguments);
  }
  return status;
}

int shrink(const ReplayOptions& options, const std::filesystem::path& out, bool overwrite) {
  const std::string& file = options.files.front();
  const std::filesystem::path target = out.empty() ? std::filesystem::path(file) : out;
  std::error_code unknown;
  const bool is_in_place = out.empty() || std::filesystem::equivalent(file, target, unknown);
  if (!is_in_place && !overwrite) check_unedited(target, "shrink");
  const Counterexample stored = load(file, options);
  Replayed replayed(stored, options.allowed.value_or(stored.allowed), options);
  if (!replayed.verdict.failed()) return replayed.print(file);
  Counterexample& example = replayed.example;
  Counterexample shrunk = example;
  kernlaw::shrink(replayed.property, replayed.probe, shrunk, gen::shrinkable(shrunk.input));
  if (repeats(replayed.property, replayed.probe, shrunk)) {
    example = shrunk;
  } else if (!repeats(replayed.property, replayed.probe, example)) {
    throw InputError(file + " does not fail every time, so it is left as it is");
  }
  const std::vector<std::string> kept = class_names(*example.law, classes_of(*example.law, example.input));
  std::erase_if(example.classes,
                [&](const std::string& name) { return std::ranges::count(kept, name) == 0; });
  example.footprint &= example.explained_by() == freedom::none
                           ? footprint_of(example.input, example.failure, example.failure)
                           : 0;
  write_file(target, case_file_text(example, !is_in_place));
  replayed.print(file);
  const Index before = cells_of(stored.input);
  const Index after = cells_of(example.input);
  print_text(fmt::format("{} {} {}, written to {}\n",
                         before == after ? "Still" : fmt::format("From {} to", before), after,
                         after == 1 ? "cell" : "cells", target.string()));
  return 1;
}

}  // namespace kernlaw::commands
