"""The sgemm's mistakes under assert_close, and under kernlaw on more seeds. scripts/soak runs this."""

import ctypes
import functools

import numpy as np
import pytest
from test_sgemm import MISTAKES, build_sgemm, check_product

SIDES = (512, 1000, 2048)
# PyTorch's tolerances for float32. They fail the correct kernel, whose rounding errors grow with k.
DEFAULT = {"rtol": 1.3e-6, "atol": 1e-5}
# Several times the correct kernel's worst error, and a thousandth of what one lost product costs.
LOOSENED = {"rtol": 1e-4, "atol": 1e-3}


class Matrix(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("row_stride", ctypes.c_int64), ("column_stride", ctypes.c_int64))


@functools.cache
def operands_and_product(side):
    a, b = np.random.default_rng(side).standard_normal((2, side, side), dtype=np.float32)
    return a, b, a.astype(np.float64) @ b.astype(np.float64)


def sides_that_fail(kernlaw, mistake, tolerances):
    sgemm = ctypes.CDLL(str(kernlaw.folder / build_sgemm(kernlaw, mistake))).sgemm
    sgemm.argtypes = [ctypes.c_int64] * 3 + [Matrix] * 3
    failing = []
    for side in SIDES:
        a, b, expected = operands_and_product(side)
        c = np.zeros((2 * side, side), np.float32)  # The spare rows take stray writes, as a heap often does.
        sgemm(side, side, side, *(Matrix(x.ctypes.data, side, 1) for x in (a, b, c)))
        if not np.allclose(c[:side], expected, **tolerances):  # The same inequality as assert_close's.
            failing.append(side)
    return tuple(failing)


def test_assert_close_needs_looser_tolerances(kernlaw):
    assert sides_that_fail(kernlaw, None, DEFAULT) == SIDES


def test_assert_close_passes_the_example(kernlaw):
    assert sides_that_fail(kernlaw, None, LOOSENED) == ()


@pytest.mark.parametrize("name", MISTAKES)
def test_what_assert_close_catches(kernlaw, name):
    assert sides_that_fail(kernlaw, MISTAKES[name], LOOSENED) == MISTAKES[name].caught_by_assert_close


@pytest.mark.parametrize("name", [None, *MISTAKES])
def test_every_seed_gives_the_verdict(kernlaw, name):
    subject = build_sgemm(kernlaw, MISTAKES.get(name))
    for seed in range(1, 21):
        law = check_product(kernlaw, subject, "--seed", seed, status=1 if name else 0)
        assert law["status"] == ("failed" if name else "passed")
