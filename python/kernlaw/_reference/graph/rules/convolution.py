"""Convolutions and their gradients, as sums over a padded tensor."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ..call import Call, rule
from ..values import Ref, Shape
from .products import contracted


class Geometry(NamedTuple):
    strides: Shape
    padding: Shape
    dilations: Shape
    groups: int


def geometry_of(weight: Any, strides: Any, padding: Any, dilations: Any, groups: int) -> Geometry:
    def each(numbers: Sequence[int]) -> Shape:
        return tuple(numbers) * (weight.ndim - 2 if len(numbers) == 1 else 1)

    return Geometry(each(strides), each(padding), each(dilations), groups)


def among_zeros(call: Call, x: Ref, starts: Shape, gaps: Shape, least: Shape) -> Ref:
    """x, with cell i of each spatial dimension at start + i * gap, among at least `least` cells."""
    ends = [start + (n - 1) * gap + 1 for start, n, gap in zip(starts, x.shape[2:], gaps, strict=True)]
    shape = (*x.shape[:2], *map(max, ends, least))
    if shape == x.shape:
        return x
    addresses = torch.zeros(shape, dtype=torch.int64, device="cpu")
    addresses[(..., *map(slice, starts, ends, gaps))] = call.addresses(x)
    return call.at(addresses)


def windows_of(
    x: Ref, groups: int, places: Shape, steps: Shape, taps: Shape, gaps: Shape, starts: Shape
) -> Ref:
    """A view whose dimensions are the batch, the group, 1, the places, the channel and the taps."""
    x = x.split(1, groups)

    def scaled(factors: Shape) -> list[int]:
        return [factor * stride for factor, stride in zip(factors, x.strides[3:], strict=True)]

    shape = (*x.shape[:2], 1, *places, x.shape[2], *taps)
    strides = (*x.strides[:2], 0, *scaled(steps), x.strides[2], *scaled(gaps))
    return Ref(x.value, shape, strides, x.offset + sum(scaled(starts)))


def sliding(call: Call, x: Ref, places: Shape, taps: Shape, geometry: Geometry) -> Ref:
    steps, padding, gaps, groups = geometry
    least = tuple((n - 1) * s + (k - 1) * d + 1 for n, s, k, d in zip(places, steps, taps, gaps, strict=True))
    padded = among_zeros(call, x, padding, (1,) * len(taps), least)
    return windows_of(padded, groups, places, steps, taps, gaps, (0,) * len(taps))


def over_taps(call: Call, windows: Ref, weight: Ref, bias: Any) -> Ref:
    """The weight's dimensions are the group, the result's channel, the windows' channel and the taps."""
    rank = len(weight.shape) - 3
    start = None if bias is None else call.read(bias).split(0, weight.shape[0]).unsqueeze(2, 2 * rank + 1)
    return contracted(call, windows, weight.unsqueeze(2, rank), tuple(range(3 + rank, 4 + 2 * rank)), start)


def convolved(call: Call, x: Ref, weight: Ref, places: Shape, geometry: Geometry, bias: Any = None) -> Ref:
    windows = sliding(call, x, places, weight.shape[2:], geometry)
    return over_taps(call, windows, weight.split(0, geometry.groups), bias)


def transposed(call: Call, y: Ref, weight: Ref, places: Shape, geometry: Geometry, bias: Any = None) -> Ref:
    """The gradient of `convolved` for its x. The taps run backward over y, with zeros between its cells."""
    steps, padding, gaps, groups = geometry
    taps = weight.shape[2:]
    reaches = tuple((k - 1) * d for k, d in zip(taps, gaps, strict=True))
    starts = tuple(map(sum, zip(reaches, padding, strict=True)))
    spread = among_zeros(call, y, reaches, steps, tuple(map(sum, zip(starts, places, strict=True))))
    windows = windows_of(spread, groups, places, (1,) * len(taps), taps, tuple(-gap for gap in gaps), starts)
    return over_taps(call, windows, weight.split(0, groups).permute(0, 2, 1, *range(3, 3 + len(taps))), bias)


def weight_gradient(call: Call, x: Ref, y: Ref, taps: Shape, geometry: Geometry) -> Ref:
    rank = len(taps)
    windows = sliding(call, x, y.shape[2:], taps, geometry)
    return contracted(
        call, windows, y.split(1, geometry.groups).unsqueeze(-1, rank + 1), (0, *range(3, 3 + rank))
    )


@rule("convolution _convolution.default")
def convolution(call: Call, x: Any, weight: Any, bias: Any, *options: Any) -> Ref:
    strides, padding, dilations, is_transposed, _, groups = options[:6]
    geometry = geometry_of(weight, strides, padding, dilations, groups)
    lower = transposed if is_transposed else convolved
    return lower(call, call.factor(x), call.factor(weight), tuple(call.out.shape[2:]), geometry, bias)


@rule("convolution_backward")
def convolution_backward(call: Call, grad: Any, x: Any, weight: Any, *options: Any) -> list[Ref | None]:
    _, strides, padding, dilations, is_transposed, _, groups, wanted = options
    geometry = geometry_of(weight, strides, padding, dilations, groups)
    dy, cells, weights = map(call.factor, (grad, x, weight))
    lower = convolved if is_transposed else transposed
    pair = (dy, cells) if is_transposed else (cells, dy)
    return [
        lower(call, dy, weights, cells.shape[2:], geometry) if wanted[0] else None,
        weight_gradient(call, *pair, weights.shape[2:], geometry) if wanted[1] else None,
        call.step("sum(@ {0})", grad, over=(0, *range(2, grad.ndim))) if wanted[2] else None,
    ]
