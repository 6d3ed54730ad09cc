"""The shipped formulas as PyTorch's users write them. Every gradient comes from autograd."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

Tensor = Any

ADAMW_OPTIONS = {"foreach": False}


def choose_adamw(form: str) -> None:
    ADAMW_OPTIONS[form] = True


def gradients(dy: Tensor, forward: Callable[..., Tensor], *inputs: Tensor) -> tuple[Tensor, ...]:
    leaves = [x.detach().requires_grad_() for x in inputs]
    return tuple(torch.autograd.grad(forward(*leaves), leaves, dy))


matmul = torch.matmul
linear = functional.linear
exp = torch.exp
log = torch.log
tanh = torch.tanh
sigmoid = torch.sigmoid
silu = functional.silu
gelu = functional.gelu


def gemm(alpha: float, a: Tensor, b: Tensor, beta: float, c: Tensor) -> None:
    c.addmm_(a, b, alpha=alpha, beta=beta)


def conv2d(x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
    return functional.conv2d(x, weight, stride=stride, padding=padding)


def softmax(x: Tensor) -> Tensor:
    return torch.softmax(x, -1)


def log_softmax(x: Tensor) -> Tensor:
    return torch.log_softmax(x, -1)


def softmax_backward(dy: Tensor, y: Tensor) -> Tensor:
    """What autograd calls. No input of softmax need give this very y."""
    return torch.ops.aten._softmax_backward_data(dy, y, -1, y.dtype)


def rms_norm(x: Tensor, w: Tensor, eps: float) -> Tensor:
    return functional.rms_norm(x, w.shape, w, eps)


def layer_norm(x: Tensor, w: Tensor, b: Tensor, eps: float) -> Tensor:
    return functional.layer_norm(x, w.shape, w, b, eps)


def rms_norm_backward(dy: Tensor, x: Tensor, w: Tensor, eps: float) -> tuple[Tensor, ...]:
    return gradients(dy, lambda x, w: rms_norm(x, w, eps), x, w)


def layer_norm_backward(dy: Tensor, x: Tensor, w: Tensor, eps: float) -> tuple[Tensor, ...]:
    return gradients(dy, lambda x, w, b: layer_norm(x, w, b, eps), x, w, torch.zeros_like(w))


def gelu_tanh(x: Tensor) -> Tensor:
    return functional.gelu(x, approximate="tanh")


def silu_mul(gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(gate) * up


def silu_mul_backward(dy: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, ...]:
    return gradients(dy, silu_mul, gate, up)


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """PyTorch has no kernel for it, so this is the usual expression of those that it has."""
    first, second = x.chunk(2, -1)
    cos, sin = cos[:, None], sin[:, None]
    return torch.cat((first * cos - second * sin, second * cos + first * sin), -1)


def attention(q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, scale=scale, is_causal=causal, enable_gqa=True)


def attention_backward(
    dy: Tensor, q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool
) -> tuple[Tensor, ...]:
    return gradients(dy, lambda q, k, v: attention(q, k, v, scale, causal), q, k, v)


def cross_entropy(x: Tensor, target: Tensor) -> Tensor:
    return functional.cross_entropy(x, target, reduction="none")


def cross_entropy_backward(dy: Tensor, x: Tensor, target: Tensor) -> Tensor:
    return gradients(dy, lambda x: cross_entropy(x, target), x)[0]


def embedding_backward(dy: Tensor, ids: Tensor, g: Tensor) -> None:
    table = torch.empty_like(g, requires_grad=True)
    table.grad = g
    functional.embedding(ids, table).backward(dy)


def cumsum(x: Tensor) -> Tensor:
    return torch.cumsum(x, -1)


def adamw_step(
    p: Tensor,
    g: Tensor,
    m: Tensor,
    v: Tensor,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
    t: int,
) -> None:
    """The optimiser keeps its moments in the parameter's type, so a 16-bit one needs a float32 copy."""
    master = p.float().requires_grad_()
    master.grad = g.float()
    optimizer = torch.optim.AdamW([master], lr, (beta1, beta2), eps, weight_decay, **ADAMW_OPTIONS)
    optimizer.state[master] = {"step": torch.tensor(t - 1.0), "exp_avg": m, "exp_avg_sq": v}
    optimizer.step()
    p.detach().copy_(master.detach())
