#include "laws/engine/failures/known.hpp"

#include <sstream>

#include "oracle/judge/freedoms.hpp"

namespace kernlaw {
namespace {

/// The type that a Python traceback ends in, which is on its first line without an indent. Empty if none.
std::string exception_type(const std::string& message) {
  const std::size_t start = message.rfind("Traceback (most recent call last):\n");
  if (start == std::string::npos) return {};
  std::istringstream lines(message.substr(start));
  std::string line;
  std::getline(lines, line);
  while (std::getline(lines, line) && line.starts_with(' ')) {
  }
  return line.substr(0, line.find(':'));
}

bool fails_alike(const Counterexample& example, const Property& property, Probe& probe, const Call& input,
                 Freedoms allowed) {
  if (property.fails_under(probe, input, allowed) != example.failure.kind) return false;
  const Footprint marks = example.footprint.value_or(0);
  const bool is_error = example.failure.kind == FailureKind::error;
  if (marks == 0 && !is_error) return true;
  const std::optional<Failure> failure = property.check_again(probe, input, allowed).failure;
  if (!failure) return false;
  if (is_error) return exception_type(failure->message) == exception_type(example.failure.message);
  return (marks & ~footprint_of(*failure)) == 0;
}

}  // namespace

const KnownCase* absorber_of(const std::vector<const KnownCase*>& known, const Property& property,
                             Probe& probe, const Call& input, FailureKind kind, Freedoms allowed) {
  const auto first_that = [&](const auto& absorbs) -> const KnownCase* {
    const auto found = std::ranges::find_if(known, [&](const KnownCase* candidate) {
      return (candidate->classes & ~classes_of(property.law(), input)) == 0 && absorbs(candidate->example);
    });
    return found == known.end() ? nullptr : *found;
  };
  const KnownCase* absorber = first_that([&](const Counterexample& example) {
    // The first release stored no footprint, and what it could not explain a later freedom may.
    if (example.explained_by == freedom::none)
      return fails_alike(example, property, probe, input, example.footprint ? all_freedoms : first_freedoms);
    return kind == example.failure.kind &&
           !property.fails_under(probe, input, allowed | example.explained_by);
  });
  if (absorber != nullptr || known.empty() || property.fails_under(probe, input, all_freedoms))
    return absorber;

  // A bug's wrong value may happen to be one that some freedom permits, as 0 is for -0.
  for (const KnownCase* candidate : known) allowed |= candidate->example.explained_by;
  return first_that([&](const Counterexample& example) {
    return example.footprint && fails_alike(example, property, probe, input, allowed);
  });
}

}  // namespace kernlaw
