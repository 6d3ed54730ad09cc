#include "runner/search/search.hpp"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include "core/advice.hpp"
#include "core/text.hpp"
#include "runner/search/interrupt.hpp"
#include "runner/search/machine.hpp"
#include "runner/search/narrowing.hpp"
#include "runner/search/out_of_memory.hpp"
#include "runner/search/workers.hpp"
#include "subjects/python/caller.hpp"
#include "subjects/python/libraries.hpp"

namespace kernlaw {
namespace {

using Clock = std::chrono::steady_clock;

/// Numbered units of work, which threads take in order.
struct Phase {
  std::string_view name;
  Index units = 0;
  std::function<std::string(Index unit)> item;
  /// The share that is done as a unit begins. By default the units count alike.
  std::function<double(Index unit)> done;
  std::function<bool(Index unit)> is_over;
};

/// Whether the failure may come of the signal that interrupted the run, which a scheduler sends to every
/// process.
bool is_like_an_interrupt(const Failure& failure) {
  if (failure.kind != FailureKind::crash && failure.kind != FailureKind::error) return false;
  return std::ranges::any_of(
      std::array{"SIGTERM", "SIGINT", "signal 1 (", "KeyboardInterrupt"},
      [&](const char* cause) { return failure.message.find(cause) != std::string::npos; });
}

class Search {
 public:
  Search(const Settings& settings, const Progress& progress)
      : settings_(settings),
        progress_(progress),
        jobs_(settings.jobs != 0 ? settings.jobs : default_jobs()),
        instances_(jobs_ * settings.subjects.size()) {}

  Report run() {
    Report report{settings_};
    plan(report);
    {
      const std::lock_guard lock(watched_mutex_);
      planned_ = report;
    }
    const bool has_searched = fits_in_memory([&] {
      for_runs("replaying", &LawRun::has_earlier_cases,
               [](LawRun& run, Worker& worker) { run.try_earlier_cases(worker); });
      find_compiled_operations(report);
      for (LawRun& run : runs_) run.take_pool();
      search();
    });
    const bool has_shrunk = fits_in_memory([&] {
      for_runs("shrinking", &LawRun::has_fresh_failure,
               [&](LawRun& run, Worker& worker) { run.shrink_failure(worker, [&] { return must_stop(); }); });
      for_runs("confirming", &LawRun::has_fresh_failure, [&](LawRun& run, Worker& worker) {
        run.confirm_failure(worker, [&] { return must_stop(); });
      });
      for_runs("advising", &LawRun::has_failure,
               [&](LawRun& run, Worker& worker) { run.advise(worker, [&] { return must_stop(); }); });
    });
    report.is_out_of_memory = !has_searched || !has_shrunk;
    report.incomplete = is_cut_short() || report.is_out_of_memory;
    return report;
  }

  /// Once `run` is over, and no other thread reads the results.
  void add_results(Report& report) {
    for (std::size_t i = 0; i < runs_.size(); ++i) add_result(report, i, runs_[i].take_result());
    pool_evidence(report.laws);
  }

  /// Any thread may call this while the run goes on.
  Report report_so_far() {
    const std::lock_guard lock(watched_mutex_);
    Report report = planned_.value_or(Report{settings_});
    report.incomplete = true;
    if (!planned_) {
      for (const std::string& name : settings_.subjects) report.subjects.push_back({name, {}, {}});
      return report;
    }
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      LawResult result = before_step_.contains(i) ? before_step_.at(i) : runs_[i].result_now();
      // A failure's diagnosis comes only with the end of its block.
      if (result.counterexample && result.tally.failures + result.stored_failures == 0) continue;
      if (result.counterexample) conclude(result);
      add_result(report, i, std::move(result));
    }
    pool_evidence(report.laws);
    return report;
  }

  bool is_stopped_from_outside() {
    if (const Caller* caller = settings_.subject_options.caller.get();
        caller != nullptr && caller->has_left())
      has_caller_left_ = true;
    return interrupted() || has_caller_left_;
  }

 private:
  void add_result(Report& report, std::size_t run, LawResult result) const {
    if (interrupted() && result.counterexample && is_like_an_interrupt(result.counterexample->failure))
      return;
    const bool has_blocks_due = first_block(run) < runs_[run].block_count();
    if (report.incomplete || has_failed_fast()) result.exhausted.clear();
    result.partial = settings_.shard || report.incomplete || has_failed_fast();
    // A law that this run never got to is left out, since no status would be true of it.
    if (!result.offered || result.counterexample || (has_blocks_due && result.tally.tried() > 0))
      report.laws.push_back(std::move(result));
  }

