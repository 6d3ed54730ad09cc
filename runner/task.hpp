// One law on one subject: its cases, and what they have shown so far. Any thread may run any of its blocks.
#pragma once

#include <atomic>
#include <mutex>

#include "runner/known.hpp"
#include "runner/report.hpp"

namespace kernlaw {

class Task;

/// Enough to make a case again.
struct CaseRef {
  const Task* task;
  Index number;
};

/// One worker's own instance of a subject.
struct Station {
  explicit Station(std::unique_ptr<Subject> opened) : subject(std::move(opened)), probe(*subject) {}

  std::unique_ptr<Subject> subject;
  Probe probe;
  /// The latest cases that it has answered.
  std::deque<CaseRef> history;
  /// Since it last started it has answered only a few shrunk cases.
  bool is_clean = false;
};

class Task {
 public:
  Task(const Law& law, const std::string& subject, const SubjectInfo& info, const Settings& settings,
       const std::vector<KnownCase>& known);

  /// None if the law is not offered.
  Index block_count() const;
  bool has_earlier_cases() const { return !known_.empty() || stored_.has_value(); }

  /// Replays the known failures, and the case that an earlier run stored. It comes before any block.
  void try_earlier_cases(Station& station);
  /// Ends early once `stop` says so.
  void run_block(Station& station, Index block, const std::function<bool()>& stop);
  /// These two follow the last block. An earlier run's case needs neither: it is small, and has just failed.
  bool has_fresh_failure() const { return has_failure() && rank_.second.has_value(); }
  void shrink_failure(Station& station);
  void confirm_failure(Station& station);
  bool has_failure() const { return result_.counterexample.has_value(); }

  LawResult take_result();

 private:
  gen::Case case_at(Index number) const;
  bool run_case(Station& station, const Call& input, Index number, Tally& tally);
  /// The known failure, if any, that stands for the probe's last case.
  KnownFailure* absorber(Probe& probe, const Call& input, FailureKind kind);
  /// Gives the kind of failure that is shown. An earlier run's case has no number.
  FailureKind note_failure(Station& station, Counterexample example, std::optional<Index> number,
                           Classes classes, Tally& tally);
  std::vector<Call> calls_before(Probe& probe) const;

  const Settings& settings_;
  const Property property_;
  std::optional<gen::Enumeration> enumeration_;
  bool sweeps_ = false;
  Index cases_ = 0;
  Index block_size_ = 0;
  std::vector<const KnownCase*> known_;
  std::optional<Counterexample> stored_;
  /// Each hang costs a whole timeout, so no later case is run.
  std::atomic<Index> first_hang_ = UINT64_MAX;

  std::mutex mutex_;
  LawResult result_;
  /// Of the failure to show: an unexplained one before an explained one, then the earliest.
  std::pair<bool, std::optional<Index>> rank_;
  std::vector<CaseRef> history_;
  Counterexample shrunk_;
};

}  // namespace kernlaw
