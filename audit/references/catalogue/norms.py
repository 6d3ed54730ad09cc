"""The gradients of the RMS norm and the layer norm. Each backward pass works its statistics out again."""

from typing import Any

import torch
import torch.nn.functional as F

from ..entry import Entry, normal
from ..fused import Launch, fused, sum_in_bfloat16

RMS_EPS = 1e-6
LAYER_EPS = 1e-5


def block_for(n: int) -> int:
    """The power of two that holds a row."""
    return 1 << max(n - 1, 0).bit_length()


def rms_norm(x: Any, weight: Any) -> Any:
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + RMS_EPS)).to(x.dtype)


def mean_square(x: Any) -> Any:
    return x.square().sum(-1, keepdim=True) / x.shape[-1]


def rms_forward(_: Launch, x: Any, weight: Any) -> Any:
    return x / (mean_square(x) + RMS_EPS).sqrt() * weight


def rms_backward(launch: Launch, grad: Any, x: Any, weight: Any) -> tuple[Any, ...]:
    fault, n = launch.fault, x.shape[-1]
    root = (
        mean_square(x).sqrt() + RMS_EPS if fault == "eps-outside-root" else (mean_square(x) + RMS_EPS).sqrt()
    )
    normed, weighted = x / root, grad * weight
    along = ((grad if fault == "unweighted-term" else weighted) * normed).sum(-1, keepdim=True)
    along = along / (block_for(n) if fault == "mean-over-block" else n)
    of_x = (weighted if fault == "lost-term" else weighted - normed * along) / root
    rows = grad * normed
    if fault == "first-64-rows":
        rows = rows[:64]
    if fault == "ragged-rows-lost":
        rows = rows[: len(rows) // 16 * 16 or None]
    return of_x, sum_in_bfloat16(rows) if fault == "bfloat16-sum" else rows.sum(0)


def layer_norm(x: Any, weight: Any, bias: Any) -> Any:
    return F.layer_norm(x, x.shape[-1:], weight, bias, LAYER_EPS)


def layer_forward(_: Launch, x: Any, weight: Any, bias: Any) -> Any:
    centred = x - x.mean(-1, keepdim=True)
    return centred / (mean_square(centred) + LAYER_EPS).sqrt() * weight + bias


def layer_backward(launch: Launch, grad: Any, x: Any, weight: Any, _: Any) -> tuple[Any, ...]:
    fault, n = launch.fault, x.shape[-1]
    mean = x.mean(-1, keepdim=True)
    variance = mean_square(x - mean)
    if fault == "unmasked-tail":
        variance = variance + mean.square() * (block_for(n) - n) / n
    if fault == "unbiased-variance":
        variance = variance * n / max(n - 1, 1)
    root = (variance + (RMS_EPS if fault == "default-eps" else LAYER_EPS)).sqrt()
    normed, weighted = (x - mean) / root, grad * weight
    of_x = weighted - normed * (weighted * normed).mean(-1, keepdim=True)
    if fault != "lost-mean-term":
        of_x = of_x - weighted.mean(-1, keepdim=True)
    of_bias = (grad[:1024] if fault == "first-1024-rows" else grad).sum(0)
    return of_x / root, (grad * normed).sum(0), of_bias


ENTRIES = [
    Entry(
        "rms-norm",
        rms_norm,
        fused(rms_forward, rms_backward),
        lambda: normal((128, 256), (256,)),
        faults=(
            "lost-term",
            "unweighted-term",
            "mean-over-block",
            "eps-outside-root",
            "first-64-rows",
            "ragged-rows-lost",
            "bfloat16-sum",
            "grad-strides",
        ),
        gradients=(0, 1),
    ),
    Entry(
        "layer-norm",
        layer_norm,
        fused(layer_forward, layer_backward),
        lambda: normal((128, 256), (256,), (256,)),
        faults=("lost-mean-term", "unmasked-tail", "unbiased-variance", "default-eps", "first-1024-rows"),
        gradients=(0, 1, 2),
    ),
]
