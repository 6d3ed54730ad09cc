"""In a call that mixes types, the guards beside each tensor are NaN in its own."""

import pytest
from c_subject import build
from formula_subjects import write

# It reads one cell too many of w, and masks that with a factor of 0.
TIMES = """
static int times(kernlaw_call* call) {
  const kernlaw_tensor *x = kernlaw_get_tensor(call, "x"), *out = kernlaw_get_tensor(call, "out");
  kernlaw_tensor longer = *kernlaw_get_tensor(call, "w");
  longer.shape[0] += 1;
  longer.strides[0] = 1;
  for (int64_t i = 0; i < x->cells; ++i)
    kernlaw_store(out, i, kernlaw_load(x, i) * kernlaw_load(&longer, i) + 0 * kernlaw_load(&longer, LAST));
  return KERNLAW_DONE;
}
KERNLAW_SUBJECT(subject) {
  kernlaw_dtypes(subject, KERNLAW_FLOAT16);
  kernlaw_offer(subject, "times", times)->layouts = KERNLAW_CONTIGUOUS;
}
"""


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("last", "status"), [("i", 0), ("x->cells", 1)])
def test_a_masked_read_past_the_end(kernlaw, dtype, last, status):
    write(kernlaw, f_kl=f"operation times(x[n], w[n]: {dtype}) -> out[n]:\n    out[n] = x[n] * w[n]\n")
    subject = build(kernlaw, TIMES.replace("LAST", last))
    options = ("--formulas", "f.kl", "--law", "times_cells", "--cases", 60, "--max-cells", 4096)
    kernlaw.check("--subject", subject, *options, status=status)
