"""Lets a kernel regroup a loop such as `state = gate * state + x`, as a parallel scan does.

The loop is one sum. In any grouping, each of its n terms meets at most n additions and n multiplications, so
the answer is the exact one for terms that are each off by 2n roundings of float32.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from .values import Step, Value

PRODUCT = r"-?\{\d\}(?: \* \{\d\})*"
SCALING = re.compile(PRODUCT)
ADDITION = re.compile(f"({PRODUCT}) ([+-]) ({PRODUCT})")
#: A shorter chain of additions on one line is more likely an expression than a loop.
FEWEST_ADDITIONS = 3


class Chain(NamedTuple):
    """Additions on one line, each of which gets the one before, moved or scaled at most."""

    length: int
    last: Step


def regrouped_bodies(steps: Sequence[Step]) -> dict[Step, str]:
    """A body for each addition of a recurrence, in which the new term has that error."""
    chains: dict[Value, dict[str, Chain]] = {}
    earlier: dict[Step, tuple[int, Step]] = {}
    for step in steps:
        is_addition = ADDITION.fullmatch(step.body)
        if not (is_addition or step.is_move or SCALING.fullmatch(step.body)):
            continue
        longest: dict[str, Chain] = {}
        for place, read in enumerate(step.reads):
            for line, chain in chains.get(read, {}).items():
                if line not in longest or chain.length > longest[line].length:
                    longest[line] = chain
                    if is_addition and line == step.line:
                        earlier[step] = place, chain.last
        if is_addition:
            longest[step.line] = Chain(longest[step.line].length + 1 if step in earlier else 1, step)
        chains[step] = longest

    bodies: dict[Step, str] = {}
    lengths: dict[Step, int] = {}
    for step in reversed(steps):
        if not (addition := ADDITION.fullmatch(step.body)):
            continue
        length = max(lengths.get(step, 0), chains[step][step.line].length)
        carried = "no operand"
        if step in earlier:
            place, before = earlier[step]
            carried, lengths[before] = f"{{{place}}}", max(length, lengths.get(before, 0))
        if length >= FEWEST_ADDITIONS:
            left, right = (
                term if carried in term else f"within({term}, {2 * length * 2.0**-24!r}, 0)"
                for term in addition.group(1, 3)
            )
            bodies[step] = f"{left} {addition[2]} {right}"
    return bodies
