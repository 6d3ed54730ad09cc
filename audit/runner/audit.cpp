#include "audit/runner/audit.hpp"

#include <fnmatch.h>

#include <atomic>
#include <mutex>

#include "audit/runner/allclose.hpp"
#include "core/text.hpp"
#include "kernlaw/impl.hpp"
#include "runner/search/workers.hpp"

namespace kernlaw {
namespace {

using Clock = std::chrono::steady_clock;

/// The catalogue's kernels answer in milliseconds, or never.
constexpr std::chrono::milliseconds hang_timeout{500};

/// Formulas have many kernels and dear cases. Unless --cases is given, a correct kernel gets only so many and
/// no real sizes, and a fault gets more only if these do not show it.
constexpr Index brief_cases = 120;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// The laws that call the operation, its own cell law first.
std::vector<const Law*> laws_touching(const Operation& operation) {
  std::vector<const Law*> laws;
  for (const Law& law : all_laws()) {
    const auto calls_it = [&](const Route& route) { return std::ranges::count(route.uses, &operation) > 0; };
    if (std::ranges::any_of(law.routes, calls_it)) laws.push_back(&law);
  }
  std::ranges::stable_partition(
      laws, [&](const Law* law) { return law->name == std::string(operation.name) + "_cells"; });
  return laws;
}

/// The search that `kernlaw check` makes on an outside subject, less the cases that can change no verdict.
LawResult search(const Law& law, Subject& subject, SearchOptions options, SearchOptions::Until until) {
  subject.restart();
  options.until = until;
  return run_law(law, subject, options);
}

std::unique_ptr<Subject> open_fault(const Fault& fault) {
  if (!fault.needs_own_process) return subject_with(fault);
  return open_subject("fault:" + fault.name, {.timeout = hang_timeout});
}

void audit_fault(FaultResult& result, const AuditOptions& options) {
  const Fault& fault = *result.fault;
  const std::unique_ptr<Subject> subject = open_fault(fault);
  const auto try_laws = [&](SearchOptions search_options) {
    using enum SearchOptions::Until;
    search_options.element = fault.element;
    search_options.allowed |= fault.despite;
    search_options.max_shapes = fault.max_shapes;
    const bool is_past_glance = is_formula(*fault.operation) && !search_options.cases;
    const bool one_law_will_do = options.quick || search_options.real_sizes || is_past_glance;
    for (const Law* law : laws_touching(*fault.operation)) {
      if (one_law_will_do && !result.catches.empty()) return;

      const Clock::time_point start = Clock::now();
      const LawResult found =
          search(*law, *subject, search_options, options.quick ? any_failure : unexplained_failure);
      if (!found.counterexample) continue;
      Catch& caught = result.catches.emplace_back(Catch{law, found.found_at + 1});
      if (options.quick) return;
      caught.cells = cells_of(found.counterexample->input);
      caught.shrink_seconds = seconds_since(start) - found.seconds;
      caught.hangs = found.counterexample->failure.kind == FailureKind::hang;
    }
  };
  SearchOptions drawn_only = options.settings;
  drawn_only.real_sizes = false;
  if (options.quick) {
    // Most faults show in the first few cases of some law, before any large one.
    SearchOptions glance = drawn_only;
    glance.cases = std::min<Index>(glance.cases.value_or(full_run_cases), 28);
    try_laws(glance);
  } else if (is_formula(*fault.operation) && !drawn_only.cases) {
    // After a near miss the search goes on for a gross failure, and each failure is dear to explain.
    SearchOptions glance = drawn_only;
    glance.cases = brief_cases;
    try_laws(glance);
  }
  try_laws(drawn_only);
  // Real sizes cost seconds for each law, so they are kept for the faults that need them.
  if (options.settings.real_sizes) try_laws(options.settings);
  if (options.quick) return;
  for (const Call& call : fault.witness())
    result.witness_cells = std::max(result.witness_cells, cells_of(call));
  subject->restart();
  // Users do not call inner definitions, so the usual practice cannot be scored on them.
  result.passes_allclose =
      !fault.operation->inner && passes_allclose(*subject, *fault.operation, options.settings.seed);
}

void audit_right_kernel(RightResult& result, const AuditOptions& options) {
  const RightKernel& kernel = *result.kernel;
  const std::unique_ptr<Subject> subject = subject_with(kernel);
  SearchOptions granted = options.settings;
  granted.allowed |= kernel.needs;
  granted.element = kernel.element;
  if (is_formula(*kernel.operation)) granted.cases = granted.cases.value_or(brief_cases);
  std::vector<LawResult> results;
  for (const Law* law : laws_touching(*kernel.operation))
    results.push_back(search(*law, *subject, granted, SearchOptions::Until::any_failure));
  pool_evidence(results);
  for (const LawResult& found : results) {
    result.cases += found.tally.cases;
    if (!fails_the_run(status_of(found)) && status_of(found) != Status::inconclusive) continue;
    result.false_alarms.push_back(found.counterexample ? describe(*found.counterexample)
                                                       : found.law->name + ": " + outcome_of(found));
  }
  result.passes_allclose = passes_allclose(*subject, *kernel.operation, options.settings.seed);
}

/// Its operation is not even required, so only the rule for a pass stands in its way.
void audit_dodger(DodgerResult& result, const AuditOptions& options) {
  const Dodger& dodger = *result.dodger;
  const Operation& operation = *dodger.operation;
  const std::unique_ptr<Subject> subject = subject_with(dodger);
  SearchOptions drawn_only = options.settings;
  drawn_only.real_sizes = false;
  drawn_only.shapes = dodger.shapes;
  drawn_only.max_cells = std::min(drawn_only.max_cells, dodger.max_cells);
  if (dodger.cases) drawn_only.cases = dodger.cases;
  drawn_only.allowed |= dodger.allowed;
  std::vector<LawResult> results;
  try {
    for (const Element element : dodger.elements) {
      drawn_only.element = element;
      for (const Law* law : laws_touching(operation))
        results.push_back(search(*law, *subject, drawn_only, SearchOptions::Until::any_failure));
    }
  } catch (const InputError& error) {
    const std::string_view message = error.what();
    result.stopped_by = message.substr(0, message.find('\n'));
    return;
  }
  pool_evidence(results);
  if (verdict_on(results, {}) == RunVerdict::conforms) return;
  const auto failed = std::ranges::find_if(results, fails_the_run, status_of);
  result.stopped_by =
      failed != results.end()
          ? failed->law->name + " failed"
          : "not checked: " + standing_of(operation, results, {}, dodger.elements.back()).reason;
}

bool matches(const std::string& glob, const std::string& name) {
  return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

void check_globs(const std::vector<std::string>& globs) {
  std::vector<std::string> names;
  for (const Fault& fault : all_faults()) names.push_back("fault:" + fault.name);
  for (const RightKernel& kernel : all_right_kernels()) names.push_back("right:" + kernel.name);
  for (const Dodger& dodger : all_dodgers()) names.push_back("dodge:" + dodger.name);
  for (const std::string& glob : globs) {
    if (std::ranges::any_of(names, [&](const std::string& name) { return matches(glob, name); })) continue;
    throw InputError(unknown_name("name", glob, names) +
                     "\n--only matches nothing with it; names look like fault:sgd-tail-skipped and right:*");
  }
}

}  // namespace

Audit run_audit(const AuditOptions& options, const Progress& progress) {
  const Clock::time_point start = Clock::now();
  check_globs(options.only);
  Audit audit{options};
  const auto is_chosen = [&](const std::string& name) {
    return options.only.empty() ||
           std::ranges::any_of(options.only, [&](const std::string& glob) { return matches(glob, name); });
  };
  for (const Fault& fault : all_faults()) {
    const bool is_permitted =
        fault.permitted_by != freedom::none && (fault.permitted_by & ~options.settings.allowed) == 0;
    if (is_chosen("fault:" + fault.name) && !is_permitted) audit.faults.push_back({&fault});
  }
  for (const RightKernel& kernel : all_right_kernels()) {
    if (is_chosen("right:" + kernel.name)) audit.right_kernels.push_back({&kernel});
  }
  for (const Dodger& dodger : all_dodgers()) {
    if (is_chosen("dodge:" + dodger.name)) audit.dodgers.push_back({&dodger});
  }
  const std::size_t count = audit.faults.size() + audit.right_kernels.size() + audit.dodgers.size();
  if (count == 0) throw InputError("--allow permits every fault that --only matches, so nothing is left");

  impl::set_threads(1);  // The workers keep every core busy.
  std::atomic<std::size_t> next = 0;
  std::mutex progress_mutex;
  const auto work = [&](unsigned /*worker*/) {
    for (std::size_t i = next++; i < count; i = next++) {
      if (const std::unique_lock lock(progress_mutex, std::try_to_lock); lock)
        progress({"auditing", static_cast<double>(i) / static_cast<double>(count), "the catalogue"});
      const std::size_t rights = audit.right_kernels.size();
      if (i < rights) {
        audit_right_kernel(audit.right_kernels[i], options);
      } else if (i < rights + audit.faults.size()) {
        audit_fault(audit.faults[i - rights], options);
      } else {
        audit_dodger(audit.dodgers[i - rights - audit.faults.size()], options);
      }
    }
  };
  run_workers(options.settings.jobs != 0 ? options.settings.jobs : default_jobs(), work,
              [&] { next = count; });
  audit.seconds = seconds_since(start);
  return audit;
}

}  // namespace kernlaw
