"""OpenVINO's CPU plugin as a subject, on ONNX models, and asked for accuracy and not for speed."""

# ruff: noqa: E402
from __future__ import annotations

import functools
import sys
from typing import Any

# A check contacts no one, and the package would otherwise load its converter, which has telemetry.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import openvino

from .onnx_graphs import LAYOUTS as LAYOUTS
from .onnx_graphs import LIMITS as LIMITS
from .onnx_graphs import functions_on

Array = Any

DETAILS = {"openvino": openvino.__version__}

core = openvino.Core()


@functools.lru_cache(maxsize=64)
def request_of(model: bytes) -> Any:
    options = {"EXECUTION_MODE_HINT": "ACCURACY", "ENABLE_CPU_PINNING": False}
    return core.compile_model(core.read_model(model), "CPU", options).create_infer_request()


def to_tensor(x: Array) -> Any:
    if x.dtype.name != "bfloat16":
        return openvino.Tensor(x)
    tensor = openvino.Tensor(openvino.Type.bf16, x.shape)
    tensor.data.view(x.dtype)[...] = x
    return tensor


def from_tensor(tensor: Any) -> Array:
    cells = tensor.data.copy()
    return cells.view("bfloat16") if tensor.element_type == openvino.Type.bf16 else cells


def run(model: bytes, feeds: dict[str, Array]) -> list[Array]:
    request = request_of(model)
    request.infer({name: to_tensor(x) for name, x in feeds.items()})
    return [from_tensor(tensor) for tensor in request.output_tensors]


FUNCTIONS = functions_on(run)
