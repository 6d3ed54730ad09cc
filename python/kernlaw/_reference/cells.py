"""Flat arguments for the runs that set a check up. The engine draws those of the check itself."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .._host.dtypes import PAIR
from .._host.templates import extent_of
from .._tensors import dtype_name
from .inputs import Slot

#: Nearly every function has a value here.
SAFE_RANGE = (0.25, 0.75)
#: A larger tensor repeats so many cells. It is a prime, so that rows differ.
MOST_FRESH_CELLS = 65521


def shape_of(slot: Slot, extents: Mapping[str, int]) -> list[int]:
    return [extent_of(axis, extents) for axis in slot.axes]


def converted(cells: Any, dtype: Any) -> Any:
    """A pair of 4-bit floats is given as the number of its byte."""
    return cells.to(torch.uint8).view(dtype) if dtype_name(dtype) == PAIR.name else cells.to(dtype)


def tiled(cells: Any, shape: Sequence[int]) -> Any:
    count = math.prod(shape)
    return cells.expand(-(-count // len(cells)), -1).reshape(-1)[:count].reshape(shape)


def resized(example: Any, shape: Sequence[int]) -> Any:
    """Cropped or repeated along each axis, so that rows stay what they were."""
    cropped = example[tuple(slice(extent) for extent in shape)]
    if list(cropped.shape) != list(shape):
        copies = [-(-wanted // extent) for wanted, extent in zip(shape, cropped.shape, strict=True)]
        cropped = cropped.repeat(copies)[tuple(slice(extent) for extent in shape)]
    return cropped.contiguous()


class Cells:
    def __init__(self, device: str, seed: int = 0, is_costliest: bool = False) -> None:
        """With `is_costliest` every length is full, and the first sequence has all the cells."""
        self.is_costliest = is_costliest
        self.device = device
        self.generator = torch.Generator().manual_seed(seed)

    def uniform(self, shape: Sequence[int]) -> Any:
        count = min(math.prod(shape), MOST_FRESH_CELLS)
        return torch.rand(count, generator=self.generator, dtype=torch.float64, device="cpu")

    def normal(self, shape: Sequence[int]) -> Any:
        count = min(math.prod(shape), MOST_FRESH_CELLS)
        return torch.randn(count, generator=self.generator, dtype=torch.float64, device="cpu")

    def tensor(self, slot: Slot, cells: Any, shape: Sequence[int]) -> Any:
        return tiled(converted(cells, slot.dtype).to(self.device), shape)

    def plain(self, slot: Slot, extents: Mapping[str, int], choices: Mapping[str, int]) -> Any:
        """The example's own values, or else values that the reference is likely to take."""
        if slot.kind in ("choice", "extent"):
            return choices.get(slot.name, 0) if slot.kind == "choice" else extents[slot.name]
        shape = shape_of(slot, extents)
        if slot.example is not None:
            return resized(slot.example, shape)
        if slot.kind == "upstream":
            return self.tensor(slot, self.normal(shape), shape)
        low, high = slot.range or SAFE_RANGE
        if slot.into:
            high = min(high, extent_of(slot.into, extents) - (slot.kind == "index"))
            low = min(low, high)
        if slot.kind in ("offsets", "lengths") and self.is_costliest:
            cells = torch.full(shape, high, dtype=torch.float64).view(-1)
            cells[0] = 0 if slot.kind == "offsets" else high
            return self.tensor(slot, cells, shape)
        if slot.kind == "offsets":
            return self.tensor(slot, torch.linspace(0, high, shape[0], dtype=torch.float64).round(), shape)
        if slot.is_distinct:
            return self.tensor(slot, torch.randperm(int(high) + 1, generator=self.generator), shape)
        if slot.kind in ("index", "lengths", "whole"):
            return self.tensor(slot, (low + self.uniform(shape) * (high - low + 1)).floor(), shape)
        low, high = moderate(low, high)
        if slot.kind == "scalar":
            return float(torch.tensor((low + high) / 2, dtype=torch.float32))
        return self.tensor(slot, low + self.uniform(shape) * (high - low), shape)


def moderate(low: float, high: float) -> tuple[float, float]:
    """The part of a range that is nearest to zero."""
    nearest = min(max(0.0, low), high)
    reach = max(1.0, abs(nearest))
    return max(low, nearest - reach), min(high, nearest + reach)
