"""The shipped formulas that NumPy has a function for."""

from __future__ import annotations

from typing import Any

import numpy as np

Array = Any


def matmul(a: Array, b: Array, out: Array) -> None:
    np.matmul(a, b, out=out)


def exp(x: Array) -> Array:
    return np.exp(x)


def log(x: Array) -> Array:
    return np.log(x)


def tanh(x: Array) -> Array:
    return np.tanh(x)


def cumsum(x: Array) -> Array:
    return np.cumsum(x, axis=1)


def embedding_backward(dy: Array, ids: Array, g: Array) -> None:
    np.add.at(g, ids, dy)