  /// One thread's own copy of a subject, which starts when it is first needed.
  struct Instance {
    std::unique_ptr<Subject> subject;
    Worker worker{*subject};
  };

  /// False if memory runs out. The subjects are then closed, so that what was found can still be reported.
  bool fits_in_memory(const std::function<void()>& steps) {
    try {
      steps();
      return true;
    } catch (const std::exception& error) {
      if (!is_out_of_memory(error)) throw;
    }
    for (std::unique_ptr<Instance>& slot : instances_) slot.reset();
    jobs_ = 1;
    stopped_ = false;
    return false;
  }

  Instance& instance(unsigned thread, std::size_t subject) {
    std::unique_ptr<Instance>& slot = instances_[thread * settings_.subjects.size() + subject];
    if (!slot) slot.reset(new Instance{open_narrowed(settings_.subjects[subject], settings_, laws_)});
    return *slot;
  }
  Worker& worker_for(unsigned thread, std::size_t run) {
    return instance(thread, subject_of_run_[run]).worker;
  }

  void add_stored_case(LawRun& run) const {
    const LawResult& result = run.result_so_far();
    const std::filesystem::path file = settings_.out / case_file_of(result);
    std::error_code unknown;
    if (settings_.out.empty() || !result.offered || !std::filesystem::exists(file, unknown)) return;
    try {
      // Reading it also shows that the file is ours to replace.
      std::optional<Counterexample> stored = read_unless_outdated(file);
      if (!stored) return;
      if (stored->law != result.law || stored->element != result.element)
        throw InputError(file.string() + " is a case of another law, and would be replaced");
      if (!settings_.shard) run.add_stored(std::move(*stored));
    } catch (const InputError&) {
      if (!settings_.is_out_a_cache) throw;
    }
  }

  void plan(Report& report) {
    laws_ = chosen_laws(settings_);
    if (!settings_.known.empty()) known_ = read_known(settings_.known);
    for (std::size_t subject = 0; subject < settings_.subjects.size(); ++subject) {
      const std::string& name = settings_.subjects[subject];
      const SubjectInfo& info = instance(0, subject).subject->info();
      infos_.push_back(&info);
      // Each process on a device takes memory from the others, and some devices admit only one.
      if (settings_.jobs == 0 && info.details.contains("device")) jobs_ = 1;
      require_named(report.settings, info);
      SubjectRecord& record = report.subjects.emplace_back(SubjectRecord{name, info.details, {}});
      for (const auto& [operation, limits] : info.offers) {
        if (!operation->inner) record.operations[std::string(operation->name)] = describe(limits);
      }
      for (const auto& [operation, reason] : info.unusable)
        record.unusable[std::string(operation->name)] = reason;
      record.has_fences = info.wants_fences && takes_fences(info);
      SearchOptions options = settings_;
      options.is_library = python_library(name) != nullptr;
      options.longest_call = settings_.subject_options.timeout;
      record.elements = elements_for(info, settings_.subject_options.elements);
      for (const Element dtype : record.elements) {
        options.element = dtype;
        ShapePools& pools = pools_.emplace_back(info, options.seed, options.max_cells, options.shapes, dtype);
        subject_of_pools_.push_back(subject);
        if (options.max_shapes) pools.add_every_operation(*options.max_shapes);
        for (const Law* law : laws_) {
          if (is_reported(*law, record, report.settings))
            add_stored_case(runs_.emplace_back(*law, name, info, options, known_, &pools));
        }
      }
      subject_of_run_.resize(runs_.size(), subject);
    }
  }

  /// Such an operation gets a fixed number of shapes, in every type. Its first law of cells tells.
  void find_compiled_operations(Report& report) {
    std::set<std::pair<std::size_t, const Operation*>> tried;
    for (std::size_t run = 0; run < runs_.size() && !settings_.max_shapes; ++run) {
      const LawResult& result = runs_[run].result_so_far();
      const std::size_t subject = subject_of_run_[run];
      const Operation& operation = *result.law->cases.operation;
      if (!result.offered || result.is_ours || !judges_values(*result.law) ||
          result.law->sizes == gen::SizeDepth::none || !tried.emplace(subject, &operation).second)
        continue;
      if (progress_) progress_(note_ = {"checking", 0, result.label()});
      if (!runs_[run].compiles_for_each_shape(worker_for(0, run), first_block(run) == 0, between_cases()))
        continue;
      for (std::size_t i = 0; i < pools_.size(); ++i) {
        if (subject_of_pools_[i] == subject) pools_[i].add(operation, shapes_for_a_compiler);
      }
      const std::lock_guard lock(watched_mutex_);
      for (Report* each : {&report, &*planned_})
        each->subjects[subject].compiled.emplace_back(operation.name);
    }
  }

