#include "laws/api/users_law.hpp"

#include <fmt/format.h>
#include <rapidcheck/shrinkable/Transform.h>

#include "core/text.hpp"
#include "core/word.hpp"
#include "laws/api/arguments.hpp"

namespace kernlaw::check {
namespace {

/// One case of a user's law. It keeps what ended the case, so a check that catches everything hides nothing.
class GuardedCase final : public Guarded {
 public:
  explicit GuardedCase(Probe& probe) : probe_(probe) {
    probe_.set_element(Element::float32);  // A user's tensors are sent in the types that they have.
  }

  Outcome run(const Call& call) override { return send(&Probe::run, call); }
  Outcome conforms(const Call& call) override { return send(&Probe::conforms, call); }
  Tensor result(const Call& call) override {
    Outcome outcome = run(call);
    expect(!outcome.refusal, fmt::format("the call was refused ({}): {}",
                                         name_of(outcome.refusal.value_or(Refusal::unnamed)), show(call)));
    expect(!outcome.tensors.empty(), "the call has no tensor for a result");
    return std::move(outcome.tensors.front());
  }

  void expect(bool holds, std::string_view otherwise) override {
    if (!holds) fail({FailureKind::wrong_value, std::string(otherwise)});
  }
  void expect_equal(const Tensor& actual, const Tensor& expected) override {
    if (actual.shape != expected.shape || actual.cells.size() != expected.cells.size())
      expect(false, fmt::format("the tensor is {}, and should be {}", show(actual), show(expected)));
    for (Index i = 0; i < actual.cells.size(); ++i) {
      // Poison is a NaN, but one that the subject never wrote.
      if (actual.cells[i] != poison_word && same_number(actual.cells[i], expected.cells[i])) continue;
      expect(false,
             fmt::format("cell {} {}, and should be {}", show(coordinates(i, actual.shape)),
                         actual.cells[i] == poison_word ? "was never written"
                                                        : "is " + show_word(actual.cells[i], actual.element),
                         show_word(expected.cells[i], expected.element)));
    }
  }

  /// Throws as a route does.
  void judge(const Law& law, const Call& input) {
    try {
      law.check(*this, input);
    } catch (const Ended&) {
      // What ended it has been kept.
    }
    if (failure_) throw Failure(*failure_);
    if (unjudged_ || !has_called_) throw Unjudged(unjudged_.value_or(Unjudged::left_out));
  }

 private:
  struct Ended {};

  Outcome send(const Outcome& (Probe::*ask)(Call), const Call& call) {
    try {
      Outcome outcome = (probe_.*ask)(sendable(call));
      has_called_ = true;
      return outcome;
    } catch (Failure& failure) {
      fail(std::move(failure));
    } catch (const Unjudged& why) {
      unjudged_ = why;
      throw Ended{};
    }
  }

  [[noreturn]] void fail(Failure failure) {
    if (!failure_) failure_ = std::move(failure);
    throw Ended{};
  }

  Probe& probe_;
  std::optional<Failure> failure_;
  std::optional<Unjudged> unjudged_;
  bool has_called_ = false;
};

/// RapidCheck's generators expect sizes up to 100, and a search numbers its cases without end.
rc::Gen<gen::Case> as_cases(const rc::Gen<Call>& calls) {
  return [calls](const rc::Random& random, int number) {
    const rc::Shrinkable<Call> drawn = calls(random, number % (rc::kNominalSize + 1));
    sendable(drawn.value());  // A malformed case is the user's error. A malformed shrink is passed over.
    return rc::shrinkable::map(drawn, [](Call call) -> gen::Case {
      try {
        return std::make_shared<const Call>(sendable(std::move(call)));
      } catch (const InputError&) {
        return nullptr;
      }
    });
  };
}

}  // namespace

kernlaw::Law engine_law(const Law& law) {
  if (law.name.empty() || !law.check) throw InputError("a law needs a name and a check");
  if (law.operation.empty() != law.calls.has_value())
    throw InputError(law.name + " needs an operation or a generator of calls, and not both");
  const auto check = [&law, has_failed = false](Probe& probe, const Call& input) mutable {
    try {
      GuardedCase(probe).judge(law, input);
    } catch (const Failure&) {
      has_failed = true;
      throw;
    } catch (const InputError&) {
      // The check may make a malformed call of a shrunk input, which must not hide the failure.
      if (has_failed) throw Unjudged{Unjudged::left_out};
      throw;
    }
  };
  kernlaw::Law adapted{.name = law.name, .says = law.says, .routes = {{{}, check}}};
  if (law.calls) {
    adapted.supplied_cases = as_cases(*law.calls);
    return adapted;
  }
  const Operation& operation = operation_named(law.operation);
  if (operation.inner) throw InputError(law.operation + " is an inner definition, and has no generator");
  const kernlaw::Law& cells = law_named(law.operation + "_cells");
  adapted.cases = cells.cases;
  adapted.premise = cells.premise;
  adapted.routes[0].uses = {&operation};
  return adapted;
}

}  // namespace kernlaw::check
