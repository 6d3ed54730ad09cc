#include "runner/search.hpp"

#include <fnmatch.h>

#include "core/text.hpp"
#include "runner/interrupt.hpp"
#include "runner/machine.hpp"
#include "runner/task.hpp"
#include "runner/workers.hpp"

namespace kernlaw {
namespace {

using Clock = std::chrono::steady_clock;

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
    for_tasks("replaying", &Task::has_earlier_cases, &Task::try_earlier_cases);
    search();
    for_tasks("shrinking", &Task::has_fresh_failure, &Task::shrink_failure);
    for_tasks("confirming", &Task::has_fresh_failure, &Task::confirm_failure);
    report.incomplete = interrupted();
    for (std::size_t i = 0; i < tasks_.size(); ++i) {
      const bool is_due =
          tasks_[i].block_count() == 0 || first_block(i) < tasks_[i].block_count() || tasks_[i].has_failure();
      LawResult result = tasks_[i].take_result();
      if (report.incomplete) result.exhausted.clear();
      result.partial = result.partial || report.incomplete;
      // A law that this run never got to is left out, since no status would be true of it.
      const bool was_tried =
          result.tally.cases + result.tally.declined + result.tally.left_out > 0 || result.counterexample;
      if (is_due && (was_tried || !result.offered)) report.laws.push_back(std::move(result));
    }
    return report;
  }

 private:
  Station& station(unsigned worker, std::size_t subject) {
    std::unique_ptr<Station>& slot = stations_[worker * settings_.subjects.size() + subject];
    if (!slot)
      slot = std::make_unique<Station>(open_subject(settings_.subjects[subject], settings_.subject_options));
    return *slot;
  }
  Station& station_of_task(unsigned worker, std::size_t task) { return station(worker, task / laws_.size()); }

  void plan(Report& report) {
    laws_ = chosen_laws(settings_);
    if (!settings_.known.empty()) known_ = read_known(settings_.known);
    for (std::size_t subject = 0; subject < settings_.subjects.size(); ++subject) {
      const std::string& name = settings_.subjects[subject];
      const SubjectInfo& info = station(0, subject).subject->info();
      SubjectRecord& record = report.subjects.emplace_back(SubjectRecord{name, info.details, {}});
      for (const auto& [operation, limits] : info.offers) {
        if (!operation->inner) record.operations[std::string(operation->name)] = describe(limits);
      }
      for (const Law* law : laws_) tasks_.emplace_back(*law, name, info, settings_, known_);
    }
  }

  /// A shard takes every N-th block of a law, and the laws start at different shards.
  Index first_block(std::size_t task) const {
    const Shard shard = settings_.shard.value_or(Shard{});
    return (task + shard.index - 1) % shard.count;
  }

  /// Block by block across all laws, so that a run that is cut short has touched each of them.
  void search() {
    const Index stride = settings_.shard.value_or(Shard{}).count;
    std::vector<std::size_t> active;
    Index rounds = 0;
    for (std::size_t i = 0; i < tasks_.size(); ++i) {
      if (tasks_[i].block_count() > 0) active.push_back(i);
      rounds = std::max(rounds, (tasks_[i].block_count() + stride - 1) / stride);
    }
    const Clock::time_point start = Clock::now();
    const Index units = rounds * active.size();
    const auto done = [&](Index unit) {
      // However short the time, every law gets its first block.
      if (settings_.time && unit >= active.size())
        return std::chrono::duration<double>(Clock::now() - start) / *settings_.time;
      return static_cast<double>(unit) / static_cast<double>(units);
    };
    share_out("checking", units, done, [&](unsigned worker, Index unit) {
      const std::size_t task = active[unit % active.size()];
      const Index block = first_block(task) + unit / active.size() * stride;
      if (block < tasks_[task].block_count())
        tasks_[task].run_block(station_of_task(worker, task), block, [&] { return must_stop(); });
    });
  }

  void for_tasks(std::string_view phase, bool (Task::*is_due)() const, void (Task::*work)(Station&)) {
    std::vector<std::size_t> due;
    for (std::size_t i = 0; i < tasks_.size(); ++i) {
      if ((tasks_[i].*is_due)()) due.push_back(i);
    }
    const auto done = [&](Index unit) { return static_cast<double>(unit) / static_cast<double>(due.size()); };
    share_out(phase, due.size(), done, [&](unsigned worker, Index unit) {
      (tasks_[due[unit]].*work)(station_of_task(worker, due[unit]));
    });
  }

  bool must_stop() const { return stopped_ || interrupted(); }

  void share_out(std::string_view phase, Index units, const std::function<double(Index)>& done,
                 const std::function<void(unsigned, Index)>& work) {
    std::atomic<Index> next = 0;
    std::mutex progress_mutex;
    const auto worker_loop = [&](unsigned worker) {
      for (Index unit = next++; unit < units && !must_stop() && done(unit) < 1; unit = next++) {
        if (const std::unique_lock lock(progress_mutex, std::try_to_lock); lock && progress_)
          progress_(phase, done(unit));
        work(worker, unit);
      }
    };
    run_workers(std::clamp<Index>(units, 1, jobs_), worker_loop, [&] { stopped_ = true; });
  }

  const Settings& settings_;
  const Progress& progress_;
  const unsigned jobs_;
  std::vector<const Law*> laws_;
  std::vector<KnownCase> known_;
  std::vector<std::unique_ptr<Station>> stations_;
  /// For each subject, one for each law.
  std::deque<Task> tasks_;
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

Report run_checks(const Settings& settings, const Progress& progress) {
  const Clock::time_point start = Clock::now();
  Report report = Search(settings, progress).run();
  report.seconds = std::chrono::duration<double>(Clock::now() - start).count();
  report.machine = describe_machine();
  return report;
}

}  // namespace kernlaw
