// What a law's check talks to: it makes guarded calls on a subject, and asserts.
#pragma once

#include <deque>

#include "laws/engine/answers.hpp"
#include "laws/engine/comparison.hpp"
#include "laws/memory/frame.hpp"

namespace kernlaw {

/// Thrown where a check cannot go on, through no fault of the subject.
enum class Unjudged : std::uint8_t {
  /// The call is outside what the subject said that it takes, and was not sent.
  left_out,
  /// The subject declined it, or refused it as a freedom permits.
  declined,
};

/// Whether any NaN stands for another, and whether the two zeros count as equal.
enum class Sameness : std::uint8_t { bits, arithmetic, value };

/// What a law may say gives the same bits. A freedom excuses other bits, unless the user demands them.
using Promises = unsigned;
namespace promise {
inline constexpr Promises none = 0;
inline constexpr Promises deterministic = 1U << 0;
inline constexpr Promises batch_invariant = 1U << 1;
/// In another layout, or at other addresses. Nobody can demand it.
inline constexpr Promises wherever_placed = 1U << 2;
}  // namespace promise

/// The options that demand them, in the front end's words unless they go into a command line.
std::vector<std::string> flags_of(Promises promises, bool is_for_a_command = false);

/// What happened in a case, or in several, that broke no law and that a reader should know.
struct Incidents {
  /// The cases in which a freedom excused an assertion, and those in which that was of the same bits.
  Index excused = 0;
  Index other_bits = 0;
  Promises broken = promise::none;
  /// The calls that were made again, having been too slow or over the limit on memory the first time.
  Index slow_calls = 0;
  Index memory_restarts = 0;

  Incidents& operator+=(const Incidents& other);
};

struct CallTime {
  double seconds = 0;
  /// See Subject::processor_seconds.
  double processor_seconds = 0;
};

/// Every method throws Failure when the law is broken.
class Probe {
 public:
  explicit Probe(Subject& subject) : subject_(subject) {}

  /// Makes the call. Inputs and guards must be unchanged, and results must have the right shapes.
  const Outcome& run(Call call);
  /// The same, and the call must not be refused.
  const Outcome& accepted(Call call);
  const Tensor& result(Call call) { return accepted(std::move(call)).tensors.at(0); }
  /// The same, and the call must be refused in that way, with nothing written.
  void refused(Call call, Refusal why);
  /// The same, and everything about the answer must be as the oracle's model says.
  const Outcome& conforms(Call call);

  // A broken assertion is forgiven if the subject used a freedom that it has, and is otherwise right in
  // all its answers. So a law may state what the specification alone implies, and stays sound.
  void expect(bool holds, std::string_view otherwise);
  void expect_equal(std::string_view what, const Natural& actual, const Natural& expected);
  void expect_equal(std::string_view what, const Shape& actual, const Shape& expected);
  void expect_equal(std::string_view what, const Tensor& actual, const Tensor& expected, Sameness sameness);
  /// Of two of the subject's answers.
  void expect_same(Promises promised, std::string_view what, const Tensor& actual, const Tensor& expected,
                   Sameness sameness = Sameness::arithmetic);
  /// Of the latest call. A refusal need not be named.
  void expect_refusal(std::optional<Refusal> actual, std::optional<Refusal> expected);

  /// The type of the case. If that is a 16-bit one, every tensor that a check makes is sent as one too.
  Element element() const { return element_; }

  // What follows is for whoever runs the laws.
  void set_element(Element element) { element_ = element; }
  void set_criterion(oracle::Criterion criterion) { criterion_ = criterion; }
  Subject& subject() { return subject_; }
  /// A call that the filter refuses is left out. It sees only calls that would otherwise be sent.
  void set_filter(std::function<bool(const Call&)> filter) { filter_ = std::move(filter); }
  /// The case's first call and its model, or null if it has made none.
  const Call* first_call() const { return records_.empty() ? nullptr : &records_.front().call; }
  const oracle::Model* first_model() const { return records_.empty() ? nullptr : &records_.front().model; }
  /// Null unless the first call was answered.
  const Outcome* first_answer() const {
    return records_.empty() ? nullptr : std::get_if<Outcome>(&records_.front().answer);
  }
  /// Forgets the last case's answers.
  void start_case() {
    records_.clear();
    incidents_ = {};
  }
  /// How much a failure is to say.
  enum class Detail : std::uint8_t { full, kind_only };
  /// Starts the case's checks, or starts them again: answers already given are reused.
  void rewind(Freedoms allowed, Promises demanded = promise::none, Detail detail = Detail::full);
  void start_route() { route_start_ = next_; }
  /// The route came to a verdict, so its calls were judged.
  void finish_route();
  /// Adds those of the case's calls.
  void note_answers(Answers& answers) const;
  const Incidents& incidents() const { return incidents_; }
  /// Makes a call only for what it does to the subject's state.
  void send(const Call& call);
  /// The time that the subject takes over the calls that the function makes.
  CallTime time_of(const std::function<void()>& calls);
  /// The case's calls so far.
  std::vector<Call> calls() const;
  /// What the subject printed during one of them, or said as it refused.
  std::string words_on(const Call& call) const;
  /// The freedoms that could matter to those calls.
  Freedoms relevant_freedoms() const;
  /// The worst among the case's answers. See Comparison::fit.
  Fit fit(Freedoms allowed, Freedoms wider) const;

 private:
  struct Record {
    explicit Record(Call&& made) : call(std::move(made)) {}

    Call call;
    oracle::Model model;
    /// A failure is large and rare, so it lies apart.
    std::variant<Unjudged, Outcome, std::unique_ptr<const Failure>> answer = Unjudged::left_out;
    std::string words;
    bool judged = false;
    std::optional<Comparison> comparison;
  };

  enum class Badness : std::uint8_t { unjudged, right, explained, wrong, broken };
  Badness badness_of(const Record& record, const Outcome& answer) const;
  Badness badness_of(const Record& record) const;
  void keep_if_worse(Record& record, Outcome other) const;
  /// In each of the kernel's ways, keeping the worst answer.
  void ask(Record& record);
  void ask(Record& record, std::size_t way);
  Reply reply_to(const Call& call, std::size_t way);
  void expect_conforming(Record& record);
  bool forgiven();
  [[noreturn]] void fail(FailureKind kind, std::string message, std::optional<Mismatch> mismatch = {});

  Subject& subject_;
  Frame frame_;
  /// Those of the latest call. Their storage is reused.
  std::vector<Shape> output_shapes_;
  std::function<bool(const Call&)> filter_;
  std::deque<Record> records_;
  std::size_t next_ = 0;
  std::size_t route_start_ = 0;
  Element element_ = Element::float32;
  oracle::Criterion criterion_ = oracle::Criterion::cells;
  Freedoms allowed_ = freedom::none;
  Promises demanded_ = promise::none;
  Detail detail_ = Detail::full;
  Incidents incidents_;
  bool is_timed_ = false;
  CallTime time_in_subject_;
};

}  // namespace kernlaw
