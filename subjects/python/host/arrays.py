"""The guarded buffer, and the views of it that each array library gets."""

from __future__ import annotations

import mmap
import os
import sys
import warnings
from typing import Any

import numpy as np

from .errors import BadResult, Unrepresentable, summary
from .wire import Shape

ALIGNMENT = 256
FLOAT32 = np.dtype(np.float32)

#: The position of the first cell, the shape, and the strides, all in cells.
View = tuple[int, Shape, Shape]


def silence_warnings() -> None:
    """Overflow and NaN are what the cases are made of."""
    np.seterr(all="ignore")
    warnings.filterwarnings("ignore", "Mean of empty slice", RuntimeWarning)


def type_name(value: object) -> str:
    kind = type(value)
    if value is None:
        return "None"
    return (
        f"of type {kind.__name__ if kind.__module__ == 'builtins' else f'{kind.__module__}.{kind.__name__}'}"
    )


class NumpyArrays:
    is_on_cpu = True

    def __init__(self) -> None:
        self.pages: mmap.mmap | None = None
        self.storage: Any = np.empty(0, FLOAT32)
        self.bytes = memoryview(b"")
        self.cells = 0

    def use(self, pages: mmap.mmap, cells: int) -> memoryview:
        """The buffer is now the first cells of these pages."""
        if pages is not self.pages:
            self.pages = pages
            self.storage = np.frombuffer(pages, FLOAT32)
            self.bytes = memoryview(pages)
        self.cells = cells
        return self.bytes[: 4 * cells]

    def send(self) -> None:
        """Brings the buffer to where the kernel runs."""

    def fetch(self) -> None:
        """Brings it back."""

    def in_buffer(self, view: View) -> Any:
        first, shape, strides = view
        if 0 not in shape:
            return np.ndarray(shape, FLOAT32, self.storage, 4 * first, [4 * stride for stride in strides])
        try:
            return np.ndarray(shape, FLOAT32, self.storage, 4 * first)
        except ValueError:
            raise Unrepresentable(f"NumPy has no array of shape {shape}") from None

    def tensor(self, view: View) -> Any:
        return self.in_buffer(view)

    def whereabouts(self, tensor: Any) -> object:
        """Changes if the tensor is made to view other cells."""
        return tensor.shape, tensor.strides

    def read(self, value: Any, name: str) -> tuple[Shape, Any]:
        """A result's shape, and its cells for NumPy to copy."""
        if not isinstance(value, (np.ndarray, np.generic)):
            raise BadResult(f"{name} is {type_name(value)}, and should be a float32 array or scalar")
        if value.dtype != FLOAT32:
            raise BadResult(f"{name} has dtype {value.dtype}, and should have float32")
        return value.shape, np.asarray(value)

    def write(self, view: View, cells: Any) -> None:
        if 0 not in view[1]:
            self.in_buffer(view)[...] = cells


class TorchArrays(NumpyArrays):
    def __init__(self, torch: Any, device: Any = "cpu") -> None:
        super().__init__()
        self.torch = torch
        self.device = device

    def tensor(self, view: View) -> Any:
        first, shape, strides = view
        if 0 in shape:
            try:
                return self.torch.empty(shape, dtype=self.torch.float32, device=self.device)
            except RuntimeError:
                raise Unrepresentable(f"PyTorch has no tensor of shape {shape}") from None
        if strides and min(strides) < 0:
            if any(stride < 0 and extent > 1 for extent, stride in zip(shape, strides)):
                raise Unrepresentable("PyTorch has no negative strides")
            view = first, shape, tuple(map(abs, strides))
        return self.with_cells(view)

    def with_cells(self, view: View) -> Any:
        return self.torch.from_numpy(self.in_buffer(view))

    def whereabouts(self, tensor: Any) -> object:
        return tensor.data_ptr(), tensor.shape, tensor.stride()

    def read(self, value: Any, name: str) -> tuple[Shape, Any]:
        if not isinstance(value, self.torch.Tensor):
            return super().read(value, name)
        if value.dtype != self.torch.float32:
            raise BadResult(f"{name} has dtype {value.dtype}, and should have float32")
        try:
            return tuple(value.shape), value.numpy(force=True) if value.numel() else np.float32(0)
        except (RuntimeError, TypeError) as error:
            raise BadResult(f"the cells of {name} cannot be read: {summary(error)}") from None


class TorchDeviceArrays(TorchArrays):
    """The kernel works on a copy of the whole buffer, so its stray writes meet the same guards."""

    is_on_cpu = False
    room: Any = None
    copy: Any = None

    def send(self) -> None:
        # The room is kept, so that two calls of one shape and layout have the same addresses.
        needed = self.cells + ALIGNMENT // 4
        if self.room is None or len(self.room) < needed:
            self.room = None
            self.copy = None
            self.room = self.torch.empty(needed + needed // 4, dtype=self.torch.float32, device=self.device)
        self.start = -self.room.data_ptr() % ALIGNMENT // 4
        self.copy = self.room[self.start : self.start + self.cells]
        self.copy.copy_(self.torch.from_numpy(self.storage[: self.cells]))

    def fetch(self) -> None:
        try:
            self.torch.from_numpy(self.storage[: self.cells]).copy_(self.copy)
        except RuntimeError as error:
            # A device that has faulted fails every later call, so the checker must start a new process.
            print(f"the device failed: {summary(error)}", file=sys.stderr, flush=True)
            os._exit(1)

    def with_cells(self, view: View) -> Any:
        first, shape, strides = view
        # Views of one tensor would share autograd's count of in-place changes.
        return self.copy.new_empty(0).set_(self.copy.untyped_storage(), self.start + first, shape, strides)
