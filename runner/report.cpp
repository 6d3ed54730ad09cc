#include "runner/report.hpp"

#include "core/text.hpp"

namespace kernlaw {
namespace {

/// A subject's name, which may be a path or a command, as the name of one folder.
std::string folder_of(const std::string& subject) {
  std::string name =
      subject.starts_with("cmd:") ? subject : std::filesystem::path(subject).filename().string();
  name.resize(std::min<std::size_t>(name.size(), 80));
  for (char& letter : name) {
    const bool is_plain =
        std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.';
    if (!is_plain || (letter == '.' && &letter == name.data())) letter = '-';
  }
  return name;
}

void add(Answers& whole, const Answers& part) {
  whole.valid.insert(part.valid.begin(), part.valid.end());
  whole.invalid.insert(part.invalid.begin(), part.invalid.end());
  whole.declined.insert(part.declined.begin(), part.declined.end());
}

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  cases += other.cases;
  failures += other.failures;
  declined += other.declined;
  left_out += other.left_out;
  for (std::size_t bit = 0; bit < reached.size(); ++bit) reached[bit] += other.reached[bit];
  declined_classes |= other.declined_classes;
  explanations.add(other.explanations);
  add(answers, other.answers);
  for (std::size_t kind = 0; kind < failure_kind_names.size(); ++kind) {
    not_shared[0][kind] |= other.not_shared[0][kind];
    not_shared[1][kind] |= other.not_shared[1][kind];
  }
  return *this;
}

bool fails_the_run(Status status) {
  return status == Status::failed || status == Status::flaky || status == Status::vacuous;
}

std::string_view name_of(Status status) {
  constexpr std::array<std::string_view, 7> names{"passed",  "failed",   "flaky",      "known",
                                                  "vacuous", "declined", "not-offered"};
  return names[static_cast<std::size_t>(status)];
}

Classes LawResult::uncovered() const {
  Classes missed = 0;
  for (unsigned bit = 0; bit < tally.reached.size(); ++bit)
    missed |= tally.reached[bit] == 0 ? Classes{1} << bit : 0;
  return missed & required;
}

Status LawResult::status() const {
  if (counterexample) return repeats ? Status::failed : Status::flaky;
  if (tally.cases > 0 && !partial && (uncovered() & ~excused & ~tally.declined_classes) != 0)
    return Status::vacuous;
  if (std::ranges::count(known, KnownFailure::State::still_fails, &KnownFailure::state) > 0)
    return Status::known;
  return tally.cases > 0 ? Status::passed : tally.declined > 0 ? Status::declined : Status::not_offered;
}

std::filesystem::path LawResult::case_file() const {
  // A fresh failure's file can be put beside those of the law's known ones without replacing any.
  std::string name = law->name + ".json";
  const auto is_taken = [&](const KnownFailure& failure) {
    return std::filesystem::path(failure.file).filename() == name;
  };
  for (int number = 2; std::ranges::any_of(known, is_taken); ++number)
    name = law->name + "-" + std::to_string(number) + ".json";
  return std::filesystem::path("cases") / folder_of(subject) / name;
}

void conclude(LawResult& result) {
  Counterexample& example = *result.counterexample;
  example.explained_by = result.tally.explanations.smallest();
  const auto& not_shared = result.tally.not_shared[example.explained_by != freedom::none ? 0 : 1];
  const Classes shared =
      classes_of(*result.law, example.input) & ~not_shared[static_cast<std::size_t>(example.failure.kind)];
  example.classes = class_names(*result.law, shared & ~Classes{gen::trait::plain});
}

std::vector<std::string> class_names(const Law& law, Classes classes) {
  std::vector<std::string> names;
  for (; classes != 0; classes &= classes - 1) {
    const unsigned bit = std::countr_zero(classes);
    if (bit < first_own_class ? bit < gen::trait_names.size() : bit - first_own_class < law.needs.size())
      names.push_back(class_name(law, bit));
  }
  return names;
}

Classes classes_named(const Law& law, const std::vector<std::string>& names) {
  const std::vector<std::string> known = class_names(law, ~Classes{0});
  Classes classes = 0;
  for (const std::string& name : names) {
    const std::size_t place = std::ranges::find(known, name) - known.begin();
    if (place == known.size()) throw InputError(unknown_name("class of input", name, known));
    classes |=
        Classes{1} << (place < gen::trait_names.size() ? place
                                                       : place - gen::trait_names.size() + first_own_class);
  }
  return classes;
}

std::vector<std::string> Report::unchecked_requirements() const {
  std::vector<std::string> unchecked;
  if (settings.shard) return unchecked;  // Only the merged report can tell.
  Answers answers;
  for (const LawResult& result : laws) add(answers, result.tally.answers);
  for (const Operation* operation : settings.required) {
    // Refusals are enough under laws that ask for nothing else, but not from a stub that only validates.
    const bool is_checked = answers.valid.contains(operation) ||
                            (answers.invalid.contains(operation) && !answers.declined.contains(operation));
    if (!is_checked) unchecked.emplace_back(operation->name);
  }
  return unchecked;
}

std::optional<Freedoms> Report::passing_freedoms() const {
  if (incomplete || !unchecked_requirements().empty()) return std::nullopt;
  Freedoms needed = freedom::none;
  for (const LawResult& result : laws) {
    if (!fails_the_run(result.status())) continue;
    if (result.status() != Status::failed || result.counterexample->explained_by == freedom::none)
      return std::nullopt;
    needed |= result.counterexample->explained_by;
  }
  return needed == freedom::none ? std::nullopt : std::optional(needed | settings.allowed);
}

int Report::exit_status() const {
  if (std::ranges::any_of(laws, [](const LawResult& result) { return fails_the_run(result.status()); }))
    return 1;
  if (incomplete) return 2;
  // A shard may have been dealt no cases, and merge looks at the whole.
  if (!settings.shard &&
      std::ranges::none_of(laws, [](const LawResult& result) { return result.tally.cases > 0; }))
    return 2;
  return unchecked_requirements().empty() ? 0 : 1;
}

}  // namespace kernlaw
