"""Writes a reference's heading in the language of formulas."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from .._host.dtypes import PAIR
from .._tensors import dtype_name
from .axes import Axes
from .inputs import Slot
from .values import Values

LARGEST = float(torch.finfo(torch.float32).max)


class Result(NamedTuple):
    name: str
    axes: list[str]
    dtype: Any


def number(value: float) -> str:
    return (
        str(int(value))
        if math.isfinite(value) and value == int(value) and abs(value) < 2**53
        else repr(value)
    )


def between(low: float, high: float) -> str:
    return f"in [{number(max(low, -LARGEST))}, {number(min(high, LARGEST))}]"


def tensor_text(name: str, axes: Sequence[str], dtype: Any, run_type: Any) -> str:
    return f"{name}[{', '.join(axes)}]" + ("" if dtype == run_type else f": {dtype_name(dtype)}")


def parameter_text(slot: Slot, axes: Axes, values: Mapping[str, Values]) -> str:
    if slot.kind == "choice":
        return f"{slot.name}: integer {between(0, len(slot.choices) - 1)}"
    low, high = values[slot.name].range if slot.name in values else slot.range or (0, 0)
    if not slot.is_tensor:
        return f"{slot.name}: {'scalar' if slot.kind == 'scalar' else 'integer'} {between(low, high)}"
    also = values[slot.name].also if slot.name in values else slot.also
    besides = "" if also is None else f" or {number(also)}"
    if slot.into:
        words = [axes.into[slot.name], dtype_name(slot.dtype), *["distinct"] * slot.is_distinct]
        least = f" in [{number(low)}, inf]" if low else ""
        structure = f"{slot.kind}({', '.join(words)})"
        return f"{slot.name}[{', '.join(axes.of_slot[slot.name])}]: {structure}{least}{besides}"
    declared = tensor_text(slot.name, axes.of_slot[slot.name], slot.dtype, axes.inputs.dtype)
    if dtype_name(slot.dtype) == PAIR.name:
        return declared
    return f"{declared} {between(low, high)}{besides}"


def heading_of(
    name: str, axes: Axes, values: Mapping[str, Values], updated: Collection[int], results: Sequence[Result]
) -> str:
    parameters = [
        ("updated " if place in updated else "") + parameter_text(slot, axes, values)
        for place, slot in enumerate(axes.inputs.slots)
    ]
    returned = ", ".join(tensor_text(*result, axes.inputs.dtype) for result in results)
    line = f"operation {name}({', '.join(parameters)}){f' -> {returned}' if results else ''}:"
    return "".join(f"{text}\n" for text in (line, *(f"    {statement}" for statement in axes.statements())))
