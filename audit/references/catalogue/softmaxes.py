"""The gradients of a softmax with a temperature, and of a cross-entropy."""

from typing import Any

import kernlaw
import torch
import torch.nn.functional as F

from ..entry import Entry, normal
from ..fused import Launch, fused, sum_in_bfloat16

SCALE = 0.5
IGNORED = -100
SMOOTHING = 0.1


def softmax(x: Any) -> Any:
    return torch.softmax(x * SCALE, -1)


def softmax_forward(launch: Launch, x: Any) -> Any:
    weights = ((x - x.amax(-1, keepdim=True)) * SCALE).exp()
    launch.saved = (launch.rounded(weights / weights.sum(-1, keepdim=True)),)
    return launch.saved[0]


def softmax_backward(launch: Launch, grad: Any, _: Any) -> tuple[Any, ...]:
    fault, (out,) = launch.fault, launch.saved
    terms = grad * out
    summed = terms[:, :1024] if fault == "first-1024-columns" else terms
    total = (sum_in_bfloat16(summed.T) if fault == "bfloat16-sum" else summed.sum(-1))[:, None]
    of_x = terms * (1 - out) if fault == "diagonal-only" else terms - out * total
    return (of_x if fault == "missing-scale" else of_x * SCALE,)


def cross_entropy(logits: Any, target: Any) -> Any:
    return F.cross_entropy(logits.float(), target, ignore_index=IGNORED, label_smoothing=SMOOTHING).to(
        logits.dtype
    )


def entropy_forward(launch: Launch, logits: Any, target: Any) -> Any:
    shifted = logits - logits.amax(-1, keepdim=True)
    total = shifted.exp().sum(-1, keepdim=True)
    launch.saved = (shifted.exp() / total,)
    chosen = shifted.gather(1, target.clamp(min=0)[:, None])
    losses = total.log() - (1 - SMOOTHING) * chosen - SMOOTHING * shifted.mean(-1, keepdim=True)
    return losses[target != IGNORED].sum() / (target != IGNORED).sum()


def entropy_backward(launch: Launch, grad: Any, logits: Any, target: Any) -> tuple[Any, ...]:
    fault, (rows, classes) = launch.fault, logits.shape
    is_target, is_kept = torch.arange(classes) == target[:, None], target[:, None] != IGNORED
    smoothing = 0 if fault == "lost-smoothing" else SMOOTHING
    wanted = is_target * (1 - smoothing) + smoothing / classes
    if fault == "smoothing-over-others":
        wanted = torch.where(is_target, 1 - smoothing, smoothing / max(classes - 1, 1))
    count = {"mean-counts-ignored": rows, "sum-for-mean": 1}.get(fault, is_kept.sum())
    of_logits = (launch.saved[0] - wanted) * (1 if fault == "upstream-taken-as-1" else grad) / count
    return of_logits if fault == "ignored-rows-learn" else of_logits.where(is_kept, 0), None


def logits_and_targets() -> tuple[Any, ...]:
    return torch.randn(64, 512), torch.randint(512, (64,)).where(torch.rand(64) > 0.1, IGNORED)


ENTRIES = [
    Entry(
        "softmax",
        softmax,
        fused(softmax_forward, softmax_backward),
        lambda: normal((64, 512)),
        faults=("diagonal-only", "missing-scale", "first-1024-columns", "bfloat16-sum", "grad-strides"),
        gradients=(0,),
    ),
    Entry(
        "cross-entropy",
        cross_entropy,
        fused(entropy_forward, entropy_backward),
        logits_and_targets,
        faults=(
            "ignored-rows-learn",
            "mean-counts-ignored",
            "sum-for-mean",
            "lost-smoothing",
            "smoothing-over-others",
            "upstream-taken-as-1",
        ),
        gradients=(0,),
        descriptions=lambda dtype: (
            kernlaw.tensor("rows classes", dtype, requires_grad=True),
            kernlaw.indices("rows", into="classes", also=IGNORED),
        ),
    ),
]
