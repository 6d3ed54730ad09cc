"""Arrays that a NumPy kernel allocates itself, under the command and in a reproducer."""

import subprocess
import sys

import pytest

KERNEL = """
import ctypes
import numpy as np
VALIDATES = False
def add(a, b):
    total = a + b
    BODY
"""
WRONG = {
    "overrun": (
        "y = np.empty_like(total); y[...] = total; "
        "ctypes.memset(y.ctypes.data + y.nbytes, 0, 8 * (y.size > 0)); return y",
        "stray-write",
        "2 cells were written 1 to 2 cells past the end of a tensor that the kernel allocated",
    ),
    "skipped zeros": (
        "y = np.empty(total.shape, np.float32); np.copyto(y, total, where=total != 0); return y",
        "wrong-value",
        "was never written",
    ),
}
RIGHT = """
    columns, sevens = np.empty((3, 5), np.int16, order="F"), np.full((2, 3), 7)
    assert columns.flags.f_contiguous and columns.flags.writeable and columns.ctypes.data % 16 == 0
    assert sevens.tolist() == [[7] * 3] * 2 and not np.zeros(9, bool).any() and np.ones(()) == 1
    assert np.empty(2, object).tolist() == [None] * 2 and np.zeros(2, "i2,i2").tolist() == [(0, 0)] * 2
    assert np.zeros(2, np.complex128).tolist() == [0] * 2 and np.full(2, "ab").tolist() == ["ab"] * 2
    assert grown().shape == (9,)
    # Neither of these may take all the time or the memory.
    assert sum(len(np.zeros(1)) for _ in range(3000)) + len(np.empty(1 << 33, np.int8))
    y = np.empty_like(total)
    y[...] = total
    return y

def grown():
    array = np.empty(3)
    array.resize(9, refcheck=False)
    return array
"""


def check(kernlaw, body, status):
    (kernlaw.folder / "kernel.py").write_text(KERNEL.replace("BODY", body))
    options = ("--law", "add_cells", "--cases", 30, "--jobs", 1, "--python", sys.executable)
    return kernlaw.check("--subject", "kernel.py", *options, status=status)["add_cells"]


@pytest.mark.parametrize("fault", WRONG)
def test_a_fault_fails_in_a_check_and_in_its_reproducer(kernlaw, fault):
    body, kind, shown = WRONG[fault]
    law = check(kernlaw, body, 1)
    assert law["counterexample"]["kind"] == kind and shown in kernlaw.last.stdout
    kernlaw("export", kernlaw.case(law), "--as", "python", "--out", "case.py", status=0)
    done = subprocess.run([sys.executable, "case.py"], cwd=kernlaw.folder, capture_output=True, text=True)
    assert done.returncode == 1 and shown in done.stdout


def test_guarded_arrays_are_as_they_would_be(kernlaw):
    assert check(kernlaw, RIGHT, 0)["status"] == "passed"