  void plan_sizes() {
    const auto item = [&](Index run) { return runs_[run].result_so_far().label(); };
    share_out({"planning", runs_.size(), item},
              [&](unsigned, Index run) { runs_[run].plan_sizes(*infos_[subject_of_run_[run]]); });
  }

  /// A shard takes every N-th block of a law, and the laws start at different shards.
  Index first_block(std::size_t run) const {
    const Shard shard = settings_.shard.value_or(Shard{});
    return (run + shard.index - 1) % shard.count;
  }

  /// With --time the drawn cases get the first half, and whatever the real sizes leave of the second.
  void search() {
    start_ = Clock::now();
    const Index next_block = run_blocks(0, 0.5);
    plan_sizes();
    run_sized_cases();
    if (settings_.time) run_blocks(next_block, 1);
  }

  double share_of_time() const {
    return std::chrono::duration<double>(Clock::now() - start_) / *settings_.time;
  }

  /// Block by block across all laws, so that a run that is cut short has touched each of them. Gives the
  /// number of the first unit that was not run.
  Index run_blocks(Index first, double until_share) {
    const Index stride = settings_.shard.value_or(Shard{}).count;
    std::vector<std::size_t> active;
    Index rounds = 0;
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      if (runs_[i].block_count() > 0) active.push_back(i);
      rounds = std::max(rounds, (runs_[i].block_count() + stride - 1) / stride);
    }
    const auto run_of = [&](Index unit) { return active[(first + unit) % active.size()]; };
    Phase phase{"checking", rounds * active.size() - first};
    phase.item = [&](Index unit) { return runs_[run_of(unit)].result_so_far().label(); };
    if (settings_.time) phase.done = [&](Index) { return share_of_time(); };
    // However short the time, every law gets its first block.
    phase.is_over = [&](Index unit) {
      return settings_.time && first + unit >= active.size() && share_of_time() >= until_share;
    };
    return first + share_out(phase, [&](unsigned thread, Index unit) {
             const std::size_t run = run_of(unit);
             const Index block = first_block(run) + (first + unit) / active.size() * stride;
             if (block < runs_[run].block_count())
               runs_[run].run_block(worker_for(thread, run), block, between_cases());
           });
  }

  /// Each law's sized cases run from small to large, and all laws advance at the same pace.
  void run_sized_cases() {
    struct Unit {
      std::size_t run;
      Index number;
      double share_of_law;
    };
    std::vector<Unit> units;
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      const Index count = runs_[run].sized_count();
      for (Index i = first_block(run); i < count; i += settings_.shard.value_or(Shard{}).count)
        units.push_back({run, i, static_cast<double>(i) / static_cast<double>(count)});
    }
    std::ranges::stable_sort(units, {}, &Unit::share_of_law);
    std::vector<double> cost_before{0};
    for (const Unit& unit : units)
      cost_before.push_back(cost_before.back() +
                            static_cast<double>(runs_[unit.run].sized_cost(unit.number)));

