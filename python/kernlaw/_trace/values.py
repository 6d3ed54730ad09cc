"""Arrays of symbols: broadcasting, reductions and products, on axes that are known only by name."""

from __future__ import annotations

import enum
import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .graph import CONDITIONS, Node, Read, recording, step
from .refusal import Refusal

# For the steps that the reference keeps in no variable.
_NAMES = {"sum": "total", "mean": "average", "max": "top", "min": "bottom", "sqrt": "root", "rsqrt": "scale"}


class Precision(enum.IntEnum):
    """What `dtype` would be. Operands promote to the greatest."""

    NUMBER = 0  # A Python number
    RUN = 1
    WIDE = 2  # float32 or float64


@dataclass(frozen=True)
class Value:
    """A view of a step: each dimension is one of the node's axes, or None if its extent is 1."""

    node: Node
    dims: tuple[int | None, ...] = ()
    precision: Precision = Precision.NUMBER

    @property
    def shape(self) -> tuple[str | None, ...]:
        return tuple(None if dim is None else self.node.axes[dim] for dim in self.dims)

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def is_condition(self) -> bool:
        return self.node.op in CONDITIONS

    def viewed(self, dims: Sequence[int | None]) -> Value:
        return replace(self, dims=tuple(dims))

    def named(self, name: str) -> Value:
        recording().names[self.node] = name
        return self

    def read(self, loops: Sequence[int | None]) -> Read:
        """As an operand, given the reader's loop for each dimension."""
        pairs = [(dim, loop) for dim, loop in zip(self.dims, loops, strict=True) if dim is not None]
        return Read(self.node, tuple(loop for _, loop in sorted(pairs) if loop is not None))

    def __add__(self, other: object) -> Value:
        return arithmetic("+", self, other)

    def __sub__(self, other: object) -> Value:
        return arithmetic("-", self, other)

    def __mul__(self, other: object) -> Value:
        return arithmetic("*", self, other)

    def __truediv__(self, other: object) -> Value:
        return arithmetic("/", self, other)


def digits(number: float) -> str:
    return str(int(number)) if abs(number) < 2**24 and number == int(number) else repr(float(number))


def value(given: object) -> Value:
    """An operand, which is traced or else a constant."""
    if isinstance(given, Value):
        return given
    if hasattr(given, "ndim") and hasattr(given, "item"):
        if given.ndim > 0:
            raise Refusal("it reads an array that is none of the reference's parameters; make it one")
        given = given.item()
    if not isinstance(given, numbers.Real):
        raise Refusal(f"a {type(given).__name__} is not a tensor or a real number")
    number = float(given)
    if not (math.isinf(number) or abs(number) <= float(np.finfo(np.float32).max)):
        raise Refusal(f"{number} is not a number in the range of float32")
    return Value(step("number", digits(number)))


def constant(x: Value) -> float | None:
    return float(x.node.text) if x.node.op == "number" and not x.dims else None


def size(axis: str | None) -> Value:
    return value(1) if axis is None else Value(step("size", axis))


def places(shape: Sequence[str | None]) -> tuple[int | None, ...]:
    """Numbers the dimensions whose extent is not 1."""
    count = iter(range(len(shape)))
    return tuple(None if axis is None else next(count) for axis in shape)


def shaped(
    op: str, text: str, shape: Sequence[str | None], precision: Precision, reads: tuple[Read, ...] = ()
) -> Value:
    axes = tuple(axis for axis in shape if axis is not None)
    return Value(step(op, text, axes, reads=reads), places(shape), precision)


def common_axis(axes: Sequence[str | None]) -> str | None:
    names = sorted({axis for axis in axes if axis is not None})
    if len(names) > 1:
        raise Refusal(
            f"axis {names[0]} meets axis {names[1]}; if their extents are equal, give them one name"
        )
    return names[0] if names else None


