"""Makes an autograd.Function of two hand-written passes, as one does of two Triton kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch


class Launch:
    """What the two passes of one call share."""

    def __init__(self, fault: str, dtype: Any) -> None:
        self.fault = fault
        self.dtype = dtype
        self.saved: tuple[Any, ...] = ()

    def rounded(self, cells: Any) -> Any:
        """As stored in the call's type, and loaded again."""
        return cells.to(self.dtype).float()


def widened(tensor: Any) -> Any:
    return tensor.float() if tensor.is_floating_point() else tensor


def read_as_contiguous(tensor: Any) -> Any:
    """The cells that follow the first in memory. Those past the end of the storage read as zero."""
    left = tensor.untyped_storage().nbytes() // tensor.element_size() - tensor.storage_offset()
    cells = tensor.new_zeros(tensor.numel())
    cells[:left] = tensor.as_strided((min(left, len(cells)),), (1,))
    return cells.view(tensor.shape)


def sum_in_bfloat16(terms: Any) -> Any:
    """Along the first axis, as atomic additions to a bfloat16 buffer give it."""
    total = terms.new_zeros(terms.shape[1:], dtype=torch.bfloat16)
    for term in terms:
        total += term
    return total.float()


def fused(forward: Callable[..., Any], backward: Callable[..., Any]) -> Callable[..., Any]:
    """Both passes get float32 tensors, and what they give is rounded once.

    `forward` takes a Launch and the arguments. `backward` takes the Launch, the upstream gradient and the
    arguments, and gives a gradient or None for each argument. Any such kernel has the fault "grad-strides".
    """

    class Passes(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(ctx: Any, fault: str, *arguments: Any) -> Any:
            ctx.launch = Launch(fault, arguments[0].dtype)
            ctx.save_for_backward(*arguments)
            return forward(ctx.launch, *map(widened, arguments)).to(ctx.launch.dtype)

        @staticmethod
        def backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
            if ctx.launch.fault == "grad-strides":
                grad = read_as_contiguous(grad)
            gradients = backward(ctx.launch, grad.float(), *map(widened, ctx.saved_tensors))
            return None, *(None if one is None else one.to(ctx.launch.dtype) for one in gradients)

    def kernel(*arguments: Any, fault: str = "") -> Any:
        return Passes.apply(fault, *arguments)

    return kernel
