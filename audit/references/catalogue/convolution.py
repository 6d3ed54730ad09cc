"""The gradients of a causal depthwise convolution, as in Mamba."""

from typing import Any

import torch
import torch.nn.functional as F

from ..entry import Entry, normal
from ..fused import Launch, fused, sum_in_bfloat16

BLOCK = 128


def causal_convolution(x: Any, weight: Any, bias: Any) -> Any:
    return F.conv1d(F.pad(x, (weight.shape[1] - 1, 0)), weight[:, None], bias, groups=len(weight))


def windows(x: Any, taps: int) -> Any:
    """For each step, the cells that end there."""
    return F.pad(x, (taps - 1, 0)).unfold(-1, taps, 1)


def forward(_: Launch, x: Any, weight: Any, bias: Any) -> Any:
    return (windows(x, weight.shape[1]) * weight[:, None]).sum(-1) + bias[:, None]


def backward(launch: Launch, grad: Any, x: Any, weight: Any, _: Any) -> tuple[Any, ...]:
    fault, taps, steps = launch.fault, weight.shape[1], x.shape[-1]
    of_x = torch.zeros_like(x)
    for lag in range(min(taps, steps)):
        terms = grad[..., lag:] * weight[:, lag if fault == "taps-unflipped" else taps - 1 - lag, None]
        if fault == "lost-halo":
            terms = terms * (torch.arange(steps - lag) % BLOCK + lag < BLOCK)
        of_x[..., : steps - lag] += terms
    seen = windows(x, taps)
    if fault == "unmasked-start":  # Before a row's start lies the end of the row before it.
        seen = windows(x.flatten(), taps).reshape(seen.shape)
    parts = (seen * grad[..., None]).sum(2)
    of_weight = (parts[:1] if fault == "first-batch-only" else parts).sum(0)
    rows = grad.mT.flatten(0, 1)
    return of_x, of_weight, sum_in_bfloat16(rows) if fault == "bfloat16-sum" else rows.sum(0)


ENTRIES = [
    Entry(
        "convolution",
        causal_convolution,
        fused(forward, backward),
        lambda: normal((2, 32, 128), (32, 4), (32,)),
        faults=("taps-unflipped", "lost-halo", "unmasked-start", "first-batch-only", "bfloat16-sum"),
        gradients=(0, 1, 2),
    )
]
