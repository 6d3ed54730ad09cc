"""Ops that choose cells by their ranks. The steps after one follow the reference's own indices."""

from typing import Any

import torch

from ...tape import arguments_by_name
from ..call import Call, rule
from ..choices import Selection
from ..values import NoRule, Origin, constant
from .kinks import PRODUCT_NODES
from .reductions import extreme


def selection_of(call: Call, x: Any, dim: int | None, is_largest: bool, is_sorted: bool = True) -> Selection:
    """With no `dim`, the choice is among all cells."""
    among, own = call.read(x), x.detach().cpu()
    if dim is None:
        among, own = call.shaped(among, (x.numel(),)), own.reshape(-1)
    is_exact = call.storages.is_exact(x)
    if is_exact and not own.is_floating_point():
        own = own.unique(return_inverse=True)[1]  # Their ranks, which float32 can hold.
    selection = Selection(
        among,
        own.to(torch.float32, copy=True),
        (dim or 0) % max(own.ndim, 1),
        is_largest,
        is_sorted,
        is_exact,
    )
    call.choices.add_selection(selection, call.results[-1])
    return selection


@rule("argmax argmin", always=True)
def argmax(call: Call, x: Any, dim: int | None = None, keepdim: bool = False) -> Origin:
    selection_of(call, x, dim, call.op.overloadpacket.__name__ == "argmax")
    return Origin.NUMBERS


@rule("max.dim min.dim", always=True)
def extreme_with_indices(call: Call, x: Any, dim: int, keepdim: bool = False) -> tuple[Any, Origin]:
    is_known = not x.is_floating_point() and call.storages.is_exact(x)
    # PyTorch's own gradients find the first cell of a mask so.
    if not (is_known and call.node in PRODUCT_NODES):
        selection_of(call, x, dim, call.op.overloadpacket.__name__ == "max")
    return Origin.NUMBERS if is_known else extreme(call, x, dim), Origin.NUMBERS


@rule("sort topk", always=True)
def sort(call: Call, x: Any, *args: Any, **options: Any) -> tuple[Any, Origin]:
    named = arguments_by_name(call.op, (x, *args), options)
    is_exact, slack = call.storages.is_exact(x), None
    # A stable sort of exact values leaves nothing open.
    if not (is_exact and named.get("stable")):
        is_largest = bool(named.get("largest", named.get("descending")))
        selection = selection_of(call, x, named["dim"], is_largest, named.get("sorted", True))
        if not is_exact:
            slack = selection.slack = torch.zeros(call.out.shape, dtype=torch.float32, device="cpu")
    if is_exact and not x.is_floating_point():
        return Origin.NUMBERS, Origin.NUMBERS
    values = call.addresses(x).gather(named["dim"], call.results[1].cpu())
    if slack is None:
        return values, Origin.NUMBERS
    return call.step("within({0}, 0, {1})", call.at(values), constant(slack)), Origin.NUMBERS


@rule("kthvalue median.dim nanmedian.dim mode cummax cummin", always=True)
def choose(call: Call, x: Any, *args: Any, **options: Any) -> Any:
    if not call.storages.is_exact(x) or x.is_floating_point():
        raise NoRule
    return Origin.NUMBERS, call.unjudged_indices()
