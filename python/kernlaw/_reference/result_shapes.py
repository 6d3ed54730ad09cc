"""Finds how a result's extents follow from the free axes, so that its upstream gradient can be drawn."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from .._host.templates import extent_of

#: The free axes by name, and a result's extent there.
Sample = tuple[Mapping[str, int], int]
STRIDES = (*range(1, 17), 32, 64, 128, 256)


def plus(text: str, constant: int) -> str:
    return f"{text} {'+' if constant > 0 else '-'} {abs(constant)}" if constant else text


def times(factor: int, text: str) -> str:
    return text if factor == 1 else f"{factor} * {text}"


def strided(terms: Mapping[str, int], samples: Sequence[Sample], stride: int) -> str | None:
    """(the sum of factor * axis, plus b) // stride, if some b fits every sample."""
    rests = [
        stride * extent - sum(factor * at[name] for name, factor in terms.items()) for at, extent in samples
    ]
    if max(rests) >= min(rests) + stride or not any(factor > 0 for factor in terms.values()):
        return None
    signed = [
        f"{'+' if factor > 0 else '-'} {times(abs(factor), name)}"
        for name, factor in sorted(terms.items(), key=lambda term: term[1] < 0)
        if factor
    ]
    # Where the samples leave room, rounding down or up is the likeliest.
    constant = next((b for b in (0, stride - 1) if max(rests) <= b < min(rests) + stride), max(rests))
    text = plus(" ".join(signed)[2:], constant)
    return text if stride == 1 else f"({text}) // {stride}"


def fitted_extent(base: Sample, along: Mapping[str, Sequence[Sample]], others: Sequence[Sample]) -> str:
    """`along` has samples that differ from `base` in one axis. If no rule fits, it is one that comes near."""
    at, extent = base
    moving = [name for name, samples in along.items() if any(found != extent for _, found in samples)]
    samples = [base, *(sample for group in along.values() for sample in group), *others]
    if not moving:
        return str(max(extent, 1))
    for factors in (*([name] for name in moving), moving):
        product = math.prod(at[name] for name in factors)
        common = math.gcd(product, extent)
        in_ratio = times(extent // common, " * ".join(factors))
        in_ratio = in_ratio if product == common else f"{in_ratio} // {product // common}"
        if all(extent_of(in_ratio, where) == found for where, found in samples):
            return in_ratio
    farthest = {name: max(along[name], key=lambda sample: abs(sample[0][name] - at[name])) for name in moving}
    slopes = {name: (found - extent) / (where[name] - at[name]) for name, (where, found) in farthest.items()}
    for stride in STRIDES:
        if text := strided({name: round(slope * stride) for name, slope in slopes.items()}, samples, stride):
            return text
    return max(moving, key=lambda name: abs(slopes[name]))
