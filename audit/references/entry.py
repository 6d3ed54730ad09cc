"""What the catalogue is made of."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

TYPES = ("float32", "bfloat16")


@dataclass(frozen=True)
class Entry:
    """A reference, and a correct kernel for it in other algebra, which takes the keyword `fault`."""

    name: str
    reference: Callable[..., Any]
    kernel: Callable[..., Any]
    #: Random normal arguments of an everyday size, in float32.
    examples: Callable[[], tuple[Any, ...]]
    faults: tuple[str, ...] = ()
    #: The faults that mean something in one type only, by that type.
    faults_in: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    #: The places of the arguments whose gradients are checked.
    gradients: tuple[int, ...] = ()
    #: For a type, the descriptions that `check` gets in place of examples with integers.
    descriptions: Callable[[Any], tuple[Any, ...]] | None = None
    types: tuple[str, ...] = TYPES
    #: The places of the examples that stay float32 in every type.
    kept: tuple[int, ...] = ()
    #: Other keywords of `check`.
    options: Mapping[str, Any] = field(default_factory=dict)

    def arguments(self, dtype: str, seed: int) -> tuple[Any, ...]:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            drawn = self.examples()
        return tuple(
            one.to(getattr(torch, dtype)).requires_grad_(place in self.gradients)
            if one.dtype == torch.float32 and place not in self.kept
            else one
            for place, one in enumerate(drawn)
        )


def normal(*shapes: tuple[int, ...]) -> tuple[Any, ...]:
    return tuple(torch.randn(shape) for shape in shapes)


def matrices(*shapes: tuple[int, int]) -> tuple[Any, ...]:
    """Weights at the scale that keeps the size of `x @ weight`."""
    return tuple(torch.randn(shape) * shape[0] ** -0.5 for shape in shapes)
