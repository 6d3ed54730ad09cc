// check::laws and check::law.
#include <fmt/core.h>
#include <fnmatch.h>
#include <rapidcheck/Shrinkable.h>
#include <rapidcheck/shrinkable/Transform.h>

#include "core/layout.hpp"
#include "core/text.hpp"
#include "core/word.hpp"
#include "laws/public_search.hpp"

namespace kernlaw::check {
namespace {

using Status = Result::Status;

/// From this many cases on, a law must reach every class of input that it requires.
constexpr Index full_run = 1000;

Result run_property(const Property& property, Probe& probe, Options options) {
  const kernlaw::Law& law = property.law();
  const Index domain = property.domain_size().value_or(UINT64_MAX);
  options.cases = std::min(options.cases, domain);
  Classes reached = 0;
  Classes declined = 0;
  const Judge judge = [&](const Call& input, Freedoms allowed) {
    Verdict verdict = property.check(probe, input, allowed);
    if (verdict.status == Verdict::Status::passed) reached |= classes_of(law, input);
    if (verdict.status == Verdict::Status::declined) declined |= classes_of(law, input);
    return verdict;
  };
  // Only case_at reserves a case for each required class.
  const gen::Predicate keep = [&](const Call& input) { return property.admits(input); };
  const rc::Gen<gen::Case> cases = [&](const rc::Random&, int number) {
    return gen::shrinkable(property.case_at(options.seed, number), keep);
  };
  Result result = search(law, cases, judge, options);
  const Classes uncovered = property.required() & ~reached;
  if (!result.passed() || uncovered == 0) return result;

  std::vector<std::string> names;
  for (Classes rest = uncovered; rest != 0; rest &= rest - 1)
    names.push_back(class_name(law, std::countr_zero(rest)));
  result.text += "  uncovered: " + join(names, ", ") + "\n";
  if (options.cases < std::min(full_run, domain) || (uncovered & ~property.excused() & ~declined) == 0)
    return result;
  return {Status::failed, law.name + " is vacuous, since a full run missed a class of input\n" + result.text};
}

/// One case of a user's law. It keeps what ended the case, so a check that catches everything hides nothing.
class GuardedCase final : public Guarded {
 public:
  explicit GuardedCase(Probe& probe) : probe_(probe) {}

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
    if (!holds) end({Verdict::Status::failed, Failure{FailureKind::wrong_value, std::string(otherwise)}});
  }
  void expect_equal(const Tensor& actual, const Tensor& expected) override {
    if (actual.shape != expected.shape || actual.cells.size() != expected.cells.size())
      expect(false, fmt::format("the tensor is {}, and should be {}", show(actual), show(expected)));
    for (Index i = 0; i < actual.cells.size(); ++i) {
      // Poison is a NaN, but one that the subject never wrote.
      if (actual.cells[i] != poison_word && same_number(actual.cells[i], expected.cells[i])) continue;
      expect(false, fmt::format("cell {} {}, and should be {}", show(coordinates(i, actual.shape)),
                                actual.cells[i] == poison_word ? "was never written"
                                                               : "is " + show_word(actual.cells[i]),
                                show_word(expected.cells[i])));
    }
  }

  Verdict judge(const Law& law, const Call& input) {
    try {
      law.check(*this, input);
    } catch (const Ended&) {
      return verdict_;
    }
    if (has_ended_) return verdict_;
    return {has_called_ ? Verdict::Status::passed : Verdict::Status::left_out};
  }

 private:
  struct Ended {};

  Outcome send(const Outcome& (Probe::*ask)(Call), const Call& call) {
    Outcome outcome;
    Verdict verdict = verdict_on([&] { outcome = (probe_.*ask)(sendable(call)); });
    if (verdict.status != Verdict::Status::passed) end(std::move(verdict));
    has_called_ = true;
    return outcome;
  }

  [[noreturn]] void end(Verdict verdict) {
    if (!verdict_.failed()) verdict_ = std::move(verdict);
    has_ended_ = true;
    throw Ended{};
  }

  Probe& probe_;
  Verdict verdict_;
  bool has_called_ = false;
  bool has_ended_ = false;
};

/// RapidCheck's generators expect sizes up to 100, and a search numbers its cases without end.
rc::Gen<gen::Case> as_cases(const rc::Gen<Call>& calls) {
  return [calls](const rc::Random& random, int number) {
    return rc::shrinkable::map(calls(random, number % (rc::kNominalSize + 1)),
                               [](Call call) { return std::make_shared<const Call>(std::move(call)); });
  };
}

}  // namespace

Result laws(Subject& subject, std::string_view glob, const Options& options) {
  validate_options(options);
  CatchingSubject catching(subject);
  Probe probe(catching);
  std::string failures;
  std::string others;
  std::vector<std::string> not_offered;
  bool any_passed = false;
  bool missed_an_operation = false;
  for (const kernlaw::Law& law : all_laws()) {
    if (fnmatch(std::string(glob).c_str(), law.name.c_str(), 0) != 0) continue;
    const Property property(law, subject.info());
    if (property.routes().empty()) {
      not_offered.push_back(law.name);
      continue;
    }
    const Result result = run_property(property, probe, options);
    (result.status == Status::failed ? failures : others) += result.text;
    any_passed = any_passed || result.passed();
    if (result.status == Status::not_checked && law.name == std::string(law.cases.operation->name) + "_cells")
      missed_an_operation = true;
  }
  // For its error, which has the nearest name.
  if (failures.empty() && others.empty() && not_offered.empty()) law_named(glob);
  if (!not_offered.empty()) others += "not offered, so not checked: " + join(not_offered, ", ") + "\n";
  if (!failures.empty()) return {Status::failed, failures + others};
  return {any_passed && !missed_an_operation ? Status::passed : Status::not_checked, others};
}

Result law(Subject& subject, const Law& law, const Options& options) {
  validate_options(options);
  if (law.name.empty() || !law.check) throw InputError("a law needs a name and a check");
  if (law.operation.empty() != law.calls.has_value())
    throw InputError(law.name + " needs an operation or a generator of calls, and not both");
  CatchingSubject catching(subject);
  Probe probe(catching);
  const Judge judge = [&](const Call& input, Freedoms allowed) {
    probe.start_case();
    probe.rewind(allowed);
    return GuardedCase(probe).judge(law, sendable(input));
  };
  kernlaw::Law named{.name = law.name, .says = law.says};
  if (law.calls) return search(named, as_cases(*law.calls), judge, options);

  const Operation& operation = operation_named(law.operation);
  if (operation.inner) throw InputError(law.operation + " is an inner definition, and has no generator");
  if (!subject.info().offers.contains(&operation))
    return {Status::not_checked, law.name + " was not checked: the subject does not offer " + law.operation};
  const Property valid_calls(law_named(law.operation + "_cells"), subject.info());
  return search(named, valid_calls.cases(), judge, options);
}

}  // namespace kernlaw::check
