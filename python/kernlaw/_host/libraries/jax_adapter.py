"""JAX as a subject, with each operation under `jax.jit`. It has no strides, and few layers of its own."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .autodiff import gradients_of
from .translation import batched, index_along, limits_of, on_arrays

Tensor = Any
Function = Callable[..., Any]

LAYOUTS = ["contiguous", "offset"]
DETAILS = {"jax": jax.__version__, "backend": jax.default_backend()}

#: Each compiled program takes several of the 65,530 mappings that Linux allows a process.
KEPT_PROGRAMS = 2000
compilations = itertools.count(1)


def jitted(function: Function) -> Function:
    """Tensors and scalars are traced. Everything else is part of the program."""

    def with_statics(statics: tuple[Any, ...], *traced: Tensor) -> Any:
        values = iter(traced)
        return function(*(next(values) if x is None else x for x in statics))

    compiled = jax.jit(with_statics, static_argnums=0)
    seen: set[object] = set()

    def call(*arguments: Any) -> Any:
        statics = tuple(x if isinstance(x, (int, tuple)) else None for x in arguments)
        traced = [x for x in arguments if not isinstance(x, (int, tuple))]
        key = statics, *map(np.shape, traced)
        if key not in seen and next(compilations) % KEPT_PROGRAMS == 0:
            jax.clear_caches()
        seen.add(key)
        return compiled(statics, *traced)

    return call


def attention(q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool) -> Tensor:
    """JAX has the heads after the positions."""
    q, k, v = (x.swapaxes(1, 2) for x in (q, k, v))
    return jax.nn.dot_product_attention(q, k, v, scale=scale, is_causal=causal).swapaxes(1, 2)


def conv2d(x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
    return jax.lax.conv_general_dilated(x, weight, (stride, stride), [(padding, padding)] * 2)


FORWARD: dict[str, Function] = {
    "slice": lambda x, dim, start, stop, step: index_along(x, dim, np.s_[start:stop:step]),
    "narrow": lambda x, dim, start, length: jax.lax.slice_in_dim(x, start, start + length, axis=dim),
    # An index in brackets is clamped, as JAX documents.
    "select": lambda x, dim, index: jax.lax.index_in_dim(x, index, dim, keepdims=False),
    "add": jnp.add,
    "sub": jnp.subtract,
    "mul": jnp.multiply,
    "div": jnp.divide,
    "sum_axis": lambda x, axis, keepdim: jnp.sum(x, axis, keepdims=keepdim),
    "mean_axis": jnp.mean,
    "sum_all": jnp.sum,
    "mean_all": jnp.mean,
    "reshape": jnp.reshape,
    "flatten": jnp.ravel,
    "permute": jnp.transpose,
    "transpose": jnp.swapaxes,
    "cat": lambda a, b, dim: jnp.concatenate((a, b), dim),
    "bmm": batched(jnp.matmul),
    "broadcast": jnp.broadcast_to,
    "embedding": lambda table, ids: table[ids],
    "matmul": jnp.matmul,
    "linear": lambda x, w, bias: x @ w.T + bias,
    "conv2d": conv2d,
    "softmax": jax.nn.softmax,
    "log_softmax": jax.nn.log_softmax,
    "layer_norm": lambda x, w, b, eps: jax.nn.standardize(x, epsilon=eps, algorithm="stable") * w + b,
    "exp": jnp.exp,
    "log": jnp.log,
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
    "silu": jax.nn.silu,
    "gelu": lambda x: jax.nn.gelu(x, approximate=False),
    "gelu_tanh": jax.nn.gelu,
    "silu_mul": lambda gate, up: jax.nn.silu(gate) * up,
    "attention": attention,
    "cumsum": lambda x: jnp.cumsum(x, -1),
}
GRADIENTS = gradients_of(
    FORWARD,
    vjp=lambda dy, function, *inputs: jax.vjp(function, *inputs)[1](dy),
    zeros=lambda shape, like: jnp.zeros(shape, like.dtype),
)
FUNCTIONS = on_arrays(
    {name: jitted(function) for name, function in (FORWARD | GRADIENTS).items()},
    to_library=lambda x: x,
    to_numpy=np.asarray,
    refusals=(TypeError, OverflowError),
)
LIMITS = limits_of(FUNCTIONS)
