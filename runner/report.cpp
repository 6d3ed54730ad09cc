#include "runner/report.hpp"

namespace kernlaw {
namespace {

bool fails_the_run(Status status) {
  return status == Status::failed || status == Status::flaky || status == Status::vacuous;
}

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

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  cases += other.cases;
  failures += other.failures;
  declined += other.declined;
  left_out += other.left_out;
  for (std::size_t bit = 0; bit < reached.size(); ++bit) reached[bit] += other.reached[bit];
  declined_classes |= other.declined_classes;
  explanations.add(other.explanations);
  for (std::size_t kind = 0; kind < failure_kind_names.size(); ++kind) {
    not_shared[0][kind] |= other.not_shared[0][kind];
    not_shared[1][kind] |= other.not_shared[1][kind];
  }
  return *this;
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
  if (tally.cases == 0) return tally.declined > 0 ? Status::declined : Status::not_offered;
  return (uncovered() & ~excused & ~tally.declined_classes) != 0 ? Status::vacuous : Status::passed;
}

std::filesystem::path LawResult::case_file() const {
  return std::filesystem::path("cases") / folder_of(subject) / (law->name + ".json");
}

void name_shared_classes(LawResult& result) {
  Counterexample& example = *result.counterexample;
  const auto& not_shared = result.tally.not_shared[example.explained_by != freedom::none ? 0 : 1];
  const Classes shared = classes_of(*result.law, example.input) & ~Classes{gen::trait::plain} &
                         ~not_shared[static_cast<std::size_t>(example.failure.kind)];
  example.classes.clear();
  for (Classes rest = shared; rest != 0; rest &= rest - 1)
    example.classes.push_back(class_name(*result.law, std::countr_zero(rest)));
}

std::vector<std::string> Report::unchecked_requirements() const {
  std::vector<std::string> unchecked;
  for (const Operation* operation : settings.required) {
    const auto checks_it = [&](const LawResult& result) {
      return result.tally.cases > 0 && std::ranges::count(result.through, operation->name) > 0;
    };
    if (std::ranges::none_of(laws, checks_it)) unchecked.emplace_back(operation->name);
  }
  return unchecked;
}

std::optional<Freedoms> Report::passing_freedoms() const {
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
  if (std::ranges::none_of(laws, [](const LawResult& result) { return result.tally.cases > 0; })) return 2;
  return unchecked_requirements().empty() ? 0 : 1;
}

}  // namespace kernlaw
