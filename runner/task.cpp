#include "runner/task.hpp"

#include "core/limits.hpp"
#include "oracle/judge.hpp"
#include "runner/minimise.hpp"
#include "runner/sweep.hpp"

namespace kernlaw {
namespace {

constexpr Index impl_cases = 10'000;
constexpr std::size_t longest_history = 2048;
constexpr Index most_history_cells = Index{1} << 21;

void note_operations(const Property& property, const SubjectInfo& info, LawResult& result) {
  const auto add = [](std::vector<std::string>& names, const Operation& operation) {
    if (std::ranges::count(names, operation.name) == 0) names.emplace_back(operation.name);
  };
  for (const Route& route : property.law().routes) {
    for (const Operation* operation : route.uses) {
      if (std::ranges::count(property.routes(), &route) > 0) add(result.through, *operation);
      if (!info.offers.contains(operation)) add(result.lacking, *operation);
    }
  }
}

}  // namespace

Task::Task(const Law& law, const std::string& subject, const SubjectInfo& info, const Settings& settings,
           const std::vector<KnownCase>& known)
    : settings_(settings), property_(law, info, settings.max_cells), result_{&law, subject} {
  note_operations(property_, info, result_);
  result_.offered = !property_.routes().empty();
  for (const KnownCase& candidate : known) {
    if (candidate.example.law != &law) continue;
    known_.push_back(&candidate);
    result_.known.push_back({candidate.file});
  }
  if (!result_.offered) return;
  result_.required = property_.required();
  result_.excused = property_.excused();
  result_.partial = settings.shard.has_value();

  const Index asked = settings.time
                          ? Index{1} << 40
                          : settings.cases.value_or(subject == "impl" ? impl_cases : full_run_cases);
  cases_ = std::min(asked, property_.domain_size().value_or(asked));
  block_size_ = settings.time ? 64 : std::clamp<Index>(cases_ / 16, 64, 4096);
  if (asked < std::min(full_run_cases, property_.domain_size().value_or(UINT64_MAX)))
    result_.excused = result_.required;
  if (settings.exhaustive && law.cases.enumerate)
    enumeration_ = law.cases.enumerate(gen::Reach::exhaustive_run);
  sweeps_ = settings.exhaustive && subject == "impl" && is_sweepable(law);
  if (enumeration_ || sweeps_) result_.exhausted = sweeps_ ? "all 2^32 words" : enumeration_->bound;

  const std::filesystem::path file = settings.out / result_.case_file();
  if (!std::filesystem::exists(file)) return;
  // Reading it also shows that the file is ours to replace.
  Counterexample stored = read_case_file(file);
  if (stored.law != &law)
    throw InputError(file.string() + " is a case of another law, and would be replaced");
  if (!settings.shard) stored_ = std::move(stored);
}

Index Task::block_count() const {
  if (!result_.offered) return 0;
  const auto blocks_of = [&](Index count) { return (count + block_size_ - 1) / block_size_; };
  // What is enumerated comes on top of the drawn cases, which reach far past it.
  const Index drawn = enumeration_ && !property_.law().cases.draw ? 0 : blocks_of(cases_);
  return drawn + (sweeps_ ? sweep_blocks : enumeration_ ? blocks_of(enumeration_->count) : 0);
}

gen::Case Task::case_at(Index number) const {
  const Index drawn = property_.law().cases.draw || !enumeration_
                          ? (cases_ + block_size_ - 1) / block_size_ * block_size_
                          : 0;
  if (number < drawn) return number < cases_ ? property_.case_at(settings_.seed, number) : nullptr;
  std::optional<Call> call =
      enumeration_ && number - drawn < enumeration_->count ? enumeration_->at(number - drawn) : std::nullopt;
  return call && property_.admits(*call) ? std::make_shared<const Call>(std::move(*call)) : nullptr;
}

void Task::try_earlier_cases(Station& station) {
  if (!result_.offered) return;
  const auto replayed = [&](const Counterexample& example) {
    return replay(property_, station.probe, example, settings_.allowed);
  };
  const auto note = [&](const Counterexample& example, Verdict verdict) {
    Tally tally;
    note_failure(station,
                 {result_.law, result_.subject, example.input, example.before, std::move(*verdict.failure)},
                 std::nullopt, classes_of(*result_.law, example.input), tally);
    result_.tally += tally;
  };
  for (std::size_t i = 0; i < known_.size(); ++i) {
    const Counterexample& example = known_[i]->example;
    Verdict verdict = replayed(example);
    if (verdict.status == Verdict::Status::passed) result_.known[i].state = KnownFailure::State::now_passes;
    if (!verdict.failed()) continue;
    if (absorbs(*known_[i], property_, station.probe, example.input, known_[i]->classes,
                verdict.failure->kind, settings_.allowed)) {
      result_.known[i].state = KnownFailure::State::still_fails;
    } else {
      note(example, std::move(verdict));  // It fails in a new way.
    }
  }
  if (!stored_) return;
  Verdict verdict = replayed(*stored_);
  result_.stored = verdict.failed() || verdict.status == Verdict::Status::passed ? 1 : 0;
  if (!verdict.failed() || absorber(station.probe, stored_->input, verdict.failure->kind) != nullptr) return;
  result_.stored_failures = 1;
  note(*stored_, std::move(verdict));
}

void Task::run_block(Station& station, Index block, const std::function<bool()>& stop) {
  const auto start = std::chrono::steady_clock::now();
  const Index first = block * block_size_;
  Tally tally;
  if (sweeps_ && first >= cases_) {
    const Swept swept = sweep_rates(*result_.law, *station.subject, block_count() - 1 - block);
    tally.cases = swept.rates;
    if (swept.suspect) run_case(station, *swept.suspect, first, tally);
  } else {
    for (Index number = first; number < std::min<Index>(first + block_size_, first_hang_) && !stop();
         ++number) {
      const gen::Case input = case_at(number);
      if (!input) {
        tally.left_out += number < cases_ ? 1 : 0;
        continue;
      }
      // Restarts are slow, so a case that ends the subject's process ends its block.
      if (!run_case(station, *input, number, tally)) break;
      if (station.history.size() == longest_history) station.history.pop_front();
      station.history.push_back({this, number});
    }
  }
  const std::lock_guard lock(mutex_);
  result_.tally += tally;
  result_.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

bool Task::run_case(Station& station, const Call& input, Index number, Tally& tally) {
  Verdict verdict = property_.check(station.probe, input, settings_.allowed);
  if (verdict.status == Verdict::Status::left_out) return ++tally.left_out, true;
  station.probe.note_answers(tally.answers);
  const Classes classes = classes_of(*result_.law, input);
  if (verdict.status == Verdict::Status::declined) {
    ++tally.declined;
    tally.declined_classes |= classes;
    return true;
  }
  ++tally.cases;
  for (Classes rest = classes; rest != 0; rest &= rest - 1) ++tally.reached[std::countr_zero(rest)];
  if (!verdict.failed()) return true;

  FailureKind kind = verdict.failure->kind;
  KnownFailure* known = absorber(station.probe, input, kind);
  if (known != nullptr) {
    const std::lock_guard lock(mutex_);
    ++known->absorbed;
  } else {
    ++tally.failures;
    kind = note_failure(station, {result_.law, result_.subject, input, {}, std::move(*verdict.failure)},
                        number, classes, tally);
  }
  if (kind != FailureKind::crash && kind != FailureKind::hang) return true;
  station.history.clear();
  // Past a known crash the search must go on, or it would hide whatever follows.
  return known != nullptr;
}

KnownFailure* Task::absorber(Probe& probe, const Call& input, FailureKind kind) {
  for (std::size_t i = 0; i < known_.size(); ++i) {
    if (result_.known[i].state != KnownFailure::State::still_fails) continue;
    if (absorbs(*known_[i], property_, probe, input, classes_of(*result_.law, input), kind,
                settings_.allowed))
      return &result_.known[i];
  }
  return nullptr;
}

FailureKind Task::note_failure(Station& station, Counterexample example, std::optional<Index> number,
                               Classes classes, Tally& tally) {
  std::optional<Failure> unexplained =
      tally.explanations.add(property_, station.probe, example.input, settings_.allowed);
  const std::pair rank(!unexplained.has_value(), number);
  if (unexplained) example.failure = std::move(*unexplained);
  example.allowed = settings_.allowed;
  const FailureKind kind = example.failure.kind;
  tally.not_shared[rank.first ? 0 : 1][static_cast<std::size_t>(kind)] |= ~classes;

  const std::lock_guard lock(mutex_);
  if (kind == FailureKind::hang) first_hang_ = std::min<Index>(first_hang_, number.value_or(0));
  if (!result_.counterexample || rank < rank_) {
    result_.counterexample = std::move(example);
    result_.found_at = number.value_or(0);
    rank_ = rank;
    history_.assign(station.history.begin(), station.history.end());
  }
  return kind;
}

std::vector<Call> Task::calls_before(Probe& probe) const {
  std::vector<Call> calls;
  for (const CaseRef& earlier : history_) {
    earlier.task->property_.check(probe, *earlier.task->case_at(earlier.number), settings_.allowed);
    for (Call& call : probe.calls()) calls.push_back(std::move(call));
  }
  Index cells = 0;
  auto first = calls.end();
  while (first != calls.begin() && (cells += largest_argument(*std::prev(first))) <= most_history_cells)
    --first;
  calls.erase(calls.begin(), first);
  return calls;
}

void Task::shrink_failure(Station& station) {
  result_.counterexample->explained_by = result_.tally.explanations.smallest();
  shrunk_ = *result_.counterexample;
  shrink(property_, station.probe, shrunk_, [&](const Call& input, FailureKind kind) {
    return absorber(station.probe, input, kind) != nullptr;
  });
  station.is_clean = false;
}

void Task::confirm_failure(Station& station) {
  Counterexample& example = *result_.counterexample;
  // A library may take seconds to start and depart from a hundred laws harmlessly, so those share a restart.
  const bool is_explained = shrunk_.explained_by != freedom::none;
  if (is_explained && !std::exchange(station.is_clean, true)) station.subject->restart();
  if (is_explained && fails_again(property_, station.probe, shrunk_)) {
    example = shrunk_;
  } else {
    result_.repeats =
        confirm(property_, station.probe, example, shrunk_, [&] { return calls_before(station.probe); });
    station.is_clean = example.before.empty() && result_.repeats;
  }
  if (example.explained_by == freedom::none)
    result_.tally.explanations = Explanations(std::vector<Freedoms>{});
  if (example.failure.call) oracle::confirm(*example.failure.call);
}

LawResult Task::take_result() {
  const Tally& tally = result_.tally;
  if (settings_.time && tally.cases + tally.declined + tally.left_out < std::min(cases_, full_run_cases))
    result_.excused = result_.required;
  if (result_.counterexample) conclude(result_);
  return std::move(result_);
}

}  // namespace kernlaw
