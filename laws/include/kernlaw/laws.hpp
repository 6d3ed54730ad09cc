// Judges an answer, or runs laws on a subject in this process. Bad arguments throw InputError.
#pragma once

#include "kernlaw/generators.hpp"
#include "kernlaw/oracle.hpp"

namespace kernlaw {

std::ostream& operator<<(std::ostream& out, const Outcome& outcome);

namespace check {

struct [[nodiscard]] Result {
  enum class Status : std::uint8_t { not_checked, failed, passed };

  Status status = Status::not_checked;
  /// For people: each failure with its shrunk case, and what was not checked. Its wording may change.
  std::string text;

  bool passed() const { return status == Status::passed; }
};

struct Options {
  Freedoms allowed = freedom::none;
  /// For each law.
  Index cases = 1000;
  std::uint64_t seed = 1;
  /// No freedom excuses other bits on a second call, or in a row alone and in its batch.
  bool deterministic = false;
  bool batch_invariant = false;
  /// Each law is run in each of these types. If there is none, they are the subject's own.
  std::vector<Element> elements{};
};

/// Whether `outcome` is a right answer to `call`. It is not checked if only a very unlucky order of some sum
/// gives it.
Result answer(const Call& call, const Outcome& outcome, Freedoms allowed = freedom::none);
/// The same, but whatever the worst order could give passes.
Result answer_in_worst_case(const Call& call, const Outcome& outcome, Freedoms allowed);

/// Runs kernlaw's laws whose names match a glob, such as "add_*". Those that the subject cannot take are
/// listed in the text. It is no pass if all are, or the OP_cells law of an operation that the subject offers.
Result laws(Subject& subject, std::string_view glob, const Options& options = {});

/// The subject, as a law of your own calls it: in a guarded buffer, with its inputs and its results' shapes
/// checked. A failure ends the case by throwing. So does a call that the subject declines or does not offer,
/// and that case is not judged.
class Guarded {
 public:
  /// The answer, which may be a refusal.
  virtual Outcome run(const Call& call) = 0;
  /// The first tensor of the answer. A refusal is a failure.
  virtual Tensor result(const Call& call) = 0;
  /// The answer, which must be right. This is where the options' freedoms apply.
  virtual Outcome conforms(const Call& call) = 0;

  virtual void expect(bool holds, std::string_view otherwise) = 0;
  /// The same shape and the same bits, except that one NaN stands for another.
  virtual void expect_equal(const Tensor& actual, const Tensor& expected) = 0;

 protected:
  ~Guarded() = default;
};

struct Law {
  std::string name{};
  std::string says{};
  /// Give one of these two: an operation, for its valid calls within the subject's limits, or a generator.
  std::string operation{};
  std::optional<rc::Gen<Call>> calls{};
  /// A case in which it does not call the subject is not judged.
  std::function<void(Guarded& subject, const Call& input)> check{};
};

/// Runs a law of your own. It is no pass if no case was judged.
Result law(Subject& subject, const Law& law, const Options& options = {});

}  // namespace check
}  // namespace kernlaw
