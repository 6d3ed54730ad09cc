"""Finds which extents are tied and which are free, by calling the reference on small tensors.

The engine discards a case on which the reference raises, so these rules need only make most cases valid.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

Extents = dict[str, int]
SMALL = (3, 5, 7, 4, 6, 9, 10, 11, 12, 13, 14, 15)
#: How many sets of equal extents are tried before the rest stay tied, and how many probes there are in all.
MOST_SUBSETS = 64
MOST_PROBES = 2000


@dataclass(eq=False)
class Axis:
    """Extents that change together. At n, each variable is factor * n + offset."""

    terms: dict[str, tuple[int, int]]
    #: Its n in the examples, and in the small call that probes start from.
    first: int
    now: int
    step: int = 1
    least: int = 1
    most: int | None = None
    #: The only values that it takes, if they follow no rule of ours.
    listed: list[int] = field(default_factory=list)
    multiple_of: Axis | None = None
    at_most: Axis | None = None

    def at(self, n: int) -> Extents:
        return {name: factor * n + offset for name, (factor, offset) in self.terms.items()}


def tied(names: Sequence[str], first: int, now: int) -> Axis:
    return Axis(dict.fromkeys(names, (1, 0)), first, now)


def divisors(n: int) -> list[int]:
    low = [d for d in range(1, math.isqrt(n) + 1) if n % d == 0]
    return sorted({*low, *(n // d for d in low)})


def extents_with(axes: Sequence[Axis], moves: Mapping[Axis, int]) -> Extents:
    """The variables that change. An axis that a move would leave out of its relation goes along."""
    values = dict(moves)
    for axis in axes:
        own = values.get(axis, axis.now)
        if (part := axis.multiple_of) and part in moves and axis not in moves:
            values[axis] = axis.now // part.now * moves[part]
        if (bound := axis.at_most) and own > values.get(bound, bound.now):
            if bound not in moves:
                values[bound] = -(-own // bound.now) * bound.now
            elif axis not in moves:
                values[axis] = moves[bound]
    return {name: extent for axis, n in values.items() for name, extent in axis.at(n).items()}


class Prober:
    def __init__(self, accepts: Callable[[Extents], bool], start: Extents, far: int) -> None:
        """`accepts` is true of `start`. A greatest extent is looked for up to `far`."""
        self.accepts = accepts
        self.now = dict(start)
        self.far = far
        self.axes: list[Axis] = []
        self.answers = {tuple(start.values()): True}

    def takes(self, moves: Mapping[Axis, int]) -> bool:
        extents = self.now | extents_with(self.axes, moves)
        key = tuple(extents.values())
        if key not in self.answers:
            self.answers[key] = len(self.answers) < MOST_PROBES and min(key) >= 1 and self.accepts(extents)
        return self.answers[key]

    def move(self, moves: Mapping[Axis, int]) -> bool:
        if not self.takes(moves):
            return False
        self.now |= extents_with(self.axes, moves)
        for axis in {*self.axes, *moves}:
            name, (factor, offset) = next(iter(axis.terms.items()))
            axis.now = (self.now[name] - offset) // factor
        return True

    def unused(self) -> list[int]:
        return [n for n in SMALL if n not in self.now.values()] or [SMALL[0]]

    def shrink(self, axis: Axis) -> None:
        small = self.unused()[0]
        multiples = sorted({d * k for d in divisors(axis.now) for k in (2, 3)} - {2, 3})
        for n in dict.fromkeys([small, *[n for n in multiples if n > small][:32]]):
            if n >= axis.now or self.move({axis: n}):
                return

    def other_value(self, axis: Axis) -> int | None:
        """One that it takes besides the present, if it is free at all."""
        n = axis.now
        tries = [
            self.unused()[0],
            *([n // 2] if n % 2 == 0 else [n - 1]),
            2 * n,
            *([axis.first] * (axis.first != n)),
        ]
        return next((other for other in tries if other > 1 and self.takes({axis: other})), None)

    def subsets(self, names: Sequence[str], largest: int) -> Iterator[tuple[str, ...]]:
        """Single ones, then those that are the same axis of their tensors, and then all by size."""
        by_place: dict[str, tuple[str, ...]] = {}
        for name in names:
            place = name.rpartition("_")[2]
            by_place[place] = (*by_place.get(place, ()), name)
        likely = [*((name,) for name in names), *by_place.values()]
        others = (one for count in range(2, largest + 1) for one in itertools.combinations(names, count))
        proper = (one for one in itertools.chain(likely, others) if len(one) < len(names))
        return itertools.islice(proper, len(names) + MOST_SUBSETS)

    def parted(self, axis: Axis, part: Sequence[str]) -> tuple[Axis, Axis]:
        rest = [name for name in axis.terms if name not in part]
        return tied(part, axis.first, axis.now), tied(rest, axis.first, axis.now)

    def split(self, axis: Axis, other: int) -> list[Axis]:
        """Each part must be able to change without the other, so that `a <= b` leaves the two tied."""
        for names in self.subsets(list(axis.terms), len(axis.terms) // 2):
            part, rest = self.parted(axis, names)
            if self.takes({part: other}) and self.takes({rest: other}):
                return self.split(part, other) + self.split(rest, other)
        return [axis]

    def free_parts(self, axis: Axis) -> Axis | None:
        """Adds those of these equal extents that can change to the axes, and gives the others."""
        if self.other_value(axis):
            self.shrink(axis)
            other = self.other_value(axis)
            self.axes += self.split(axis, other) if other else [axis]
            return None
        for names in self.subsets(list(axis.terms), len(axis.terms) - 1):
            part, rest = self.parted(axis, names)
            if self.other_value(part):
                self.free_parts(part)
                return self.free_parts(rest)
        return axis

    def join(self, stuck: list[Axis]) -> list[Axis]:
        """Extents that cannot change alone may keep a ratio, or a difference. Gives those that do not."""
        groups = [group for count in (2, 3) for group in itertools.combinations(stuck, count)]
        for group in groups[:MOST_SUBSETS]:
            unit, least = math.gcd(*(one.now for one in group)), min(one.now for one in group)
            sites = [(name, one.now) for one in group for name in one.terms]
            in_ratio = Axis({name: (n // unit, 0) for name, n in sites}, unit, unit)
            apart = Axis({name: (1, n - least) for name, n in sites}, least, least)
            for axis in (in_ratio, apart) if all(one in stuck for one in group) else ():
                if self.other_value(axis):
                    self.axes.append(axis)
                    stuck = [one for one in stuck if one not in group]
                    break
        return stuck

    def divides_another(self, axis: Axis) -> bool:
        """As the heads of the keys divide those of the queries."""
        multiples = [one for one in self.axes if one.first % axis.first == 0]
        return any(self.takes({axis: 3, one: 6}) and self.takes({axis: 5, one: 15}) for one in multiples)

    def relate(self, axis: Axis) -> None:
        """Looks for another axis that this one must be a multiple of, or must not pass."""
        if all(self.takes({axis: axis.now + more}) for more in (1, 2, 16)):
            return
        others = [one for one in self.axes if one is not axis and not one.multiple_of and not one.at_most]
        if any(axis is one.multiple_of for one in self.axes):
            return
        for other in others:
            takes = [
                self.takes({axis: n, other: m}) for n, m in ((6, 3), (15, 5)) if axis.first % other.first == 0
            ]
            if (
                takes == [True, True]
                and not self.takes({axis: 15, other: 6})
                and not self.takes({axis: 6, other: 5})
            ):
                self.move({axis: 6, other: 3})
                axis.multiple_of = other
                return
        for other in others:
            large = 2 * math.lcm(axis.now, other.now)
            is_bound = axis.first <= other.first and axis.now <= other.now and not self.takes({axis: large})
            if is_bound and self.takes({axis: large, other: large}) and self.takes({other: large}):
                axis.at_most = other
                return

    def find_step(self, axis: Axis) -> bool:
        """Several values in a row must pass, since one may do so only by broadcasting."""
        for step in divisors(axis.first):
            start = max(-(-axis.now // step) * step, 2)
            if all(self.takes({axis: start + step * k}) for k in range(4)):
                axis.step = step
                return self.move({axis: start})
        for step in divisors(axis.first):
            if axis.first > 2 * step and all(self.takes({axis: axis.first - step * k}) for k in range(3)):
                axis.step = step
                return axis.now % step == 0 or self.move({axis: axis.first})
        return False

    def edge(self, axis: Axis, good: int, bad: int) -> int:
        """The last value that it takes on the way from one to the other."""
        if self.takes({axis: bad}):
            return bad
        while abs(bad - good) > axis.step:
            middle = (good + bad) // (2 * axis.step) * axis.step
            good, bad = (middle, bad) if self.takes({axis: middle}) else (good, middle)
        return good

    def find_range(self, axis: Axis) -> None:
        if not self.find_step(axis):
            near = {axis.now, *(axis.first * 2**k // 16 for k in range(7))}
            axis.listed = sorted({axis.first, *(n for n in near if n > 1 and self.takes({axis: n}))})
            return
        axis.least = min(self.edge(axis, axis.now, axis.step), axis.first)
        far = self.far // axis.step * axis.step
        if far > axis.now and (most := self.edge(axis, axis.now, far)) < far:
            axis.most = max(most, axis.first)

    def spread(self) -> None:
        """Gives the axes distinct extents where it can, so that a shape shows which axis it follows."""
        for place, axis in enumerate(self.axes):
            taken = {one.now for one in self.axes[:place]}
            if axis.now in taken or axis.now == 1:
                step = axis.multiple_of.now if axis.multiple_of else axis.step
                others = [
                    n
                    for n in range(axis.now + step, axis.now + 12 * step, step)
                    if n not in self.now.values()
                ]
                any(self.move({axis: n}) for n in others[:2])

    def find_axes(
        self, named: Sequence[str], tieable: Sequence[str], ones: Sequence[Sequence[str]]
    ) -> list[Axis]:
        """Each of `named` is an axis if it can change alone. Equal extents among `tieable` may be one axis.

        Extents of 1 may broadcast, so they change only as one of the sets in `ones`.
        """
        start = dict(self.now)
        alone = [tied([name], start[name], start[name]) for name in named]
        self.axes += [axis for axis in alone if self.other_value(axis)]
        free = {name for axis in self.axes for name in axis.terms}
        rest = [name for name in tieable if name not in free and start[name] > 1]
        classes = [
            tied([name for name in rest if start[name] == n], n, n)
            for n in sorted({start[name] for name in rest})
        ]
        large = [axis for axis in classes if axis.now > max(SMALL)]
        self.move(dict(zip(large, sorted(self.unused()[: len(large)]), strict=False)))
        stuck = [left for axis in reversed(classes) if (left := self.free_parts(axis))]
        self.axes += [axis for axis in self.join(stuck) if self.divides_another(axis)]
        for names in ones:
            if names and all(self.takes({tied(names, 1, 1): n}) for n in self.unused()[:2]):
                self.axes.append(tied(names, 1, 1))
                break
        for axis in self.axes:
            self.shrink(axis)
        for axis in self.axes:
            self.relate(axis)
        for axis in self.axes:
            if not axis.multiple_of:
                self.find_range(axis)
        self.axes = [axis for axis in self.axes if len(axis.listed) != 1]
        for axis in self.axes:
            axis.at_most = axis.at_most if axis.at_most in self.axes else None
            axis.multiple_of = axis.multiple_of if axis.multiple_of in self.axes else None
        self.spread()
        return sorted(self.axes, key=lambda axis: min(map(list(start).index, axis.terms)))
