"""What may stand in `args` in place of an example. This module does not import torch."""

from __future__ import annotations

import ast
import math
import numbers
import re
from dataclasses import dataclass
from typing import Any, Literal

from .._host.settings import MAX_RANK
from .._host.templates import OPERATORS

#: The name of an axis. One of an example is as in `x.0`.
AXIS_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?:\.\w+)*", re.ASCII)


@dataclass(frozen=True)
class Tensor:
    axes: tuple[str, ...]
    dtype: Any
    range: tuple[float, float] | None
    also: float | None
    requires_grad: bool


@dataclass(frozen=True)
class Structure:
    """Integers that say something about the axis `into`. `kind` is the language's word for them."""

    kind: Literal["index", "offsets", "lengths"]
    axes: tuple[str, ...]
    into: str
    dtype: Any
    also: int | None = None
    is_distinct: bool = False
    least: int = 0


@dataclass(frozen=True)
class Scalar:
    low: float
    high: float


@dataclass(frozen=True)
class OneOf:
    values: tuple[Any, ...]


@dataclass(frozen=True)
class Size:
    expression: str


DESCRIPTIONS = (Tensor, Structure, Scalar, OneOf, Size)


def checked_extent(given: str | int, what: str = "an axis") -> str:
    text = str(given).strip()
    try:
        nodes = list(ast.walk(ast.parse(AXIS_NAME.sub("n", text), mode="eval").body))
    except (SyntaxError, ValueError):
        nodes = []
    is_sound = all(
        isinstance(node, (ast.BinOp, ast.Name, ast.Load, *OPERATORS))
        or (isinstance(node, ast.Constant) and type(node.value) is int and node.value > 0)
        for node in nodes
    )
    if not nodes or not is_sound or not isinstance(given, (str, int)) or isinstance(given, bool):
        raise TypeError(
            f"{what} is a name, a positive number, or an expression of those with + - * //; got {given!r}"
        )
    return text


def checked_axes(axes: str) -> tuple[str, ...]:
    if not isinstance(axes, str):
        raise TypeError(f"axes are given as a string, as in 'batch heads*2 128'; got {axes!r}")
    found = tuple(map(checked_extent, re.sub(r"\s*([-+*/])\s*", r"\1", axes).split()))
    if len(found) > MAX_RANK:
        raise TypeError(f"a tensor has at most {MAX_RANK} axes, and {axes!r} has {len(found)}")
    return found


def checked_range(ends: Any) -> tuple[float, float]:
    is_pair = isinstance(ends, (tuple, list)) and len(ends) == 2
    if not is_pair or not all(isinstance(end, numbers.Real) for end in ends) or not ends[0] <= ends[1]:
        raise TypeError(f"a range is (low, high), with low <= high; got {ends!r}")
    if ends[0] == math.inf or ends[1] == -math.inf:
        raise TypeError(f"the range {ends!r} has no finite number")
    return float(ends[0]), float(ends[1])


def tensor(
    axes: str,
    dtype: Any = None,
    range: tuple[float, float] | None = None,
    also: float | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor with these axes, as in "batch kv*group 128". `also` is a value that some cells have.

    Without a `dtype` it has that of `check`, or else float32.
    """
    if also is not None and not isinstance(also, numbers.Real):
        raise TypeError(f"also takes one number, such as -inf; got {also!r}")
    ends = None if range is None else checked_range(range)
    return Tensor(checked_axes(axes), dtype, ends, None if also is None else float(also), bool(requires_grad))


def indices(
    axes: str, into: str | int, dtype: Any = "int64", also: int | None = None, distinct: bool = False
) -> Structure:
    """Positions along the axis `into`, or the value `also`. If `distinct`, no position comes twice."""
    if also is not None and (not isinstance(also, numbers.Integral) or abs(int(also)) > 2**24):
        raise TypeError(f"also takes a whole number up to 2^24, such as -100; got {also!r}")
    also = None if also is None else int(also)
    return Structure("index", checked_axes(axes), checked_extent(into, "into"), dtype, also, bool(distinct))


def offsets(count: str | int, total: str | int, dtype: Any = "int32") -> Structure:
    """`count` + 1 positions that never fall, from 0 to `total`, as cu_seqlens is."""
    return Structure(
        "offsets", (f"{checked_extent(count)}+1".replace(" ", ""),), checked_extent(total), dtype
    )


def lengths(axes: str, at_most: str | int, at_least: int = 0, dtype: Any = "int32") -> Structure:
    """Lengths from `at_least` to `at_most`, which is an extent such as "16*pages"."""
    if not isinstance(at_least, numbers.Integral) or not 0 <= at_least <= 2**24:
        raise TypeError(f"at_least takes a whole number from 0 to 2^24; got {at_least!r}")
    return Structure("lengths", checked_axes(axes), checked_extent(at_most), dtype, least=int(at_least))


def scalar(low: float, high: float) -> Scalar:
    """A float from that range."""
    return Scalar(*checked_range((low, high)))


def one_of(*values: Any) -> OneOf:
    """One of these Python values."""
    if not values:
        raise TypeError("one_of needs at least one value")
    return OneOf(values)


def size(expression: str) -> Size:
    """An extent as an int, as in size("heads*d")."""
    return Size(checked_extent(expression))
