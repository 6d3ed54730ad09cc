#include "runner/report/report.hpp"

#include <boost/algorithm/string/classification.hpp>

#include "formulas/library.hpp"

namespace kernlaw {
namespace {

/// A subject's name, which may be a path or a command, as the name of one folder.
std::string folder_of(const std::string& subject) {
  std::string name =
      subject.starts_with("cmd:") ? subject : std::filesystem::path(subject).filename().string();
  name.resize(std::min<std::size_t>(name.size(), 80));
  std::ranges::replace_if(name, !(boost::is_alnum() || boost::is_any_of("_.")), '-');
  if (name.starts_with('.')) name[0] = '-';
  return name;
}

/// Why the operation went unchecked in that type, if the subject has it or it is required.
std::optional<Standing> shortfall(const Report& report, const SubjectRecord& subject,
                                  const Operation& operation, Element dtype) {
  constexpr Standing::Kind not_called = Standing::Kind::not_called;
  const std::string name(operation.name);
  if (subject.unusable.contains(name)) return Standing{not_called, subject.unusable.at(name)};
  if (subject.operations.contains(name)) {
    Standing standing = standing_of(operation, report.laws, subject.name, dtype);
    if (report.incomplete && standing.kind == not_called)
      standing.reason = "the run ended before it was judged";
    return standing.is_checked() ? std::nullopt : std::optional(standing);
  }
  if (operation.inner || std::ranges::count(report.settings.required, &operation) == 0) return std::nullopt;
  return Standing{not_called, "the subject does not offer it"};
}

}  // namespace

std::filesystem::path case_file_of(const LawResult& result) {
  // A fresh failure's file can be put beside those of the law's known ones without replacing any.
  std::string stem = result.law->name;
  if (result.element != default_dtype) stem += "." + std::string(name_of(result.element));
  std::string name = stem + ".json";
  const auto is_taken = [&](const KnownFailure& failure) {
    return std::filesystem::path(failure.file).filename() == name;
  };
  for (int number = 2; std::ranges::any_of(result.known, is_taken); ++number)
    name = stem + "-" + std::to_string(number) + ".json";
  return std::filesystem::path("cases") / folder_of(result.subject) / name;
}

std::vector<NotChecked> Report::not_checked() const {
  std::vector<NotChecked> found;
  for (const SubjectRecord& subject : subjects) {
    for (const Operation* operation : all_operations()) {
      const std::string name(operation->name);
      const std::vector<Element> due = dtypes_due(*operation, subject.elements);
      std::vector<NotChecked> own;
      for (const Element dtype : due) {
        const std::optional<Standing> standing = shortfall(*this, subject, *operation, dtype);
        if (standing) own.push_back({name, subject.name, *standing, dtype, name});
      }
      const auto is_like_first = [&](const NotChecked& item) {
        return item.standing.reason == own.front().standing.reason;
      };
      const bool differs_by_type = own.size() < due.size() || !std::ranges::all_of(own, is_like_first);
      for (NotChecked& item : own) {
        if (differs_by_type) item.label += " in " + std::string(name_of(item.element));
        found.push_back(std::move(item));
      }
    }
  }
  return found;
}

std::vector<const Operation*> Report::formulas() const {
  std::vector<const Operation*> found;
  for (const Operation* operation : all_operations()) {
    if (!is_formula(*operation)) continue;
    const auto is_its_law = [&](const LawResult& result) { return result.law->cases.operation == operation; };
    const auto speaks_of_it = [name = std::string(operation->name)](const SubjectRecord& subject) {
      return subject.operations.contains(name) || subject.unusable.contains(name);
    };
    const bool is_named =
        std::ranges::any_of(subjects, speaks_of_it) || std::ranges::count(settings.required, operation) > 0;
    if (std::ranges::any_of(laws, is_its_law) ||
        (is_named && !formulas::is_shipped(formulas::program_of(*operation))))
      found.push_back(operation);
  }
  return found;
}

std::vector<std::string> Report::replaced_formulas() const {
  std::vector<std::string> names;
  for (const Operation* operation : operations_through(laws)) {
    if (is_formula(*operation) && formulas::replaces_shipped(formulas::program_of(*operation)))
      names.emplace_back(operation->name);
  }
  return names;
}

std::vector<std::string> Report::types_not_offered() const {
  std::vector<std::string> names;
  for (const LawResult& result : laws) {
    const std::string name(name_of(result.element));
    if (result.lacks_type() && std::ranges::count(names, name) == 0) names.push_back(name);
  }
  return names;
}

std::vector<std::string> Report::unchecked_requirements() const {
  if (settings.shard) return {};  // Only the merged report can tell.
  return unchecked_among(settings.required, laws);
}

std::optional<Freedoms> Report::passing_freedoms() const {
  if (incomplete || !unchecked_requirements().empty()) return std::nullopt;
  Freedoms needed = freedom::none;
  for (const LawResult& result : laws) {
    if (!fails_the_run(status_of(result))) continue;
    if (status_of(result) != Status::failed || result.counterexample->explained_by() == freedom::none)
      return std::nullopt;
    needed |= result.counterexample->explained_by();
  }
  return needed == freedom::none ? std::nullopt : std::optional(needed | settings.allowed);
}

int Report::exit_status() const {
  if (is_out_of_memory) return 2;
  const RunVerdict verdict = verdict_on(laws, settings.required);
  if (verdict == RunVerdict::law_failed) return 1;
  if (incomplete) return 2;
  // A shard may have been dealt no cases, and merge looks at the whole.
  if (settings.shard || verdict == RunVerdict::conforms) return 0;
  return verdict == RunVerdict::requirement_unchecked ? 1 : 2;
}

}  // namespace kernlaw
