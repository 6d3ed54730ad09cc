"""Max, average and adaptive pooling and their gradients, on a table of the cells in each window."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from ..addresses import numbered
from ..call import Call, rule
from ..values import Ref, Shape, constant
from .kinks import weighted
from .scatter import added_at


def rank_of(call: Call) -> int:
    return 3 if "3d" in call.op.overloadpacket.__name__ else 2


def crossed(tables: Sequence[Any]) -> list[Any]:
    """Views of each dimension's [places, taps] table, which broadcast to all places and then all taps."""
    rank = len(tables)
    return [
        table.view([n if at == dim else 1 for n in table.shape for at in range(rank)])
        for dim, table in enumerate(tables)
    ]


class Windows:
    """Of a tensor x. Each table has positions along one of its last dimensions, which may lie outside it."""

    def __init__(self, x: Any, tables: Sequence[Any]) -> None:
        self.x, self.rank = x, len(tables)
        self.taps: Shape = tuple(range(x.ndim, x.ndim + self.rank))
        #: Row-major positions in one plane of x.
        self.places, self.is_inside = torch.tensor(0, device="cpu"), torch.tensor(True, device="cpu")
        for extent, table in zip(x.shape[-self.rank :], crossed(tables), strict=True):
            self.places = self.places * extent + table
            self.is_inside = self.is_inside & (table >= 0) & (table < extent)

    def gathered(self, cells: Any, outside: int) -> Any:
        picked = cells.flatten(-self.rank)[..., self.places * self.is_inside]
        return picked.masked_fill_(~self.is_inside, outside)

    def cells(self, call: Call, outside: float) -> Ref:
        return call.at(self.gathered(call.addresses(self.x), call.address(outside, torch.float32)))

    def added_back(self, call: Call, terms: Ref) -> Any:
        return added_at(call, 0, self.gathered(numbered(self.x.shape), -1), terms)

    def count_of(self, is_counted: Any) -> Any:
        return is_counted.flatten(self.rank).sum(-1).view(*is_counted.shape[: self.rank], *[1] * self.rank)


def each(numbers: Any, rank: int) -> list[int]:
    listed = [numbers] if isinstance(numbers, int) else list(numbers)
    return listed * rank if len(listed) == 1 else listed


def sliding_tables(
    rank: int, pooled: Any, size: Any, stride: Any = (), padding: Any = 0, gap: Any = 1
) -> list[Any]:
    options = [each(numbers, rank) for numbers in (size, stride or size, padding, gap)]
    return [
        numbered((count, 1)) * step - before + numbered((taps,)) * dilation
        for count, taps, step, before, dilation in zip(pooled.shape[-rank:], *options, strict=True)
    ]


def adaptive_windows(call: Call, x: Any, pooled: Any) -> Windows:
    rank, tables = rank_of(call), []
    for extent, count in zip(x.shape[-rank:], pooled.shape[-rank:], strict=True):
        starts = numbered((count, 1)) * extent // count
        ends = (numbered((count, 1), 1) * extent + count - 1) // count
        table = starts + numbered((int((ends - starts).max()),))
        tables.append(table.masked_fill(table >= ends, -1))
    return Windows(x, tables)


def largest(call: Call, windows: Windows) -> tuple[Ref, Any]:
    return call.select(
        "max(@ {0})", windows.cells(call, -math.inf), over=windows.taps
    ), call.unjudged_indices()


def largest_backward(call: Call, windows: Windows, grad: Any, indices: Any) -> Any:
    spare = (1,) * windows.rank
    is_chosen = (windows.places == indices.cpu().reshape(*indices.shape, *spare)) & windows.is_inside
    chosen = is_chosen.flatten(-windows.rank).to(torch.uint8).argmax(-1).view(*indices.shape, *spare)
    terms = call.read(grad).unsqueeze(-1, windows.rank)
    return windows.added_back(
        call, weighted(call, windows.cells(call, -math.inf), windows.taps, chosen, True, terms)
    )


@rule("max_pool2d_with_indices max_pool3d_with_indices")
def max_pool(call: Call, x: Any, *options: Any) -> tuple[Ref, Any]:
    return largest(call, Windows(x, sliding_tables(rank_of(call), call.out, *options[:4])))


@rule("max_pool2d_with_indices_backward max_pool3d_with_indices_backward")
def max_pool_backward(call: Call, grad: Any, x: Any, *options: Any) -> Any:
    return largest_backward(
        call, Windows(x, sliding_tables(rank_of(call), grad, *options[:4])), grad, options[5]
    )


@rule("adaptive_max_pool2d adaptive_max_pool3d")
def adaptive_max_pool(call: Call, x: Any, size: Any) -> tuple[Ref, Any]:
    return largest(call, adaptive_windows(call, x, call.out))


@rule("adaptive_max_pool2d_backward adaptive_max_pool3d_backward")
def adaptive_max_pool_backward(call: Call, grad: Any, x: Any, indices: Any) -> Any:
    return largest_backward(call, adaptive_windows(call, x, grad), grad, indices)


def average(call: Call, windows: Windows, divisors: Any) -> Ref:
    """As a mean, since kernels divide each term, or the sum once for each dimension."""
    cells = windows.cells(call, 0)
    taps = math.prod(cells.shape[-windows.rank :])
    if bool((divisors == taps).all()):
        return call.step("mean(@ {0})", cells, over=windows.taps)
    return call.step("mean(@ {0}) * {1} / {2}", cells, taps, constant(divisors.float()), over=windows.taps)


def average_backward(call: Call, windows: Windows, divisors: Any, grad: Any) -> Any:
    terms = call.read(grad).unsqueeze(-1, windows.rank)
    return windows.added_back(
        call, call.step("within({0} / {1}, 2.4e-7, 0)", terms, constant(divisors.float()))
    )


def averaging_windows(
    call: Call,
    x: Any,
    pooled: Any,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> tuple[Windows, Any]:
    rank = rank_of(call)
    tables = sliding_tables(rank, pooled, size, stride, padding)
    windows = Windows(x, tables)
    if divisor is not None:
        return windows, torch.tensor(divisor, device="cpu")
    is_counted = windows.is_inside
    if counts_padding:
        ends = zip(crossed(tables), x.shape[-rank:], each(padding, rank), strict=True)
        is_counted = math.prod(table < extent + after for table, extent, after in ends)
    return windows, windows.count_of(is_counted)


@rule("avg_pool2d avg_pool3d")
def avg_pool(call: Call, x: Any, *options: Any) -> Ref:
    return average(call, *averaging_windows(call, x, call.out, *options))


@rule("avg_pool2d_backward avg_pool3d_backward")
def avg_pool_backward(call: Call, grad: Any, x: Any, *options: Any) -> Any:
    return average_backward(call, *averaging_windows(call, x, grad, *options), grad)


@rule("_adaptive_avg_pool2d _adaptive_avg_pool3d")
def adaptive_avg_pool(call: Call, x: Any, size: Any) -> Ref:
    windows = adaptive_windows(call, x, call.out)
    return average(call, windows, windows.count_of(windows.is_inside))


@rule("_adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward")
def adaptive_avg_pool_backward(call: Call, grad: Any, x: Any) -> Any:
    windows = adaptive_windows(call, x, grad)
    return average_backward(call, windows, windows.count_of(windows.is_inside), grad)
