// The C++ library in bfloat16 and float16.
#include <gmock/gmock.h>

#include "core/layout.hpp"
#include "core/operations.hpp"
#include "kernlaw/gtest.hpp"
#include "kernlaw/impl.hpp"

namespace kernlaw {
namespace {

using testing::HasSubstr;

Tensor in_bfloat16(float value) { return {{}, {word_of(value)}, {}, Element::bfloat16}; }

TEST(HalfLibrary, AnswersAndJudgesInTheCallsType) {
  const Call call = make_call(op::add, in_bfloat16(256), in_bfloat16(3));
  EXPECT_EQ(oracle::answer(call).tensors.at(0), in_bfloat16(260));
  EXPECT_THAT(in_bfloat16(260), ConformsTo(call));
  EXPECT_THAT(in_bfloat16(258), testing::Not(ConformsTo(call, freedom::gpu)));
  EXPECT_THAT(check::answer(call, {.tensors = {{{}, {word_of(260.0F)}}}}).text,
              HasSubstr("out is float32, and should be bfloat16"));
  EXPECT_THROW(std::ignore = check::answer(call, {.tensors = {in_bfloat16(259)}}, freedom::common),
               InputError);
}

TEST(HalfLibrary, SendsASubjectOnlyTheTypesThatItTakes) {
  std::set<Element> seen;
  KernelSubject subject;
  subject.offer(op::add, [&, ours = std::shared_ptr(impl::subject())](const Invocation& call) {
    seen.insert(call.tensor("a").element);
    return ours->run(call);
  });
  const check::Result refused =
      check::laws(subject, "add_cells", {.cases = 50, .elements = {Element::float32, Element::float16}});
  EXPECT_EQ(refused.status, check::Result::Status::not_checked);
  EXPECT_THAT(refused.text, HasSubstr("the subject does not offer float16"));
  EXPECT_EQ(seen, std::set{Element::float32});

  seen.clear();
  subject.info().elements = {Element::bfloat16, Element::float16};
  EXPECT_THAT(&subject, KeepsLaws("add_cells", {.cases = 50}));
  EXPECT_EQ(seen, (std::set{Element::bfloat16, Element::float16}));
}

TEST(HalfLibrary, AUsersLawKeepsTheTypesOfItsOwnCalls) {
  const check::Law law{.name = "own",
                       .calls = arbitrary::valid_calls("mul", {}, Element::float16),
                       .check = [](check::Guarded& subject, const Call& input) {
                         subject.expect(subject.conforms(input).tensors.at(0).element == Element::float16,
                                        "its type");
                       }};
  EXPECT_THAT(impl::subject().get(), KeepsLaw(law, {.cases = 50}));
}

}  // namespace
}  // namespace kernlaw
