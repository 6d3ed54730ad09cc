"""Finds a result that lies in an argument's memory, so that the argument's old values may be lost."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from ._errors import NotChecked
from ._tensors import is_torch_tensor

#: These only pick, rearrange or repeat cells, so a right kernel may return a view.
MAY_VIEW = {
    "slice",
    "narrow",
    "select",
    "reshape",
    "flatten",
    "permute",
    "permute_backward",
    "transpose",
    "cat_backward",
    "sum_axis_backward",
    "sum_all_backward",
}
#: An exact answer can take exponential time on contrived strides.
MOST_WORK = 10**7


def footprint(array: Any) -> Any:
    """A NumPy array at the same addresses. It is never read, so they may be a device's."""
    if not is_torch_tensor(array):
        return array
    size = array.element_size()
    layout = {
        "version": 3,
        "data": (array.data_ptr(), True),
        "typestr": f"|V{size}",
        "shape": tuple(array.shape),
        "strides": tuple(size * stride for stride in array.stride()),
    }
    return np.asarray(SimpleNamespace(__array_interface__=layout))


def overlap(a: Any, b: Any) -> bool:
    if is_torch_tensor(a) and is_torch_tensor(b):
        # Most tensors lie apart, which their storages show sooner.
        first, second = sorted((a.untyped_storage(), b.untyped_storage()), key=lambda one: one.data_ptr())
        if first.data_ptr() + first.nbytes() <= second.data_ptr():
            return False
    if 0 in a.shape or 0 in b.shape:
        return False
    try:
        return bool(np.shares_memory(footprint(a), footprint(b), MOST_WORK))
    except getattr(np, "exceptions", np).TooHardError:
        return True


def require_apart(operation: str, results: Mapping[str, Any], arguments: Mapping[str, Any]) -> None:
    if operation in MAY_VIEW:
        return
    for result_name, result in results.items():
        for name, argument in arguments.items():
            if overlap(result, argument):
                raise NotChecked(
                    f"{operation}: {result_name} shares memory with {name}, so the kernel may have changed "
                    f"{name}. Pass a copy of its old values, made before the call"
                )
