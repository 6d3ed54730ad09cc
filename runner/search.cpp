#include "runner/search.hpp"

#include <fnmatch.h>

#include <atomic>
#include <mutex>

#include "core/limits.hpp"
#include "core/text.hpp"
#include "runner/minimise.hpp"
#include "runner/workers.hpp"

namespace kernlaw {
namespace {

constexpr Index impl_cases = 10'000;
constexpr std::size_t longest_history = 2048;
constexpr Index most_history_cells = Index{1} << 21;

struct Task;

/// Enough to make a case again.
struct CaseRef {
  const Task* task;
  Index number;
};

/// One law on one subject. Its cases are cut into blocks, and any worker may run any block.
struct Task {
  Task(Property bound, std::size_t subject_index, Index count)
      : property(std::move(bound)),
        subject(subject_index),
        cases(count),
        block(std::clamp<Index>(count / 16, 64, 4096)) {}

  const Property property;
  const std::size_t subject;
  const Index cases;
  const Index block;
  /// Each hang costs a whole timeout, so no later case is run.
  std::atomic<Index> first_hang = UINT64_MAX;

  std::mutex mutex;
  LawResult result;
  bool is_explained = true;
  std::vector<CaseRef> history;
};

/// One worker's own instance of a subject.
struct Station {
  explicit Station(std::unique_ptr<Subject> opened) : subject(std::move(opened)), probe(*subject) {}

  std::unique_ptr<Subject> subject;
  Probe probe;
  std::deque<CaseRef> history;
};

class Search {
 public:
  Search(const Settings& settings, const Progress& progress)
      : settings_(settings),
        progress_(progress),
        jobs_(settings.jobs != 0 ? settings.jobs : default_jobs()),
        stations_(jobs_ * settings.subjects.size()) {}

  Report run() {
    Report report{settings_};
    plan(report);
    Index rounds = 0;
    for (const Task* task : active_) rounds = std::max(rounds, (task->cases + task->block - 1) / task->block);
    // Block by block across all laws, so that a run that is cut short has touched each of them.
    share_out("checking", rounds * active_.size(), [&](unsigned worker, Index unit) {
      run_block(worker, *active_[unit % active_.size()], unit / active_.size());
    });
    std::erase_if(active_, [](const Task* task) { return !task->result.counterexample; });
    share_out("shrinking", active_.size(),
              [&](unsigned worker, Index unit) { finish(worker, *active_[unit]); });
    for (Task& task : tasks_) report.laws.push_back(std::move(task.result));
    return report;
  }

 private:
  Station& station(unsigned worker, std::size_t subject) {
    std::unique_ptr<Station>& slot = stations_[worker * settings_.subjects.size() + subject];
    if (!slot)
      slot = std::make_unique<Station>(open_subject(settings_.subjects[subject], settings_.subject_options));
    return *slot;
  }

  void plan(Report& report) {
    const std::vector<const Law*> laws = chosen_laws(settings_);
    for (std::size_t subject = 0; subject < settings_.subjects.size(); ++subject) {
      const std::string& name = settings_.subjects[subject];
      const SubjectInfo& info = station(0, subject).subject->info();
      SubjectRecord& record = report.subjects.emplace_back(SubjectRecord{name, info.details, {}});
      for (const auto& [operation, limits] : info.offers) {
        if (!operation->inner) record.operations[std::string(operation->name)] = describe(limits);
      }
      const Index asked = settings_.cases.value_or(name == "impl" ? impl_cases : full_run_cases);
      for (const Law* law : laws) {
        const Property property(*law, info, settings_.max_cells);
        Task& task =
            tasks_.emplace_back(property, subject, std::min(asked, property.domain_size().value_or(asked)));
        task.result = blank_result(property, name, info);
        if (asked < std::min(full_run_cases, property.domain_size().value_or(UINT64_MAX)))
          task.result.excused = task.result.required;
        if (task.result.offered) active_.push_back(&task);
      }
    }
  }

  void share_out(std::string_view phase, Index units, const std::function<void(unsigned, Index)>& work) {
    std::atomic<Index> next = 0;
    std::mutex progress_mutex;
    const auto worker_loop = [&](unsigned worker) {
      for (Index unit = next++; unit < units && !stopped_; unit = next++) {
        if (const std::unique_lock lock(progress_mutex, std::try_to_lock); lock && progress_) {
          progress_(phase, static_cast<double>(unit) / static_cast<double>(units));
        }
        work(worker, unit);
      }
    };
    run_workers(std::min<Index>(jobs_, std::max<Index>(units, 1)), worker_loop, [&] { stopped_ = true; });
  }

  void run_block(unsigned worker, Task& task, Index block) {
    Tally tally;
    const Index end = std::min(task.cases, (block + 1) * task.block);
    for (Index number = block * task.block; number < std::min<Index>(end, task.first_hang) && !stopped_;
         ++number) {
      if (!run_case(station(worker, task.subject), task, number, tally)) break;
    }
    const std::lock_guard lock(task.mutex);
    task.result.tally += tally;
  }

