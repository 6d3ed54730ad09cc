"""The element types, and what each is called."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np

from .errors import require


class Element(NamedTuple):
    name: str
    size: int
    #: What NumPy holds the cells as while we only move them. It has no bfloat16 of its own.
    carrier: Any


FLOAT32 = Element("float32", 4, np.dtype(np.float32))
BFLOAT16 = Element("bfloat16", 2, np.dtype(np.int16))
FLOAT16 = Element("float16", 2, np.dtype(np.int16))
#: The types that a run may have.
ELEMENTS = (FLOAT32, BFLOAT16, FLOAT16)
#: Only a formula's positions have this type.
INT64 = Element("int64", 8, np.dtype(np.int64))

#: The field before a view of another type than float32.
MARKS = {-1: BFLOAT16, -2: FLOAT16, -3: INT64}
#: As in core/dtype.cpp.
SPELLINGS = (
    dict.fromkeys(("float32", "fp32", "f32", "float"), FLOAT32)
    | dict.fromkeys(("bfloat16", "bf16"), BFLOAT16)
    | dict.fromkeys(("float16", "fp16", "f16", "half"), FLOAT16)
)


def element_named(dtype: object) -> Element | None:
    """It takes a string, a library's dtype, or a class of scalars such as numpy.float16."""
    # To both libraries, Python's float is float64.
    if dtype is float:
        return None
    name = str(getattr(dtype, "__name__", dtype))
    return SPELLINGS.get(name.rpartition(".")[2].lower())


@functools.cache
def numpy_dtype(name: str) -> Any:
    return np.dtype(require("ml_dtypes").bfloat16 if name == BFLOAT16.name else name)
