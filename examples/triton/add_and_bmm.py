"""Two Triton kernels as a subject. Check them with: kernlaw check --subject add_and_bmm.py --allow gpu

They run on a GPU if PyTorch sees one, and otherwise in Triton's interpreter.
"""

import os

import torch

if not torch.cuda.is_available():
    # Triton reads this as it defines a kernel, and it defines some as it is imported.
    os.environ["TRITON_INTERPRET"] = "1"

import triton
import triton.language as tl

IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"

ARRAYS = "torch"
DEVICE = "cpu" if IS_INTERPRETED else "cuda"
# The interpreter has no bfloat16 arithmetic, and does not round when it converts to that type.
DTYPES = [torch.float32, torch.float16] if IS_INTERPRETED else [torch.float32, torch.bfloat16, torch.float16]
VALIDATES = False
LIMITS = {
    "add": {"layouts": ["contiguous", "offset"], "same_shape": True},
    "bmm": {
        "layouts": ["contiguous", "offset", "permuted", "stepped", "broadcast", "aliased"],
        "out_layouts": ["offset", "permuted", "stepped"],
        # The interpreter takes milliseconds for each step of each tile.
        "axes": {"batch": {"max": 3}, **dict.fromkeys("nkm", {"max": 200})} if IS_INTERPRETED else {},
    },
}


@triton.jit  # type: ignore[untyped-decorator]
def add_kernel(a: tl.tensor, b: tl.tensor, out: tl.tensor, cells: tl.tensor, BLOCK: tl.constexpr) -> None:
    # In 32 bits, an offset would wrap past 2^31 cells.
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = at < cells
    total = tl.load(a + at, inside).to(tl.float32) + tl.load(b + at, inside).to(tl.float32)
    tl.store(out + at, total.to(out.dtype.element_ty), inside)


def add(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    block = 1024
    if out.numel():
        add_kernel[(triton.cdiv(out.numel(), block),)](a, b, out, out.numel(), BLOCK=block)


@triton.jit  # type: ignore[untyped-decorator]
def bmm_kernel(
    x: tl.tensor,
    y: tl.tensor,
    out: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    m: tl.tensor,
    x_strides: tl.tuple,
    y_strides: tl.tuple,
    out_strides: tl.tuple,
    TILE: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    # One program makes one tile. The grid has one axis, since CUDA's other two end at 65,535.
    tile = tl.program_id(0).to(tl.int64)
    tiles_down, tiles_across = tl.cdiv(n, TILE), tl.cdiv(m, TILE)
    batch = tile // (tiles_down * tiles_across)
    rows = (tile // tiles_across % tiles_down * TILE + tl.arange(0, TILE))[:, None]
    columns = (tile % tiles_across * TILE + tl.arange(0, TILE))[None, :]
    x_rows = x + batch * x_strides[0] + rows * x_strides[1]
    y_columns = y + batch * y_strides[0] + columns * y_strides[2]

    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, DEPTH):
        terms = start + tl.arange(0, DEPTH).to(tl.int64)
        left = tl.load(x_rows + terms[None, :] * x_strides[2], (rows < n) & (terms[None, :] < k), 0.0)
        right = tl.load(y_columns + terms[:, None] * y_strides[1], (terms[:, None] < k) & (columns < m), 0.0)
        # By default, a GPU would cut float32 operands to tf32.
        total = tl.dot(left, right, total, input_precision="ieee")

    cells = out + batch * out_strides[0] + rows * out_strides[1] + columns * out_strides[2]
    tl.store(cells, total.to(out.dtype.element_ty), (rows < n) & (columns < m))


def bmm(x: torch.Tensor, y: torch.Tensor, out: torch.Tensor) -> None:
    (batches, n, k), m, tile = x.shape, y.shape[2], 64
    if out.numel():
        grid = (batches * triton.cdiv(n, tile) * triton.cdiv(m, tile),)
        bmm_kernel[grid](x, y, out, n, k, m, x.stride(), y.stride(), out.stride(), TILE=tile, DEPTH=32)
