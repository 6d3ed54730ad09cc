"""MLX as a subject. Each argument is a view with the case's own strides."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mlx.core as mx
import mlx.nn as layers
import mlx.optimizers as optimizers
import numpy as np

from .autodiff import gradients_of
from .translation import batched, index_along, limits_of, on_arrays, strided

Tensor = Any
Function = Callable[..., Any]

LAYOUTS = ["contiguous", "offset", "permuted", "stepped", "reversed", "broadcast"]
DETAILS = {"mlx": mx.__version__, "backend": str(mx.default_device())}


def to_mlx(x: Any) -> Tensor:
    dtype = getattr(mx, x.dtype.name)
    if x.size == 0:
        return mx.zeros(x.shape, dtype)
    storage, offset, strides, flip = strided(x)
    view = mx.as_strided(mx.array(storage.view(np.uint8)).view(dtype), x.shape, strides, offset)
    return view[flip] if flip else view


def from_mlx(x: Tensor) -> Any:
    if x.dtype == mx.bfloat16:
        return np.array(x.view(mx.uint16)).view("bfloat16")
    # An error in evaluation cannot leave through the buffer protocol.
    mx.eval(x)
    return np.array(x)


def select(x: Tensor, dim: int, index: int) -> Tensor:
    if dim < x.ndim and index >= x.shape[dim]:
        raise NotImplementedError("MLX documents that it does not check an index")
    return index_along(x, dim, index)


def attention(q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool) -> Tensor:
    mask = None
    if causal:
        # MLX's own mask ends at the bottom right.
        n, m = q.shape[2], k.shape[2]
        mask = "causal" if n == m else mx.tri(n, m, 0, mx.bool_)
    return mx.fast.scaled_dot_product_attention(q, k, v, scale=scale, mask=mask)


def conv2d(x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
    """MLX has the channels last."""
    return mx.conv2d(mx.moveaxis(x, 1, 3), mx.moveaxis(weight, 1, 3), stride, padding).moveaxis(3, 1)


def cross_entropy(x: Tensor, target: Tensor) -> Tensor:
    """MLX ignores no target, so its users mask the loss."""
    is_ignored = target == -100
    return mx.where(is_ignored, 0, layers.losses.cross_entropy(x, mx.where(is_ignored, 0, target)))


def sgd_update(p: Tensor, g: Tensor, lr: Any) -> Tensor:
    return optimizers.SGD(float(lr)).apply_gradients({"p": g}, {"p": p})["p"]


def adamw_step(p: Tensor, g: Tensor, m: Tensor, v: Tensor, *scalars: Any) -> Tensor:
    """The optimiser keeps its moments in the parameter's type, so a 16-bit one needs a float32 copy."""
    lr, beta1, beta2, eps, weight_decay, t = scalars
    optimizer = optimizers.AdamW(lr, [beta1, beta2], eps, weight_decay, bias_correction=True)
    master = {"p": p.astype(mx.float32)}
    optimizer.init(master)
    optimizer.state.update(step=mx.array(t - 1, mx.uint64), p={"m": m, "v": v})
    master = optimizer.apply_gradients({"p": g.astype(mx.float32)}, master)
    return master["p"].astype(p.dtype), optimizer.state["p"]["m"], optimizer.state["p"]["v"]


FORWARD: dict[str, Function] = {
    "slice": lambda x, dim, start, stop, step: index_along(x, dim, np.s_[start:stop:step]),
    "select": select,
    "add": mx.add,
    "sub": mx.subtract,
    "mul": mx.multiply,
    "div": mx.divide,
    "sum_axis": mx.sum,
    "mean_axis": mx.mean,
    "sum_all": mx.sum,
    "mean_all": mx.mean,
    "reshape": mx.reshape,
    "flatten": mx.flatten,
    "permute": mx.transpose,
    "transpose": mx.swapaxes,
    "cat": lambda a, b, dim: mx.concatenate([a, b], dim),
    "bmm": batched(mx.matmul),
    "broadcast": mx.broadcast_to,
    "embedding": lambda table, ids: table[ids],
    "sgd_update": sgd_update,
    "matmul": mx.matmul,
    "linear": lambda x, w, bias: mx.addmm(bias, x, w.T),
    "gemm": lambda alpha, a, b, beta, c: mx.addmm(c, a, b, alpha, beta),
    "conv2d": conv2d,
    "softmax": lambda x: mx.softmax(x, -1, precise=True),
    "log_softmax": layers.log_softmax,
    "rms_norm": mx.fast.rms_norm,
    "layer_norm": mx.fast.layer_norm,
    "exp": mx.exp,
    "log": mx.log,
    "tanh": mx.tanh,
    "sigmoid": mx.sigmoid,
    "silu": layers.silu,
    "gelu": layers.gelu,
    "gelu_tanh": layers.gelu_approx,
    "silu_mul": lambda gate, up: layers.silu(gate) * up,
    "attention": attention,
    "cross_entropy": cross_entropy,
    "cumsum": lambda x: mx.cumsum(x, -1),
    "adamw_step": adamw_step,
}
GRADIENTS = gradients_of(
    FORWARD,
    vjp=lambda dy, function, *inputs: mx.vjp(function, list(inputs), [dy])[1],
    zeros=lambda shape, like: mx.zeros(shape, like.dtype),
)
FUNCTIONS = on_arrays(FORWARD | GRADIENTS, to_mlx, from_mlx, refusals=(TypeError, OverflowError))
# MLX takes an extent, an axis or a position as a C int.
LIMITS = {
    name: limits | {"max_index": 2**31 - 1, "max_extent": 2**31 - 1}
    for name, limits in limits_of(FUNCTIONS).items()
}
