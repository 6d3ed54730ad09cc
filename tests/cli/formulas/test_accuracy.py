"""The accuracy law of deep formulas, under check, merge, verify and export."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from c_subject import build
from formula_subjects import write

MLP = """\
operation mlp(x[rows, a], w1[a, b], w2[b, c], w3[c, d], w4[d, e]) -> out[rows, e]:
    h1[rows, b] = cast(maximum(sum(a: x[rows, a] * w1[a, b]), 0))
    h2[rows, c] = cast(maximum(sum(b: h1[rows, b] * w2[b, c]), 0))
    h3[rows, d] = cast(maximum(sum(c: h2[rows, c] * w3[c, d]), 0))
    out[rows, e] = sum(d: h3[rows, d] * w4[d, e])
"""

# SCALE multiplies the first layer.
MLP_C = """
static float to_bfloat16(float value) {
  uint32_t word;
  memcpy(&word, &value, 4);
  word = (word + 0x7fff + (word >> 16 & 1)) & 0xffff0000;
  memcpy(&value, &word, 4);
  return value;
}
static float* loaded(const kernlaw_tensor* tensor) {
  float* cells = malloc(4 * tensor->cells);
  for (int64_t i = 0; i < tensor->cells; ++i) cells[i] = kernlaw_load(tensor, i);
  return cells;
}
static int mlp(kernlaw_call* call) {
  const char* names[] = {"w1", "w2", "w3", "w4"};
  const kernlaw_tensor *x = kernlaw_get_tensor(call, "x"), *out = kernlaw_get_tensor(call, "out");
  float* h = loaded(x);
  for (int layer = 0; layer < 4; ++layer) {
    const kernlaw_tensor* weight = kernlaw_get_tensor(call, names[layer]);
    const int64_t rows = x->shape[0], k = weight->shape[0], m = weight->shape[1];
    float *w = loaded(weight), *next = calloc(rows * m, 4);
    for (int64_t i = 0; i < rows * k; ++i)
      for (int64_t j = 0; j < m; ++j) next[i / k * m + j] += h[i] * w[i % k * m + j];
    for (int64_t i = 0; layer < 3 && i < rows * m; ++i)
      next[i] = to_bfloat16(next[i] < 0 ? 0 : next[i] * (layer == 0 ? SCALE : 1));
    free(w), free(h), h = next;
  }
  for (int64_t i = 0; i < out->cells; ++i) kernlaw_store(out, i, h[i]);
  free(h);
  return KERNLAW_DONE;
}
KERNLAW_SUBJECT(subject) {
  kernlaw_dtypes(subject, KERNLAW_BFLOAT16);
  kernlaw_offer(subject, "mlp", mlp);
}
"""

# Every interval of `out` is blunt, and its model kernel is as far off. Only a far nearer answer is sharp.
NOISY = """\
operation noisy(a[n, k] in [-4, 4], b[k, m] in [-4, 4]) -> out[n, m], twice[n, k]:
    p[n, m] = sum(k: a[n, k] * b[k, m])
    total[n] = sum(m: p[n, m])
    out[n, m] = within(p[n, m] + total[n], 4, 1)
    twice[n, k] = 2 * a[n, k]
"""
NOISY_PY = """
import numpy as np

def noisy(a, b):
    p = a.astype(np.float64) @ b
    return (p + p.sum(1, keepdims=True)).astype(np.float32), 2 * a
"""

CHAIN = """\
operation chain(x[n, k], w[k, j], v[j, m]) -> out[n, m]:
    h[n, j] = cast(sum(k: x[n, k] * w[k, j]))
    out[n, m] = sum(j: h[n, j] * v[j, m])
"""
CHAIN_PY = """
import numpy as np

def chain(x, w, v):
    h = (x.astype(np.float32) @ w.astype(np.float32) * np.float32(SCALE)).astype(x.dtype)
    return (h.astype(np.float32) @ v.astype(np.float32)).astype(x.dtype)
