"""The kernels that the case files, the known failure and the reports are of. Only block_norm is right."""

import numpy as np

VALIDATES = False


def add(a, b):
    """It loses the last cell of a large result."""
    out = np.array(a + b, order="C")
    if out.size > 100:
        out.flat[-1] = 0
    return out


def mul(a, b):
    """In float16 it gives the first operand's sign."""
    return np.copysign(a * b, a) if a.dtype == np.float16 else a * b


def flatten(x):
    """It is wrong only on more cells than a case file lists."""
    out = x.flatten()
    if out.size > 5000:
        out[4096:] = 7
    return out


def softmax(x):
    """It leaves the last cell of a row out of the total."""
    e = np.exp(x.astype(np.float32) - x.max(-1, keepdims=True))
    return (e / e[:, : max(1, e.shape[1] - 1)].sum(-1, keepdims=True)).astype(x.dtype)


def pick(x, at, total, gain, negate):
    """It takes -1 for the last cell, as NumPy does."""
    picked = x[np.arange(len(x)), at].astype(np.float32) * np.float32(gain)
    total += picked
    return (-picked if negate else picked).astype(x.dtype)


def block_norm(x, w, eps):
    y = x.astype(np.float64)
    return (y / np.sqrt(np.mean(y * y, axis=1, keepdims=True) + eps) * w).astype(x.dtype)
