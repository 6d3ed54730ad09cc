// Each part of kernlaw's C++ library, on a right kernel and on wrong ones.
#include <rapidcheck.h>

#include <kernlaw/gtest.hpp>
#include <kernlaw/impl.hpp>

namespace {

using namespace kernlaw;
using testing::HasSubstr;
using testing::Not;
using Status = check::Result::Status;

const check::Options quick{.cases = 100};

/// Offers a kernel for contiguous tensors of one shape as `add`.
void offer_add(KernelSubject& subject, float (*combine)(float, float)) {
  Limits limits;
  limits.layouts = offset_layout | aliased_layout;
  limits.same_shape = true;
  limits.validates = false;
  const auto kernel = [combine](const Invocation& call) {
    const View& out = call.results[0];
    for (Index i = 0; i < cell_count(out.shape); ++i)
      out.data[i] = combine(call.tensor("a").data[i], call.tensor("b").data[i]);
    return Reply{};
  };
  subject.offer(operation_named("add"), kernel, limits);
}

Tensor vector_of(std::initializer_list<float> cells) {
  Tensor tensor;
  tensor.shape = {cells.size()};
  for (const float cell : cells) tensor.cells.push_back(word_of(cell));
  return tensor;
}

check::Law add_commutes() {
  return {.name = "add_commutes",
          .says = "a + b is b + a.",
          .operation = "add",
          .check = [](check::Guarded& subject, const Call& call) {
            const Call swapped = make_call(*call.operation, call.tensor("b"), call.tensor("a"));
            subject.expect_equal(subject.result(swapped), subject.result(call));
          }};
}

struct Kernels : testing::Test {
  Kernels() {
    offer_add(right, [](float a, float b) { return a + b; });
    offer_add(wrong, [](float a, float b) { return a - b; });
  }
  KernelSubject right;
  KernelSubject wrong;
};

TEST_F(Kernels, KeepOrBreakKernlawsLaws) {
  EXPECT_THAT(&right, KeepsLaws("add_*", quick));
  EXPECT_THAT(&wrong, Not(KeepsLaws("add_*", quick)));
  EXPECT_THAT(check::laws(wrong, "add_cells", quick).text, HasSubstr("a = shape []"));
  EXPECT_THAT(impl::subject().get(), KeepsLaws("select_*", quick));
}

TEST_F(Kernels, KeepOrBreakOurOwnLaw) {
  check::Law law = add_commutes();
  EXPECT_THAT(&right, KeepsLaw(law, quick));
  EXPECT_THAT(&wrong, Not(KeepsLaw(law, quick)));

  law.operation.clear();
  law.calls = rc::gen::map(rc::gen::pair(arbitrary::words(), arbitrary::words()), [](auto words) {
    return make_call(operation_named("add"), vector_of({float_of(words.first)}),
                     vector_of({float_of(words.second)}));
  });
  EXPECT_THAT(&right, KeepsLaw(law, quick));
  EXPECT_THAT(&wrong, Not(KeepsLaw(law, quick)));
}

TEST_F(Kernels, DoNotPassWhatWasNotChecked) {
  EXPECT_EQ(check::laws(right, "bmm_*", quick).status, Status::not_checked);
  EXPECT_EQ(check::laws(right, "add_refusals", quick).status, Status::not_checked);
  EXPECT_THROW((void)check::laws(right, "ad_cells"), InputError);
  EXPECT_THROW(testing::Value(&right, Not(KeepsLaws("bmm_*"))), InputError);

  right.offer(operation_named("mul"), [](const Invocation&) { return Reply::decline(); });
  EXPECT_EQ(check::laws(right, "???_cells", quick).status, Status::not_checked);

  check::Law idle = add_commutes();
  idle.check = [](check::Guarded&, const Call&) {};
  EXPECT_EQ(check::law(right, idle, quick).status, Status::not_checked);
}

TEST_F(Kernels, FailWhenTheyThrow) {
  offer_add(wrong, [](float, float) -> float { throw std::runtime_error("no device"); });
  EXPECT_THAT(check::laws(wrong, "add_cells", quick).text, HasSubstr("the kernel threw: no device"));
}

TEST(Answers, AreJudgedUnderFreedoms) {
  const Call call = make_call(operation_named("add"), vector_of({1, -0.0F}), vector_of({2, -0.0F}));
  EXPECT_THAT(vector_of({3, -0.0F}), ConformsTo(call));
  EXPECT_THAT(vector_of({3, 0}), Not(ConformsTo(call)));
  EXPECT_THAT(vector_of({3, 0}), ConformsTo(call, freedom::zero_sign));
  EXPECT_THAT(check::answer(call, {{}, {vector_of({3, 0})}, {}}).text, HasSubstr("zero-sign would permit"));
  EXPECT_THAT(vector_of({4, 0}), Not(ConformsTo(call, freedom::common)));
  EXPECT_THAT(vector_of({3}), Not(ConformsTo(call)));
  EXPECT_THAT(Outcome{}, Not(ConformsTo(call)));
  EXPECT_THAT(Refusal::unnamed, Not(ConformsTo(call)));
}

TEST(Answers, ThatRefuseChangeNothing) {
  const Call call =
      make_call(operation_named("sgd_update"), vector_of({1}), vector_of({2}), Scalar{word_of(-1)});
  EXPECT_THAT((Outcome{Refusal::invalid_learning_rate, {vector_of({1})}, {}}), ConformsTo(call));
  EXPECT_THAT((Outcome{Refusal::invalid_learning_rate, {vector_of({3})}, {}}), Not(ConformsTo(call)));
  EXPECT_THAT((Outcome{Refusal::shape_mismatch, {vector_of({1})}, {}}), Not(ConformsTo(call)));
  EXPECT_THAT(vector_of({3}), Not(ConformsTo(call)));
}

TEST(Generators, GiveCallsThatTheOracleAcceptsOrRefuses) {
  for (const char* operation : {"slice", "sgd_update", "sgd_step", "cat_backward", "div_backward"}) {
    EXPECT_TRUE(rc::check(operation, [&] {
      const bool valid = *rc::gen::arbitrary<bool>();
      const Call call = *(valid ? arbitrary::valid_calls(operation) : arbitrary::invalid_calls(operation));
      const Outcome answer = oracle::answer(call);
      RC_ASSERT(answer.refusal.has_value() != valid);
      RC_ASSERT(check::answer(call, answer).passed());
    }));
  }
  EXPECT_THROW(arbitrary::invalid_calls("flatten"), InputError);
}

TEST(Generators, GiveTensors) {
  EXPECT_TRUE(rc::check([] {
    const Tensor any = *arbitrary::tensors();
    RC_ASSERT(any.cells.size() == cell_count(any.shape));
    RC_ASSERT((*arbitrary::tensors_of({2, 3})).cells.size() == 6U);
  }));
}

}  // namespace
