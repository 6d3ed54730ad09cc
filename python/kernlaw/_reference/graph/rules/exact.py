"""Which ops need no rule, because their real results are right as they stand."""

from collections.abc import Sequence
from typing import Any

import torch

from ...._tensors import holds_floats
from ..call import Call
from ..choices import EXTREME_NODES
from ..ops import Op
from ..values import NoRule, Origin
from .kinks import COMPARISONS, LOGIC
from .moves import MOVED

SHAPE_QUERIES = frozenset(("is_same_size", "sym_size", "sym_stride", "sym_numel", "size", "stride", "numel"))
#: A result of these is exact if float64 gives the same.
ARITHMETIC = frozenset(
    ("add", "sub", "rsub", "mul", "div", "sum", "cumsum", "remainder", "fmod", "floor_divide", "where")
)
#: Their rule says whether the result is exact.
CONVERSIONS = frozenset(("_to_copy", "convert_element_type"))
#: These hand on the loose form of a mask.
MASK_OPS = frozenset((*COMPARISONS, *LOGIC, "_to_copy", "clone", "copy", "sum", "mul"))


def has_loose_form(call: Call, name: str, operands: Sequence[Any]) -> bool:
    if name not in MASK_OPS:
        return False
    varying = [one for one in operands if call.storages.origin_if_constant(one) is None]
    if name in COMPARISONS and call.has_kinks(*varying):
        return True
    return any(call.storages.strictly_read(operand).value.loose for operand in varying)


def is_same_in_float64(call: Call, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    def widened(value: Any) -> Any:
        return value.double() if isinstance(value, torch.Tensor) and value.dtype != torch.bool else value

    options = kwargs | {"dtype": torch.float64} if "dtype" in kwargs else kwargs
    return bool(torch.equal(call.op(*map(widened, args), **options).double(), call.out.double()))


def is_bit_trick(call: Call, operands: Sequence[Any]) -> bool:
    """A number is added to floats that were made of bits, as to round them. That rounding is the point."""
    storages = call.storages
    tensors = [one for one in operands if one.numel() > 1] or operands[:1]
    return (
        len(tensors) == 1
        and storages.is_made_of_bits(tensors[0])
        and all(storages.origin_if_constant(one) is not None for one in operands)
    )


def origin_if_known(
    call: Call,
    facts: Op,
    operands: Sequence[Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    has_run: bool = True,
) -> Origin | None:
    storages, name = call.storages, facts.name.removesuffix("_")
    if (facts.rule and facts.rule.always) or (name == "scatter" and call.node in EXTREME_NODES):
        return None
    if not any(one is not None and (holds_floats(one.dtype) or one.is_complex()) for one in call.results):
        if name in CONVERSIONS:
            return None
        is_known = all(map(storages.is_exact, operands)) and not has_loose_form(call, name, operands)
        return Origin.NUMBERS if is_known else None
    if name in ("add", "sub") and is_bit_trick(call, operands):
        return Origin.NUMBERS
    is_arithmetic = has_run and name in ARITHMETIC
    if not is_arithmetic and name not in MOVED:
        return None
    greatest = Origin.NUMBERS
    for operand in operands:
        origin = storages.origin_if_constant(operand)
        if origin is None or (is_arithmetic and origin != Origin.NUMBERS):
            return None
        greatest = max(greatest, origin)
    if is_arithmetic:
        return greatest if is_same_in_float64(call, args, kwargs) else None
    # A move may also write a number, which the tensor's type may not hold.
    numbers = [call.read(one).value for one in (*args, *kwargs.values()) if isinstance(one, float)]
    is_wide = call.out.element_size() > 2
    return (
        greatest if all(one.is_exact and (is_wide or call.out.dtype in one.fits) for one in numbers) else None
    )


def settle_masks(call: Call, facts: Op, operands: Sequence[Any]) -> None:
    """The forward pass takes an exact mask as it stands, so that no freedom of the inputs reaches it."""
    if call.is_backward or facts.name not in MASK_OPS or call.out.is_floating_point():
        return
    if call.storages.origin_if_constant(call.out) is None and all(map(call.storages.is_exact, operands)):
        call.storages.settle(call.out)


def require_real_numbers(call: Call, operands: Sequence[Any]) -> None:
    for tensor in (*operands, *call.results):
        if tensor is not None and tensor.is_complex():
            raise NoRule("on complex numbers")