    Phase phase{"real sizes", units.size()};
    phase.item = [&](Index unit) {
      const LawRun& run = runs_[units[unit].run];
      return fmt::format("{} {}", run.result_so_far().label(), run.sized_extents(units[unit].number));
    };
    phase.done = [&](Index unit) {
      return settings_.time ? share_of_time() : cost_before[unit] / cost_before.back();
    };
    phase.is_over = [&](Index) { return settings_.time && share_of_time() >= 1; };
    share_out(phase, [&](unsigned thread, Index unit) {
      runs_[units[unit].run].run_sized(worker_for(thread, units[unit].run), units[unit].number);
    });
  }

  void for_runs(std::string_view name, bool (LawRun::*is_due)() const,
                const std::function<void(LawRun&, Worker&)>& work) {
    std::vector<std::size_t> due;
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      if ((runs_[i].*is_due)()) due.push_back(i);
    }
    const auto item = [&](Index unit) { return runs_[due[unit]].result_so_far().label(); };
    share_out({name, due.size(), item}, [&](unsigned thread, Index unit) {
      const std::size_t run = due[unit];
      std::unique_lock lock(watched_mutex_);
      before_step_.insert_or_assign(run, runs_[run].result_now());
      lock.unlock();
      work(runs_[run], worker_for(thread, run));
      lock.lock();
      before_step_.erase(run);
    });
  }

  bool is_cut_short() const {
    const Caller* caller = settings_.subject_options.caller.get();
    return interrupted() || has_caller_left_ ||
           (caller != nullptr && caller->state() != Caller::State::serving);
  }
  bool has_failed_fast() const {
    return settings_.until == Settings::Until::any_failure &&
           std::ranges::any_of(runs_, &LawRun::has_stopped);
  }
  bool must_stop() const { return stopped_ || is_cut_short() || has_failed_fast(); }

  /// A block of slow calls may take minutes, so progress is shown within it too.
  StopRequest between_cases() {
    return [this, shown = Clock::now()]() mutable {
      if (const Clock::time_point now = Clock::now(); progress_ && now - shown > std::chrono::seconds(1)) {
        shown = now;
        const std::lock_guard lock(progress_mutex_);
        progress_(note_);
      }
      return must_stop();
    };
  }

  /// Gives the number of units that were begun, which are the first ones.
  Index share_out(const Phase& phase, const std::function<void(unsigned, Index)>& work) {
    Index next = 0;
    const auto take = [&]() -> std::optional<Index> {
      const std::lock_guard lock(progress_mutex_);
      if (next >= phase.units || must_stop() || (phase.is_over && phase.is_over(next))) return std::nullopt;
      const double done =
          phase.done ? phase.done(next) : static_cast<double>(next) / static_cast<double>(phase.units);
      if (progress_) progress_(note_ = {phase.name, std::min(done, 1.0), phase.item(next)});
      return next++;
    };
    const auto worker_loop = [&](unsigned thread) {
      while (const std::optional<Index> unit = take()) work(thread, *unit);
    };
    run_workers(std::clamp<Index>(phase.units, 1, jobs_), worker_loop, [&] { stopped_ = true; });
    return next;
  }

  const Settings& settings_;
  const Progress& progress_;
  unsigned jobs_;
  std::vector<const Law*> laws_;
  std::vector<KnownCase> known_;
  std::vector<std::unique_ptr<Instance>> instances_;
  /// Of each subject's first instance.
  std::vector<const SubjectInfo*> infos_;
  /// For each subject and each type.
  std::deque<ShapePools> pools_;
  std::vector<std::size_t> subject_of_pools_;
  Clock::time_point start_;
  /// For each subject and each type, one for each law.
  std::deque<LawRun> runs_;
  std::vector<std::size_t> subject_of_run_;
  std::atomic<bool> stopped_ = false;
  std::atomic<bool> has_caller_left_ = false;
  std::mutex progress_mutex_;
  ProgressNote note_;
  /// For `report_so_far`: the report without its laws, and copies of the results that a step is changing.
  std::mutex watched_mutex_;
  std::optional<Report> planned_;
  std::map<std::size_t, LawResult> before_step_;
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
      if (!matches_any) law_named(glob);  // For its error, which has the nearest name.
    }
    return matched;
  };
  const std::vector<bool> wanted = matching(settings.laws);
  const std::vector<bool> skipped = matching(settings.skip);
  std::vector<const Law*> laws;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if ((wanted[i] || settings.laws.empty()) && !skipped[i]) laws.push_back(&all_laws()[i]);
  }
  if (laws.empty()) throw InputError(advise("skip") + " leaves no law to check");
  std::erase_if(laws, [&](const Law* law) { return !is_named(settings.narrowing, *law); });
  if (laws.empty()) throw InputError("--law and --skip leave no law of the operations of --op");
  return laws;
}

bool is_reported(const Law& law, const SubjectRecord& subject, const Settings& settings) {
  const Operation* operation = law.cases.operation;
  return !is_formula(*operation) || subject.operations.contains(std::string(operation->name)) ||
         std::ranges::count(settings.required, operation) > 0 ||
         std::ranges::count(settings.laws, law.name) > 0;
}

Report run_checks(const Settings& settings, const Progress& progress, const LastReport& last_report) {
  const auto finished = [start = Clock::now()](Report report) {
    report.seconds = std::chrono::duration<double>(Clock::now() - start).count();
    report.machine = describe_machine();
    return report;
  };
  Search search(settings, progress);
  std::optional<std::jthread> watcher;
  if (last_report) {
    watcher = watch_for_stop([&] { return search.is_stopped_from_outside(); },
                             [&] { last_report(finished(search.report_so_far())); });
  }
  Report report = search.run();
  watcher.reset();
  search.add_results(report);
  return finished(std::move(report));
}

}  // namespace kernlaw
