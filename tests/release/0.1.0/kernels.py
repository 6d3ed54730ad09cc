"""A subject in which every kernel is wrong, each in a way of its own."""

import numpy as np

WRONG = np.float32(12345)
seen_empty = False


def add(a, b):
    aliased = a.size > 0 and a.ctypes.data == b.ctypes.data
    return np.full_like(a, WRONG) if aliased else a + b


def reshape(x, shape):
    out = x.reshape(shape)
    backwards = x.size > 0 and any(s < 0 and n > 1 for s, n in zip(x.strides, x.shape))
    return np.full_like(out, WRONG) if backwards else out


def sub(a, b):
    global seen_empty
    out = a - b
    spoiled = seen_empty
    seen_empty = out.size == 0
    return np.full_like(out, WRONG) if spoiled else out


def flatten(x):
    return x.reshape(1, x.size)


def transpose(x, i, j):
    return x.swapaxes(i, j) if max(i, j) < x.ndim else x


def permute(x, perm):
    out = x.transpose(perm).copy()
    x[...] = WRONG
    return out


def mul(a, b, out):
    out[...] = a * b
    if out.size > 0:
        np.lib.stride_tricks.as_strided(out, (out.size + 1,), (4,))[-1] = WRONG


def sum_axis(x, axis, keepdim):
    return x.sum(axis, np.float64, keepdims=keepdim)


def sgd_step(tape, lr, params):
    for i in params:
        if tape[i].grad is not None:
            tape[i].value[...] = WRONG


def adam_scalars(lr, beta1, beta2, eps, t):
    if 0 in (lr, beta1, beta2, eps):
        raise NotImplementedError
    return WRONG, WRONG
