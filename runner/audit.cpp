#include "runner/audit.hpp"

#include <fnmatch.h>

#include <atomic>
#include <mutex>

#include "core/text.hpp"
#include "kernlaw/impl.hpp"
#include "runner/minimise.hpp"
#include "runner/usual_practice.hpp"
#include "runner/workers.hpp"

namespace kernlaw {
namespace {

using Clock = std::chrono::steady_clock;

/// The catalogue's kernels answer in milliseconds, or never.
constexpr std::chrono::milliseconds hang_timeout{500};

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

struct Searched {
  Index cases = 0;
  std::optional<Counterexample> failure;
};

/// The cases that `kernlaw check` gives an outside subject, as far as the first failure.
Searched search(const Property& property, Probe& probe, const Settings& settings, Freedoms allowed) {
  probe.subject().restart();
  Searched searched;
  const Index count =
      std::min(settings.cases.value_or(full_run_cases), property.domain_size().value_or(UINT64_MAX));
  for (Index number = 0; number < count && !searched.failure; ++number) {
    const gen::Case input = property.case_at(settings.seed, number);
    Verdict verdict = input ? property.check(probe, *input, allowed) : Verdict{};
    searched.cases += verdict.failed() || verdict.status == Verdict::Status::passed ? 1 : 0;
    if (verdict.failed())
      searched.failure = {&property.law(), "", *input, {}, std::move(*verdict.failure), allowed};
  }
  return searched;
}

void shrink_catch(const Property& property, Probe& probe, Counterexample example, Catch& caught) {
  const Clock::time_point start = Clock::now();
  Explanations explanations;
  example.failure =
      explanations.add(property, probe, example.input, example.allowed).value_or(example.failure);
  example.explained_by = explanations.smallest();
  shrink(property, probe, example);
  caught.cells = cells_of(example.input);
  caught.shrink_seconds = seconds_since(start);
}

void audit_fault(FaultResult& result, const AuditOptions& options) {
  const Fault& fault = *result.fault;
  const std::unique_ptr<Subject> subject =
      fault.needs_own_process ? open_subject("fault:" + fault.name, {.timeout = hang_timeout})
                              : subject_with(fault);
  Probe probe(*subject);
  // Most faults show in the first few cases of some law, before any large one.
  Settings glance = options.settings;
  glance.cases = std::min<Index>(glance.cases.value_or(full_run_cases), 28);
  for (const Law* law : options.quick ? laws_touching(*fault.operation) : std::vector<const Law*>{}) {
    const Searched searched =
        search(Property(*law, subject->info(), glance.max_cells), probe, glance, glance.allowed);
    if (searched.failure) return result.catches.push_back({law, searched.cases});
  }
  for (const Law* law : laws_touching(*fault.operation)) {
    const Property property(*law, subject->info(), options.settings.max_cells);
    Searched searched = search(property, probe, options.settings, options.settings.allowed);
    if (!searched.failure) continue;
    Catch& caught = result.catches.emplace_back(Catch{law, searched.cases});
    caught.hangs = searched.failure->failure.kind == FailureKind::hang;
    if (options.quick) return;
    shrink_catch(property, probe, std::move(*searched.failure), caught);
  }
  for (const Call& call : fault.witness())
    result.witness_cells = std::max(result.witness_cells, cells_of(call));
  subject->restart();
  // Users do not call inner definitions, so the usual practice cannot be scored on them.
  result.passes_allclose = !options.quick && !fault.operation->inner &&
                           passes_allclose(*subject, *fault.operation, options.settings.seed);
}

void audit_right_kernel(RightResult& result, const AuditOptions& options) {
  const RightKernel& kernel = *result.kernel;
  const std::unique_ptr<Subject> subject = subject_with(kernel);
  Probe probe(*subject);
  for (const Law* law : laws_touching(*kernel.operation)) {
    const Searched searched = search(Property(*law, subject->info(), options.settings.max_cells), probe,
                                     options.settings, kernel.needs);
    result.cases += searched.cases;
    if (searched.failure)
      result.false_alarms.push_back(law->name + ": " + searched.failure->failure.message + "\n" +
                                    show(searched.failure->input));
  }
  result.passes_allclose = passes_allclose(*subject, *kernel.operation, options.settings.seed);
}

bool matches(const std::string& glob, const std::string& name) {
  return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

void check_globs(const std::vector<std::string>& globs) {
  std::vector<std::string> names;
  for (const Fault& fault : all_faults()) names.push_back("fault:" + fault.name);
  for (const RightKernel& kernel : all_right_kernels()) names.push_back("right:" + kernel.name);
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
  const std::size_t count = audit.faults.size() + audit.right_kernels.size();
  if (count == 0) throw InputError("--allow permits every fault that --only matches, so nothing is left");

  impl::set_threads(1);  // The workers keep every core busy.
  std::atomic<std::size_t> next = 0;
  std::mutex progress_mutex;
  const auto work = [&](unsigned /*worker*/) {
    for (std::size_t i = next++; i < count; i = next++) {
      if (const std::unique_lock lock(progress_mutex, std::try_to_lock); lock)
        progress("auditing", static_cast<double>(i) / static_cast<double>(count));
      const std::size_t rights = audit.right_kernels.size();
      i < rights ? audit_right_kernel(audit.right_kernels[i], options)
                 : audit_fault(audit.faults[i - rights], options);
    }
  };
  run_workers(options.settings.jobs != 0 ? options.settings.jobs : default_jobs(), work,
              [&] { next = count; });
  audit.seconds = seconds_since(start);
  return audit;
}

}  // namespace kernlaw
