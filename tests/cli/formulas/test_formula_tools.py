"""Formulas under eval, verify, ops and export, and the errors in their files."""

import json
import subprocess
import sys

import numpy as np
import pytest
from formula_subjects import (
    PICK,
    SOFTMAX_PY,
    write,
)

PICK_CALL = ("pick", "x=[[1, 2], [3, 4]]", "at=[1, -1]", "total=[10, 20]", "gain=0.5", "negate=true")


def save(kernlaw, **arrays):
    for name, array in arrays.items():
        np.save(kernlaw.folder / f"{name}.npy", array)


def run(kernlaw, *command):
    return subprocess.run(command, cwd=kernlaw.folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    "text", [PICK, "\ufeff" + PICK, PICK.replace("\n", "\r\n"), PICK.replace("    ", "\t"), PICK.rstrip()]
)
def test_eval_reads_a_file_however_it_was_saved(kernlaw, text):
    write(kernlaw, pick_kl=text)
    answer = json.loads(kernlaw("eval", *PICK_CALL, "--formulas", "pick.kl", "--json", status=0).stdout)
    assert [list(map(float, result["decimals"])) for result in answer["results"]] == [[-1, 0], [11, 20]]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("gain * x", "gian * x", "pick.kl:4:45: unknown name 'gian'; did you mean 'gain'?"),
        ("x[rows, at[rows]]", "x[rows, at[rows] + 1]", "pick.kl:4:"),
        ("operation pick", "operation add", "add is an operation of the specification"),
        ("    picked[rows] =", "    require n > 100000000\n    picked[rows] =", "pick.kl:2:11"),
        ("# <b>", "#" + "x" * (64 << 20), "64 MiB"),
    ],
    ids=["name", "position", "taken", "work", "length"],
)
def test_an_error_in_a_file_is_status_2(kernlaw, right, wrong, message):
    write(kernlaw, pick_kl=PICK.replace(right, wrong))
    assert message in kernlaw("ops", "--formulas", "pick.kl", status=2).stderr


def test_ops_shows_a_formula_as_written(kernlaw):
    write(kernlaw, pick_kl=PICK)
    assert kernlaw("ops", "pick", "--formulas", "pick.kl", status=0).stdout.startswith(PICK)
    assert "softmax(x[rows, n] or -inf) -> out[rows, n]\n" in kernlaw("ops", status=0).stdout


def test_verify_folds_leading_axes_and_shows_the_error(kernlaw):
    x = np.random.default_rng(1).normal(size=(2, 3, 50)).astype("f4")
    out = np.exp(x) / np.exp(x).sum(-1, keepdims=True)
    wrong = out.copy()
    wrong[1, 2, 7] *= 1.001
    save(kernlaw, x=x, out=out, wrong=wrong, turned=out.reshape(3, 2, 50))
    verify = ("verify", "softmax", "x=x.npy", "--result")
    assert "of the permitted error" in kernlaw(*verify, "out.npy", status=0).stdout
    failure = kernlaw(*verify, "wrong.npy", status=1).stdout
    assert "out[5, 7] is" in failure and "times the permitted error" in failure and "permits" in failure
    assert "has shape [3, 2, 50]" in kernlaw(*verify, "turned.npy", status=1).stdout
    kernlaw("eval", "softmax", "x=x.npy", "--out", "saved", status=0)
    np.testing.assert_allclose(np.load(kernlaw.folder / "saved/expected.out.npy"), out, rtol=1e-6)


def test_verify_of_what_cannot_be_judged_is_inconclusive(kernlaw):
    overflowing = ("a=[[1e30, 1e30]]", "b=[[1e30], [-1e30]]")
    assert "inconclusive" in kernlaw("verify", "matmul", *overflowing, "--result", "[[5]]", status=2).stdout


def test_a_large_case_is_exported_with_a_sample_of_ranges(kernlaw):
    wrong = SOFTMAX_PY.replace("e.sum(-1,", "e[:, :5000].sum(-1,")
    write(kernlaw, k_py=wrong, right_py=SOFTMAX_PY)
    options = ("--op", "softmax", "--law", "*_cells", "--cases", 1, "--shape", "rows=1,n=6000")
    case = kernlaw.case(kernlaw.check("--subject", "k.py", *options, status=1)["softmax_cells"])
    kernlaw("export", case, "--as", "python", "--out", "again.py", status=0)
    assert run(kernlaw, sys.executable, "again.py").returncode == 1
    assert run(kernlaw, sys.executable, "again.py", "right.py").returncode == 0
