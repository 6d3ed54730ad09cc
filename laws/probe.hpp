// What a law's check talks to: it makes guarded calls on a subject, and asserts.
#pragma once

#include <deque>
#include <set>

#include "laws/frame.hpp"
#include "oracle/model.hpp"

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

/// The operations that have answered a judged call, valid or invalid, and those that have declined a valid
/// one.
struct Answers {
  std::set<const Operation*> valid;
  std::set<const Operation*> invalid;
  std::set<const Operation*> declined;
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
  /// Of the latest call. A refusal need not be named.
  void expect_refusal(std::optional<Refusal> actual, std::optional<Refusal> expected);

  // What follows is for whoever runs the laws.
  Subject& subject() { return subject_; }
  /// Forgets the last case's answers.
  void start_case() { records_.clear(); }
  /// Starts the case's checks, or starts them again: answers already given are reused.
  void rewind(Freedoms allowed);
  void start_route() { route_start_ = next_; }
  /// The route came to a verdict, so its calls were judged.
  void finish_route();
  /// Adds those of the case's calls.
  void note_answers(Answers& answers) const;
  /// Makes a call only for what it does to the subject's state.
  void send(const Call& call);
  /// The case's calls so far.
  std::vector<Call> calls() const;
  /// What the subject printed during one of them, or said as it refused.
  std::string words_on(const Call& call) const;
  /// The freedoms that could matter to those calls.
  Freedoms relevant_freedoms() const;

 private:
  struct Record {
    Call call;
    oracle::Model model;
    std::variant<Outcome, Failure, Unjudged> answer;
    std::string words;
    bool judged = false;
  };

  void ask(Record& record);
  std::optional<Failure> departure(const Record& record, Freedoms allowed) const;
  bool forgiven() const;
  [[noreturn]] void fail(FailureKind kind, std::string message, std::optional<Mismatch> mismatch = {}) const;

  Subject& subject_;
  Frame frame_;
  std::deque<Record> records_;
  std::size_t next_ = 0;
  std::size_t route_start_ = 0;
  Freedoms allowed_ = freedom::none;
};

}  // namespace kernlaw
