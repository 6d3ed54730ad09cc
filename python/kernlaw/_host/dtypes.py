"""The table of dtypes, and what each is called."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .errors import require


class DType:
    def __init__(self, name: str, bits: int, kind: str, other_names: str = "") -> None:
        self.name = name
        self.size = (bits + 7) // 8
        self.is_float = kind == "floating"
        self.names = (name, *other_names.split())
        #: Whether NumPy has it without ml_dtypes.
        self.is_numpys = name == f"float{bits}" or kind in ("integer", "truth")
        #: What holds the cells while we only move them, in NumPy and in PyTorch. Both have these.
        self.carrier_name = name if self.is_numpys else f"int{8 * self.size}"
        self.carrier: Any = np.dtype(self.carrier_name)


#: The rows of kernlaw/dtypes.def, in their order, by which the protocol numbers them.
TABLE = (
    DType("float32", 32, "floating", "fp32 f32 float"),
    DType("bfloat16", 16, "floating", "bf16"),
    DType("float16", 16, "floating", "fp16 f16 half"),
    DType("int64", 64, "integer"),
    DType("float8_e5m2", 8, "floating"),
    DType("float8_e4m3fn", 8, "floating"),
    DType("float8_e4m3fnuz", 8, "floating"),
    DType("float8_e5m2fnuz", 8, "floating"),
    DType("float8_e8m0fnu", 8, "floating"),
    DType("float4_e2m1fn", 4, "floating"),
    DType("float4_e2m1fn_x2", 8, "pair"),
    DType("int8", 8, "integer"),
    DType("uint8", 8, "integer"),
    DType("int16", 16, "integer"),
    DType("int32", 32, "integer"),
    DType("bool", 8, "truth"),
)
BY_NAME = {dtype.name: dtype for dtype in TABLE}
#: The type of a run or a view that names none.
DEFAULT = BY_NAME["float32"]
#: A byte of two 4-bit floats. Nothing computes with it, and NumPy has it as uint8.
PAIR = BY_NAME["float4_e2m1fn_x2"]
#: The types that a run may have.
FLOATS = tuple(one for one in TABLE if one.is_float and one.name not in ("float8_e8m0fnu", "float4_e2m1fn"))
FLOAT_NAMES = ", ".join(dtype.name for dtype in FLOATS)


def bare_name(given: object) -> str:
    """Takes a string, a library's dtype, or a class of scalars such as numpy.float16."""
    # To both libraries, Python's float is float64.
    name = "float64" if given is float else str(getattr(given, "__name__", given))
    return name.rpartition(".")[2].lower().rstrip("_")


def dtype_named(given: object) -> DType | None:
    return next((dtype for dtype in TABLE if bare_name(given) in dtype.names), None)


def float_named(given: object) -> DType | None:
    found = dtype_named(given)
    return found if found in FLOATS else None


def unknown_type(given: object) -> str:
    """What to say of a type that is not in the table."""
    name = bare_name(given)
    family = f"float{name[2:]}" if name.startswith("fp") else f"_{name}" if name.startswith("e") else name
    candidates = [one for one in BY_NAME if family in one and len(family) > 4]
    if len(candidates) > 1:
        return f"{name}, which is ambiguous; it may be {', '.join(candidates)}"
    return f"{name}, and kernlaw checks only {', '.join(BY_NAME)}"


@functools.cache
def numpy_dtype(dtype: DType) -> Any:
    if dtype is PAIR:
        return np.dtype(np.uint8)
    return np.dtype(dtype.name if dtype.is_numpys else getattr(require("ml_dtypes"), dtype.name))
