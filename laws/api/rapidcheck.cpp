#include "laws/api/rapidcheck.hpp"

#include <rapidcheck.h>

namespace kernlaw::check {
namespace {

struct NumberedCase {
  gen::Case input;
  Index number;
};

}  // namespace

Result as_property(const kernlaw::Law& law, Subject& subject, const Options& options) {
  Worker worker(subject);
  SearchOptions drawn_only = search_options(options);
  drawn_only.real_sizes = false;
  drawn_only.element = elements_for(subject.info(), options.elements).front();
  LawRun run(law, "the subject", subject.info(), drawn_only);
  if (run.block_count() == 0) return result_of({run.take_result()}, {});

  const rc::Gen<NumberedCase> cases = [&](const rc::Random&, int size) {
    const auto number = static_cast<Index>(size);
    return rc::shrinkable::just(NumberedCase{run.property().case_at(options.seed, number), number});
  };
  rc::detail::TestParams parameters;
  parameters.maxSuccess =
      static_cast<int>(std::min(options.cases, run.property().domain_size().value_or(INT32_MAX)));
  parameters.maxSize =
      parameters.maxSuccess - 1;  // So that sizes, which number the cases, rise in steps of 1.
  parameters.disableShrinking = true;
  const auto holds = [&] {
    const NumberedCase drawn = *cases;
    return run.run_case(worker, drawn.input, drawn.number);
  };
  const rc::detail::TestResult outcome =
      rc::detail::checkTestable(holds, rc::detail::TestMetadata{law.name, law.says}, parameters);
  if (run.has_fresh_failure()) {
    run.shrink_failure(worker);
    run.confirm_failure(worker);
  } else if (!outcome.is<rc::detail::SuccessResult>()) {
    // RapidCheck caught an exception, which is no verdict on the subject.
    std::ostringstream account;
    rc::detail::printResultMessage(outcome, account);
    throw std::logic_error(account.str());
  }
  return result_of({run.take_result()}, {});
}

}  // namespace kernlaw::check
