#include <fmt/core.h>

#include "runner/commands/commands.hpp"
#include "runner/console.hpp"
#include "runner/minimise.hpp"

namespace kernlaw::commands {
namespace {

int replay_one(Counterexample example, const std::string& file, const ReplayOptions& options) {
  if (!options.subject.empty()) example.subject = options.subject;
  const std::unique_ptr<Subject> subject = open_subject(example.subject, options.subject_options);
  const Property property(*example.law, subject->info());
  Probe probe(*subject);
  Verdict verdict = kernlaw::replay(property, probe, example, options.allowed);
  if (!verdict.failed()) {
    const bool passed = verdict.status == Verdict::Status::passed;
    fmt::print("{} ", passed ? painted("passed", Status::passed) : painted("not checked", Status::declined));
    const char* why = passed                                        ? ""
                      : verdict.status == Verdict::Status::declined ? ": the subject declined it"
                                                                    : ": the subject does not offer it";
    print_text(fmt::format("{} on {} ({}){}\n", example.law->name, example.subject, file, why));
    return passed ? 0 : 2;
  }
  Explanations explanations;
  example.failure =
      explanations.add(property, probe, example.input, options.allowed).value_or(*verdict.failure);
  example.explained_by = explanations.smallest();
  fmt::print("{} ", painted("FAILED", Status::failed));
  print_text(describe(example));
  return 1;
}

}  // namespace

int replay(const ReplayOptions& options) {
  std::vector<Counterexample> examples;
  examples.reserve(options.files.size());
  for (const std::string& file : options.files) examples.push_back(read_case_file(file));
  int status = 0;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    const int own = replay_one(examples[i], options.files[i], options);
    status = status == 1 || own == 1 ? 1 : std::max(status, own);
  }
  return status;
}

}  // namespace kernlaw::commands
