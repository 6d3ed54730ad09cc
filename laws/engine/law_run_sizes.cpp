// The shapes that a LawRun sends: the real sizes, or only a few if the subject compiles for each.
#include "laws/engine/law_run.hpp"

namespace kernlaw {
namespace {

/// A long run gets one more round of real sizes for each of these spans of cases or of time.
constexpr Index cases_in_a_round = 50'000;
constexpr std::chrono::seconds time_for_a_round{20};
constexpr Index most_rounds = 8;
/// After an unexplained failure, this many more cases are enough to tell what the failures have in common.
constexpr Index covering_cases_after_a_failure = 32;
/// Explaining a large failure costs many times as much as judging it. So once the drawn cases are explained,
/// most sized ones only test that the same freedoms suffice, and the rest test how well those fit.
constexpr Index diagnosed_one_in = 31;

/// A subject compiles for each shape if this many of its first calls are far slower than their repeats.
constexpr Index most_opening_cases = 12;
constexpr Index compiled_calls = 4;
constexpr int repeats_of_a_slow_call = 3;

/// Processor time hardly depends on a machine's load. A compiler in another process shows only on the clock.
bool is_far_slower(const CallTime& first, const CallTime& repeat) {
  return first.processor_seconds >= std::max(0.008, 10 * repeat.processor_seconds) ||
         first.seconds >= std::max(0.25, 20 * repeat.seconds);
}

}  // namespace

bool LawRun::compiles_for_each_shape(Worker& worker, bool is_counted, const StopRequest& stop) {
  const auto start = std::chrono::steady_clock::now();
  Tally tally;
  Index slow = 0;
  Index number = 0;
  for (; number < std::min({most_opening_cases, cases_, end_.load()}) && slow < compiled_calls; ++number) {
    if (stop && stop()) break;
    const gen::Case input = case_at(number);
    bool goes_on = true;
    const CallTime first = worker.probe.time_of([&] {
      if (is_counted) goes_on = judge(worker, input, number, tally);
      if (!is_counted && input) worker.probe.send(*input);
    });
    if (!goes_on) number = block_size_ - 1;
    if (!goes_on || !is_far_slower(first, {})) continue;
    bool is_compiled = false;
    for (int i = 0; i < repeats_of_a_slow_call && !is_compiled; ++i)
      is_compiled = is_far_slower(first, worker.probe.time_of([&] { worker.probe.send(*input); }));
    if (is_compiled) ++slow;
  }
  opened_ = number;
  add(tally, start);
  return slow == compiled_calls;
}

bool LawRun::is_pooled() const {
  const auto has_pool = [&](const Operation* operation) { return pools_->of(operation) != nullptr; };
  return pools_ != nullptr && std::ranges::any_of(property_.routes(), [&](const Route* route) {
           return std::ranges::any_of(route->uses, has_pool);
         });
}

void LawRun::take_pool() {
  if (!result_.offered) return;
  const Law& law = *result_.law;
  const ShapePool* pool = pools_ != nullptr ? pools_->of(law.cases.operation) : nullptr;
  if (is_pooled()) result_.excused = result_.required;
  if (pool != nullptr && law.cases.draw) {
    pooled_.emplace();
    for (const Call& call : pool->small) {
      if (!law.premise || law.premise(call)) pooled_->push_back(&call);
    }
  }
  if (pool != nullptr && law.sizes != gen::SizeDepth::all) geometry_.reset();
  // A run that ends before its sizes are planned must not seem to have had them all.
  const std::lock_guard lock(mutex_);
  if (geometry_ && options_.real_sizes) result_.tally.sizes.note("every class", SizeState::not_tried);
}

void LawRun::plan_sizes(const SubjectInfo& info) {
  if (!geometry_) return;
  const ShapePool* pool = pools_ != nullptr ? pools_->of(result_.law->cases.operation) : nullptr;
  const Index rounds = 1 + (options_.time ? *options_.time / time_for_a_round : asked_ / cases_in_a_round);
  const SizeOptions sizes{
      .rounds = options_.real_sizes && pool == nullptr ? std::min(rounds, most_rounds) : 0,
      .share = std::min(1.0, static_cast<double>(asked_) / full_run_cases),
      .takes_far_strides = takes_far_strides(info)};
  sized_.emplace(property_, options_.seed, sizes, options_.shapes);
  pace_.emplace(*geometry_, options_.longest_call);
  const std::lock_guard lock(mutex_);
  result_.tally.sizes = sized_->before_any_case();
  if (pool != nullptr) sized_->replace_plan(pool->large);
}

void LawRun::stop_covering_after(Index i, const Tally& tally) {
  const std::lock_guard lock(mutex_);
  if (tally.failures > 0 && !shown_.is_permitted)
    covering_end_ = std::min<Index>(covering_end_, i + covering_cases_after_a_failure);
}

void LawRun::run_sized(Worker& worker, Index i) {
  const Index number = first_sized() + i;
  {
    const std::lock_guard lock(mutex_);
    // The first sized case decides for all, before any has added to the tally.
    if (!has_unexplained_drawn_case_) {
      has_unexplained_drawn_case_ =
          result_.counterexample && (!shown_.is_permitted || result_.tally.is_misfit());
      if (result_.counterexample) explain_drawn_cases_ = result_.tally.explanations.smallest();
    }
    if (*has_unexplained_drawn_case_) return;
  }
  const gen::PlannedCase& planned = sized_->plan()[i];
  const gen::Levels& levels = planned.target.levels;
  if (number >= end_ || (i >= covering_end_ && planned.target.is_fitted && !is_pooled())) return;
  const auto start = std::chrono::steady_clock::now();
  Tally tally;
  SizeState state = SizeState::too_slow;
  if (!pace_->is_too_slow(planned)) {
    const Freedoms forgiven = i % diagnosed_one_in == 0 ? freedom::none : explain_drawn_cases_;
    const CallTime taken =
        worker.probe.time_of([&] { judge(worker, sized_->at(i), number, tally, forgiven); });
    state = tally.cases > 0      ? SizeState::reached
            : tally.declined > 0 ? SizeState::declined
                                 : SizeState::outside_limits;
    if (state == SizeState::reached && !gen::is_users_shape(planned.target.size_class))
      pace_->note(planned, taken.seconds, is_pooled() && planned.target.values <= gen::Values::ones_and_twos);
  }
  stop_covering_after(i, tally);
  if (state == SizeState::reached && !levels.empty()) {
    const std::lock_guard lock(mutex_);
    if (gen::PairMap& pairs = result_.tally.sizes.pairs; !pairs.factors.empty()) pairs.met.add(levels);
  }
  if (state == SizeState::reached && judges_values(*result_.law) && tally.has_only_blunt_calls())
    state = SizeState::blunt;
  tally.count_apart_as_sized();
  if (!gen::is_users_shape(planned.target.size_class)) tally.answers.substantial.clear();
  if (planned.is_of_its_class) tally.sizes.note(planned.target.size_class, state);
  add(tally, start);
}

}  // namespace kernlaw
