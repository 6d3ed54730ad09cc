"""Finds the results that come in the order of a top-k with sorted=False, which is any."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from .graph.choices import Occurrence
from .reruns import Stage, rerun
from .tape import arguments_by_name


def reverse_unordered(
    occurrence: Occurrence, args: Sequence[Any], kwargs: dict[str, Any], result: Any
) -> None:
    if occurrence[1] is torch.ops.aten.topk.default:
        named = arguments_by_name(occurrence[1], args, kwargs)
        for tensor in () if named["sorted"] else result:
            tensor.copy_(tensor.flip(named["dim"]))


def is_reversed(own: Any, other: Any, dim: int) -> bool:
    if own.shape != other.shape or own.itemsize == 1:
        return False
    own, other = own.double().nan_to_num(), other.double().nan_to_num()
    # A sum over them, as in a renormalisation, may round another way.
    return bool(8 * (own - other.flip(dim)).abs().sum() < (own - other).abs().sum())


def unordered_groups(stage: Stage, labels: Sequence[str]) -> list[Any]:
    """As `in_one_order` takes them. The labels are those of the first results."""
    runs = (rerun(stage, {}, after_op)[1] for after_op in (None, reverse_unordered))
    groups: dict[tuple[int, Any], list[tuple[bool, str]]] = {}
    for label, own, other in zip(labels, *runs, strict=False):
        for dim in [dim for dim in range(own.ndim) if is_reversed(own, other, dim)][-1:]:
            groups.setdefault((dim, own.shape), []).append((own.is_floating_point(), label))
    return [[dim, [label for _, label in sorted(members)]] for (dim, _), members in groups.items()]
