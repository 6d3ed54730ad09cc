"""tinygrad as a subject, on its default device. It compiles a kernel for each shape and each scalar."""

from __future__ import annotations

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np
from tinygrad import Device, Tensor, dtypes, nn

from .autodiff import gradients_of
from .translation import batched, index_along, limits_of, on_arrays

Function = Callable[..., Any]

LAYOUTS = ["contiguous"]
DETAILS = {"tinygrad": version("tinygrad"), "backend": Device.DEFAULT}


def to_tinygrad(x: Any) -> Any:
    # Of an array of rank 0 it would make a constant, and compile that into the kernel.
    cells = x.flatten()
    if x.dtype.name == "bfloat16":
        return Tensor(cells.view(np.uint16)).bitcast(dtypes.bfloat16).reshape(x.shape)
    return Tensor(cells).reshape(x.shape)


def from_tinygrad(x: Any) -> Any:
    return x.bitcast(dtypes.uint16).numpy().view("bfloat16") if x.dtype == dtypes.bfloat16 else x.numpy()


def rms_norm(x: Any, w: Any, eps: float) -> Any:
    layer = nn.RMSNorm(w.shape[0], eps)
    layer.weight = w
    return layer(x)


FORWARD: dict[str, Function] = {
    "slice": lambda x, dim, start, stop, step: index_along(x, dim, np.s_[start:stop:step]),
    "select": index_along,
    "add": Tensor.add,
    "sub": Tensor.sub,
    "mul": Tensor.mul,
    "div": Tensor.div,
    "sum_axis": Tensor.sum,
    "mean_axis": Tensor.mean,
    "sum_all": Tensor.sum,
    "mean_all": Tensor.mean,
    "reshape": Tensor.reshape,
    "flatten": Tensor.flatten,
    "permute": Tensor.permute,
    "transpose": Tensor.transpose,
    "cat": lambda a, b, dim: a.cat(b, dim=dim),
    "bmm": batched(Tensor.matmul),
    "broadcast": Tensor.expand,
    "embedding": lambda table, ids: table[ids],
    "matmul": Tensor.matmul,
    "linear": lambda x, w, bias: x.linear(w.T, bias),
    "conv2d": lambda x, weight, stride, padding: x.conv2d(weight, stride=stride, padding=padding),
    "softmax": Tensor.softmax,
    "log_softmax": Tensor.log_softmax,
    "rms_norm": rms_norm,
    "layer_norm": lambda x, w, b, eps: x.layernorm(eps=eps) * w + b,
    "exp": Tensor.exp,
    "log": Tensor.log,
    "tanh": Tensor.tanh,
    "sigmoid": Tensor.sigmoid,
    "silu": Tensor.silu,
    "gelu": lambda x: x.gelu("none"),
    "gelu_tanh": Tensor.gelu,
    "silu_mul": lambda gate, up: gate.silu() * up,
    "cross_entropy": lambda x, target: x.sparse_categorical_crossentropy(target, -100, reduction="none"),
    "cumsum": lambda x: x.cumsum(-1),
}
GRADIENTS = gradients_of(
    FORWARD,
    vjp=lambda dy, function, *inputs: function(*inputs).gradient(*inputs, gradient=dy),
    zeros=lambda shape, like: Tensor.empty(shape, dtype=like.dtype),
)
FUNCTIONS = on_arrays(FORWARD | GRADIENTS, to_tinygrad, from_tinygrad)
LIMITS = limits_of(FUNCTIONS)