"""


def build_mlp(kernlaw, scale):
    write(kernlaw, mlp_kl=MLP)
    return build(kernlaw, MLP_C.replace("SCALE", scale), "-O2")


def check_mlp(kernlaw, scale, *arguments, status):
    options = ("--formulas", "mlp.kl", "--op", "mlp", "--cases", 100)
    return kernlaw.check("--subject", build_mlp(kernlaw, scale), *options, *arguments, status=status)


def run(kernlaw, *command):
    return subprocess.run(command, cwd=kernlaw.folder, capture_output=True, text=True)


def test_four_right_bfloat16_layers_rest_on_both_laws(kernlaw):
    laws = check_mlp(kernlaw, "1", status=0)
    assert (laws["mlp_cells"]["cases"], laws["mlp_accuracy"]["cases"]) == (100, 32)
    assert "For mlp: out rests on both cells and accuracy." in kernlaw.last.stdout


def test_one_percent_under_four_bfloat16_layers_fails_and_is_exported_to_c(kernlaw):
    # No exact case shows this fault, as it is only in layers that are wide and dense.
    scale = "(k > 16 && m > 16 && w[0] * 8 != (int)(w[0] * 8) && w[1] && w[m] && h[0] && h[1] ? 1.01f : 1)"
    laws = check_mlp(kernlaw, scale, status=1)
    law = laws["mlp_accuracy"]
    assert laws["mlp_cells"]["status"] == "passed" and law["explained_by"] == []
    message = law["counterexample"]["message"]
    assert "its gain" in message and "at its worst, out[" in message
    assert float(re.search(r"([\d.]+) times", message)[1]) > 1.6
    case = kernlaw.case(law)
    kernlaw("replay", case, status=1)

    kernlaw("export", case, "--as", "c", "--out", "again.c", status=0)
    subprocess.run(["cc", "again.c", "-o", "again"], cwd=kernlaw.folder, check=True)
    done = run(kernlaw, "./again")
    assert done.returncode == 1 and "out is inaccurate: its gain" in done.stdout
    build_mlp(kernlaw, "NAN")
    assert "and should be" in run(kernlaw, "./again").stdout
    build_mlp(kernlaw, "1")
    assert run(kernlaw, "./again").returncode == 0
    kernlaw("replay", case, status=0)


def test_an_inaccurate_case_is_exported_to_python(kernlaw):
    write(kernlaw, chain_kl=CHAIN, k_py=CHAIN_PY.replace("SCALE", "1.05"))
    options = ("--formulas", "chain.kl", "--law", "chain_accuracy", "--dtype", "float16", "--cases", 8)
    law = kernlaw.check("--subject", "k.py", *options, status=1)["chain_accuracy"]
    assert law["counterexample"]["cells"] <= 4
    assert float(re.search(r"([\d.]+) times", law["counterexample"]["message"])[1]) >= 4.5
    kernlaw("export", kernlaw.case(law), "--as", "python", "--out", "again.py", status=0)
    for scale, status, words in (("1.05", 1, "inaccurate"), ("'nan'", 1, "is nan"), ("1", 0, "is right")):
        write(kernlaw, k_py=CHAIN_PY.replace("SCALE", scale))
        done = run(kernlaw, sys.executable, "-B", "again.py")
        assert done.returncode == status and words in done.stdout, done.stdout + done.stderr


def check_noisy(kernlaw, *arguments, status, source=NOISY_PY, out="out"):
    write(kernlaw, noisy_kl=NOISY, k_py=source)
    options = ("--subject", "k.py", "--formulas", "noisy.kl", "--op", "noisy", "--cases", 130)
    return kernlaw.check(*options, *arguments, status=status, out=out)


ON_ACCURACY = (
    "twice rests on both cells and accuracy; out on accuracy alone, since most of its intervals were blunt"
)


def test_a_blunt_result_earns_its_pass_by_accuracy_also_across_shards(kernlaw):
    assert check_noisy(kernlaw, status=0)["noisy_cells"]["status"] == "passed"
    assert ON_ACCURACY in kernlaw.last.stdout
    for shard in (1, 2):
        check_noisy(kernlaw, "--shard", f"{shard}/2", status=0, out=f"shard{shard}")
    assert ON_ACCURACY in kernlaw("merge", "shard1", "shard2", "--out", "all", status=0).stdout

    # The shards of a release without the law still merge, and earn nothing by it.
    for shard in ("shard1", "shard2"):
        report = kernlaw.report(shard)
        report["laws"] = [law for law in report["laws"] if law["name"] != "noisy_accuracy"]
        (kernlaw.folder / shard / "report.json").write_text(json.dumps(report))
    kernlaw("merge", "shard1", "shard2", "--out", "old", status=2)


@pytest.mark.parametrize("choice", [("--law", "noisy_cells"), ("--skip", "noisy_accuracy")])
def test_a_law_that_is_left_out_earns_nothing(kernlaw, choice):
    assert check_noisy(kernlaw, *choice, status=2)["noisy_cells"]["status"] == "inconclusive"


def test_a_declined_law_earns_nothing(kernlaw):
    ordinary = "(a * 8 % 1).all() and (b * 8 % 1).all() and a.size > 2"
    source = NOISY_PY.replace("    p =", f"    if {ordinary}: raise NotImplementedError\n    p =")
    laws = check_noisy(kernlaw, source=source, status=2)
    assert laws["noisy_accuracy"]["cases"] > 0 and laws["noisy_cells"]["status"] == "inconclusive"


def test_an_answer_that_needs_all_of_a_noisy_model_earns_nothing(kernlaw):
    laws = check_noisy(kernlaw, source=NOISY_PY.replace("(p + ", "1.5 * (p + "), status=2)
    assert laws["noisy_accuracy"]["status"] == laws["noisy_cells"]["status"] == "inconclusive"


def test_a_shallow_formula_has_no_such_law(kernlaw):
    laws = re.findall(r"^(\w+)_accuracy", kernlaw("laws", status=0).stdout, re.M)
    assert laws == ["attention", "attention_backward", "scaled_matmul", "varlen_attention", "paged_attention"]


def test_given_data_that_only_accuracy_rejects_is_inconclusive(kernlaw):
    write(kernlaw, mlp_kl=MLP)
    random = np.random.default_rng(1)
    h = random.normal(size=(32, 128)).astype(np.float16)
    np.save(kernlaw.folder / "x.npy", h)
    for layer in (1, 2, 3, 4):
        w = (random.normal(size=(128, 128)) / 8).astype(np.float16)
        np.save(kernlaw.folder / f"w{layer}.npy", w)
        h = h.astype(np.float32) @ w.astype(np.float32)
        h = np.maximum(h, 0).astype(np.float16) if layer < 4 else h

    def verify(scale, *options, status):
        np.save(kernlaw.folder / "out.npy", (scale * h).astype(np.float16))
        arguments = [f"{name}={name}.npy" for name in ("x", "w1", "w2", "w3", "w4")]
        options += ("--formulas", "mlp.kl", "--result", "out.npy")
        return kernlaw("verify", "mlp", *arguments, *options, status=status).stdout

    assert "out rests on accuracy alone" in verify(1, status=0)
    assert re.search(r"inconclusive.*\nout is inaccurate: .* times the model", verify(1.01, status=2))
    assert "tells little" in verify(1.01, "--worst-case", status=2)


def test_the_worst_case_accepts_what_only_accuracy_rejects(kernlaw):
    write(kernlaw, chain_kl=CHAIN)
    random = np.random.default_rng(1)
    x, w, v = (random.normal(size=(64, 64)).astype(np.float16) for _ in range(3))
    out = (x.astype(np.float32) @ w).astype(np.float16).astype(np.float32) @ v
    for name, array in {"x": x, "w": w, "v": v, "out": out + np.sign(out) * 0.06}.items():
        np.save(kernlaw.folder / f"{name}.npy", array.astype(np.float16))
    command = (
        "verify",
        "chain",
        "x=x.npy",
        "w=w.npy",
        "v=v.npy",
        "--formulas",
        "chain.kl",
        "--result",
        "out.npy",
    )
    assert "out is inaccurate" in kernlaw(*command, status=2).stdout
    kernlaw(*command, "--worst-case", status=0)
    np.save(kernlaw.folder / "out.npy", out.astype(np.float16))
    assert "out rests on both cells and accuracy" in kernlaw(*command, status=0).stdout
