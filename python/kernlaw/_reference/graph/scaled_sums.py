"""Lets a kernel move a factor inside a sum, as in `(x * s).sum()` for `x.sum() * s`.

Each term then has a rounding more, so even a sum of whole numbers is no longer exact.
"""

import math
import re
from collections.abc import Sequence

from .recurrences import ADDITION
from .values import POSITION, Constant, Literal, Step, Value

#: A read that is multiplied or divided by something.
SCALED_READ = re.compile(r"\{(\d)\}(?= [*/] )|(?<= \* )\{(\d)\}")
#: Four roundings of float32, for as many factors.
SLACK = 2.0**-22


def is_power_of_two(value: Value) -> bool:
    return isinstance(value, Literal) and abs(math.frexp(value.number)[0]) == 0.5


def scaled_values(steps: Sequence[Step]) -> set[Value]:
    """Those that go into a product, after moves and additions at most."""
    scaled: set[Value] = set()
    for step in reversed(steps):
        passes_on = step.is_move or step.body in ("{0}", "-{0}") or ADDITION.fullmatch(step.body)
        is_exact = len(step.reads) == 2 and any(map(is_power_of_two, step.reads))
        if step in scaled and (passes_on or is_exact):
            scaled.update(step.reads)
        elif not is_exact:
            scaled.update(step.reads[int(left or right)] for left, right in SCALED_READ.findall(step.body))
    return scaled


def holds_numbers(value: Value) -> bool:
    return value is not POSITION and not (isinstance(value, Constant) and not value.cells.is_floating_point())


def bodies_of_scaled_sums(steps: Sequence[Step]) -> dict[Step, str]:
    scaled = scaled_values(steps)
    bodies = {}
    for step in steps:
        # The shares of a gradient are a sum too, though autograd adds them two at a time.
        terms = ["{0}"] if step.sum else ["{0}", "{1}"] if step.adds_gradients else []
        if terms and step in scaled and holds_numbers(step.reads[0]):
            bodies[step] = step.body
            for term in terms:
                bodies[step] = bodies[step].replace(term, f"within({term}, {SLACK!r}, 0)")
    return bodies
