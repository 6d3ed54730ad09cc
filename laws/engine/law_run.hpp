// The case loop: one law on one subject, and what its cases have shown so far.
#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

#include "laws/engine/failures/shrinking.hpp"
#include "laws/engine/pass_rule.hpp"
#include "laws/engine/sizes/pace.hpp"
#include "laws/engine/sizes/shape_pool.hpp"

namespace kernlaw {

struct SearchOptions {
  Freedoms allowed = freedom::none;
  std::uint64_t seed = 1;
  /// The number of cases for each law. If absent, the subject's default.
  std::optional<Index> cases;
  /// Search for this long instead. The caller keeps the time.
  std::optional<std::chrono::milliseconds> time;
  /// Also enumerate whatever can be.
  bool exhaustive = false;
  Index max_cells = kernlaw::max_cells;
  /// Whether a run goes on from its drawn cases to the sizes of real models.
  bool real_sizes = true;
  /// Extents to try as well, each by its axis's name or place.
  std::vector<std::map<std::string, Index>> shapes;
  /// A large case that is expected to take longer than this is not sent.
  std::chrono::milliseconds longest_call{10'000};
  /// The most shapes and layouts that an operation is called with.
  std::optional<Index> max_shapes;
  /// The promises of identical bits that the user demands. No freedom excuses breaking them.
  Promises demanded = promise::none;
  /// The subject is an adapter of ours, so no user has named its operations or its layouts.
  bool is_library = false;

  /// When the search stops. The first unexplained failure fixes the case shown, but counts need every case.
  enum class Until : std::uint8_t { last_case, unexplained_failure, any_failure };
  Until until = Until::last_case;
  Element element = Element::float32;
};

/// The types to check a subject in: those that were named, or else its own.
std::vector<Element> elements_for(const SubjectInfo& subject, const std::vector<Element>& named);

class LawRun;

/// One thread's own instance of a subject.
struct Worker {
  /// A case is a function of its run and its number, so these are enough to make it again.
  struct PastCase {
    const LawRun* run;
    Index number;
  };

  explicit Worker(Subject& subject) : probe(subject) {}

  Probe probe;
  /// The latest cases that the subject has answered.
  std::deque<PastCase> history;
  /// Since its last restart, the subject has answered only a few shrunk cases.
  bool is_fresh = false;
};

/// Call the public methods in the order of their declarations. Any worker may run any block of cases.
class LawRun {
 public:
  LawRun(const Law& law, const std::string& subject, const SubjectInfo& info, const SearchOptions& options,
         const std::vector<KnownCase>& known = {}, const ShapePools* pools = nullptr);

  /// Adds a failing case that an earlier run stored, which is tried along with the known failures.
  void add_stored(Counterexample stored) { stored_ = std::move(stored); }
  bool has_earlier_cases() const { return !known_.empty() || stored_.has_value(); }
  void try_earlier_cases(Worker& worker);

  /// Runs the first few cases, and tells whether the subject compiles for each shape. They are counted only
  /// if `is_counted`.
  bool compiles_for_each_shape(Worker& worker, bool is_counted, const StopRequest& stop = {});
  /// The pools may have grown since the constructor, and must not from now on.
  void take_pool();

  /// The number of blocks of cases, which is 0 if the law is not offered.
  Index block_count() const;
  void run_block(Worker& worker, Index block, const StopRequest& stop = {});
  /// For a caller with a loop of its own, as RapidCheck has. False once no later case is due.
  bool run_case(Worker& worker, const gen::Case& input, Index number);

  /// The cases of real sizes. They run after every block, since a law with an unexplained failure skips them.
  void plan_sizes(const SubjectInfo& info);
  Index sized_count() const { return sized_ ? sized_->plan().size() : 0; }
  Index sized_cost(Index i) const { return sized_->cost_of(i); }
  const gen::Extents& sized_extents(Index i) const { return sized_->plan()[i].extents; }
  void run_sized(Worker& worker, Index i);

  /// Whether a failure has ended the search. It is safe to call while cases are running.
  bool has_stopped() const { return end_ != UINT64_MAX; }
  /// Only a fresh failure is shrunk and confirmed. A stored case is already small, and has just failed again.
  bool has_fresh_failure() const { return result_.counterexample && shown_.number; }
  void shrink_failure(Worker& worker, const StopRequest& stop = {});
  void confirm_failure(Worker& worker, const StopRequest& stop = {});

