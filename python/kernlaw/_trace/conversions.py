"""Changes of dtype: to an input's is `cast`, and to float32 or float64 is nothing."""

from dataclasses import replace

import numpy as np

from .graph import recording
from .refusal import Refusal
from .values import Precision, Value, numeric, pointwise


def convert(x: Value, dtype: object) -> Value:
    if dtype is None:
        return x
    x = numeric(x)
    if isinstance(dtype, Value):
        dtype = dtype.precision
    if dtype is Precision.RUN:
        is_rounded = x.node.op == "cast" or (x.node.op == "tensor" and x.node in recording().of_run_type)
        return replace(x if is_rounded else pointwise("cast", x), precision=Precision.RUN)
    if not isinstance(dtype, Precision):
        known = np.dtype(dtype) if isinstance(dtype, type | str) else dtype
        name = str(known).removeprefix("torch.")
        if name not in ("float32", "float64"):
            raise Refusal(f"it converts to {name}; use float32, float64 or an input's dtype")
        recording().converts_to_float32 |= name == "float32"
    return replace(x, precision=Precision.WIDE)


def to(x: Value, *targets: object, dtype: object = None, device: object = None, copy: bool = False) -> Value:
    for target in targets:
        if not isinstance(target, str) and type(target).__name__ != "device":
            dtype = target
    return convert(x, dtype)
