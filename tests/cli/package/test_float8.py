"""float8_e5m2 against ml_dtypes, and with NumPy and PyTorch kernels."""

import ctypes
import json
import sys

import kernlaw as package
import numpy as np
import pytest
from c_subject import build
from float8_subjects import SCALE
from formula_subjects import write

E5M2 = pytest.importorskip("ml_dtypes").float8_e5m2
EVERY = np.arange(256, dtype=np.uint8).view(E5M2)
COPY = "operation copy(x[n]) -> out[n]:\n    out[n] = x[n]"
CONVERT = """
#define TYPE(size) (size == 1 ? KERNLAW_FLOAT8(5) : KERNLAW_FLOAT32)
void convert(void* from, int from_size, void* to, int to_size, int64_t n) {
  const kernlaw_tensor source = {from, TYPE(from_size), 1, n, {n}, {1}};
  const kernlaw_tensor target = {to, TYPE(to_size), 1, n, {n}, {1}};
  for (int64_t i = 0; i < n; ++i) kernlaw_store(&target, i, kernlaw_load(&source, i));
}
"""
SCALE_PY = """
import ml_dtypes
import numpy as np

def scale(x, w):
    wide = x.astype(np.float32)
    return (wide * w.astype(np.float32)).astype(ml_dtypes.float8_e5m2), wide.sum(1)
"""


def around_every_tie():
    """Every float32 with 7 fraction bits, which has each value and each tie, and its two neighbours."""
    words = np.arange(2**16, dtype=np.uint32) << 16
    return np.concatenate([words - 1, words, words + 1]).view(np.float32)


def assert_same(ours, theirs):
    assert ours.dtype == theirs.dtype
    np.testing.assert_array_equal(ours.astype(np.float32), theirs.astype(np.float32))


@np.errstate(invalid="ignore", over="ignore")
def test_the_oracle_converts_as_ml_dtypes_does():
    copy = package.define(COPY)
    assert_same(package.expected(copy, EVERY, dtype_of={"out": "float32"}), EVERY.astype(np.float32))
    wide = around_every_tie()
    assert_same(package.expected(package.define(COPY), wide, dtype_of={"out": E5M2}), wide.astype(E5M2))


@np.errstate(invalid="ignore", over="ignore")
def test_decimals_are_rounded_as_ml_dtypes_does(kernlaw):
    """They are rounded as rationals, by the function that rounds the ends of the definition's intervals."""
    values = np.append(EVERY[:0x7C].astype(np.float32), np.float32(2**16))
    ties = (values[:-1] + values[1:]) / 2
    numbers = np.concatenate([values, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    write(kernlaw, f_kl=COPY)
    listed = "x=" + json.dumps([str(x) for x in numbers.astype(float)]).replace('"', "")
    kernlaw("eval", "copy", "--formulas", "f.kl", listed, "--dtype", "float8_e5m2", "--out", "a", status=0)
    assert_same(np.load(kernlaw.folder / "a/expected.out.npy").view(E5M2), numbers.astype(E5M2))


@np.errstate(invalid="ignore", over="ignore")
def test_the_c_header_converts_as_ml_dtypes_does(kernlaw):
    library = ctypes.CDLL(str(kernlaw.folder / build(kernlaw, CONVERT)))

    def convert(cells, to):
        out = np.empty(len(cells), to)
        source, target = ((ctypes.c_void_p(a.ctypes.data), a.itemsize) for a in (cells, out))
        library.convert(*source, *target, ctypes.c_int64(len(cells)))
        return out

    assert_same(convert(EVERY, np.float32), EVERY.astype(np.float32))
    assert convert(EVERY, E5M2).tobytes() == EVERY.tobytes()
    assert_same(convert(around_every_tie(), E5M2), around_every_tie().astype(E5M2))


def test_a_numpy_subject_and_an_array_that_ml_dtypes_saved(kernlaw):
    write(kernlaw, f_kl=SCALE, k_py=SCALE_PY)
    options = ("--subject", "k.py", "--python", sys.executable, "--formulas", "f.kl", "--cases", 100)
    kernlaw.check(*options, "--max-cells", 4096, "--dtype", "float16,float8_e5m2", status=0)
    np.save(kernlaw.folder / "x.npy", np.array([[1, 1]], E5M2))
    assert "dtype: float8_e5m2" in kernlaw("eval", "softmax", "x=x.npy", status=0).stdout


def test_pytorch():
    torch = pytest.importorskip("torch")
    scale, options = package.define(SCALE), {"dtype": torch.bfloat16, "cases": 100, "max_cells": 4096}

    def rounding(x, w):
        return (x.float() * w.float()).to(torch.float8_e5m2), x.float().sum(1)

    def truncating(x, w):
        cut = ((x.float() * w.float()).view(torch.int32) & -(1 << 21)).view(torch.float32)
        return cut.to(torch.float8_e5m2), x.float().sum(1)

    package.check(scale, rounding, **options)
    with pytest.raises(package.Nonconformance, match="wrong-value"):
        package.check(scale, truncating, **options)

    random = torch.Generator().manual_seed(0)
    x, w = torch.randn(8, 40, generator=random).to(torch.float8_e5m2), torch.randn(40, generator=random)
    package.assert_conforms(scale, rounding(x, w), x, w)
    with pytest.raises(package.Nonconformance):
        package.assert_conforms(scale, truncating(x, w), x, w)
    out, _ = package.expected(scale, x, w)
    assert out.dtype == torch.float8_e5m2 and torch.equal(out.float(), rounding(x, w)[0].float())


def test_a_shipped_formula_runs_in_it():
    def softmax(x):
        wide = x.astype(np.float32)
        e = np.exp(wide - wide.max(-1, keepdims=True))
        return (e / e.sum(-1, keepdims=True)).astype(x.dtype)

    package.check("softmax", softmax, dtype=E5M2, cases=100, max_cells=4096)
