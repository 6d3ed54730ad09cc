"""PyTorch's operations under `torch.compile`, with dynamic shapes. Gradients are compiled too."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from .autodiff import gradients_of
from .torch_adapter import LAYOUTS as LAYOUTS
from .torch_adapter import cat, slice
from .torch_formulas import (
    attention,
    conv2d,
    cross_entropy,
    cumsum,
    gelu_tanh,
    layer_norm,
    log_softmax,
    rms_norm,
    rope,
    silu_mul,
    softmax,
)
from .translation import HELPERS, UPDATED

Tensor = Any
Function = Callable[..., Any]

ARRAYS = "torch"
# The compiler finds an invalid call by running the eager code on stand-ins.
VALIDATES = False
DETAILS = {"backend": "inductor"}


def compiled(function: Function) -> Function:
    """With `fullgraph`, whatever it cannot compile is an error and does not run eagerly."""
    own = torch.compile(function, fullgraph=True, dynamic=True)

    def call(*arguments: Any) -> Any:
        with torch._dynamo.config.patch(recompile_limit=2**30, accumulated_recompile_limit=2**30):
            return own(*arguments)

    return call


def vjp(dy: Tensor, function: Function, *inputs: Tensor) -> Any:
    leaves = [x.detach().requires_grad_() for x in inputs]
    return torch.autograd.grad(function(*leaves), leaves, dy)


def storing(function: Function, places: tuple[int, ...]) -> Function:
    def call(*arguments: Any) -> None:
        values = function(*arguments)
        for place, value in zip(places, values if len(places) > 1 else (values,)):
            arguments[place].copy_(value)

    return call


EAGER: dict[str, Function] = {
    "slice": slice,
    "narrow": torch.narrow,
    "select": torch.select,
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "sum_axis": torch.sum,
    "mean_axis": torch.mean,
    "sum_all": torch.sum,
    "mean_all": torch.mean,
    "reshape": torch.reshape,
    "flatten": torch.flatten,
    "permute": torch.permute,
    "transpose": torch.transpose,
    "cat": cat,
    "bmm": torch.bmm,
    "broadcast": torch.broadcast_to,
    "embedding": lambda table, ids: torch.nn.functional.embedding(ids, table),
    "matmul": torch.matmul,
    "linear": torch.nn.functional.linear,
    "gemm": lambda alpha, a, b, beta, c: torch.addmm(c, a, b, alpha=alpha, beta=beta),
    "conv2d": conv2d,
    "softmax": softmax,
    "log_softmax": log_softmax,
    "rms_norm": rms_norm,
    "layer_norm": layer_norm,
    "exp": torch.exp,
    "log": torch.log,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "silu": torch.nn.functional.silu,
    "gelu": torch.nn.functional.gelu,
    "gelu_tanh": gelu_tanh,
    "silu_mul": silu_mul,
    "rope": rope,
    "attention": attention,
    "cross_entropy": cross_entropy,
    "cumsum": cumsum,
}
FORWARD = {name: compiled(function) for name, function in EAGER.items()}
GRADIENTS = gradients_of(FORWARD, vjp, zeros=lambda shape, like: like.new_zeros(shape))
FUNCTIONS = {
    name: storing(function, UPDATED[name]) if name in UPDATED else function
    for name, function in (FORWARD | GRADIENTS).items()
    if name not in HELPERS
}
