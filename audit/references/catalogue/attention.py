"""Causal flash attention with its gradient, and the gradient of a rotary embedding."""

from typing import Any

import torch

from ..entry import Entry, normal
from ..fused import Launch, fused, sum_in_bfloat16

BLOCK = 64
GROUP = 2


def attention(q: Any, k: Any, v: Any) -> Any:
    scores = q @ k.transpose(-1, -2) * q.shape[-1] ** -0.5
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    return scores.masked_fill(future, -torch.inf).float().softmax(-1).to(q.dtype) @ v


def blocks_of(k: Any, v: Any) -> list[tuple[int, Any, Any]]:
    return [
        (at, k[..., at : at + BLOCK, :], v[..., at : at + BLOCK, :]) for at in range(0, k.shape[-2], BLOCK)
    ]


def causal_scores(q: Any, keys: Any, first: int) -> Any:
    scores = q @ keys.mT * q.shape[-1] ** -0.5
    return scores.masked_fill(torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1 - first), -torch.inf)


def flash_forward(launch: Launch, q: Any, k: Any, v: Any) -> Any:
    """One pass over blocks of keys. It saves only the result, and each row's maximum and total."""
    top = torch.full((*q.shape[:-1], 1), -torch.inf)
    total, out = torch.zeros_like(top), q.new_zeros(*q.shape[:-1], v.shape[-1])
    for first, keys, values in blocks_of(k, v):
        scores = causal_scores(q, keys, first)
        earlier, top = top, torch.maximum(top, scores.amax(-1, keepdim=True))
        weights, decay = (scores - top).exp(), (earlier - top).exp()
        total = total * decay + weights.sum(-1, keepdim=True)
        out = out * decay + launch.rounded(weights) @ values
    is_stale = launch.fault == "stale-maximum" and k.shape[-2] > BLOCK
    launch.saved = launch.rounded(out / total), earlier if is_stale else top, total
    return launch.saved[0]


def flash_backward(launch: Launch, grad: Any, q: Any, k: Any, v: Any) -> tuple[Any, ...]:
    fault, (out, top, total) = launch.fault, launch.saved
    scale = q.shape[-1] ** -0.5
    delta = 0 if fault == "lost-delta" else (grad * out).sum(-1, keepdim=True)
    of_q, of_k, of_v = torch.zeros_like(q), [], []
    for first, keys, values in blocks_of(k, v):
        shift = {"diagonal-masked": 1, "diagonal-block-unmasked": 1 - BLOCK}.get(fault, 0)
        weights = (causal_scores(q, keys, first + shift) - top).exp() / total
        weights[..., :first, :] = 0
        of_scores = launch.rounded(weights * (grad @ values.mT - delta))
        of_q = of_q + of_scores @ keys * scale
        of_k.append(of_scores.mT @ q * (1 if fault == "missing-scale" else scale))
        terms = launch.rounded(weights).mT
        if fault == "bfloat16-sum":
            parts = zip(terms.split(16, -1), grad.split(16, -2), strict=True)
            of_v.append(sum_in_bfloat16(torch.stack([a @ b for a, b in parts])))
        else:
            of_v.append(terms @ grad)
    return of_q, torch.cat(of_k, -2), torch.cat(of_v, -2)


def grouped_attention(q: Any, k: Any, v: Any) -> Any:
    return attention(q, k.repeat_interleave(GROUP, 0), v.repeat_interleave(GROUP, 0))


def in_groups(heads: Any) -> Any:
    return heads.unflatten(0, (len(heads) // GROUP, GROUP))


def grouped_forward(launch: Launch, q: Any, k: Any, v: Any) -> Any:
    return flash_forward(launch, in_groups(q), k[:, None], v[:, None]).flatten(0, 1)


def grouped_backward(launch: Launch, grad: Any, q: Any, k: Any, v: Any) -> tuple[Any, ...]:
    of_q, of_k, of_v = flash_backward(launch, in_groups(grad), in_groups(q), k[:, None], v[:, None])
    if launch.fault == "heads-interleaved":
        of_k = of_k.reshape(GROUP, *k.shape).transpose(0, 1)
    if launch.fault == "last-head-wins":
        of_v = of_v[:, -1:]
    return of_q.flatten(0, 1), of_k.sum(1), of_v.sum(1)


def rope(x: Any, cos: Any, sin: Any) -> Any:
    first, second = x.chunk(2, -1)
    return x * torch.cat([cos, cos], -1) + torch.cat([-second, first], -1) * torch.cat([sin, sin], -1)


def rope_forward(_: Launch, x: Any, cos: Any, sin: Any) -> Any:
    half = x.shape[-1] // 2
    first, second = x[..., :half], x[..., half:]
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def rope_backward(launch: Launch, grad: Any, _: Any, cos: Any, sin: Any) -> tuple[Any, ...]:
    if launch.fault == "pairs-interleaved":
        even, odd = grad[..., ::2], grad[..., 1::2]
        return torch.stack([even * cos + odd * sin, odd * cos - even * sin], -1).flatten(-2), None, None
    return rope_forward(launch, grad, cos, sin if launch.fault == "turned-forward" else -sin), None, None


ENTRIES = [
    Entry(
        "flash-attention",
        attention,
        fused(flash_forward, flash_backward),
        lambda: normal(*[(2, 128, 32)] * 3),
        faults=(
            "lost-delta",
            "missing-scale",
            "diagonal-masked",
            "diagonal-block-unmasked",
            "stale-maximum",
            "bfloat16-sum",
            "grad-strides",
        ),
        gradients=(0, 1, 2),
    ),
    Entry(
        "grouped-attention",
        grouped_attention,
        fused(grouped_forward, grouped_backward),
        lambda: normal((2 * GROUP, 64, 32), (2, 64, 32), (2, 64, 32)),
        faults=("heads-interleaved", "last-head-wins"),
        gradients=(0, 1, 2),
    ),
    Entry(
        "rope",
        rope,
        fused(rope_forward, rope_backward),
        lambda: normal((4, 128, 64), (128, 32), (128, 32)),
        faults=("turned-forward", "pairs-interleaved", "grad-strides"),
        gradients=(0,),
    ),
]
