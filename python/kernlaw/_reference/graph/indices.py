"""Chooses a statement's indices, and writes the positions at which it reads.

The passes see only through reads at bare indices. So a dimension that runs over several axes of an operand's
value is cut into one index for each.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from .values import MOST_AXES, NoRule, Shape, row_major


class Term(NamedTuple):
    """One index of a read, and how far a step of it moves among the value's cells."""

    name: str
    extent: int
    stride: int


class Layout(NamedTuple):
    #: Of the value that the statement defines.
    shape: Shape
    #: Of each dimension of the space, among that value's cells.
    strides: Shape
    #: The reduced indices, as in "k0 in 8, k1 in 4".
    reduced: str
    #: For each operand.
    terms: tuple[tuple[Term, ...], ...]


def cuts_along(extent: int, stride: int, shape: Shape) -> list[int]:
    """After how many steps a dimension crosses into each further axis of a value of that shape."""
    crossings = (unit // abs(stride) for unit in row_major(shape) if stride and unit % stride == 0)
    return [cut for cut in crossings if 1 < cut < extent and extent % cut == 0]


def factors_of(extent: int, cuts: Sequence[int]) -> list[tuple[int, int]]:
    """The extent and the step of each index, outermost first. Of two cuts that clash, the first wins."""
    taken = {1, extent}
    for cut in cuts:
        if all(cut % other == 0 or other % cut == 0 for other in taken):
            taken.add(cut)
    return [(outer // inner, inner) for outer, inner in itertools.pairwise(sorted(taken, reverse=True))]


@functools.lru_cache(maxsize=8192)
def layout_of(
    space: Shape, kept: Shape, reduced: Shape, uncut: Shape, operands: tuple[tuple[Shape, Shape], ...]
) -> Layout:
    """`kept` and `reduced` are dimensions of the space. An operand is its value's shape, and its strides."""
    kept = tuple(dim for dim in kept if any(strides[dim] for _, strides in operands))
    factors = {}
    for dim in kept + reduced:
        cuts = [cut for shape, strides in operands for cut in cuts_along(space[dim], strides[dim], shape)]
        factors[dim] = factors_of(space[dim], () if dim in uncut else cuts)
    for dim in kept:
        if sum(len(factors[each]) for each in kept) > MOST_AXES:
            factors[dim] = factors_of(space[dim], ())
    outer, inner = ([(dim, *factor) for dim in dims for factor in factors[dim]] for dims in (kept, reduced))
    if len(outer) > MOST_AXES:
        raise NoRule(f"on more than {MOST_AXES} axes")
    named = [(f"i{n}", *index) for n, index in enumerate(outer)]
    named += [(f"k{n}", *index) for n, index in enumerate(inner)]
    units = dict(zip(kept, row_major(tuple(space[dim] for dim in kept)), strict=True))
    return Layout(
        tuple(extent for _, extent, _ in outer),
        tuple(units.get(dim, 0) for dim in range(len(space))),
        ", ".join(f"{name} in {extent}" for name, _, extent, _ in named[len(outer) :]),
        tuple(
            tuple(
                Term(name, extent, strides[dim] * step) for name, dim, extent, step in named if strides[dim]
            )
            for _, strides in operands
        ),
    )


def affine_text(terms: Sequence[Term], start: int) -> str:
    def product(term: Term) -> str:
        return term.name if abs(term.stride) == 1 else f"{term.name} * {abs(term.stride)}"

    added = [product(term) for term in terms if term.stride > 0] + ([str(start)] if start else [])
    return " - ".join([" + ".join(added) or "0", *(product(term) for term in terms if term.stride < 0)])


def divided(terms: Sequence[Term], offset: int, extent: int, unit: int) -> str:
    """(flat position // unit) % extent. It names as few indices as it can, since each multiplies the work."""
    if any(term.stride < 0 for term in terms):
        return f"(({affine_text(terms, offset)}) // {unit}) % {extent}"
    offset %= unit * extent
    terms = sorted((term for term in terms if term.stride % (unit * extent)), key=lambda term: -term.stride)

    def reach(some: Sequence[Term]) -> int:
        return sum(term.stride * (term.extent - 1) for term in some)

    # The last terms are dropped if together they never carry into the others.
    for count in range(len(terms) + 1):
        grain = math.gcd(unit, *(term.stride for term in terms[:count]))
        if offset % grain + reach(terms[count:]) < grain:
            break
    kept = [term._replace(stride=term.stride // grain) for term in terms[:count]]
    text = affine_text(kept, offset // grain)
    text = text if unit == grain else f"({text}) // {unit // grain}"
    return text if offset + reach(terms) < unit * extent else f"({text}) % {extent}"


@functools.lru_cache(maxsize=8192)
def positions_in(shape: Shape, terms: tuple[Term, ...], offset: int) -> tuple[str, ...]:
    """The position along each axis of a value of that shape."""
    positions = []
    for extent, unit in zip(shape, row_major(shape), strict=True):
        start = offset // unit % extent
        steps = ((term, abs(term.stride) // unit % extent) for term in terms)
        own = [term._replace(stride=int(math.copysign(step, term.stride))) for term, step in steps if step]
        reaches = [term.stride * (term.extent - 1) for term in own]
        least, most = (start + sum(end(reach, 0) for reach in reaches) for end in (min, max))
        if least < 0 or most >= extent:
            return tuple(divided(terms, offset, *axis) for axis in zip(shape, row_major(shape), strict=True))
        positions.append(affine_text(own, start))
    return tuple(positions)


@functools.lru_cache(maxsize=4096)
def head_of(shape: Shape) -> str:
    """What follows the name on the left of a statement."""
    return f"[{', '.join(f'i{n} in {extent}' for n, extent in enumerate(shape))}]" if shape else ""


@functools.lru_cache(maxsize=4096)
def bare_indices(rank: int) -> tuple[str, ...]:
    return tuple(f"i{n}" for n in range(rank))
