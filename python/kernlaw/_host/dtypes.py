"""The table of dtypes, and what each is called."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .errors import require


class DType:
    def __init__(self, name: str, bits: int, kind: str, other_names: str = "") -> None:
        self.name = name
        self.size = bits // 8
        self.is_float = kind == "floating"
        self.names = (name, *other_names.split())
        #: Whether NumPy has it without ml_dtypes.
        self.is_numpys = name in (f"float{bits}", f"int{bits}")
        #: What holds the cells while we only move them, in NumPy and in PyTorch. Both have these.
        self.carrier_name = name if self.is_numpys else f"int{bits}"
        self.carrier: Any = np.dtype(self.carrier_name)


#: The rows of kernlaw/dtypes.def, in their order, by which the protocol numbers them.
TABLE = (
    DType("float32", 32, "floating", "fp32 f32 float"),
    DType("bfloat16", 16, "floating", "bf16"),
    DType("float16", 16, "floating", "fp16 f16 half"),
    DType("int64", 64, "integer"),
    DType("float8_e5m2", 8, "floating"),
)
BY_NAME = {dtype.name: dtype for dtype in TABLE}
#: The type of a run or a view that names none.
DEFAULT = BY_NAME["float32"]
#: The types that a run may have.
FLOATS = tuple(dtype for dtype in TABLE if dtype.is_float)
FLOAT_NAMES = ", ".join(dtype.name for dtype in FLOATS)


def float_named(given: object) -> DType | None:
    """Takes a string, a library's dtype, or a class of scalars such as numpy.float16."""
    # To both libraries, Python's float is float64.
    if given is float:
        return None
    name = str(getattr(given, "__name__", given)).rpartition(".")[2].lower()
    return next((dtype for dtype in FLOATS if name in dtype.names), None)


@functools.cache
def numpy_dtype(dtype: DType) -> Any:
    return np.dtype(dtype.name if dtype.is_numpys else getattr(require("ml_dtypes"), dtype.name))
