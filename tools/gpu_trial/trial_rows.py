"""What the trial checks, and what each check should find."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch_kernels as kernels
import trial_checks as checks

WRONG_VALUE, STRAY_WRITE, RACE = ": wrong-value", ": stray-write", "on a side stream"
#: Those that PyTorch's fused attention takes on a GPU.
HEADS = {"layouts": "contiguous", "axes": {"d": 64, "n": "1..256", "m": "1..256"}}
#: Two steps of the kernel's loop in few cells, since each shape that the shrinker tries may be compiled.
TWO_STEPS = {"layouts": "contiguous", "axes": {"batch": 1, "n": "1..4", "k": 40, "m": "1..4"}}


class Row(NamedTuple):
    group: str
    name: str
    check: Callable[[checks.Place], object]
    #: A text that the failure must hold. It is empty for a right kernel, and None where either may be.
    failure: str | None = ""
    needs_gpu: bool = False


def pytorch(op: str, kernel: Callable[..., object], **options: Any) -> Callable[[checks.Place], object]:
    return partial(checks.pytorch, op, kernel, **options)


softmax, add, bmm = (partial(partial, check) for check in (checks.softmax, checks.add, checks.bmm))
cuda = partial(partial, checks.silu_mul)
ROWS = [
    Row("PyTorch", "softmax", pytorch("softmax", kernels.softmax)),
    Row("PyTorch", "softmax, no maximum", pytorch("softmax", kernels.softmax_without_max), WRONG_VALUE),
    Row("PyTorch", "softmax, default stream", pytorch("softmax", kernels.softmax_on_default), RACE, True),
    Row("PyTorch", "matmul", pytorch("matmul", kernels.matmul)),
    Row("PyTorch", "matmul, no last tile", pytorch("matmul", kernels.matmul_without_tail), WRONG_VALUE),
    Row("PyTorch", "matmul, default flags", pytorch("matmul", kernels.matmul, is_strict=False), None, True),
    Row("PyTorch", "conv2d", pytorch("conv2d", kernels.conv2d, dtype="float32")),
    Row(
        "PyTorch",
        "conv2d, default flags",
        pytorch("conv2d", kernels.conv2d, dtype="float32", is_strict=False),
        None,
        True,
    ),
    Row("PyTorch", "attention", pytorch("attention", kernels.attention, **HEADS)),
    Row(
        "PyTorch",
        "attention, no mask",
        pytorch("attention", kernels.attention_unmasked, **HEADS),
        WRONG_VALUE,
    ),
    Row("PyTorch", "rms_norm by a reference", partial(checks.rms_norm, kernels.rms_norm)),
    Row(
        "PyTorch",
        "rms_norm, half a gradient",
        partial(checks.rms_norm, kernels.rms_norm_detached),
        "grad of x",
    ),
    Row("CUDA C++", "silu_mul", cuda()),
    Row("CUDA C++", "silu_mul, no tail", cuda(edit=("at < cells; ++at", "at < 0; ++at")), "never written"),
    Row("CUDA C++", "silu_mul, overrun", cuda(edit=("first + 4 <= cells", "first < cells")), STRAY_WRITE),
    Row("CUDA C++", "silu_mul, any alignment", cuda(alignment=4), "misaligned address", True),
    Row("CUDA C++", "silu_mul, default stream", cuda(edit=("current_stream", "default_stream")), RACE, True),
    Row("Triton", "softmax", softmax()),
    Row("Triton", "softmax, padded with 0", softmax(edit=('-float("inf")', "0")), WRONG_VALUE),
    Row("Triton", "softmax, store with no mask", softmax(edit=("ty), mask=columns < n", "ty)")), STRAY_WRITE),
    Row("Triton", "add", add()),
    Row("Triton", "add, store with no mask", add(edit=("ty), inside)", "ty))")), STRAY_WRITE),
    Row("Triton", "bmm", bmm()),
    Row(
        "Triton",
        "bmm, sums in 16 bits",
        bmm(edit=('"ieee")', '"ieee").to(tl.float16).to(tl.float32)'), **TWO_STEPS),
        "half-sums",
    ),
    Row("Triton", "bmm, offsets in 32 bits", bmm(edit=(".to(tl.int64)", "")), "strides"),
]
