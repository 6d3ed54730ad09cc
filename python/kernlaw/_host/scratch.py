"""Lets a kernel overwrite some arguments. Their cells are put back, so the guards see any other write."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np


def is_array(value: object) -> bool:
    torch = sys.modules.get("torch")
    return isinstance(value, np.ndarray) or (torch is not None and isinstance(value, torch.Tensor))


def copy_of(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        return array.copy()
    return array.detach().clone(memory_format=sys.modules["torch"].contiguous_format)


def wait_for_device(array: Any) -> None:
    """The kernel may still be at work on another stream."""
    if not isinstance(array, np.ndarray) and array.device.type != "cpu":
        backend = getattr(sys.modules["torch"], array.device.type, None)
        if backend is not None and hasattr(backend, "synchronize"):
            backend.synchronize(array.device)


def footprint(array: Any) -> tuple[int, int, bool]:
    """Its first byte, the one after its last, and whether two of its cells may be one."""
    if isinstance(array, np.ndarray):
        first, strides = array.ctypes.data, list(array.strides)
    else:
        first, strides = array.data_ptr(), [stride * array.itemsize for stride in array.stride()]
    span, overlaps = array.itemsize, False
    for stride, extent in sorted(zip(strides, array.shape), key=lambda axis: abs(axis[0])):
        overlaps |= extent > 1 and abs(stride) < span
        span += abs(stride) * (extent - 1)
        first += min(stride, 0) * (extent - 1)
    return first, first + span, overlaps


@contextlib.contextmanager
def lent(values: Sequence[Any], places: Collection[int]) -> Iterator[list[Any]]:
    """Gives the values to call with. Results may view those at `places`, so copy them before this ends."""
    given = list(values)
    spans = {place: footprint(one) for place, one in enumerate(values) if is_array(one)} if places else {}
    saved = []
    for place in places:
        first, end, is_shared = spans[place]
        is_shared |= any(
            at != place and start < end and first < stop for at, (start, stop, _) in spans.items()
        )
        array = values[place]
        if is_shared:
            given[place] = copy_of(array)
        else:
            saved.append((array.view() if isinstance(array, np.ndarray) else array.detach(), copy_of(array)))
    try:
        yield given
    finally:
        for array, cells in saved:
            wait_for_device(array)
            array[...] = cells


def detached_results(returned: Any) -> Any:
    if isinstance(returned, tuple):
        return tuple(map(detached_results, returned))
    if not is_array(returned):
        return returned
    wait_for_device(returned)
    return copy_of(returned)


def with_scratch(function: Callable[..., object], places: Collection[int]) -> Callable[..., object]:
    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> object:
        out = keywords.get("out")
        outs = out if isinstance(out, tuple) else (out,)
        with lent([*arguments, *outs], [place for place in places if is_array(arguments[place])]) as given:
            return detached_results(function(*given[: len(arguments)], **keywords))

    return call
