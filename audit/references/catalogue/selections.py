"""Top-k and its like, as results and inside a router. Each kernel gives a tie to the last cell."""

from typing import Any

import torch

from ..entry import Entry, matrices, normal

K = 4
EXPERTS = 8


def last_first(x: Any, descending: bool = True) -> Any:
    """The order of each row."""
    return x.shape[-1] - 1 - x.flip(-1).argsort(dim=-1, descending=descending, stable=True)


def top_k(x: Any) -> tuple[Any, Any]:
    return tuple(x.topk(K))


def top_k_kernel(x: Any, fault: str = "") -> tuple[Any, Any]:
    keys = {
        "keys-in-16-bits": x.bfloat16(),
        "negative-keys-reversed": x.float().view(torch.int32),
        "first-1024-cells": x[:, :1024],
    }
    chosen = last_first(keys.get(fault, x))[:, :K]
    values = x.gather(-1, chosen)
    if fault == "tie-repeats-index":
        chosen = (x[:, None, :] == values[..., None]).int().argmax(-1)
    if fault == "unsorted":
        chosen = chosen.sort().values
        values = x.gather(-1, chosen)
    return values, chosen


def argmax(x: Any) -> Any:
    return x.argmax(-1)


def argmax_kernel(x: Any, fault: str = "") -> Any:
    chosen = last_first(x.clamp_min(0) if fault == "starts-from-zero" else x)[:, 0]
    return chosen % 2**16 if fault == "index-in-16-bits" else chosen


def argsort(x: Any) -> Any:
    return x.argsort(-1)


def argsort_kernel(x: Any, fault: str = "") -> Any:
    if fault == "ties-share-a-place":
        places = torch.searchsorted(x.sort().values.contiguous(), x.contiguous())
        return torch.zeros_like(places).scatter(-1, places, torch.arange(x.shape[-1]).expand(x.shape))
    return last_first(x, descending=False)


def router(logits: Any, bias: Any) -> tuple[Any, Any]:
    scores = logits.float().sigmoid()
    chosen = (scores + bias.float()).topk(K, sorted=False).indices
    weights = scores.gather(-1, chosen)
    return weights / (weights.sum(-1, keepdim=True) + 1e-20), chosen.int()


def router_kernel(logits: Any, bias: Any, fault: str = "") -> tuple[Any, Any]:
    scores = 1 / (1 + (-logits.float()).exp())
    biased = scores + bias.float()
    chosen = last_first(scores if fault == "bias-ignored" else biased)[:, :K].flip(-1)
    weights = (biased if fault == "weights-keep-bias" else scores).gather(-1, chosen)
    weights = weights.flip(-1) if fault == "weights-out-of-step" else weights
    return weights * (1 / (weights.sum(-1, keepdim=True) + 1e-20)), chosen.int()


def experts(x: Any, logits: Any, weights: Any) -> Any:
    shares, chosen = logits.float().softmax(-1).topk(2)
    out = torch.zeros(len(x), weights.shape[-1])
    for expert in range(EXPERTS):
        tokens, place = torch.where(chosen == expert)
        out.index_add_(0, tokens, (x[tokens] @ weights[expert]).float() * shares[tokens, place, None])
    return out.to(x.dtype)


def experts_kernel(x: Any, logits: Any, weights: Any, fault: str = "") -> Any:
    shares = logits.float().softmax(-1)
    is_chosen = torch.zeros_like(shares).scatter(-1, last_first(logits)[:, :2], 1)
    if fault == "tokens-past-capacity-dropped":
        is_chosen *= is_chosen.cumsum(0) <= 64
    if fault == "last-expert-skipped":
        is_chosen[:, -1] = 0
    return torch.einsum("te,etm->tm", shares * is_chosen, x.float() @ weights.float()).to(x.dtype)


def rows() -> tuple[Any, ...]:
    return normal((32, 256))


ENTRIES = [
    Entry(
        "top-k",
        top_k,
        top_k_kernel,
        rows,
        faults_in={
            "bfloat16": ("tie-repeats-index", "negative-keys-reversed", "unsorted", "first-1024-cells"),
            "float32": ("tie-repeats-index", "keys-in-16-bits"),
        },
    ),
    Entry(
        "argmax",
        argmax,
        argmax_kernel,
        rows,
        faults=("starts-from-zero", "index-in-16-bits"),
        types=("bfloat16",),
    ),
    Entry("argsort", argsort, argsort_kernel, rows, faults=("ties-share-a-place",), types=("float32",)),
    Entry(
        "router",
        router,
        router_kernel,
        lambda: normal((32, 64), (64,)),
        faults_in={"bfloat16": ("bias-ignored", "weights-keep-bias", "weights-out-of-step")},
    ),
    Entry(
        "experts",
        experts,
        experts_kernel,
        lambda: (*normal((32, 64), (32, EXPERTS)), torch.stack(matrices(*[(64, 32)] * EXPERTS))),
        faults_in={"bfloat16": ("tokens-past-capacity-dropped", "last-expert-skipped")},
        options={"axes": {"logits.1": EXPERTS}},
    ),
]
