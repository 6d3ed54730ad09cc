"""A user's own formula, with a tensor of each kind, and kernels for it in Python and in C."""

PICK = """\
# <b>Scales</b> one cell of each row, and counts it into a total.
operation pick(x[rows, n] in [-100, 100], at[rows]: index(n) or -1,
    updated total[rows]: float32 in [-100, 100], gain: scalar in [0.5, 2], negate: flag) -> out[rows]:
    picked[rows] = where(at[rows] == -1, 0, gain * x[rows, at[rows]])
    out[rows] = where(negate, -picked[rows], picked[rows])
    total[rows] = total[rows] + picked[rows]
"""

PICK_PY = """
import numpy as np

def pick(x, at, total, gain, negate):
    assert at.dtype == np.int64 and total.dtype == np.float32 and (type(gain), type(negate)) == (float, bool)
    picked = np.where(at == -1, 0, x[np.arange(len(x)), at].astype(np.float32) * np.float32(gain))
    total += picked
    return (-picked if negate else picked).astype(x.dtype)
"""
#: It takes -1 for the last cell, as NumPy does.
WRONG_PICK_PY = PICK_PY.replace("at == -1", "at == -2")

PICK_C = """
static int pick(kernlaw_call* call) {
  const kernlaw_tensor *x = kernlaw_get_tensor(call, "x"), *at = kernlaw_get_tensor(call, "at");
  const kernlaw_tensor *total = kernlaw_get_tensor(call, "total"), *out = kernlaw_get_tensor(call, "out");
  for (int64_t row = 0; row < out->cells; ++row) {
    const int64_t place = kernlaw_i64(at, row);
    const float picked =
        place < 0 ? 0 : kernlaw_get_scalar(call, "gain") * kernlaw_load(x, row * x->shape[1] + place);
    kernlaw_store(out, row, kernlaw_get_index(call, "negate") ? -picked : picked);
    kernlaw_store(total, row, kernlaw_load(total, row) + picked);
  }
  return KERNLAW_DONE;
}
KERNLAW_SUBJECT(subject) {
  kernlaw_dtypes(subject, KERNLAW_FLOAT32 | KERNLAW_BFLOAT16 | KERNLAW_FLOAT16);
  kernlaw_offer(subject, "pick", pick);
}
"""
#: It stores the total where it should add to it.
WRONG_PICK_C = PICK_C.replace("kernlaw_load(total, row) + ", "")

SOFTMAX_PY = """
import numpy as np

def softmax(x):
    e = np.exp(x.astype(np.float32) - x.max(-1, keepdims=True))
    return (e / e.sum(-1, keepdims=True)).astype(x.dtype)
"""


def write(kernlaw, **files):
    """write(kernlaw, pick_kl=...) makes pick.kl."""
    for name, text in files.items():
        (kernlaw.folder / ".".join(name.rsplit("_", 1))).write_bytes(text.encode())


def check_pick(kernlaw, subject, *arguments, status):
    options = ("--formulas", "pick.kl", "--op", "pick", "--cases", 100)
    return kernlaw.check("--subject", subject, *options, *arguments, status=status)