def pointwise(op: str, *operands: Value) -> Value:
    rank = max(x.rank for x in operands)
    padded = [x.viewed((None,) * (rank - x.rank) + x.dims) for x in operands]
    shape = [common_axis(axes) for axes in zip(*(x.shape for x in padded), strict=True)]
    reads = tuple(x.read(places(shape)) for x in padded)
    result = shaped(op, "", shape, max(x.precision for x in operands), reads)
    if op in _NAMES:
        recording().names.setdefault(result.node, _NAMES[op])
    return result


def numeric(given: object) -> Value:
    x = value(given)
    return pointwise("where", x, value(1), value(0)) if x.is_condition else x


def condition(given: object) -> Value:
    x = value(given)
    if not x.is_condition:
        raise Refusal("its condition is not a comparison, such as mask > 0")
    return x


def arithmetic(op: str, *given: object) -> Value:
    if op in ("+", "-", "neg") and all(value(x).is_condition for x in given):
        raise Refusal("it does arithmetic on truth values alone; use where, & or |")
    operands = [numeric(x) for x in given]
    if op == "*" and operands[0] == operands[1]:
        return pointwise("square", operands[0])  # Unlike a product, it is known not to be negative
    if op == "+" and 1 in map(constant, operands):
        # As in the shipped gelu: where 1 is added at once, libraries fit erf to an absolute error.
        operands = [arithmetic("within", x, 0, 5e-7) if x.node.op == "erf" else x for x in operands]
    return pointwise(op, *operands)


def where(test: object, chosen: object, otherwise: object) -> Value:
    branches = numeric(chosen), numeric(otherwise)
    return pointwise("where", replace(condition(test), precision=Precision.NUMBER), *branches)


def dimension(axis: object, rank: int) -> int:
    if isinstance(axis, bool) or not isinstance(axis, numbers.Integral) or not -rank <= int(axis) < rank:
        raise Refusal(f"{axis!r} is not an axis of a tensor of rank {rank}")
    return int(axis) % rank


def dimensions(axis: object, rank: int) -> list[int]:
    if axis is None:
        return list(range(rank))
    chosen = [dimension(one, rank) for one in (axis if isinstance(axis, tuple | list) else [axis])]
    if not chosen:
        raise Refusal("its list of axes is empty")
    return chosen


def reduce(op: str, x: Value, axis: object, keepdims: bool) -> Value:
    x = numeric(x)
    gone = dimensions(axis, x.rank)
    named = [(at, name) for at, name in enumerate(x.shape) if name is not None]
    kept = {at: name for at, name in named if at not in gone}
    reduced = {at: name for at, name in named if at in gone}
    if reduced:
        loop = {at: place for place, at in enumerate([*kept, *reduced])}
        read = x.read([loop.get(at) for at in range(x.rank)])
        node = step(op, "", tuple(kept.values()), tuple(reduced.values()), (read,))
        recording().names.setdefault(node, _NAMES[op])
        x = Value(node, tuple(loop[at] if at in kept else None for at in range(x.rank)), x.precision)
    return x.viewed([dim for at, dim in enumerate(x.dims) if keepdims or at not in gone])


def contract(operands: Sequence[Value], labels: Sequence[Sequence[str]], result: Sequence[str]) -> Value:
    """The product of the operands, summed over every label that the result lacks."""
    every = list(dict.fromkeys([*result, *(label for own in labels for label in own)]))
    aligned = []
    for x, own in zip(operands, labels, strict=True):
        if len(own) != x.rank or len(set(own)) != len(own):
            raise Refusal("an operand does not have one subscript of its own for each axis")
        aligned.append(numeric(x.viewed([x.dims[own.index(one)] if one in own else None for one in every])))
    product = aligned[0]
    for x in aligned[1:]:
        product = product * x
    if len(every) == len(result):
        return product
    total = reduce("sum", product, list(range(len(result), len(every))), False)
    if len(aligned) > 1:
        recording().products.add(total.node)
    return total
