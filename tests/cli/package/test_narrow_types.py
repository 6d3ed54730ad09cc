"""The narrow floats against ml_dtypes and PyTorch, and with kernels in those libraries."""

import ctypes
import decimal
import sys

import kernlaw as package
import numpy as np
import pytest
from c_subject import build
from float8_subjects import SCALE
from formula_subjects import write

ml_dtypes = pytest.importorskip("ml_dtypes")
E5M2 = ml_dtypes.float8_e5m2
BYTES = ("float8_e5m2", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu")
each_type = pytest.mark.parametrize("name", [*BYTES, "float4_e2m1fn"])
COPY = "operation copy(x[n]) -> out[n]:\n    out[n] = x[n]"
CONVERT = """
#define TYPE(size) (size == 1 ? NARROW : KERNLAW_FLOAT32)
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


@pytest.fixture(autouse=True)
def quiet_conversions():
    with np.errstate(invalid="ignore", over="ignore"):
        yield


def every_code(name):
    return np.arange(16 if name.startswith("float4") else 256, dtype=np.uint8).view(getattr(ml_dtypes, name))


def around_every_tie():
    """Every float32 with 7 fraction bits, which has each value and each tie, and its two neighbours."""
    words = np.arange(2**16, dtype=np.uint32) << 16
    return np.concatenate([words - 1, words, words + 1]).view(np.float32)


def in_range(name):
    """Those on which the libraries agree: what is past the range is tested apart."""
    wide, values = around_every_tie(), every_code(name).astype(np.float32)
    values = values[np.isfinite(values)]
    # Below its second value, the two libraries round float8_e8m0fnu in ways of their own.
    return wide[(wide >= (2.0**-126 if "e8m0" in name else values.min())) & (wide <= values.max())]


def assert_same(ours, theirs):
    assert ours.dtype == theirs.dtype
    np.testing.assert_array_equal(ours.astype(np.float32), theirs.astype(np.float32))


@each_type
def test_the_oracle_converts_as_ml_dtypes_does(name):
    every, wide = every_code(name), in_range(name)
    widened = package.expected(package.define(COPY), every, dtype_of={"x": name, "out": "float32"})
    assert_same(widened, every.astype(np.float32))
    assert_same(
        package.expected(package.define(COPY), wide, dtype_of={"out": name}), wide.astype(every.dtype)
    )


@each_type
def test_only_overflow_has_more_than_one_right_code(name):
    copy, dtype, types = package.define(COPY), getattr(ml_dtypes, name), {"out": name}
    wide = in_range(name)
    if "e8m0" not in name:
        past = around_every_tie()
        wide = np.concatenate([wide, past[np.isfinite(past)][::16]])
    package.assert_conforms(copy, wide.astype(dtype), wide, dtype_of=types)
    limit = np.float32(ml_dtypes.finfo(dtype).max)
    package.assert_conforms(copy, wide.clip(-limit, limit).astype(dtype), wide, dtype_of=types)
    values = np.unique(every_code(name).astype(np.float32))
    values = values[np.isfinite(values) & (values >= 2.0**-126)]
    ties = values[:-1] / 2 + values[1:] / 2
    for cell, low, high in zip(ties[:, None], values[:-1, None], values[1:, None], strict=True):
        other = high if cell.astype(dtype) == low else low
        with pytest.raises(package.Nonconformance):
            package.assert_conforms(copy, other.astype(dtype), cell, dtype_of=types)


@pytest.mark.parametrize("name", BYTES)
def test_the_oracle_converts_as_pytorch_does(name):
    torch = pytest.importorskip("torch")
    copy, dtype, wide = package.define(COPY), getattr(torch, name), torch.from_numpy(in_range(name))
    every = torch.arange(256, dtype=torch.uint8).view(dtype)
    widened = package.expected(copy, every, dtype_of={"x": name, "out": "float32"})
    assert_same(widened.numpy(), every.float().numpy())
    narrowed = package.expected(copy, wide, dtype_of={"out": name})
    assert narrowed.dtype == dtype and torch.equal(narrowed.float(), wide.to(dtype).float())
    if "e8m0" not in name:
        wide = torch.cat([wide, wide[::16] * 4])
        package.assert_conforms(copy, wide.to(dtype), wide, dtype_of={"out": name})


@each_type
def test_decimals_are_rounded_as_ml_dtypes_does(kernlaw, name):
    """They are rounded as rationals, by the function that rounds the ends of the definition's intervals."""
    every = every_code(name)
    values = np.unique(every.astype(np.float32))
    values = values[np.isfinite(values) & (values >= 2.0**-126)]
    ties = values[:-1] / 2 + values[1:] / 2
    numbers = np.concatenate([values, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    write(kernlaw, f_kl=COPY.replace("(x[n])", f"(x[n]: {name})"))
    exact = [str(decimal.Decimal(x)) for x in numbers.astype(float)]
    kernlaw("eval", "copy", "--formulas", "f.kl", f"x=[{','.join(exact)}]", "--out", "a", status=0)
    assert_same(
        np.load(kernlaw.folder / "a/expected.out.npy"), numbers.astype(every.dtype).astype(np.float32)
    )


@each_type
def test_the_c_header_converts_as_ml_dtypes_does(kernlaw, name):
    source = CONVERT.replace("NARROW", f"KERNLAW_{name.upper()}")
    library = ctypes.CDLL(str(kernlaw.folder / build(kernlaw, source)))

    def convert(cells, to):
        out = np.empty(len(cells), to)
        source, target = ((ctypes.c_void_p(a.ctypes.data), a.itemsize) for a in (cells, out))
        library.convert(*source, *target, ctypes.c_int64(len(cells)))
        return out

    every, wide = every_code(name), around_every_tie() if name == "float8_e5m2" else in_range(name)
    assert_same(convert(every, np.float32), every.astype(np.float32))
    assert_same(convert(every, every.dtype), every)
    assert_same(convert(wide, every.dtype), wide.astype(every.dtype))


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
