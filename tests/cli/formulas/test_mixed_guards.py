"""In a call that mixes types, the guards beside each tensor are NaN in its own."""

import json
import subprocess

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


@pytest.mark.parametrize(("last", "status"), [("0", 0), ("(int32_t)(i << 31)", 1)])
def test_a_masked_read_where_a_wrapped_offset_lands(kernlaw, last, status):
    write(kernlaw, f_kl="operation times(x[n], w[n]: bfloat16) -> out[n]:\n    out[n] = x[n] * w[n]\n")
    subject = build(kernlaw, TIMES.replace("LAST", "x->cells"))
    laws = kernlaw.check(
        "--subject", subject, "--formulas", "f.kl", "--law", "times_cells", "--cases", 9, status=1
    )
    case = json.loads(kernlaw.case(laws["times_cells"]).read_text())
    far = {"offset": 0, "axes": [{"depth": 0, "step": 1, "gap": 0, "pitch_log2": 31}]}
    case["input"]["arguments"] = {
        "x": {"dtype": "float16", "shape": [2], "words": ["0x3c00"] * 2},
        "w": {"dtype": "bfloat16", "shape": [2], "words": ["0x3f80"] * 2, "layout": far},
    }
    (kernlaw.folder / "case.json").write_text(json.dumps(case))
    source = TIMES.replace("kernlaw_load(&longer, i)", 'kernlaw_load(kernlaw_get_tensor(call, "w"), i)')
    source = source.replace("kernlaw_load(&longer, LAST)", f"kernlaw_load(&AT({last}), 0)")
    at = "#define AT(cell) (kernlaw_tensor){(uint16_t*)longer.data + (cell), KERNLAW_BFLOAT16}\n"
    build(kernlaw, at + source.replace("KERNLAW_CONTIGUOUS", "KERNLAW_STEPPED"))
    kernlaw("replay", "case.json", status=status)
    kernlaw("export", "case.json", "--as", "c", "--out", "case.c", status=0)
    assert subprocess.run("cc case.c -lm && ./a.out", shell=True, cwd=kernlaw.folder).returncode == status