  /// False if the case ended the subject's process, which ends its block too: restarts are slow.
  bool run_case(Station& station, Task& task, Index number, Tally& tally) const {
    const gen::Case input = task.property.case_at(settings_.seed, number);
    Verdict verdict = input ? task.property.check(station.probe, *input, settings_.allowed) : Verdict{};
    if (verdict.status == Verdict::Status::left_out) return ++tally.left_out, true;
    const Classes classes = classes_of(task.property.law(), *input);
    if (verdict.status == Verdict::Status::declined) {
      ++tally.declined;
      tally.declined_classes |= classes;
    } else {
      ++tally.cases;
      for (Classes rest = classes; rest != 0; rest &= rest - 1) ++tally.reached[std::countr_zero(rest)];
    }
    if (verdict.failed()) {
      const FailureKind kind =
          note_failure(station, task, number, *input, std::move(*verdict.failure), classes, tally);
      if (kind == FailureKind::crash || kind == FailureKind::hang) return station.history.clear(), false;
    }
    if (station.history.size() == longest_history) station.history.pop_front();
    station.history.push_back({&task, number});
    return true;
  }

  FailureKind note_failure(Station& station, Task& task, Index number, const Call& input, Failure failure,
                           Classes classes, Tally& tally) const {
    std::optional<Failure> unexplained =
        tally.explanations.add(task.property, station.probe, input, settings_.allowed);
    if (unexplained) failure = std::move(*unexplained);
    const FailureKind kind = failure.kind;
    const bool is_explained = !unexplained.has_value();
    ++tally.failures;
    tally.not_shared[is_explained ? 0 : 1][static_cast<std::size_t>(kind)] |= ~classes;

    const std::lock_guard lock(task.mutex);
    if (kind == FailureKind::hang) task.first_hang = std::min<Index>(task.first_hang, number);
    LawResult& result = task.result;
    // The one to show is the earliest unexplained failure, or else the earliest.
    if (!result.counterexample ||
        std::pair(is_explained, number) < std::pair(task.is_explained, result.found_at)) {
      result.counterexample = {result.law, result.subject, input, {}, std::move(failure), settings_.allowed};
      result.found_at = number;
      task.is_explained = is_explained;
      task.history.assign(station.history.begin(), station.history.end());
    }
    return kind;
  }

  /// The calls that a task's subject had just answered when it failed.
  std::vector<Call> calls_before(const Task& task, Probe& probe) const {
    std::vector<Call> calls;
    for (const CaseRef& earlier : task.history) {
      earlier.task->property.check(probe, *earlier.task->property.case_at(settings_.seed, earlier.number),
                                   settings_.allowed);
      for (Call& call : probe.calls()) calls.push_back(std::move(call));
    }
    Index cells = 0;
    auto first = calls.end();
    while (first != calls.begin() && (cells += largest_argument(*std::prev(first))) <= most_history_cells)
      --first;
    calls.erase(calls.begin(), first);
    return calls;
  }

  void finish(unsigned worker, Task& task) {
    LawResult& result = task.result;
    Counterexample& example = *result.counterexample;
    example.explained_by = result.tally.explanations.smallest();
    Probe& probe = station(worker, task.subject).probe;
    result.repeats = minimise(task.property, probe, example, [&] { return calls_before(task, probe); });
    if (example.explained_by == freedom::none)
      result.tally.explanations = Explanations(std::vector<Freedoms>{});
    name_shared_classes(result);
  }

  const Settings& settings_;
  const Progress& progress_;
  const unsigned jobs_;
  std::vector<std::unique_ptr<Station>> stations_;
  std::deque<Task> tasks_;
  std::vector<Task*> active_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace

std::vector<const Law*> chosen_laws(const Settings& settings) {
  const auto matching = [](const std::vector<std::string>& globs) {
    std::vector<bool> matched(all_laws().size());
    for (const std::string& glob : globs) {
      bool matches_any = false;
      for (std::size_t i = 0; i < matched.size(); ++i) {
        if (fnmatch(glob.c_str(), all_laws()[i].name.c_str(), 0) == 0) matched[i] = matches_any = true;
      }
      if (!matches_any) law_named(glob);
    }
    return matched;
  };
  const std::vector<bool> wanted = matching(settings.laws);
  const std::vector<bool> skipped = matching(settings.skip);
  std::vector<const Law*> laws;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if ((wanted[i] || settings.laws.empty()) && !skipped[i]) laws.push_back(&all_laws()[i]);
  }
  if (laws.empty()) throw InputError("--skip leaves no law to check");
  return laws;
}

LawResult blank_result(const Property& property, const std::string& subject, const SubjectInfo& info) {
  LawResult result{&property.law(), subject};
  result.offered = !property.routes().empty();
  const auto add = [](std::vector<std::string>& names, const Operation& operation) {
    if (std::ranges::count(names, operation.name) == 0) names.emplace_back(operation.name);
  };
  for (const Route& route : property.law().routes) {
    for (const Operation* operation : route.uses) {
      if (std::ranges::count(property.routes(), &route) > 0) add(result.through, *operation);
      if (!info.offers.contains(operation)) add(result.lacking, *operation);
    }
  }
  if (result.offered) {
    result.required = property.required();
    result.excused = property.excused();
  }
  return result;
}

Report run_checks(const Settings& settings, const Progress& progress) {
  const auto start = std::chrono::steady_clock::now();
  Report report = Search(settings, progress).run();
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return report;
}

}  // namespace kernlaw
