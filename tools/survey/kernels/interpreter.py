"""Lets kernels that were written for a GPU run under Triton's interpreter. Import it before any of them."""

import ast
import os
from collections.abc import Callable
from typing import Any

os.environ["TRITON_INTERPRET"] = "1"

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.runtime import interpreter

NUMPY_TYPES = {
    "fp32": np.float32,
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp8e4nv": ml_dtypes.float8_e4m3fn,
    "fp8e5": ml_dtypes.float8_e5m2,
}


def converted(cells: Any, source: Any, target: Any, rounding: Any) -> Any:
    """Rounds to nearest and saturates 8-bit floats, as a GPU does. The interpreter's own conversion cuts."""
    values = np.ascontiguousarray(cells).view(NUMPY_TYPES[source.name]).astype(np.float32)
    if target.primitive_bitwidth == 8:
        largest = float(ml_dtypes.finfo(NUMPY_TYPES[target.name]).max)
        values = values.clip(-largest, largest)
    return values.astype(NUMPY_TYPES[target.name]).view(f"uint{target.primitive_bitwidth}")


def from_numpy(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The interpreter has no libdevice."""

    def cellwise(x: Any) -> Any:
        cells = function(x.handle.data.astype(np.float64)).astype(x.handle.data.dtype)
        return tl.tensor(interpreter.TensorHandle(cells, x.handle.dtype), x.type)

    return cellwise


own_conversion = interpreter._implicit_cvt


def as_argument(value: Any) -> Any:
    """A compiled kernel gets a float as a float32, and the interpreter would leave it Python's."""
    if not isinstance(value, float):
        return own_conversion(value)
    return tl.tensor(interpreter.TensorHandle(np.array([value], np.float32), tl.float32), tl.float32)


own_binary_op = interpreter.InterpreterBuilder.binary_op


def with_truth_type(self: Any, left: Any, right: Any, op: Any) -> Any:
    """The interpreter gives a comparison its operands' type, which a broadcast then converts it to."""
    result = own_binary_op(self, left, right, op)
    return interpreter.TensorHandle(result.data, tl.int1) if result.data.dtype == bool else result


def with_tensor_index(self: Any, loop: Any) -> Any:
    """In a compiled kernel a loop's index is a tensor, unless the loop is static."""
    self.generic_visit(loop)
    if isinstance(loop.iter, ast.Call) and ast.unparse(loop.iter.func) in ("range", "tl.range"):
        loop.iter = ast.Call(ast.Name("as_tensors", ast.Load()), [loop.iter], [])
    return loop


own_autotuner = triton.runtime.Autotuner.__init__


def with_first_configuration(self: Any, *args: Any, **kwargs: Any) -> None:
    """Autotuning needs a GPU to time on."""
    own_autotuner(self, *args, **kwargs)
    self.configs = self.configs[:1]


interpreter._convert_float = converted
interpreter._implicit_cvt = as_argument
interpreter.InterpreterBuilder.binary_op = with_truth_type
interpreter.ASTTransformer.visit_For = with_tensor_index
interpreter.as_tensors = lambda indices: map(own_conversion, indices)
triton.runtime.Autotuner.__init__ = with_first_configuration
for name in ("exp", "exp2", "expm1", "log1p", "tanh"):
    setattr(libdevice, name, from_numpy(getattr(np, name)))
libdevice.rsqrt = from_numpy(lambda x: 1 / np.sqrt(x))
