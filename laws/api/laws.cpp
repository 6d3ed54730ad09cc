// check::laws and check::law.
#include <fmt/format.h>
#include <fnmatch.h>

#include "core/text.hpp"
#include "laws/api/arguments.hpp"
#include "laws/api/rapidcheck.hpp"
#include "laws/api/users_law.hpp"

namespace kernlaw::check {
namespace {

/// Makes a kernel's exception a failure of the call, as a host does for an outside subject.
class CatchingSubject : public Subject {
 public:
  explicit CatchingSubject(Subject& inner) : inner_(inner) {}

  const SubjectInfo& info() const override { return inner_.info(); }
  void restart() override { inner_.restart(); }
  Reply run(const Invocation& call) override {
    try {
      return inner_.run(call);
    } catch (const std::exception& error) {
      return {.status = Reply::Status::error, .message = std::string("the kernel threw: ") + error.what()};
    }
  }

 private:
  Subject& inner_;
};

/// Adds a result for each type.
void run_caught(const kernlaw::Law& law, Subject& subject, const Options& options,
                std::vector<LawResult>& results) {
  CatchingSubject catching(subject);
  SearchOptions search = search_options(options);
  for (const Element dtype : elements_for(subject.info(), options.elements)) {
    search.element = dtype;
    results.push_back(run_law(law, catching, search));
    // A user's own generator chooses the types.
    if (law.supplied_cases) return;
  }
}

}  // namespace

SearchOptions search_options(const Options& options) {
  validate_freedoms(options.allowed);
  if (options.cases == 0) throw InputError("the number of cases must be at least 1");
  return {.allowed = options.allowed,
          .seed = options.seed,
          .cases = options.cases,
          .demanded = (options.deterministic ? promise::deterministic : promise::none) |
                      (options.batch_invariant ? promise::batch_invariant : promise::none),
          .until = SearchOptions::Until::unexplained_failure};
}

Result result_of(std::vector<LawResult> results, const std::vector<const Operation*>& required) {
  pool_evidence(results);
  std::string failures;
  std::string others;
  std::vector<std::string> not_offered;
  for (const LawResult& result : results) {
    if (!result.offered) {
      not_offered.push_back(result.label());
    } else if (result.counterexample) {
      failures += describe(*result.counterexample);
      if (!result.repeats) failures += "  The failure does not always repeat.\n";
    } else {
      others += fmt::format("{} {}: {}\n", result.label(), label_of(status_of(result)), outcome_of(result));
    }
  }
  for (const std::string& sentence : laws_behind_passes(results)) others += sentence + "\n";
  if (!not_offered.empty()) others += "not offered, so not checked: " + join(not_offered, ", ") + "\n";
  for (const Operation* operation : operations_through(results)) {
    for (const Element dtype : dtypes_due(*operation, dtypes_of(results))) {
      if (const Standing standing = standing_of(*operation, results, {}, dtype); !standing.is_checked())
        others +=
            fmt::format("{} was not checked{}: {}\n", operation->name,
                        dtype != default_dtype ? fmt::format(" in {}", name_of(dtype)) : "", standing.reason);
    }
  }
  const RunVerdict verdict = verdict_on(results, required);
  if (verdict == RunVerdict::law_failed) return {Result::Status::failed, failures + others};
  return {verdict == RunVerdict::conforms ? Result::Status::passed : Result::Status::not_checked, others};
}

Result laws(Subject& subject, std::string_view glob, const Options& options) {
  std::vector<LawResult> results;
  std::vector<const Operation*> required;
  for (const kernlaw::Law& law : all_laws()) {
    if (fnmatch(std::string(glob).c_str(), law.name.c_str(), 0) != 0) continue;
    const std::size_t first = results.size();
    run_caught(law, subject, options, results);
    const bool is_offered = std::ranges::any_of(std::span(results).subspan(first), &LawResult::offered);
    const Operation* operation = law.cases.operation;
    if (is_offered && is_cells_law(law) && !operation->inner) required.push_back(operation);
  }
  // For its error, which has the nearest name.
  if (results.empty()) law_named(glob);
  return result_of(std::move(results), required);
}

Result law(Subject& subject, const Law& law, const Options& options) {
  const kernlaw::Law adapted = engine_law(law);
  std::vector<LawResult> results;
  run_caught(adapted, subject, options, results);
  return result_of(std::move(results), {});
}

}  // namespace kernlaw::check
