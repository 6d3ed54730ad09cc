"""Which operands an op needs the very cells of, so that no interval can stand for them."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from ...._tensors import is_quantised
from ..ops import tensors_among
from ..storages import Storages
from .moves import MOVES, is_masked_fill

BITWISE = frozenset(
    ("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not", "bitwise_left_shift", "bitwise_right_shift",
     "__lshift_", "__rshift_", "__ilshift_", "__irshift_")
)  # fmt: skip
#: In 16 bits or fewer these may wrap round.
ARITHMETIC = frozenset(("add", "sub", "rsub", "mul", "pow"))
#: These look at the value of every operand, be it a float.
LOOKUPS = frozenset(("bucketize", "searchsorted", "frexp", "bincount", "nonzero", "_unique2"))
#: For each op that has positions among its arguments, the places of those that are none.
WITH_POSITIONS = MOVES | {
    "_index_put_impl": (0, 2),
    "scatter_add": (0, 3),
    "scatter_reduce": (0, 3),
    "index_add": (0, 3),
    "put": (0, 2),
}


def rounding_by(
    name: str, args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[int, Callable[[Any], Any]] | None:
    """If the op rounds to whole numbers or to codes: its operand's place, and what it does to that one."""
    if name in ("floor", "ceil", "round", "trunc") and not kwargs.get("decimals"):
        return 0, getattr(torch, name)
    dtype = args[0].dtype if name == "copy" else kwargs.get("dtype") if name == "_to_copy" else None
    if dtype is not None and is_quantised(dtype):
        return int(name == "copy"), lambda cells: cells.to(dtype)
    return None


def needed_cells(storages: Storages, name: str, args: Sequence[Any], operands: Sequence[Any]) -> list[int]:
    """The places among the operands of those that depend on rounding. `name` has no last underscore."""
    needed = [one for one in operands if storages.is_bits_of_rounded(one)]
    integers = [one for one in operands if not one.is_floating_point() and one.dtype != torch.bool]
    may_wrap = all(one.itemsize < 4 and not one.is_floating_point() for one in operands)
    if name in LOOKUPS:
        needed = list(operands)
    elif name in BITWISE or name == "_local_scalar_dense" or (name in ARITHMETIC and may_wrap):
        needed += integers
    elif name in WITH_POSITIONS and not ("index_put" in name and is_masked_fill(args[1], args[2])):
        needed += tensors_among(one for place, one in enumerate(args) if place not in WITH_POSITIONS[name])
    return [
        place
        for place, operand in enumerate(operands)
        if any(operand is one for one in needed) and not storages.is_exact(operand)
    ]
