"""A Triton softmax, checked from pytest. It runs on a GPU if PyTorch sees one, or else in the interpreter.

The interpreter is slow, so start there with: pytest test_softmax.py --kernlaw-cases 50
"""

import os

import kernlaw
import torch

if not torch.cuda.is_available():
    # Triton reads this as it defines a kernel, and it defines some as it is imported.
    os.environ["TRITON_INTERPRET"] = "1"

import triton
import triton.language as tl

IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cpu" if IS_INTERPRETED else "cuda"
# The interpreter does not round when it converts to bfloat16.
DTYPES = ["float32", "float16"] if IS_INTERPRETED else ["float32", "float16", "bfloat16"]
# A row must fit in one block, and the interpreter takes milliseconds for each.
AXES = {"n": "1..32768", "rows": "1..8" if IS_INTERPRETED else "1..65535"}


@triton.jit  # type: ignore[untyped-decorator]
def softmax_kernel(x: tl.tensor, out: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    columns = tl.arange(0, BLOCK)
    # In 32 bits, an offset would wrap past 2^31 cells.
    at = tl.program_id(0).to(tl.int64) * n + columns
    row = tl.load(x + at, mask=columns < n, other=-float("inf")).to(tl.float32)
    e = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, (e / tl.sum(e, 0)).to(out.dtype.element_ty), mask=columns < n)


def softmax(x: torch.Tensor) -> torch.Tensor:
    x = x.contiguous()
    out = torch.empty_like(x)
    softmax_kernel[(len(x),)](x, out, x.shape[1], BLOCK=triton.next_power_of_2(x.shape[1]))
    return out


def test_softmax() -> None:
    kernlaw.check("softmax", softmax, dtype=DTYPES, device=DEVICE, allow="gpu", axes=AXES)
