"""Formulas with fixed axes and int64 tensors, under check and verify."""

import json

import pytest
from formula_subjects import write

FORMULAS = """
operation lookup(x[rows, 24], w[24], at[rows, 2]: int64 in [0, 5]) -> out[rows], found[rows, 2]:
    out[rows] = sum(k in 24: x[rows, k] * w[k])
    table[i in 2, j in 3] = w[i * 3 + j]
    found[rows, j in 2] = pick(at[rows, j], table)

operation fixed(x[4, 8], y[8, 3]) -> out[4, 3]:
    out[i in 4, j in 3] = sum(k in 8: x[i, k] * y[k, j])
"""
KERNELS = """
def lookup(x, w, at):
    assert x.shape[1] == 24 and at.min() >= 0 and at.max() <= 5
    return (x * w).sum(1), w[at]

def fixed(x, y):
    return x @ y
"""
OPTIONS = ("--subject", "k.py", "--formulas", "f.kl", "--dtype", "float32", "--cases", 150)


def test_right_kernels_earn_a_pass(kernlaw):
    write(kernlaw, f_kl=FORMULAS, k_py=KERNELS)
    laws = kernlaw.check(*OPTIONS, "--op", "lookup,fixed", status=0)
    assert laws["lookup_cells"]["accuracy"]["sharp"] > 0 and laws["fixed_cells"]["accuracy"]["sharp"] > 0


@pytest.mark.parametrize(
    ("name", "right", "wrong", "shapes"),
    [
        ("lookup", "w[at]", "w[at.clip(0, 4)]", [[1, 24], [24], [1, 2]]),
        ("fixed", "x @ y", "x[:, :7] @ y[:7]", [[4, 8], [8, 3]]),
    ],
)
def test_shrinking_leaves_fixed_axes_alone(kernlaw, name, right, wrong, shapes):
    write(kernlaw, f_kl=FORMULAS, k_py=KERNELS.replace(right, wrong))
    law = kernlaw.check(*OPTIONS, "--law", f"{name}_cells", status=1)[f"{name}_cells"]
    arguments = json.loads(kernlaw.case(law).read_text())["input"]["arguments"]
    assert [tensor["shape"] for tensor in arguments.values()] == shapes


def test_verify_names_a_wrong_extent(kernlaw):
    write(kernlaw, f_kl=FORMULAS)
    verify = ("verify", "fixed", "--formulas", "f.kl", f"x={[[1] * 8] * 4}")
    kernlaw(*verify, f"y={[[1] * 3] * 8}", "--result", str([[8] * 3] * 4), status=0)
    misfit = kernlaw(*verify, f"y={[[1] * 2] * 8}", "--result", str([[8] * 2] * 4), status=2).stderr
    assert "y[8, 3] has shape [8, 2], but the extent of its axis 1 is fixed at 3" in misfit
