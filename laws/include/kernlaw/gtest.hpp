// GoogleTest matchers. One that could check nothing throws InputError, so it fails under Not() as well.
#pragma once

#include <gmock/gmock.h>

#include "kernlaw/laws.hpp"

namespace kernlaw {
namespace detail {

template <class Judge>
struct Matcher {
  using is_gtest_matcher = void;

  template <class Actual>
  bool MatchAndExplain(const Actual& actual, std::ostream* out) const {
    const check::Result result = judge(actual);
    if (result.status == check::Result::Status::not_checked) throw InputError(result.text);
    if (out != nullptr) *out << '\n' << result.text;
    return result.passed();
  }
  void DescribeTo(std::ostream* out) const { *out << "agrees with " << what; }
  void DescribeNegationTo(std::ostream* out) const { *out << "departs from " << what; }

  std::string what;
  Judge judge;
};

template <class Judge>
Matcher<Judge> matcher(std::string what, Judge judge) {
  return {std::move(what), std::move(judge)};
}

inline const Outcome& as_outcome(const Outcome& outcome) { return outcome; }
inline Outcome as_outcome(const Tensor& tensor) { return {std::nullopt, {tensor}, {}}; }
inline Outcome as_outcome(Refusal refusal) { return {refusal, {}, {}}; }

}  // namespace detail

/// EXPECT_THAT(answer, ConformsTo(call, freedom::fma)), where the answer is a Tensor, Refusal or Outcome.
inline auto ConformsTo(Call call, Freedoms allowed = freedom::none) {
  return detail::matcher("the specification", [call = std::move(call), allowed](const auto& answer) {
    return check::answer(call, detail::as_outcome(answer), allowed);
  });
}

/// EXPECT_THAT(&subject, KeepsLaws("add_*")). Running a subject may change it, hence the pointer.
inline auto KeepsLaws(const std::string& glob, const check::Options& options = {}) {
  return detail::matcher("the laws " + glob,
                         [=](Subject* subject) { return check::laws(*subject, glob, options); });
}

/// The same for a law of your own.
inline auto KeepsLaw(const check::Law& law, const check::Options& options = {}) {
  return detail::matcher("the law " + law.name,
                         [=](Subject* subject) { return check::law(*subject, law, options); });
}

}  // namespace kernlaw
