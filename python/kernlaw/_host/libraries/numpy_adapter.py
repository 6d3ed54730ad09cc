"""NumPy as a subject. It has no narrow, no gradients and no optimiser, so those are not offered."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any

LIMITS = {
    name: {"out_layouts": ["offset", "permuted", "stepped", "reversed"]}
    for name in ("add", "sub", "mul", "div", "bmm")
}


def along(x: Array, dim: int, index: object) -> Array:
    # Every axis past the rank is one index too many, so the tuple need not be billions long.
    return x[(np.s_[:],) * min(dim, x.ndim) + (index,)]


def slice(x: Array, dim: int, start: int, stop: int, step: int) -> Array:
    return along(x, dim, np.s_[start:stop:step])


def select(x: Array, dim: int, index: int) -> Array:
    return along(x, dim, index)


def into(out: Array, function: Any, a: Array, b: Array) -> None:
    # An invalid call comes with a result of shape [0]. NumPy must refuse it for its operands, not for that.
    function(a, b, out=None if out.shape == (0,) else out)


def add(a: Array, b: Array, out: Array) -> None:
    into(out, np.add, a, b)


def sub(a: Array, b: Array, out: Array) -> None:
    into(out, np.subtract, a, b)


def mul(a: Array, b: Array, out: Array) -> None:
    into(out, np.multiply, a, b)


def div(a: Array, b: Array, out: Array) -> None:
    into(out, np.divide, a, b)


def as_axis(axis: int) -> int:
    if axis >= 2**31 - 1:
        raise NotImplementedError("NumPy takes an axis as a C int")
    return axis


def sum_axis(x: Array, axis: int, keepdim: bool) -> Array:
    return x.sum(as_axis(axis), keepdims=keepdim)


def mean_axis(x: Array, axis: int) -> Array:
    return x.mean(as_axis(axis))


def sum_all(x: Array) -> Array:
    return x.sum()


def mean_all(x: Array) -> Array:
    return x.mean()


def reshape(x: Array, shape: tuple[int, ...]) -> Array:
    return x.reshape(shape)


def flatten(x: Array) -> Array:
    return x.flatten()


def permute(x: Array, perm: tuple[int, ...]) -> Array:
    return x.transpose(tuple(map(as_axis, perm)))


def transpose(x: Array, i: int, j: int) -> Array:
    return x.swapaxes(as_axis(i), as_axis(j))


def cat(a: Array, b: Array, dim: int) -> Array:
    return np.concatenate((a, b), as_axis(dim))


def bmm(x: Array, y: Array, out: Array) -> None:
    if x.ndim != 3 or y.ndim != 3 or (len(x) != len(y) and 1 in (len(x), len(y))):
        raise NotImplementedError("matmul is another operation at other ranks, and where it broadcasts")
    into(out, np.matmul, x, y)
