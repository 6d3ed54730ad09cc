// The recordings of one reference. They come from the process that has it, or from a case file.
#pragma once

#include <list>
#include <mutex>

#include "oracle/accuracy/model_kernel.hpp"
#include "oracle/recording.hpp"

namespace kernlaw::oracle {

/// A recording, and the runs of the model kernel that have been made on its call.
struct RecordedCall {
  /// The call's arguments, with no layouts.
  std::vector<Value> arguments;
  /// Null if the reference raised, or gave results that do not fit its operation.
  std::shared_ptr<const Recording> recording;
  /// Whether its steps were recorded too, which only the `cells` law needs.
  bool has_steps = false;
  /// By the noisy freedoms, the run and the output.
  std::map<Freedoms, std::vector<std::vector<accuracy::ErrorSizes>>> runs{};
};

/// Runs a reference. Each function throws RecorderLost if that can no longer be done.
class Recorder {
 public:
  Recorder() = default;
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  virtual ~Recorder() = default;

  virtual std::shared_ptr<const Recording> record(const std::vector<Value>& arguments, bool with_steps) = 0;
  /// The outputs of one run of the model kernel, as float32 tensors. Empty if the run failed.
  virtual std::vector<Tensor> noisy_run(const std::vector<Value>& arguments, Index run, Freedoms allowed) = 0;
};
struct RecorderLost {};

/// Any thread may use it.
class Recordings {
 public:
  /// Without a recorder there are only the calls that are added.
  explicit Recordings(std::unique_ptr<Recorder> recorder = nullptr) : recorder_(std::move(recorder)) {}

  /// Null if the call has not been recorded, and cannot be.
  std::shared_ptr<RecordedCall> of(const Call& call, bool with_steps);
  /// Each output's error in one run of the model kernel.
  std::optional<std::vector<accuracy::ErrorSizes>> errors_in_run(RecordedCall& call, Index run,
                                                                 Freedoms allowed);
  void add(RecordedCall call);
  bool has_recorder() const { return recorder_ != nullptr; }

 private:
  void forget_old_calls();
  void make_runs(RecordedCall& call, Index count, Freedoms allowed);

  std::mutex mutex_;
  std::unique_ptr<Recorder> recorder_;
  /// The latest to be used comes first.
  std::list<std::shared_ptr<RecordedCall>> calls_;
};

/// Says where the recordings of a reference's operation come from. Call it before any run: the table is read
/// without a lock. Null removes the operation from the table.
void register_recordings(const Operation& operation, std::shared_ptr<Recordings> recordings);
const std::shared_ptr<Recordings>& recordings_of(const Operation& operation);

}  // namespace kernlaw::oracle
