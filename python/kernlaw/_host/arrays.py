"""The guarded buffer, and the views of it that each array library gets."""

from __future__ import annotations

import mmap
import warnings
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy import ndarray

from .dtypes import PAIR, DType, numpy_dtype
from .errors import BadResult, Unrepresentable, summary
from .wire import Segments, Shape

ALIGNMENT = 256
PLAIN_CALL = nullcontext()

#: The position of the first cell, the shape and the strides, all in cells of the type that follows.
View = tuple[int, Shape, Shape, DType]


def silence_warnings() -> None:
    """Overflow and NaN are what the cases are made of."""
    np.seterr(all="ignore")
    warnings.filterwarnings("ignore", "Mean of empty slice|All-NaN slice", RuntimeWarning)


def type_name(value: object) -> str:
    kind = type(value)
    if value is None:
        return "None"
    return (
        f"of type {kind.__name__ if kind.__module__ == 'builtins' else f'{kind.__module__}.{kind.__name__}'}"
    )


class NumpyArrays:
    is_on_cpu = True
    has_side_stream = False

    def __init__(self) -> None:
        self.pages: mmap.mmap | None = None
        self.storage: Any = np.empty(0, np.float32)
        self.cells = 0
        self.segments: Segments = ()
        self.one_float = np.zeros(1, np.float32)
        self.one_word = self.one_float.view(np.uint32).data

    def use(self, pages: mmap.mmap, cells: int, segments: Segments) -> None:
        """The buffer is now the first cells of these pages, at 4 bytes each whatever its views hold."""
        if pages is not self.pages:
            self.pages = pages
            self.storage = np.frombuffer(pages, np.float32)
        self.cells = cells
        self.segments = segments

    def prepare_for(self, dtype: DType) -> None:
        """Raises CannotStart if the library lacks the type."""
        numpy_dtype(dtype)

    def details(self) -> dict[str, str]:
        return {}

    def send(self) -> None:
        """Brings the buffer to where the kernel runs."""

    def suits_side_stream(self) -> bool:
        """Whether to make the call, whose tensors have been made, on a side stream as well."""
        return False

    def calling(self, on_side_stream: bool) -> AbstractContextManager[None]:
        """Surrounds the kernel's call."""
        return PLAIN_CALL

    def fetch(self) -> None:
        """Brings the buffer back."""

    def is_alive(self) -> bool:
        """After an error, whether there can be further calls."""
        return True

    def in_buffer(self, view: View, held_as: Any) -> Any:
        first, shape, strides, dtype = view
        size = dtype.size
        if 0 not in shape:
            return ndarray(shape, held_as, self.pages, size * first, [size * stride for stride in strides])
        try:
            return ndarray(shape, held_as, self.pages, size * first)
        except ValueError:
            raise Unrepresentable(f"NumPy has no array of shape {shape}") from None

    def tensor(self, view: View) -> Any:
        return self.in_buffer(view, numpy_dtype(view[3]))

    def scalar(self, word: int) -> Any:
        """By way of a Python float, a signalling NaN would turn quiet."""
        self.one_word[0] = word
        return self.one_float[0]

    def whereabouts(self, tensor: Any) -> object:
        """Changes if the tensor is made to view other cells."""
        return tensor.shape, tensor.strides

    def read(self, value: Any, name: str, dtype: DType) -> tuple[Shape, Any]:
        """A result's shape, and its cells as the type's carrier, for NumPy to copy."""
        if type(value) is ndarray and dtype.is_numpys and value.dtype is dtype.carrier:
            return value.shape, value
        if not isinstance(value, (ndarray, np.generic)):
            raise BadResult(f"{name} is {type_name(value)}, and should be a {dtype.name} array or scalar")
        if value.dtype.name != ("uint8" if dtype is PAIR else dtype.name) or not value.dtype.isnative:
            raise BadResult(f"{name} has dtype {value.dtype}, and should have {dtype.name}")
        return value.shape, np.asarray(value).view(dtype.carrier)

    def write(self, view: View, cells: Any) -> None:
        if 0 not in view[1]:
            self.in_buffer(view, view[3].carrier)[...] = cells


class TorchArrays(NumpyArrays):
    def __init__(self, torch: Any, device: Any = "cpu") -> None:
        super().__init__()
        self.torch = torch
        self.device = device

    def prepare_for(self, dtype: DType) -> None:
        """PyTorch has every type that a run may have."""

    def tensor(self, view: View) -> Any:
        first, shape, strides, dtype = view
        if not hasattr(self.torch, dtype.name):
            raise Unrepresentable(f"this PyTorch has no {dtype.name}")
        if 0 in shape:
            try:
                return self.torch.empty(shape, dtype=getattr(self.torch, dtype.name), device=self.device)
            except RuntimeError:
                raise Unrepresentable(f"PyTorch has no tensor of shape {shape}") from None
        if strides and min(strides) < 0:
            if any(stride < 0 and extent > 1 for extent, stride in zip(shape, strides)):
                raise Unrepresentable("PyTorch has no negative strides")
            view = first, shape, tuple(map(abs, strides)), dtype
        return self.with_cells(view)

    def with_cells(self, view: View) -> Any:
        dtype = view[3]
        tensor = self.torch.from_numpy(self.in_buffer(view, dtype.carrier))
        return tensor if dtype.is_numpys else tensor.view(getattr(self.torch, dtype.name))

    def cells_of(self, tensor: Any, dtype: DType) -> Any:
        if not dtype.is_numpys:
            tensor = tensor.detach().resolve_neg().view(getattr(self.torch, dtype.carrier_name))
        return tensor.numpy(force=True)

    def whereabouts(self, tensor: Any) -> object:
        return tensor.data_ptr(), tensor.shape, tensor.stride()

    def read(self, value: Any, name: str, dtype: DType) -> tuple[Shape, Any]:
        if not isinstance(value, self.torch.Tensor):
            return super().read(value, name, dtype)
        if value.dtype != getattr(self.torch, dtype.name):
            raise BadResult(f"{name} has dtype {value.dtype}, and should have {dtype.name}")
        try:
            return tuple(value.shape), self.cells_of(value, dtype) if value.numel() else 0
        except (RuntimeError, TypeError) as error:
            raise BadResult(f"the cells of {name} cannot be read: {summary(error)}") from None
