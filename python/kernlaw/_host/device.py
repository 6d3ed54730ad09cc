"""Tensors on a device, which runs its work later, on any stream, and may not outlive an error."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .arrays import ALIGNMENT, TorchArrays, View
from .dtypes import DType
from .errors import DeviceFailed, is_incidental


@contextmanager
def on_device(when: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise DeviceFailed(when) from error


class TorchDeviceArrays(TorchArrays):
    """The kernel works on a copy of the whole buffer, so its stray writes meet the same guards."""

    is_on_cpu = False

    def __init__(self, torch: Any, device: Any) -> None:
        self.counter = torch.zeros(1, device=device)
        # Unlike "cuda", this goes on naming one device if a kernel changes the current one.
        super().__init__(torch, self.counter.device)
        self.backend: Any = getattr(torch, self.device.type, object())
        self.room: Any = None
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

    def send(self) -> None:
        # The room is kept, so that two calls of one shape and layout have the same addresses.
        needed = self.cells + ALIGNMENT // 4
        with on_device("while the inputs were copied to it"):
            if self.room is None or len(self.room) < needed:
                self.room = None
                self.copy = None
                self.room = self.torch.empty(
                    needed + needed // 4, dtype=self.torch.float32, device=self.device
                )
            self.start = -self.room.data_ptr() % ALIGNMENT
            self.copy = self.room[self.start // 4 :][: self.cells]
            self.copy.copy_(self.torch.from_numpy(self.storage[: self.cells]))
            self.synchronize()

    def fetch(self) -> None:
        with on_device("while it finished this call's work"):
            self.finish_work()
            self.torch.from_numpy(self.storage[: self.cells]).copy_(self.copy)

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
