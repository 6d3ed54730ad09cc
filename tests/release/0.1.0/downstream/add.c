#include <kernlaw/subject.h>

static int add(kernlaw_call* call) {
  const kernlaw_tensor* out = kernlaw_get_tensor(call, "out");
  const float* a = kernlaw_get_tensor(call, "a")->data;
  const float* b = kernlaw_get_tensor(call, "b")->data;
  float* sum = out->data;
  int64_t count = out->cells;
#ifdef SKIP_TAIL
  count -= count % 4;
#endif
  for (int64_t i = 0; i < count; ++i) sum[i] = a[i] + b[i];
  return KERNLAW_DONE;
}

KERNLAW_SUBJECT(subject) {
  kernlaw_limits* limits = kernlaw_offer(subject, "add", add);
  limits->layouts = KERNLAW_CONTIGUOUS | KERNLAW_OFFSET;
  limits->same_shape = 1;
  limits->validates = 0;
}
