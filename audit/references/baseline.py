"""The usual practice at its best: assert_close, as tight as the correct kernel allows."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from .entry import Entry

SEEDS = range(5)
LADDER = [digit * 10.0**power for power in range(-8, 2) for digit in (1, 2, 5)]


def is_close(actual: Any, expected: Any, tolerance: float) -> bool:
    try:
        torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance)
    except AssertionError:
        return False
    return True


class Baseline:
    """The result and each gradient get a tolerance of their own."""

    def __init__(self, entry: Entry, dtype: str) -> None:
        self.entry = entry
        self.calls = [entry.arguments(dtype, seed) for seed in SEEDS]
        self.expected = self.outputs_of(entry.reference)
        self.tolerances = [
            next(step for step in LADDER if is_close(actual, expected, step))
            for actual, expected in zip(self.outputs_of(entry.kernel), self.expected, strict=True)
        ]

    def outputs_of(self, function: Callable[..., Any]) -> list[Any]:
        """The result and each gradient, stacked over the seeds."""
        runs = []
        for seed, arguments in enumerate(self.calls):
            out = function(*arguments)
            generator = torch.Generator().manual_seed(len(SEEDS) + seed)
            upstream = torch.randn(out.shape, generator=generator).to(out.dtype)
            leaves = [arguments[place] for place in self.entry.gradients]
            runs.append([out.detach(), *(torch.autograd.grad(out, leaves, upstream) if leaves else ())])
        return [torch.stack(output) for output in zip(*runs, strict=True)]

    def catches(self, fault: str) -> bool:
        outputs = self.outputs_of(functools.partial(self.entry.kernel, fault=fault))
        return not all(map(is_close, outputs, self.expected, self.tolerances))
