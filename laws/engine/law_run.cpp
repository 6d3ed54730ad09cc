#include "laws/engine/law_run.hpp"

#include "core/limits.hpp"
#include "core/repeats.hpp"
#include "formulas/reference.hpp"
#include "laws/engine/reach.hpp"
#include "laws/engine/sweep.hpp"

namespace kernlaw {
namespace {

constexpr Index impl_cases = 10'000;
/// A law that takes a share of the cases still gets this many, unless the whole run has fewer.
constexpr Index fewest_shared_cases = 32;
constexpr std::size_t longest_history = 2048;

void note_operations(const Property& property, const SubjectInfo& info, LawResult& result) {
  const auto add = [](std::vector<std::string>& names, const Operation& operation) {
    if (std::ranges::count(names, operation.name) == 0) names.emplace_back(operation.name);
  };
  if (std::ranges::count(info.elements, property.element()) == 0)
    result.lacking.emplace_back(name_of(property.element()));
  for (const Route& route : property.law().routes) {
    if (!applies_to(property.law(), route, property.element())) continue;
    for (const Operation* operation : route.uses) {
      if (!info.offers.contains(operation)) add(result.lacking, *operation);
      if (std::ranges::count(property.routes(), &route) == 0) continue;
      add(result.through, *operation);
      if (info.unusable.contains(operation)) throw InputError(info.unusable.at(operation));
      if (is_confined(*operation, info.offers.at(operation), property.element()))
        result.tally.answers.confined.insert(operation);
    }
  }
}

}  // namespace

std::vector<Element> elements_for(const SubjectInfo& subject, const std::vector<Element>& named) {
  if (!named.empty()) return named;
  return subject.is_ours ? std::vector{Element::float32} : subject.elements;
}

LawRun::LawRun(const Law& law, const std::string& subject, const SubjectInfo& info,
               const SearchOptions& options, const std::vector<KnownCase>& known, const ShapePools* pools)
    : options_(options),
      property_(law, info, options.max_cells, options.demanded, options.element),
      pools_(pools),
      result_{&law, subject} {
  result_.element = options.element;
  note_operations(property_, info, result_);
  result_.offered = !property_.routes().empty();
  result_.is_ours = info.is_ours;
  result_.is_library = options.is_library;
  for (const KnownCase& candidate : known) {
    if (candidate.example.law != &law || candidate.example.element != options.element) continue;
    known_.push_back(&candidate);
    result_.known.push_back({.file = candidate.file});
  }
  if (!result_.offered) return;
  result_.required = property_.required();
  // PyTorch has no negative strides, so their absence leaves nothing out.
  if (info.details.contains("torch") && (property_.limits().layouts & reversed_layout) == 0)
    result_.required &= ~Classes{reversed_layout << gen::trait::first_layout_bit};
  result_.excused = property_.excused();
  if (!options.is_library && is_cells_law(law)) result_.named_layouts = property_.named_layouts(options.seed);

  const bool is_impl = subject == "impl";
  const Index asked =
      options.time ? Index{1} << 40 : options.cases.value_or(is_impl ? impl_cases : full_run_cases);
  const bool is_by_default = !options.time && !options.cases;
  const Index affordable =
      is_by_default && law.affordable_cases ? law.affordable_cases(property_.scope()) : asked;
  if (affordable < asked) result_.excused = result_.required;
  const Index share = std::max(std::min(asked, affordable) / law.one_case_in,
                               std::min({asked, affordable, fewest_shared_cases}));
  cases_ = std::min(share, property_.domain_size().value_or(share));
  const Index least_block = std::max<Index>(64 / law.one_case_in, 1);
  block_size_ = options.time ? least_block : std::clamp<Index>(cases_ / 16, least_block, 4096);
  if (asked < std::min(full_run_cases, property_.domain_size().value_or(UINT64_MAX)))
    result_.excused = result_.required;
  if (options.exhaustive) plan_enumeration(is_impl);
  // The oracle, which is the unbounded subject, treats all sizes alike, so it needs no real sizes.
  if (law.sizes != gen::SizeDepth::none && !info.unbounded) geometry_.emplace(*law.cases.operation);
  asked_ = asked;
}

void LawRun::plan_enumeration(bool is_impl) {
  const gen::Family& cases = result_.law->cases;
  const Element element = options_.element;
  if (cases.enumerate) enumeration_ = gen::enumeration_of(cases, gen::RunKind::exhaustive, element);
  if (is_impl && is_enumerable(element) && cases.of_pair) {
    const gen::Enumeration pairs = gen::all_pairs(cases, element);
    const Call first = *pairs.at(0);
    if (property_.admits(first) && largest_argument(first) <= options_.max_cells)
      enumeration_ = enumeration_ ? gen::followed_by(*enumeration_, pairs) : pairs;
  }
  sweeps_ = is_impl && element == Element::float32 && is_sweepable(*result_.law);
  if (enumeration_ || sweeps_) result_.exhausted = sweeps_ ? "all 2^32 float32 values" : enumeration_->bound;
}

KnownFailure& LawRun::record_of(const KnownCase& known) {
  return *std::ranges::find(result_.known, known.file, &KnownFailure::file);
}

void LawRun::try_earlier_cases(Worker& worker) {
  if (!result_.offered) return;
  const auto note = [&](const Counterexample& example, Verdict verdict) {
    note_failure(worker,
                 {result_.law, result_.subject, example.input, example.before, std::move(*verdict.failure)},
                 std::nullopt, result_.tally);
  };
  for (const KnownCase* known : known_) {
    if (!within_domains(property_.limits(), known->example.input)) continue;
    Verdict verdict = replay(property_, worker.probe, known->example, options_.allowed);
    if (verdict.status == Verdict::Status::passed) record_of(*known).state = KnownFailure::State::now_passes;
    if (!verdict.failed()) continue;
    if (fails_as_stored(*known, property_, worker.probe, options_.allowed)) {
      const bool tells = can_tell_its_bug(*known, [this](Index number) { return drawn_case(number); });
      record_of(*known) = {known->file, KnownFailure::State::still_fails, 0, tells};
      still_failing_.emplace_back(*known).tells_its_bug = tells;
    } else {
      note(known->example, std::move(verdict));  // It fails in a new way.
    }
  }
  // A formula may have been given a range since, for the very purpose of leaving that case out.
  if (!stored_ || !within_domains(property_.limits(), stored_->input)) return;
  Verdict verdict = replay(property_, worker.probe, *stored_, options_.allowed);
  if (verdict.status == Verdict::Status::passed) result_.stored = 1;
  // A failure that a known file absorbs is left out, since it neither passes nor fails the law.
  if (!verdict.failed() ||
      absorber_of(still_failing_, property_, worker.probe, stored_->input, options_.allowed) != nullptr)
    return;
  result_.stored = 1;
  result_.stored_failures = 1;
  is_stored_bug_unchanged_ = fails_as_stored({"", *stored_}, property_, worker.probe, options_.allowed);
  note(*stored_, std::move(verdict));
}

Index LawRun::block_count() const {
  if (!result_.offered) return 0;
  const auto blocks_of = [&](Index count) { return (count + block_size_ - 1) / block_size_; };
  // What is enumerated comes on top of the drawn cases, which reach far past it.
  const Index drawn = enumeration_ && property_.domain_size() ? 0 : blocks_of(cases_);
  if (sweeps_) return drawn + sweep_blocks;
  return drawn + (enumeration_ ? blocks_of(enumeration_->count) : 0);
}

gen::Case LawRun::drawn_case(Index number) const {
  return pooled_ && number >= opened_ ? property_.case_like(*pooled_, options_.seed, number)
                                      : property_.case_at(options_.seed, number);
}

gen::Case LawRun::case_at(Index number) const {
  const bool draws = !enumeration_ || !property_.domain_size();
  const Index drawn = draws ? (cases_ + block_size_ - 1) / block_size_ * block_size_ : 0;
  if (sized_ && number >= first_sized()) return sized_->at(number - first_sized());
  if (number < drawn && number >= cases_) return nullptr;
  if (number < drawn) return drawn_case(number);
  if (!enumeration_ || number - drawn >= enumeration_->count) return nullptr;
  std::optional<Call> call = enumeration_->at(number - drawn);
  return call && property_.admits(*call) ? std::make_shared<const Call>(std::move(*call)) : nullptr;
}

void LawRun::run_block(Worker& worker, Index block, const StopRequest& stop) {
  const auto start = std::chrono::steady_clock::now();
  const Index first = block * block_size_;
  Tally tally;
  try {
    if (sweeps_ && first >= cases_) {
      const Swept swept = sweep_rates(*result_.law, worker.probe.subject(), block_count() - 1 - block);
      tally.cases = swept.rates;
      if (swept.suspect) judge(worker, std::make_shared<const Call>(*swept.suspect), first, tally);
    } else {
      for (Index number = std::max(first, opened_); number < std::min<Index>(first + block_size_, end_);
           ++number) {
        if ((stop && stop()) || !judge(worker, case_at(number), number, tally)) break;
      }
    }
  } catch (const std::exception&) {
    // The tally is kept, since a report may still be made, and a failure in it needs its diagnosis.
    add(tally, start);
    throw;
  }
  add(tally, start);
}

void LawRun::add(const Tally& tally, std::chrono::steady_clock::time_point start) {
  const std::lock_guard lock(mutex_);
  result_.tally += tally;
  result_.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Verdict LawRun::check(Worker& worker, const Call& input, Freedoms allowed) const {
  if (!is_pooled()) return property_.check(worker.probe, input, allowed);
  worker.probe.set_filter([this](const Call& call) { return pools_->hold(call); });
  Verdict verdict = property_.check(worker.probe, input, allowed);
  worker.probe.set_filter({});
  return verdict;
}

bool LawRun::run_case(Worker& worker, const gen::Case& input, Index number) {
  return judge(worker, input, number, result_.tally) && number < end_;
}

bool LawRun::judge(Worker& worker, const gen::Case& input, Index number, Tally& tally, Freedoms forgiven) {
  if (!input) {
    if (number < cases_) ++tally.left_out;
    return true;
  }
  Verdict verdict = check(worker, *input, options_.allowed | forgiven);
  if (verdict.failed() && forgiven != freedom::none)
    verdict = property_.check_again(worker.probe, *input, options_.allowed);
  // The user's example may be no ordinary input, so only a plain inaccuracy counts there.
  if (number == 0 && result_.law->first_case && is_accuracy_law(*result_.law) && verdict.failed() &&
      verdict.failure->is_near_miss)
    return true;
  tally.count(verdict, classes_of(*result_.law, *input), worker.probe);
  if (result_.named_layouts != 0 && (verdict.failed() || verdict.status == Verdict::Status::passed))
    tally.layouts_judged |= gen::layouts_that_show(*input);
  if (geometry_ && (verdict.failed() || verdict.status == Verdict::Status::passed)) {
    const gen::Geometry& geometry = *geometry_;
    const gen::Extents extents = geometry.extents_of(*input);
    if (gen::volume(extents) > 0) tally.extents.add(geometry.by_name(extents));
    const Call* first = worker.probe.first_call();
    if (first != nullptr && is_substantial(*first, *worker.probe.first_model())) tally.note_largest(extents);
  }
  if (verdict.failed()) {
    FailureKind kind = verdict.failure->kind;
    const KnownCase* known = absorber_of_case(worker, *input);
    if (known != nullptr) {
      const std::lock_guard lock(mutex_);
      ++record_of(*known).absorbed;
    } else {
      ++tally.failures;
      kind = note_failure(worker, {result_.law, result_.subject, *input, {}, std::move(*verdict.failure)},
                          number, tally);
    }
    if (kind == FailureKind::crash || kind == FailureKind::hang) {
      worker.history.clear();
      // Restarts are slow, so a crash or hang ends its block. A known one must not hide later failures.
      if (known == nullptr) return false;
    }
  }
  if (worker.history.size() == longest_history) worker.history.pop_front();
  worker.history.push_back({this, number});
  return true;
}

std::optional<Call> LawRun::failing_whole(Worker& worker, const Call& input, Index most_cells) const {
  if (cells_of(input) > most_cells) return std::nullopt;
  Call whole = written_out(input);
  worker.probe.start_case();
  return property_.fails_under(worker.probe, whole, options_.allowed) ? std::optional(std::move(whole))
                                                                      : std::nullopt;
}

const KnownCase* LawRun::absorber_of_case(Worker& worker, const Call& input) const {
  const auto absorber = [&](const Call& call) {
    return absorber_of(still_failing_, property_, worker.probe, call, options_.allowed);
  };
  const bool needs_places = !input.arrangement.repeats.empty() && !still_failing_.empty() &&
                            property_.fails_under(worker.probe, input, all_freedoms);
  if (!needs_places) return absorber(input);
  const std::optional<Call> whole = failing_whole(worker, input, most_written_cells);
  const KnownCase* known = whole ? absorber(*whole) : nullptr;
  // The diagnosis goes on from the probe's last case.
  if (known == nullptr) check(worker, input, options_.allowed);
  return known;
}

void LawRun::add_footprint(Worker& worker, const Counterexample& example, Tally& tally) const {
  if (example.input.arrangement.repeats.empty()) return tally.footprint.add(example.input, example.failure);
  const std::optional<Call> whole = failing_whole(worker, example.input, most_written_cells / 8);
  if (!whole) return;
  const Verdict verdict =
      property_.check_again(worker.probe, *whole, widest_freedoms(worker.probe, options_.allowed));
  if (verdict.failed()) tally.footprint.add(*whole, *verdict.failure);
}

FailureKind LawRun::note_failure(Worker& worker, Counterexample example, std::optional<Index> number,
                                 Tally& tally) {
  example.allowed = options_.allowed;
  example.element = options_.element;
  example.cause =
      tally.explanations.add(property_, worker.probe, example.input, example.allowed, example.failure);
  const Rank rank{.is_permitted = example.cause.is_permitted(),
                  .is_misfit = example.cause.fit != Fit::good,
                  .is_near_miss = example.failure.is_near_miss,
                  .number = number};
  const FailureKind kind = example.failure.kind;
  tally.lacked_by_some(rank.is_permitted, kind) |= ~classes_of(*result_.law, example.input);
  if (rank.is_permitted) ++tally.fits[static_cast<std::size_t>(example.cause.fit)];
  if (example.explained_by() == freedom::none && kind == FailureKind::wrong_value)
    add_footprint(worker, example, tally);

  // Each hang costs a whole timeout, and each inaccurate answer 64 runs of a reference.
  const bool took_model_runs = example.failure.excess > 0 && !rank.is_permitted && !rank.is_near_miss &&
                               formulas::reference_of(*example.input.operation) != nullptr;
  const bool ends_search = kind == FailureKind::hang || took_model_runs ||
                           options_.until == SearchOptions::Until::any_failure ||
                           (options_.until == SearchOptions::Until::unexplained_failure &&
                            !rank.is_permitted && !rank.is_near_miss);
  const std::lock_guard lock(mutex_);
  if (ends_search) end_ = std::min<Index>(end_, number.value_or(0));
  const auto found = [&] { return Found{example, rank, {worker.history.begin(), worker.history.end()}}; };
  if (rank.is_misfit && (!misfit_ || rank < misfit_->rank)) misfit_ = found();
  if (!result_.counterexample || rank < shown_) choose_for_report(found());
  return kind;
}

void LawRun::choose_for_report(Found found) {
  result_.counterexample = std::move(found.example);
  result_.found_at = found.rank.number.value_or(0);
  result_.found_near_miss = found.rank.is_near_miss;
  shown_ = found.rank;
  history_ = std::move(found.history);
}

LawResult LawRun::take_result() {
  if (options_.time && result_.tally.tried() < std::min(cases_, full_run_cases))
    result_.excused = result_.required;
  // A short run must not give the stored case marks that the run which found it had ruled out.
  if (is_stored_bug_unchanged_ && result_.tally.failures < SharedFootprint::least_evidence)
    result_.tally.footprint.lacked_by_some |= ~stored_->footprint;
  // Such a failure has not been through confirm_failure.
  if (options_.until == SearchOptions::Until::any_failure && has_failure() &&
      result_.counterexample->failure.call)
    oracle::confirm(*result_.counterexample->failure.call);
  if (result_.counterexample) conclude(result_);
  return std::move(result_);
}

LawResult run_law(const Law& law, Subject& subject, const SearchOptions& options,
                  const std::string& subject_name) {
  Worker worker(subject);
  ShapePools pools(subject.info(), options.seed, options.max_cells, options.shapes, options.element);
  if (options.max_shapes) pools.add_every_operation(*options.max_shapes);
  LawRun run(law, subject_name, subject.info(), options, {}, &pools);
  run.take_pool();
  for (Index block = 0; block < run.block_count(); ++block) run.run_block(worker, block);
  run.plan_sizes(subject.info());
  for (Index i = 0; i < run.sized_count(); ++i) run.run_sized(worker, i);
  // Whoever stops at any failure asks only whether there is one.
  if (run.has_fresh_failure() && options.until != SearchOptions::Until::any_failure) {
    run.shrink_failure(worker);
    run.confirm_failure(worker);
    run.advise(worker);
  }
  return run.take_result();
}

}  // namespace kernlaw