  bool has_failure() const { return result_.counterexample.has_value(); }
  /// Runs cases again, to test a cast, a range, a layout or the freedoms before they are suggested.
  void advise(Worker& worker, const StopRequest& stop = {});

  LawResult take_result();
  /// A copy of the result so far. It is safe to call while cases are running.
  LawResult result_now() {
    const std::lock_guard lock(mutex_);
    return result_;
  }

  const Property& property() const { return property_; }
  const LawResult& result_so_far() const { return result_; }

 private:
  /// The failure of least Rank is shown: one that no freedom permits, then one that freedoms fit, a gross one
  /// before a near miss, then the earliest.
  struct Rank {
    bool is_permitted = false;
    bool is_misfit = false;
    bool is_near_miss = false;
    /// The case's number. A stored case has none, and so comes first.
    std::optional<Index> number;
    auto operator<=>(const Rank&) const = default;
  };

  struct Found {
    Counterexample example;
    Rank rank;
    std::vector<Worker::PastCase> history;
  };

  gen::Case drawn_case(Index number) const;
  gen::Case case_at(Index number) const;
  void plan_enumeration(bool is_impl);
  bool is_pooled() const;
  void stop_covering_after(Index i, const Tally& tally);
  Index first_sized() const { return block_count() * block_size_; }
  Verdict check(Worker& worker, const Call& input, Freedoms allowed) const;
  /// False if the case ends its block. A failure that `forgiven` permits counts as a pass.
  bool judge(Worker& worker, const gen::Case& input, Index number, Tally& tally,
             Freedoms forgiven = freedom::none);
  /// The marks of a failure say where its wrong cells lie, so a call with repeats is written out and sent
  /// again. Nothing if it is too large for that, or passes.
  std::optional<Call> failing_whole(Worker& worker, const Call& input, Index most_cells) const;
  const KnownCase* absorber_of_case(Worker& worker, const Call& input) const;
  void add_footprint(Worker& worker, const Counterexample& example, Tally& tally) const;
  /// Gives the kind of failure that is shown.
  FailureKind note_failure(Worker& worker, Counterexample example, std::optional<Index> number, Tally& tally);
  void choose_for_report(Found found);
  bool all_first_cases(const StopRequest& stop, const std::function<bool(const Call&)>& holds) const;
  bool is_inconclusive_under(Freedoms allowed, Worker& worker, const StopRequest& stop) const;
  void advise_on_values(Worker& worker, const StopRequest& stop);
  std::string advice_on_memory(const Counterexample& example, Worker& worker) const;
  std::string advice_on(const Counterexample& example, Worker& worker, const StopRequest& stop) const;
  void add(const Tally& tally, std::chrono::steady_clock::time_point start);
  KnownFailure& record_of(const KnownCase& known);
  std::vector<Call> calls_before(Probe& probe) const;

  const SearchOptions options_;
  const Property property_;
  const ShapePools* const pools_;
  /// The small calls of the pool that the law takes, if it has a pool.
  std::optional<std::vector<const Call*>> pooled_;
  /// Only for a law that has real sizes.
  std::optional<gen::Geometry> geometry_;
  std::optional<SizedCases> sized_;
  std::optional<SizePace> pace_;
  std::optional<gen::Enumeration> enumeration_;
  bool sweeps_ = false;
  /// The run's cases for each law, and this law's share of them.
  Index asked_ = 0;
  Index cases_ = 0;
  /// The cases before this one have been run already.
  Index opened_ = 0;
  Index block_size_ = 0;
  std::vector<const KnownCase*> known_;
  std::vector<KnownCase> still_failing_;
  std::optional<Counterexample> stored_;
  bool is_stored_bug_unchanged_ = false;
  /// No case from here on is run.
  std::atomic<Index> end_ = UINT64_MAX;
  /// Nor is a sized case of the covering from this one on.
  std::atomic<Index> covering_end_ = UINT64_MAX;

  std::mutex mutex_;
  LawResult result_;
  Rank shown_;
  std::optional<bool> has_unexplained_drawn_case_;
  /// The freedoms that explain every failure of the drawn cases.
  Freedoms explain_drawn_cases_ = freedom::none;
  std::vector<Worker::PastCase> history_;
  /// The best failure that freedoms permit but do not explain. It is shown if Tally::is_misfit holds.
  std::optional<Found> misfit_;
  Counterexample shrunk_;
};

/// Runs a whole LawRun on this thread.
LawResult run_law(const Law& law, Subject& subject, const SearchOptions& options,
                  const std::string& subject_name = "the subject");

}  // namespace kernlaw
