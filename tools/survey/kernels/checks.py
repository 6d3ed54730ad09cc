"""What the survey checks of one kernel, and the limits that keep Triton's interpreter quick."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import kernlaw

#: The interpreter takes milliseconds for each program and each step of a loop. So an axis of one of these
#: names stays short, though it still crosses a tile's edge.
AXES = {
    "rows": "1..9",
    "batch": "1..2",
    "heads": "1..3",
    "time": "1..70",
    "steps": "1..12",
    "d": "1..40",
    "e": "1..40",
}
DEFAULTS = {"backward": True, "allow": "gpu", "cases": 48, "max_cells": 2**14}


class Check:
    """`options` describe the kernel's arguments. `loosened` has what a user would add after each failure."""

    def __init__(
        self,
        reference: Any,
        kernel: Any,
        *args: Any,
        loosened: Sequence[Mapping[str, Any]] = (),
        **options: Any,
    ) -> None:
        self.reference, self.kernel, self.loosened = reference, kernel, loosened
        named = {axis for one in args for axis in getattr(one, "axes", ())}
        axes = {name: extents for name, extents in AXES.items() if name in named}
        self.options = DEFAULTS | options | {"args": args, "axes": axes | options.get("axes", {})}

    def run(self, rounds_before: int) -> kernlaw.Report:
        options: dict[str, Any] = dict(self.options)
        for change in self.loosened[:rounds_before]:
            options |= change
        return kernlaw.check(self.reference, self.kernel, **options)


Maker = Callable[[], Check]
#: By name, in the order of their definitions.
KERNELS: dict[str, Maker] = {}


def surveyed(maker: Maker) -> Maker:
    KERNELS[maker.__name__] = maker
    return maker


def lines_in(maker: Maker) -> int:
    """Without the decorator, the heading, comments and blank lines."""
    return sum(line.strip()[:1] not in ("", "#") for line in inspect.getsourcelines(maker)[0][2:])
