// add.c
#include "kernlaw_subject.h"

static int add(kernlaw_call* call) {
  const kernlaw_tensor *a = kernlaw_get_tensor(call, "a"), *b = kernlaw_get_tensor(call, "b");
  const kernlaw_tensor* out = kernlaw_get_tensor(call, "out");
  for (int64_t i = 0; i < out->cells; ++i) kernlaw_store(out, i, kernlaw_load(a, i) + kernlaw_load(b, i));
  return KERNLAW_DONE;
}

KERNLAW_SUBJECT(subject) {
  kernlaw_dtypes(subject, KERNLAW_FLOAT32 | KERNLAW_BFLOAT16);
  kernlaw_limits* limits = kernlaw_offer(subject, "add", add);
  limits->same_shape = 1;
  limits->validates = 0;
}
