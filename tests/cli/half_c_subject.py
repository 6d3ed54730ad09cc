"""A C subject that adds in bfloat16 and float16."""

from c_subject import build

BOTH = "KERNLAW_BFLOAT16 | KERNLAW_FLOAT16"
# BODY runs for each cell i, with its operands in x and y.
ADD = """
static int add(kernlaw_call* call) {
  const kernlaw_tensor *a = kernlaw_get_tensor(call, "a"), *b = kernlaw_get_tensor(call, "b");
  const kernlaw_tensor* out = kernlaw_get_tensor(call, "out");
  for (int64_t i = 0; i < out->cells; ++i) {
    const float x = kernlaw_load(a, i), y = kernlaw_load(b, i);
    BODY;
  }
  return KERNLAW_DONE;
}
KERNLAW_SUBJECT(subject) {
  kernlaw_limits* limits = kernlaw_offer(subject, "add", add);
  limits->same_shape = 1;
  limits->validates = 0;
  kernlaw_dtypes(subject, DTYPES);
}
"""
RIGHT = "kernlaw_store(out, i, x + y)"


def build_half_add(kernlaw, body=RIGHT, dtypes=BOTH):
    return build(kernlaw, ADD.replace("BODY", body).replace("DTYPES", dtypes))
