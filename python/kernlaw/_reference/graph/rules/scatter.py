"""Ops that add cells at positions. Each is the gradient of a gather, which says where every term lands."""

from typing import Any

import torch

from ..addresses import numbered
from ..call import Call, rule
from ..choices import EXTREME_NODES
from ..values import MOST_POSITIONS, ZERO, NoRule, Ref, constant, position_among
from .kinks import weighted

aten = torch.ops.aten


def added_at(call: Call, start: Any, destinations: Any, terms: Any) -> Any:
    """Adds each term to the result's cell at its row-major destination, or nowhere if that is negative."""
    size, shape = call.out.numel(), tuple(call.out.shape)
    start = call.read(start).expand(shape) if not isinstance(start, torch.Tensor) else start
    if not destinations.numel():
        return call.read(start)
    if 2 * destinations.numel() > size:
        return scatter_sum(call, call.shaped(start, (size,)), destinations.clone(), terms)
    # Only the cells that get a term get a step, so that a loop of these takes linear memory.
    reached, places = destinations.unique(return_inverse=True)
    if reached[0] < 0:
        reached, places = reached[1:], places - 1
    addresses = call.addresses(start).reshape(-1).clone()
    if len(reached):
        sums = scatter_sum(call, call.at(addresses[reached]), places, terms)
        addresses[reached] = call.addresses(call.steps.stored(sums, call.out.dtype)).reshape(-1)
    return addresses


def scatter_sum(call: Call, start: Ref, destinations: Any, terms: Any) -> Ref:
    if start.shape[0] > MOST_POSITIONS:
        raise NoRule("on more than 2^24 cells")
    rank = destinations.ndim
    cells = call.read(terms).expand(tuple(destinations.shape)).unsqueeze(rank)
    return call.steps.define(
        "sum(@ where({0} == {1}, {2}, 0))" + ("" if start.value is ZERO else " + {3}"),
        [constant(destinations).unsqueeze(rank), position_among(start.shape, [0]), cells, start],
        tuple(range(rank)),
        uncut=(rank,),
    )


def sparse_sum(call: Call, a: Any, b: Any) -> Any:
    """The addresses of a + b if either is mostly zeros, as the gradient of a slice is, or else None."""
    out, storages = call.out, call.storages
    if not all(isinstance(x, torch.Tensor) and x.shape == out.shape and x.dtype == out.dtype for x in (a, b)):
        return None
    mapped = (storages.addresses_of(x) for x in (a, b) if storages.is_mapped(x))
    if not any(2 * int(addresses.count_nonzero()) <= out.numel() for addresses in mapped):
        return None
    first, second = call.addresses(a), call.addresses(b)
    addresses, both = first + second, first.logical_and(second)
    if both.any():
        sums = call.steps.define("{0} + {1}", [call.at(first[both]), call.at(second[both])])
        addresses[both] = call.addresses(call.steps.stored(sums, out.dtype))
    return addresses


def index_put_adding(call: Call, x: Any, indices: Any, values: Any) -> Any:
    places = [None if index is None else call.positions(index) for index in indices]
    destinations = aten.index(numbered(x.shape), places)
    terms = (
        values.reshape(values.shape[values.ndim - destinations.ndim :])
        if values.ndim > destinations.ndim
        else values
    )
    return added_at(call, x, destinations, terms)


@rule("scatter_add")
def scatter_adding(call: Call, x: Any, dim: int, index: Any, source: Any) -> Any:
    destinations = numbered(x.shape).gather(dim, call.positions(index))
    if isinstance(source, torch.Tensor) and index.numel():
        source = (
            source[tuple(map(slice, index.shape))] if source.ndim == index.ndim else source.reshape(-1)[0]
        )
    return added_at(call, x, destinations, source)


@rule("scatter_reduce")
def scatter_reduce(
    call: Call, x: Any, dim: int, index: Any, source: Any, reduce: str, include_self: bool = True
) -> Any:
    if reduce != "sum":
        raise NoRule(f"with reduce={reduce!r}")
    start = x if include_self else call.at(call.addresses(x).scatter(dim, call.positions(index), 0))
    return scatter_adding(call, start, dim, index, source)


@rule("index_add")
def index_add(call: Call, x: Any, dim: int, index: Any, source: Any, alpha: Any = 1) -> Any:
    destinations = numbered(x.shape).index_select(dim, call.positions(index)).reshape(source.shape)
    return added_at(call, x, destinations, source if alpha == 1 else call.step("{0} * {1}", source, alpha))


@rule("put")
def put(call: Call, x: Any, index: Any, source: Any, accumulate: bool = False) -> Any:
    places = call.positions(index)
    if not accumulate:
        return call.addresses(x).contiguous().put(places, call.addresses(source))
    return added_at(call, x, numbered(x.shape).take(places).reshape(source.shape), source)


@rule("embedding_dense_backward")
def embedding_backward(
    call: Call, grad: Any, indices: Any, count: int, padding: int, by_frequency: bool
) -> Any:
    ids, width = call.positions(indices).long(), grad.shape[-1]
    destinations = (ids.unsqueeze(-1) * width + numbered((width,))).masked_fill(
        (ids == padding).unsqueeze(-1), -1
    )
    if by_frequency:
        grad = call.step("{0} / {1}", grad, constant(ids.reshape(-1).bincount()[ids].unsqueeze(-1).float()))
    return added_at(call, 0, destinations, grad)


@rule(" ".join(f"{kind}_pad{rank}d_backward" for kind in ("reflection", "replication") for rank in (1, 2, 3)))
def pad_backward(call: Call, grad: Any, x: Any, padding: Any) -> Any:
    pad = getattr(aten, call.op.overloadpacket.__name__.removesuffix("_backward"))
    return added_at(call, 0, pad(numbered(x.shape), padding), grad)


@rule(
    " ".join(
        f"{kind}{n}d_backward" for kind in ("upsample_nearest", "_upsample_nearest_exact") for n in (1, 2, 3)
    )
)
def upsample_nearest_backward(call: Call, grad: Any, size: Any, shape: Any, *scales: Any) -> Any:
    upsample = getattr(aten, call.op.overloadpacket.__name__.removesuffix("_backward")).default
    return added_at(call, 0, upsample(numbered(tuple(shape)).double(), size, *scales).long(), grad)


@rule("unfold_backward")
def unfold_backward(call: Call, grad: Any, shape: Any, dim: int, size: int, step: int) -> Any:
    return added_at(call, 0, numbered(tuple(shape)).unfold(dim, size, step).contiguous(), grad)


@rule("col2im")
def col2im(call: Call, columns: Any, size: Any, *window: Any) -> Any:
    # Counted from 1, since the padding is 0.
    return added_at(call, 0, aten.im2col(numbered(call.out.shape, 1).double(), *window).long() - 1, columns)


def scatter_at_selection(call: Call, x: Any, dim: int, index: Any, grad: Any) -> Ref | None:
    """The gradient of a maximum along a dimension, if that is what this scatter is."""
    selection = call.choices.selection_in(index) if call.node in EXTREME_NODES else None
    if selection is None or call.read(x).value is not ZERO:
        return None
    dims = (selection.dim,) if x.ndim else ()
    return weighted(call, selection.among, dims, index, selection.is_largest, grad)
