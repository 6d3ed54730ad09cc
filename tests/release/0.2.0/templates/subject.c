/* A kernlaw subject. Build and check it with:
 *
 *   cc -O2 -ffp-contract=off -shared -fPIC subject.c -o subject.so
 *   kernlaw check --subject subject.so
 */
#include "kernlaw_subject.h"

/* Put a call of your own kernel here. */
static int add(kernlaw_call* call) {
  const kernlaw_tensor* out = kernlaw_get_tensor(call, "out");
  const float* a = kernlaw_get_tensor(call, "a")->data;
  const float* b = kernlaw_get_tensor(call, "b")->data;
  float* sum = out->data;
  for (int64_t i = 0; i < out->cells; ++i) sum[i] = a[i] + b[i];
  return KERNLAW_DONE;
}

KERNLAW_SUBJECT(subject) {
  kernlaw_limits* limits = kernlaw_offer(subject, "add", add);
  /* Remove each limit that your kernel does not have, and more is checked. */
  limits->layouts = KERNLAW_CONTIGUOUS | KERNLAW_OFFSET;
  limits->same_shape = 1;
  limits->validates = 0;
  /* For 16-bit cells, which kernlaw_load and kernlaw_store read and write:
   * kernlaw_dtypes(subject, KERNLAW_BFLOAT16 | KERNLAW_FLOAT16); */
}
