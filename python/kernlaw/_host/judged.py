"""The form in which a reference's results and its kernel's are judged. Both go through these."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from .dtypes import PAIR, dtype_named


def judged_type(dtype: Any) -> Any:
    """A type that kernlaw lacks is judged as float32, or as int64."""
    torch = sys.modules["torch"]
    return dtype if dtype_named(dtype) else torch.float32 if dtype.is_floating_point else torch.int64


def as_judged(tensor: Any) -> Any:
    if dtype_named(tensor.dtype) is not PAIR:
        return tensor.to(judged_type(tensor.dtype))
    # A pair is compared as a byte, so each half that is -0 becomes 0.
    codes = tensor.view(sys.modules["torch"].uint8)
    return ((codes & 0x77) | (codes & ((codes & 0x77) + 0x77) & 0x88)).view(tensor.dtype)


def bytes_of(tensor: Any) -> Any:
    """The engine holds integers only up to 2^24, so a wider one gets a last axis of its bytes."""
    torch = sys.modules["torch"]
    flat = tensor.clone(memory_format=torch.contiguous_format).view(-1)
    return flat.view(torch.uint8).view(*tensor.shape, tensor.itemsize)


def in_one_order(results: Mapping[str, Any], unordered: Sequence[Any]) -> dict[str, Any]:
    """A top-k with sorted=False may come in any order, so its results are sorted by the first of them."""
    ordered = {}
    for dim, labels in unordered:
        key = results[labels[0]]
        # The order is no step of the reference's.
        with sys.modules["torch"].utils._python_dispatch._disable_current_modes():
            order = key.detach().argsort(dim=dim, descending=key.is_floating_point(), stable=True)
        ordered.update(
            {
                label: results[label].gather(dim, order)
                for label in labels
                if results[label].shape == key.shape
            }
        )
    return ordered
