"""`assert_conforms` on one core, beside the operation in float64 and `assert_close`."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import checker
import kernlaw
import torch
from ratio import Ratio
from timing import best_seconds
from torch.nn import functional


class Row(NamedTuple):
    operation: str
    shapes: list[tuple[int, ...]]
    #: How many times as long ours may take.
    most_times: float


#: PyTorch's function, and the operation's arguments that are no tensors.
FUNCTIONS: dict[str, tuple[Callable[..., Any], tuple[Any, ...]]] = {
    "softmax": (partial(torch.softmax, dim=-1), ()),
    "rms_norm": (lambda x, w: functional.rms_norm(x, w.shape, w, 1e-5), (1e-5,)),
    "layer_norm": (lambda x, w, b: functional.layer_norm(x, w.shape, w, b), (1e-5,)),
    "matmul": (torch.matmul, ()),
    "conv2d": (partial(functional.conv2d, padding=1), (1, 1)),
    "attention": (partial(functional.scaled_dot_product_attention, scale=0.125), (0.125, False)),
}
ROWS = [
    Row("softmax", [(2048, 4096)], 0.5),
    Row("rms_norm", [(2048, 4096), (4096,)], 0.5),
    Row("layer_norm", [(2048, 4096), (4096,), (4096,)], 0.5),
    Row("matmul", [(1024, 1024)] * 2, 1),
    Row("conv2d", [(8, 64, 56, 56), (64, 64, 3, 3)], 1),
    Row("attention", [(1, 8, 1024, 64)] * 3, 2),
    Row("softmax", [(64, 64)], 1.5),
    Row("rms_norm", [(64, 64), (64,)], 1.5),
    Row("layer_norm", [(64, 64), (64,), (64,)], 1.5),
    Row("matmul", [(64, 64)] * 2, 1.5),
    Row("conv2d", [(1, 1, 64, 64), (1, 1, 3, 3)], 1.5),
    Row("attention", [(1, 1, 64, 64)] * 3, 1.5),
]


def assert_close_to_float64(function: Callable[..., Any], result: Any, *operands: Any) -> None:
    reference = function(*(operand.double() for operand in operands))
    torch.testing.assert_close(result, reference.to(result.dtype), rtol=2e-2, atol=2e-2)


def both_checks(row: Row, dtype: Any) -> tuple[Callable[[], None], Callable[[], None]]:
    function, others = FUNCTIONS[row.operation]
    operands = [torch.randn(shape).to(dtype) for shape in row.shapes]
    result = function(*(operand.float() for operand in operands)).to(dtype)
    return (
        partial(kernlaw.assert_conforms, row.operation, result, *operands, *others),
        partial(assert_close_to_float64, function, result, *operands),
    )


def ratio_of(row: Row, dtype: Any, seconds: float = 1) -> Ratio:
    ours, theirs = (best_seconds(one, seconds) for one in both_checks(row, dtype))
    name = f"{row.operation} {'x'.join(map(str, row.shapes[0]))} {str(dtype).removeprefix('torch.')}"
    detail = f"ms: {ours * 1e3:.2f} against {theirs * 1e3:.2f}, or {ours / theirs:.2f} times"
    return Ratio(f"assert_conforms {name} / assert_close", theirs / ours, 1 / row.most_times, detail)


def ratios() -> Iterator[Ratio]:
    torch.set_num_threads(1)
    torch.manual_seed(1)
    with checker.on_one_core():
        yield from (ratio_of(row, dtype) for row in ROWS for dtype in (torch.float32, torch.bfloat16))
