"""The rows of the kernel table."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Shape = tuple[int, ...]
POWERS = (16, 20, 24)
HALF_TYPES = ("bfloat16", "float16")


@dataclass
class Row:
    label: str
    operation: str
    # The inputs, and then what is written.
    shapes: list[Shape]
    numbers: tuple[int, ...] = ()
    kind: Literal["streaming", "chained", "other"] = "streaming"
    # The cells that have to cross the memory bus, if that is not each operand once.
    traffic: int = 0

    def bytes_moved(self) -> int:
        return 4 * (self.traffic or sum(map(math.prod, self.shapes)))

    def request(self) -> str:
        lists = (" ".join(map(str, (len(items), *items))) for items in (self.numbers, *self.shapes))
        return f"{self.operation} {len(self.shapes)} {' '.join(lists)}"


def slices(side: int) -> Iterator[Row]:
    for dim, axis in enumerate(("first", "last")):
        for step in (1, 2):
            length = len(range(1, side - 1, step))
            whole, part = (side, side), ((length, side), (side, length))[dim]
            numbers, label = (dim, 1, side - 1, step), f"{axis} axis, step {step}"
            # A step along the last axis still reads every cache line.
            traffic = (length + (side if dim else length)) * side
            yield Row(f"slice {label}", "slice", [whole, part], numbers, traffic=traffic)
            yield Row(f"slice_backward {label}", "slice_backward", [part, whole], numbers)


def products(power: int) -> Iterator[Row]:
    side = 1 << power // 2
    edge = min(side, 512)
    forms = {
        "square": ((side // edge) ** 2, edge, edge, edge),
        "skinny": (1, side, side, 8),
        "many-small": (side * side // 256, 16, 16, 16),
    }
    for form, (batch, n, k, m) in forms.items():
        x, y, z = (batch, n, k), (batch, k, m), (batch, n, m)
        for operation, shapes in ("bmm", [x, y, z]), ("bmm_dx", [z, y, x]), ("bmm_dy", [x, z, y]):
            yield Row(f"{operation} {form}", operation, [*shapes], kind="other")


def rows_of(power: int) -> Iterator[Row]:
    """The rows whose largest operand has 2^power cells."""
    side, edge = 1 << power // 2, 1 << power // 4
    square, line, half = (side, side), (side,), (side, side // 2)
    yield Row("sgd_update", "sgd_update", [square, square], traffic=3 << power)
    yield from slices(side)
    for operation in "add", "div":
        yield Row(f"{operation} same shape", operation, [square, square, square])
        yield Row(f"{operation} broadcast", operation, [square, line, square])
    yield Row(
        "mul_backward broadcast", "mul_backward", [square, square, line, square, line], traffic=4 << power
    )
    yield Row("sum_axis first", "sum_axis", [square, line], (0,))
    yield Row("sum_axis middle", "sum_axis", [(16, side // 4, side // 4), (16, side // 4)], (1,))
    yield Row("transpose", "transpose", [square, square], kind="other")
    yield Row("permute 0 2 3 1", "permute", [(edge,) * 4] * 2, (0, 2, 3, 1), "other")
    yield Row("cat last axis", "cat", [half, half, square], (1,))
    yield from products(power)
    yield Row("sum_axis last", "sum_axis", [square, line], (1,), "chained")
    yield Row("conv_bias_backward", "conv_bias_backward", [(edge,) * 4, (edge,)], (256,), "chained")
    yield Row("sum_all", "sum_all", [square, ()], kind="chained")
