#include "laws/engine/failures/device_advice.hpp"

#include <gmock/gmock.h>

#include "generators/draw/family.hpp"
#include "oracle/freedoms.hpp"

namespace kernlaw {
namespace {

using testing::HasSubstr;

Counterexample wrong_value_in(const Call& call, Freedoms permitted_by = freedom::none) {
  Counterexample example{nullptr, "subject", call, {}, {}};
  example.cause.permitted_by = permitted_by;
  return example;
}

TEST(DeviceAdvice, NamesAFlagThatIsSetAndTakesTheFreedom) {
  const Call product = make_call(op::bmm, gen::counting({1, 2, 2}), gen::counting({1, 2, 2}));
  SubjectInfo subject;
  subject.details = {{"device", "cuda:0"},
                     {"torch.backends.cuda.matmul.allow_tf32", "True"},
                     {"torch.backends.cudnn.allow_tf32", "False"},
                     {"torch.backends.cuda.matmul.allow_fp16_accumulation", "True"}};
  EXPECT_EQ(device_advice(subject, wrong_value_in(product, freedom::tf32)),
            "torch.backends.cuda.matmul.allow_tf32 is True, which lets cuBLAS round the factors of a product "
            "to tf32. If the kernel calls it, try False.");
  EXPECT_EQ(device_advice(subject, wrong_value_in(product)), "");
  // The one flag that lets sums be narrow is for another type.
  EXPECT_EQ(device_advice(subject, wrong_value_in(product, freedom::half_sums)), "");
  subject.details.erase("device");
  EXPECT_EQ(device_advice(subject, wrong_value_in(product, freedom::tf32)), "");
}

TEST(DeviceAdvice, WarnsOfAutotuningOnlyWhereATensorIsUpdated) {
  Call update;
  update.operation = &op::sgd_update;
  Call sum;
  sum.operation = &op::add;
  SubjectInfo subject;
  EXPECT_EQ(device_advice(subject, wrong_value_in(update)), "");
  subject.details["triton"] = "3.9.0";
  EXPECT_THAT(device_advice(subject, wrong_value_in(update)), HasSubstr("restore_value"));
  EXPECT_EQ(device_advice(subject, wrong_value_in(update, freedom::tf32)), "");
  EXPECT_EQ(device_advice(subject, wrong_value_in(sum)), "");
}

}  // namespace
}  // namespace kernlaw
