"""Paddle on the CPU as a subject. Each argument is a view with the case's own strides."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import paddle
from paddle.nn import functional

from .autodiff import gradients_of
from .translation import index_along, limits_of, on_arrays, strided

Tensor = Any
Function = Callable[..., Any]

LAYOUTS = ["contiguous", "offset", "permuted", "stepped", "broadcast"]
DETAILS = {"paddle": paddle.__version__}

paddle.set_device("cpu")
paddle.disable_signal_handler()


def to_paddle(x: Any) -> Tensor:
    # Paddle takes NumPy's uint16 as bfloat16.
    x = x.view(np.uint16) if x.dtype.name == "bfloat16" else x
    if x.size <= 1:
        return paddle.to_tensor(x)
    storage, offset, strides, _ = strided(x)
    return paddle.as_strided(paddle.to_tensor(storage), x.shape, strides, offset * x.itemsize)


def from_paddle(x: Tensor) -> Any:
    return x.numpy().view("bfloat16") if x.dtype == paddle.bfloat16 else x.numpy()


def where_registered(function: Function) -> Function:
    """Most of its CPU kernels lack the 16-bit types."""

    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except RuntimeError as error:
            if "is not registered" in str(error):
                raise NotImplementedError(str(error)) from None
            raise

    return call


def vjp(dy: Tensor, function: Function, *inputs: Tensor) -> Any:
    for x in inputs:
        x.stop_gradient = False
    return paddle.grad(function(*inputs), list(inputs), dy)


def reshape(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    if 0 in shape and x.size:
        raise NotImplementedError("to Paddle, an extent of 0 means the input's own")
    return paddle.reshape(x, shape)


def attention(q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool) -> Tensor:
    """Paddle has the heads after the positions."""
    q, k, v = (x.transpose([0, 2, 1, 3]) for x in (q, k, v))
    out = functional.scaled_dot_product_attention(q, k, v, is_causal=causal, scale=scale, enable_gqa=True)
    return out.transpose([0, 2, 1, 3])


FORWARD: dict[str, Function] = {
    "slice": lambda x, dim, start, stop, step: index_along(x, dim, np.s_[start:stop:step]),
    "narrow": paddle.narrow,
    "select": index_along,
    "add": paddle.add,
    "sub": paddle.subtract,
    "mul": paddle.multiply,
    "div": paddle.divide,
    "sum_axis": lambda x, axis, keepdim: paddle.sum(x, axis, keepdim=keepdim),
    "mean_axis": paddle.mean,
    "sum_all": paddle.sum,
    "mean_all": paddle.mean,
    "reshape": reshape,
    "flatten": paddle.flatten,
    "permute": paddle.transpose,
    "transpose": paddle.swapaxes,
    "cat": lambda a, b, dim: paddle.concat([a, b], dim),
    "bmm": paddle.bmm,
    "broadcast": paddle.broadcast_to,
    "embedding": lambda table, ids: functional.embedding(ids, table),
    "matmul": paddle.matmul,
    "linear": lambda x, w, bias: functional.linear(x, w.T, bias),
    "gemm": lambda alpha, a, b, beta, c: paddle.addmm(c, a, b, beta=beta, alpha=alpha),
    "conv2d": lambda x, weight, stride, padding: functional.conv2d(x, weight, None, stride, padding),
    "softmax": functional.softmax,
    "log_softmax": functional.log_softmax,
    "layer_norm": lambda x, w, b, eps: functional.layer_norm(x, w.shape[0], w, b, eps),
    "exp": paddle.exp,
    "log": paddle.log,
    "tanh": paddle.tanh,
    "sigmoid": functional.sigmoid,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate=True),
    "silu_mul": functional.swiglu,
    "attention": attention,
    "cross_entropy": lambda x, target: functional.cross_entropy(x, target, reduction="none"),
    "cumsum": lambda x: paddle.cumsum(x, -1),
}
GRADIENTS = gradients_of(FORWARD, vjp, zeros=lambda shape, like: paddle.zeros(shape, like.dtype))
FUNCTIONS = on_arrays(
    {name: where_registered(function) for name, function in (FORWARD | GRADIENTS).items()},
    to_paddle,
    from_paddle,
)
# Paddle takes an axis as a C int.
LIMITS = {name: limits | {"max_index": 2**31 - 1} for name, limits in limits_of(FUNCTIONS).items()}
