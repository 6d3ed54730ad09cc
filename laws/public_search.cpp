#include "laws/public_search.hpp"

#include <fmt/core.h>
#include <rapidcheck/GenerationFailure.h>
#include <rapidcheck/Random.h>

#include "core/layout.hpp"
#include "core/text.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw::check {
namespace {

constexpr Index shrink_budget = 5000;

/// The smallest input found that fails in the same way. `failure` becomes that input's.
gen::Case shrink(rc::Shrinkable<gen::Case> smallest, Failure& failure, const Judge& judge, Freedoms allowed) {
  rc::Seq<rc::Shrinkable<gen::Case>> candidates = smallest.shrinks();
  for (Index tried = 0; tried < shrink_budget; ++tried) {
    const rc::Maybe<rc::Shrinkable<gen::Case>> candidate = candidates.next();
    if (!candidate) break;
    std::optional<Failure> found;
    try {
      found = judge(*candidate->value(), allowed).failure;
    } catch (const InputError&) {
      continue;  // A user's generator may shrink to a malformed call, which must not hide the failure.
    } catch (const rc::GenerationFailure&) {
      continue;
    }
    if (!found || found->kind != failure.kind) continue;
    failure = std::move(*found);
    smallest = *candidate;
    candidates = smallest.shrinks();
  }
  return smallest.value();
}

}  // namespace

Result search(const kernlaw::Law& law, const rc::Gen<gen::Case>& cases, const Judge& judge,
              const Options& options) {
  Index judged = 0;
  Index declined = 0;
  for (Index number = 0; number < options.cases; ++number) {
    const auto drawn = cases(random_for(options.seed, law, number), static_cast<int>(number % INT32_MAX));
    const gen::Case input = drawn.value();
    Verdict verdict = input ? judge(*input, options.allowed) : Verdict{};
    if (verdict.failure) {
      const gen::Case smallest = shrink(drawn, *verdict.failure, judge, options.allowed);
      return {Result::Status::failed,
              fmt::format("{} failed at case {} of seed {}: {}\n{}", law.name, number, options.seed, law.says,
                          account_of(*verdict.failure, *smallest, judge, options.allowed))};
    }
    judged += verdict.status == Verdict::Status::passed ? 1 : 0;
    declined += verdict.status == Verdict::Status::declined ? 1 : 0;
  }
  if (judged == 0) {
    return {Result::Status::not_checked,
            fmt::format("{} was not checked: {}\n", law.name,
                        declined > 0 ? "the subject declined its cases"
                                     : "no case made only calls that the subject takes")};
  }
  return {Result::Status::passed, fmt::format("{} held in {} of {} cases, with {} declined\n", law.name,
                                              judged, options.cases, declined)};
}

std::string account_of(const Failure& failure, const Call& input, const Judge& judge, Freedoms allowed) {
  std::string text = fmt::format("{}: {}\n", name_of(failure.kind), failure.message);
  if (const std::optional<Mismatch>& mismatch = failure.mismatch) {
    text += fmt::format("wrong cells: {} of {}\n", mismatch->wrong.size(), mismatch->actual.cells.size());
    if (!mismatch->permitted.empty()) text += mismatch->permitted + "\n";
  }
  text += "input: " + show(input) + "\n";
  if (failure.call && *failure.call != input) text += "in the call: " + show(*failure.call) + "\n";
  for (std::size_t bit = 0; bit < freedom_names.size(); ++bit) {
    const Freedoms more = allowed | 1U << bit;
    if (more != allowed && judge(input, more).status == Verdict::Status::passed) {
      // A subject that fails only now and then would seem to need the first freedom tried.
      if (!judge(input, allowed).failed()) return text + "the failure does not always repeat\n";
      return text + fmt::format("the freedom {} would permit this case\n", freedom_names[bit]);
    }
  }
  return text;
}

Verdict verdict_on(const std::function<void()>& check) {
  try {
    check();
    return {Verdict::Status::passed};
  } catch (Failure& failure) {
    return {Verdict::Status::failed, std::move(failure)};
  } catch (const Unjudged& why) {
    return {why == Unjudged::declined ? Verdict::Status::declined : Verdict::Status::left_out};
  }
}

Call sendable(Call call) {
  if (call.operation == nullptr) throw InputError("the call has no operation");
  Call plain = call;
  if (call.arguments.size() == call.operation->parameters.size())
    for_each_tensor(plain, [](Tensor& tensor, bool) { tensor.layout = {}; });
  validate(plain);
  for_each_tensor(call, [](Tensor& tensor, bool written) {
    if ((layout_traits(tensor) & broadcast_layout) == 0) return;
    Tensor settled = tensor;
    settle(settled);
    if (written || settled != tensor) tensor.layout = {};
  });
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    auto* tensor = std::get_if<Tensor>(&call.arguments[i]);
    if (tensor != nullptr) tensor->layout.same_as_previous = is_alias(call, i);
  }
  validate(call);
  return call;
}

void validate_freedoms(Freedoms allowed) {
  if ((allowed & ~all_freedoms) != 0)
    throw InputError(fmt::format("{:#x} is not a set of freedoms", allowed));
}

void validate_options(const Options& options) {
  validate_freedoms(options.allowed);
  if (options.cases == 0) throw InputError("the number of cases must be at least 1");
}

Reply CatchingSubject::run(const Invocation& call) {
  try {
    return inner_.run(call);
  } catch (const std::exception& error) {
    return {.status = Reply::Status::error, .message = std::string("the kernel threw: ") + error.what()};
  }
}

}  // namespace kernlaw::check
