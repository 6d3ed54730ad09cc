"""Tensors on a device, which runs its work later, on any stream, and may not outlive an error."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .arrays import ALIGNMENT, TorchArrays, View
from .dtypes import DType
from .errors import DeviceFailed, is_incidental

#: What the holes of a sparse buffer hold on the device, as an int32. It is a NaN in every float type.
HOLE = 0xFFFEFFFE - 2**32


@contextmanager
def on_device(when: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise DeviceFailed(when) from error


class TorchDeviceArrays(TorchArrays):
    """The kernel works on a copy of the buffer, so its stray writes meet the same guards."""

    is_on_cpu = False

    def __init__(self, torch: Any, device: Any) -> None:
        self.counter = torch.zeros(1, device=device)
        # Unlike "cuda", this goes on naming one device if a kernel changes the current one.
        super().__init__(torch, self.counter.device)
        self.backend: Any = getattr(torch, self.device.type, object())
        self.allocation: Any = None
        self.copy: Any = None
        self.start = 0
        # Triton and most extensions launch on the current device, wherever their tensors are.
        if hasattr(self.backend, "set_device"):
            self.backend.set_device(self.device)
        self.finish_work()

    def details(self) -> dict[str, str]:
        if hasattr(self.backend, "get_device_name"):
            return {"device": f"{self.device} ({self.backend.get_device_name(self.device)})"}
        return {"device": str(self.device)}

    def synchronize(self) -> None:
        """Waits for every stream. A copy waits only for the current one."""
        if hasattr(self.backend, "synchronize"):
            self.backend.synchronize(self.device)

    def finish_work(self) -> None:
        """Raises whatever error the work so far has left behind."""
        # A launch that was turned down is told of by the next launch's check, and not by waiting.
        self.counter.add_(1)
        self.synchronize()

    def live_parts(self) -> list[slice]:
        return [slice(first, first + count) for first, count in self.segments or [(0, self.cells)]]

    def send(self) -> None:
        # The allocation is kept, so that two calls of one shape and layout have the same addresses.
        needed = self.cells + ALIGNMENT // 4
        with on_device("while the inputs were copied to it"):
            if self.allocation is None or len(self.allocation) < needed:
                self.allocation = self.copy = None
                slack = 0 if self.segments else needed // 4
                self.allocation = self.torch.empty(
                    needed + slack, dtype=self.torch.float32, device=self.device
                )
            self.start = -self.allocation.data_ptr() % ALIGNMENT
            self.copy = self.allocation[self.start // 4 :][: self.cells]
            if self.segments:
                self.copy.view(self.torch.int32).fill_(HOLE)
            for part in self.live_parts():
                self.copy[part].copy_(self.torch.from_numpy(self.storage[part]))
            self.synchronize()

    def fetch(self) -> None:
        with on_device("while it finished this call's work"):
            self.finish_work()
            for part in self.live_parts() + self.written_in_holes():
                self.torch.from_numpy(self.storage[part]).copy_(self.copy[part])

    def written_in_holes(self) -> list[slice]:
        """A changed cell of each hole that has one. Once that is copied back, the checker sees it."""
        cells = []
        for (first, count), (end, _) in zip(self.segments, self.segments[1:]):
            hole = self.copy.view(self.torch.int32)[first + count : end]
            # Unlike a comparison, these need no second tensor of the hole's size.
            least, most = hole.aminmax()
            if least != HOLE or most != HOLE:
                cell = first + count + int(hole.argmin() if least != HOLE else hole.argmax())
                cells.append(slice(cell, cell + 1))
        return cells

    def with_cells(self, view: View) -> Any:
        first, shape, strides, dtype = view
        # Views of one tensor would share autograd's count of in-place changes.
        tensor = self.copy.new_empty(0, dtype=getattr(self.torch, dtype.name))
        return tensor.set_(self.copy.untyped_storage(), self.start // dtype.size + first, shape, strides)

    def cells_of(self, tensor: Any, dtype: DType) -> Any:
        try:
            return super().cells_of(tensor, dtype)
        except RuntimeError as error:
            if is_incidental(error):
                raise DeviceFailed("while a result was copied from it") from error
            raise
