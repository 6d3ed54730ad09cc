"""ONNX Runtime's CPU provider as a subject, with its default optimisations."""

from __future__ import annotations

import ctypes
import functools
import os
from typing import Any

# A check contacts no one. It reads this as it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from onnx import helper
from onnxruntime.capi import onnxruntime_pybind11_state as errors

from .onnx_graphs import LAYOUTS as LAYOUTS
from .onnx_graphs import LIMITS as LIMITS
from .onnx_graphs import functions_on

Array = Any

DETAILS = {"onnxruntime": onnxruntime.__version__}

onnxruntime.set_default_logger_severity(4)


@functools.lru_cache(maxsize=4)
def session_of(model: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    # Idle threads would spin while the checker needs the cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


def to_value(x: Array) -> Any:
    """By its ONNX type, since NumPy has no bfloat16 of its own."""
    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(x, element)


def from_value(value: Any) -> Array:
    x = np.empty(value.shape(), helper.tensor_dtype_to_np_dtype(value.element_type()))
    if x.size:
        ctypes.memmove(x.ctypes.data, value.data_ptr(), x.nbytes)
    return x


def run(model: bytes, feeds: dict[str, Array]) -> list[Array]:
    try:
        results = session_of(model).run_with_ort_values(
            None, {name: to_value(x) for name, x in feeds.items()}
        )
    except errors.NotImplemented as error:
        raise NotImplementedError(str(error)) from None
    except (errors.Fail, errors.InvalidArgument, errors.InvalidGraph, errors.RuntimeException) as error:
        lacks_type = "Type Error" in str(error) or "data type is not supported" in str(error)
        raise (NotImplementedError if lacks_type else ValueError)(str(error)) from None
    return [from_value(value) for value in results]


FUNCTIONS = functions_on(run)
