// Follows a KeepingPlan: computes the kept definitions one after another, and lets go of those that are
// spent.
#include "oracle/intervals/fast/fast_tier.hpp"

namespace kernlaw::oracle::intervals {
namespace {

/// While a tier holds no more than this, it lets go of nothing, so that rechecks find their operands.
constexpr double few_held_cells = 0x1p22;

}  // namespace

void FastTier::release_if_spent(std::size_t definition) {
  const Progress& progress = progress_[definition];
  if (progress.reads >= plan_->steps[definition].readers && progress.awaited == 0)
    spent_.push_back(definition);
  for (; held_cells_ > few_held_cells && !spent_.empty(); spent_.pop_front()) {
    const std::size_t oldest = spent_.front();
    if (progress_[oldest].awaited > 0 || !caches_[oldest].is_filled) continue;
    caches_[oldest] = {.is_whole = true};
    held_cells_ -= plan_->steps[oldest].cells;
  }
}

void FastTier::await_sources(std::size_t reader) {
  for (const std::size_t source : plan_->steps[reader].sources) ++progress_[source].awaited;
}

void FastTier::finish_reading(std::size_t reader, bool is_first_time) {
  for (const std::size_t source : plan_->steps[reader].sources) {
    --progress_[source].awaited;
    if (is_first_time) ++progress_[source].reads;
    release_if_spent(source);
  }
}

void FastTier::with_sources_of(std::size_t definition, bool is_whole_pass,
                               const std::function<void()>& read) {
  if (progress_.empty()) return read();
  const std::vector<std::size_t> missing = plan_->missing_for(definition, [&](std::size_t source) {
    return !caches_[source].is_filled && !std::exchange(progress_[source].is_due, true);
  });
  const bool is_kept = plan_->steps[definition].is_kept;
  if (!is_kept) await_sources(definition);
  for (const std::size_t step : missing) {
    progress_[step].is_due = false;
    await_sources(step);
  }
  for (const std::size_t step : missing) {
    compute_whole(step);
    held_cells_ += plan_->steps[step].cells;
    finish_reading(step, !std::exchange(progress_[step].was_computed, true));
  }
  read();
  const bool is_first_time = is_whole_pass && !std::exchange(progress_[definition].was_passed_over, true);
  if (!is_kept) return finish_reading(definition, is_first_time);
  if (!is_first_time) return;
  ++progress_[definition].reads;
  release_if_spent(definition);
}

bool FastTier::has_operands_at_hand(std::size_t definition) const {
  return progress_.empty() || std::ranges::all_of(plan_->steps[definition].sources, [&](std::size_t source) {
           return caches_[source].is_filled;
         });
}

void FastTier::make_room() {
  if (numbers_) numbers_->make_room();
  if (held_cells_ <= 2 * few_held_cells) return;
  for (Cache& cache : caches_) cache = {.is_whole = cache.is_whole};
  std::ranges::fill(progress_, Progress{});
  helpers_.clear();
  boxes_.clear();
  spent_.clear();
  box_cells_ = 0;
  held_cells_ = 0;
}

}  // namespace kernlaw::oracle::intervals
