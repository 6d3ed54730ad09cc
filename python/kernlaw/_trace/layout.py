"""Calls that only move axes, or add and drop those of extent 1."""

import numbers

from .graph import recording
from .refusal import Refusal
from .values import Value, dimension, dimensions


def _listed(given: tuple[object, ...]) -> list[object]:
    return list(given[0]) if len(given) == 1 and isinstance(given[0], tuple | list) else list(given)


def permute(x: Value, *order: object, dims: object = None) -> Value:
    chosen = dimensions(_listed(order) if order else dims, x.rank)
    if sorted(chosen) != list(range(x.rank)):
        raise Refusal("it does not name each axis once")
    return x.viewed([x.dims[at] for at in chosen])


def reverse(x: Value) -> Value:
    return x.viewed(x.dims[::-1])


def swap(x: Value, dim0: object = -2, dim1: object = -1) -> Value:
    dims = list(x.dims)
    first, second = dimension(dim0, x.rank), dimension(dim1, x.rank)
    dims[first], dims[second] = dims[second], dims[first]
    return x.viewed(dims)


def transpose(x: Value, *order: object, axes: object = None, **pair: object) -> Value:
    if recording().is_torch:
        return swap(x, *order, **pair)
    return permute(x, *order, dims=axes) if order or axes is not None else reverse(x)


def move(x: Value, source: object, destination: object) -> Value:
    dims = list(x.dims)
    dims.insert(dimension(destination, x.rank), dims.pop(dimension(source, x.rank)))
    return x.viewed(dims)


def unsqueeze(x: Value, axis: object) -> Value:
    rank = x.rank + (len(axis) if isinstance(axis, tuple | list) else 1)
    dims = list(x.dims)
    for at in sorted(dimensions(axis, rank)):
        dims.insert(at, None)
    return x.viewed(dims)


def squeeze(x: Value, axis: object = None) -> Value:
    gone = dimensions(axis, x.rank)
    for at in gone:
        if x.shape[at] is not None:
            raise Refusal(f"what it does depends on whether {x.shape[at]} is 1; name only axes of extent 1")
    return x.viewed([dim for at, dim in enumerate(x.dims) if at not in gone])


def reshape(x: Value, *shape: object) -> Value:
    left = [dim for dim in x.dims if dim is not None]
    refusal = Refusal("it splits, joins or fixes axes; only axes of extent 1 can be added or dropped")
    dims: list[int | None] = []
    for extent in _listed(shape):
        name = extent.node.text if isinstance(extent, Value) and extent.node.op == "size" else None
        if extent == 1:
            dims.append(None)
        elif left and (extent == -1 or name == x.node.axes[left[0]]):
            dims.append(left.pop(0))
        else:
            raise refusal
    if left:
        raise refusal
    return x.viewed(dims)


def index(x: Value, key: object) -> Value:
    parts = list(key) if isinstance(key, tuple) else [key]
    rest = x.rank - sum(part is not None and part is not Ellipsis for part in parts)
    if rest < 0:
        raise Refusal(f"there are too many indices for a tensor of rank {x.rank}")
    left = list(x.dims)
    dims: list[int | None] = []
    for part in parts:
        if part is None:
            dims.append(None)
        elif part is Ellipsis:
            dims += [left.pop(0) for _ in range(rest)]
        elif isinstance(part, slice) and all(end is None for end in (part.start, part.stop, part.step)):
            dims.append(left.pop(0))
        elif isinstance(part, numbers.Integral) and int(part) in (0, -1) and left[0] is None:
            left.pop(0)
        else:
            raise Refusal("it picks some cells; only :, ... and None are followed")
    return x.viewed(dims + left)
