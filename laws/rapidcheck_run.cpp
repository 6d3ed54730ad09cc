#include "laws/rapidcheck_run.hpp"

#include <rapidcheck.h>

#include <sstream>

#include "core/text.hpp"
#include "laws/property.hpp"

namespace kernlaw {
namespace {

struct Input {
  gen::Case call;
};

void showValue(const Input& input, std::ostream& out) { out << (input.call ? show(*input.call) : "no case"); }

}  // namespace

std::optional<std::string> falsify(const Law& law, Subject& subject, Freedoms allowed, int cases,
                                   std::uint64_t seed) {
  const Property property(law, subject.info());
  if (property.routes().empty()) return law.name + " was not checked: the subject does not offer it";
  const rc::Gen<Input> inputs =
      rc::gen::map(property.cases(), [](gen::Case call) { return Input{std::move(call)}; });
  Probe probe(subject);
  bool judged = false;
  std::optional<FailureKind> first_kind;
  const auto holds = [&] {
    const Input input = *inputs;
    const Verdict verdict = input.call ? property.check(probe, *input.call, allowed) : Verdict{};
    judged = judged || verdict.status == Verdict::Status::passed;
    if (!verdict.failed()) return;
    // Shrinking keeps to the kind of failure that was first seen.
    first_kind = first_kind.value_or(verdict.failure->kind);
    if (verdict.failure->kind == first_kind) RC_FAIL(verdict.failure->message);
  };
  rc::detail::TestParams parameters;
  parameters.seed = seed;
  parameters.maxSuccess = cases;
  parameters.maxSize = cases - 1;  // So that sizes, which number the cases, run from 0 in steps of 1.
  const rc::detail::TestResult result =
      rc::detail::checkTestable(holds, rc::detail::TestMetadata{law.name, law.says}, parameters);
  if (result.is<rc::detail::SuccessResult>()) {
    return judged ? std::nullopt
                  : std::optional(law.name + " was not checked: the subject took none of its cases");
  }
  std::ostringstream account;
  account << law.name << ": " << law.says << '\n';
  rc::detail::printResultMessage(result, account);
  return account.str();
}

}  // namespace kernlaw
