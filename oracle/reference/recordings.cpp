#include "oracle/reference/recordings.hpp"

namespace kernlaw::oracle {
namespace {

/// A law makes a few calls for each case, and a diagnosis comes back to them.
constexpr std::size_t most_kept_calls = 16;
constexpr Index most_kept_cells = Index{1} << 23;

bool same_but_for_layout(const Value& a, const Value& b) {
  const auto* first = std::get_if<Tensor>(&a);
  const auto* second = std::get_if<Tensor>(&b);
  if (first == nullptr || second == nullptr) return a == b;
  return first->shape == second->shape && first->element == second->element && first->cells == second->cells;
}

Index cells_held_by(const RecordedCall& call) {
  Index cells = 0;
  for (const Value& argument : call.arguments) {
    if (const auto* tensor = std::get_if<Tensor>(&argument)) cells += tensor->cells.size();
  }
  for (std::size_t i = 0; call.recording && i < call.recording->own.size(); ++i)
    cells += call.recording->own[i].cells.size();
  return cells;
}

std::map<const Operation*, std::shared_ptr<Recordings>>& recordings_table() {
  static std::map<const Operation*, std::shared_ptr<Recordings>> table;
  return table;
}

}  // namespace

std::shared_ptr<RecordedCall> Recordings::of(const Call& call, bool with_steps) {
  const std::lock_guard lock(mutex_);
  auto found = std::ranges::find_if(calls_, [&](const auto& kept) {
    return std::ranges::equal(kept->arguments, call.arguments, same_but_for_layout);
  });
  const bool is_known = found != calls_.end();
  if (is_known) calls_.splice(calls_.begin(), calls_, found);
  if (is_known && ((*found)->has_steps || !with_steps || !(*found)->recording)) return *found;
  if (!recorder_) return nullptr;
  auto made =
      std::make_shared<RecordedCall>(RecordedCall{.arguments = call.arguments, .has_steps = with_steps});
  for (Value& argument : made->arguments) {
    if (auto* tensor = std::get_if<Tensor>(&argument)) tensor->layout = {};
  }
  try {
    made->recording = recorder_->record(made->arguments, with_steps);
  } catch (const RecorderLost&) {
    recorder_.reset();
    return nullptr;
  }
  if (is_known) {
    made->runs = (*found)->runs;
    calls_.pop_front();
  }
  calls_.push_front(made);
  forget_old_calls();
  return made;
}

void Recordings::forget_old_calls() {
  Index cells = 0;
  std::size_t count = 0;
  std::erase_if(calls_, [&](const auto& call) {
    cells += cells_held_by(*call);
    return ++count > most_kept_calls || (count > 1 && cells > most_kept_cells);
  });
}

void Recordings::make_runs(RecordedCall& call, Index count, Freedoms allowed) {
  const std::vector<Tensor>& truth = call.recording->truth;
  for (auto& runs = call.runs[allowed]; recorder_ && runs.size() < count;) {
    const std::vector<Tensor> outputs = recorder_->noisy_run(call.arguments, runs.size(), allowed);
    // A run that failed has no error, and so clears nothing.
    std::vector<accuracy::ErrorSizes>& errors = runs.emplace_back(truth.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) errors[i] = accuracy::error_sizes(outputs[i], truth[i]);
  }
}

std::optional<std::vector<accuracy::ErrorSizes>> Recordings::errors_in_run(RecordedCall& call, Index run,
                                                                           Freedoms allowed) {
  const std::lock_guard lock(mutex_);
  allowed &= accuracy::noisy_freedoms;
  try {
    make_runs(call, run + 1, allowed);
  } catch (const RecorderLost&) {
    recorder_.reset();
  }
  // A stored case may lack these freedoms. A run under fewer of them is stricter, so it passes nothing wrong.
  for (auto kept = call.runs.rbegin(); kept != call.runs.rend(); ++kept) {
    if ((kept->first & ~allowed) == 0 && run < kept->second.size()) return kept->second[run];
  }
  return std::nullopt;
}

void Recordings::add(RecordedCall call) {
  const std::lock_guard lock(mutex_);
  calls_.push_front(std::make_shared<RecordedCall>(std::move(call)));
}

void register_recordings(const Operation& operation, std::shared_ptr<Recordings> recordings) {
  if (recordings) {
    recordings_table()[&operation] = std::move(recordings);
  } else {
    recordings_table().erase(&operation);
  }
}

const std::shared_ptr<Recordings>& recordings_of(const Operation& operation) {
  return recordings_table().at(&operation);
}

}  // namespace kernlaw::oracle
