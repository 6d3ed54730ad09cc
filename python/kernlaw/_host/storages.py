"""Moves a new PyTorch tensor to other memory, so that the kernel that made it notices nothing."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import sys
import traceback
from collections.abc import Iterator
from typing import Any

from .side_stream import own_streams

#: Less than the size of PyTorch's StorageImpl.
STORAGE_BYTES = 80
GRAPH_RECORDER = "torch._inductor.cudagraph_trees"


def can_move(tensor: Any) -> bool:
    """Whether it has plain memory, and nothing records what is done to it."""
    torch = sys.modules.get("torch")
    if torch is None or type(tensor) is not torch.Tensor:
        return False
    state = torch._C
    if state._len_torch_dispatch_stack() or state._is_tracing() or state._are_functorch_transforms_active():
        return False
    if tensor.layout is not torch.strided or tensor.is_quantized or tensor.is_nested:
        return False
    if tensor.is_conj() or tensor.is_neg():
        return False
    if tensor.is_cpu:
        return not tensor.is_pinned()
    backend = getattr(torch, tensor.device.type, None)
    return hasattr(backend, "Stream") and not is_making_a_graph(backend)


def is_making_a_graph(backend: Any) -> bool:
    """A graph would repeat our work. While `torch.compile` warms one up, it accounts for all memory."""
    if hasattr(backend, "is_current_stream_capturing") and backend.is_current_stream_capturing():
        return True
    return GRAPH_RECORDER in sys.modules and any(
        frame.f_globals.get("__name__") == GRAPH_RECORDER for frame, _ in traceback.walk_stack(None)
    )


@contextlib.contextmanager
def filling(device: Any, count: int, dtype: Any) -> Iterator[Any]:
    """Gives new memory on a device. What is done to it in the block is finished when that ends.

    The kernel may go on to use any stream, so we must wait. To wait on its own stream would hide its races.
    """
    torch = sys.modules["torch"]
    backend = getattr(torch, device.type)
    stream, done = own_streams(backend, device).for_guards, backend.Event()
    with backend.stream(stream):
        memory = torch.empty(count, dtype=dtype, device=device)
        yield memory
        done.record(stream)
    done.synchronize()
    if not memory.is_cpu:
        memory.record_stream(backend.current_stream(device))


@functools.cache
def place_of_resizable(torch: Any) -> int | None:
    """Where a storage keeps the flag, which Python can clear, by `numpy()`, but cannot set."""
    sample = torch.empty(1, dtype=torch.uint8, device="cpu")
    storage = sample.untyped_storage()
    before = ctypes.string_at(storage._cdata, STORAGE_BYTES)
    sample.numpy()
    after = ctypes.string_at(storage._cdata, STORAGE_BYTES)
    changes = [(place, old, new) for place, (old, new) in enumerate(zip(before, after)) if old != new]
    is_found = len(changes) == 1 and changes[0][1:] == (1, 0) and not storage.resizable()
    return changes[0][0] if is_found else None


def move(tensor: Any, part: Any, keeps_cells: bool) -> None:
    """To a slice of a larger storage. If the tensor grows later, it leaves that as it would any memory."""
    torch = sys.modules["torch"]
    if (place := place_of_resizable(torch)) is not None:
        ctypes.memset(part._cdata + place, 1, 1)
    if keeps_cells:
        part.copy_(tensor.untyped_storage())
    # Unlike set_, this is no change to autograd's mind.
    tensor.data = tensor.new_empty(0).set_(part, 0, tensor.shape, tensor.stride())
