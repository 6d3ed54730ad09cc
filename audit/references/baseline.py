"""The usual practice at its best: assert_close, as tight as the correct kernel allows."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import torch

from .entry import Entry

SEEDS = range(5)
LADDER = [digit * 10.0**power for power in range(-8, 2) for digit in (1, 2, 5)]


def ordinal(codes: Any) -> Any:
    """Each 8-bit or 4-bit code's place among its type's values."""
    if not codes.is_floating_point():
        return codes.int()
    bits, sign = codes.view(torch.uint8).int(), 128 if codes.dtype.is_signed else 256
    if codes.dtype == torch.float4_e2m1fn_x2:
        bits, sign = torch.stack([bits % 16, bits // 16]), 8
    return torch.where(bits < sign, bits, sign - bits)


def is_close(actual: Any, expected: Any, tolerance: float) -> bool:
    if actual.itemsize == 1:
        # The usual allowance: a code may be off by one.
        return bool((ordinal(actual) - ordinal(expected)).abs().max() <= 1)
    try:
        torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance)
    except AssertionError:
        return False
    return True


class Baseline:
    """The result and each gradient get a tolerance of their own."""

    def __init__(self, entry: Entry, dtype: str) -> None:
        self.entry = entry
        self.dtype = dtype
        self.expected = self.outputs_of(entry.reference)
        # No tolerance helps a result in which the correct kernel breaks a tie another way, so it is skipped.
        self.tolerances = [
            next((step for step in LADDER if is_close(actual, expected, step)), math.inf)
            for actual, expected in zip(self.outputs_of(entry.kernel), self.expected, strict=True)
        ]

    def outputs_of(self, function: Callable[..., Any]) -> list[Any]:
        """The results and each gradient, stacked over the seeds. With no result it is the first argument."""
        runs = []
        for seed in SEEDS:
            arguments = self.entry.arguments(self.dtype, seed)
            out = function(*arguments)
            if not self.entry.gradients:
                runs.append([arguments[0]] if out is None else list(out) if isinstance(out, tuple) else [out])
                continue
            generator = torch.Generator().manual_seed(len(SEEDS) + seed)
            upstream = torch.randn(out.shape, generator=generator).to(out.dtype)
            leaves = [arguments[place] for place in self.entry.gradients]
            runs.append([out.detach(), *torch.autograd.grad(out, leaves, upstream)])
        return [torch.stack(output) for output in zip(*runs, strict=True)]

    def catches(self, fault: str) -> bool:
        outputs = self.outputs_of(functools.partial(self.entry.kernel, fault=fault))
        return not all(map(is_close, outputs, self.expected, self.tolerances))
