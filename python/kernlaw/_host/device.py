"""Tensors on a device, which runs its work later, on any stream, and may not outlive an error."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from .arrays import ALIGNMENT, TorchArrays, View
from .dtypes import DType
from .errors import DeviceFailed, Unrepresentable, is_incidental, on_device
from .precision import precision_flags
from .side_stream import SideStream, is_picked

#: What the holes of a sparse buffer hold on the device, as an int32. It is a NaN in every float type.
HOLE = 0xFFFEFFFE - 2**32
#: The bytes that a sparse buffer may take on a device that does not tell what it has free.
MOST_SPARSE_BYTES = 1 << 30


class TorchDeviceArrays(TorchArrays):
    """The kernel works on a copy of the buffer, so its stray writes meet the same guards."""

    is_on_cpu = False

    def __init__(self, torch: Any, device: Any) -> None:
        self.counter = torch.zeros(1, device=device)
        # Unlike "cuda", this goes on naming one device if a kernel changes the current one.
        super().__init__(torch, self.counter.device)
        self.backend: Any = getattr(torch, self.device.type, object())
        self.side_stream = SideStream(self.backend, self.device)
        # Without a delay, the inputs would be there before any kernel could miss them.
        self.has_side_stream = hasattr(self.backend, "_sleep")
        self.allocation: Any = None
        self.is_for_sparse = False
        self.copy: Any = None
        self.start = 0
        #: The call's first tensor that has cells.
        self.leader: View | None = None
        self.finish_work()

    def details(self) -> dict[str, str]:
        name = str(self.device)
        if hasattr(self.backend, "get_device_name"):
            name += f" ({self.backend.get_device_name(self.device)})"
        return {"device": name} | precision_flags(self.torch)

    def synchronize(self) -> None:
        """Waits for every stream. A copy waits only for the current one."""
        if hasattr(self.backend, "synchronize"):
            self.backend.synchronize(self.device)

    def finish_work(self) -> None:
        """Raises whatever error the work so far has left behind."""
        # A launch that was turned down is told of by the next launch's check, and not by waiting.
        self.counter.add_(1)
        self.synchronize()

    def is_alive(self) -> bool:
        try:
            self.finish_work()
        except Exception:
            return False
        return True

    def live_parts(self) -> list[slice]:
        return [slice(first, first + count) for first, count in self.segments or [(0, self.cells)]]

    def spare_bytes(self) -> int:
        """For a sparse buffer. The kernel and the reference need some memory too."""
        if hasattr(self.backend, "mem_get_info"):
            return int(self.backend.mem_get_info(self.device)[0]) * 3 // 4
        return MOST_SPARSE_BYTES

    def allocate(self, cells: int) -> None:
        is_sparse = bool(self.segments)
        self.allocation = self.copy = None
        # PyTorch would keep these gibibytes from other processes, and does not count its cache as free.
        if (is_sparse or self.is_for_sparse) and hasattr(self.backend, "empty_cache"):
            self.backend.empty_cache()
        self.is_for_sparse = is_sparse
        if is_sparse and 4 * cells > self.spare_bytes():
            return
        slack = 0 if is_sparse else cells // 4
        self.allocation = self.torch.empty(cells + slack, dtype=self.torch.float32, device=self.device)

    def send(self) -> None:
        self.leader = None
        needed = self.cells + ALIGNMENT // 4
        # The allocation is kept, so that two calls of one shape and layout have the same addresses.
        fits = self.allocation is not None and len(self.allocation) >= needed
        if not fits or self.is_for_sparse != bool(self.segments):
            with on_device("while the inputs were copied to it"):
                self.allocate(needed)
        if self.allocation is None:
            raise Unrepresentable(f"the device cannot spare {4 * needed / 2**30:.1f} GiB for a far stride")
        with on_device("while the inputs were copied to it"):
            self.start = -self.allocation.data_ptr() % ALIGNMENT
            self.copy = self.allocation[self.start // 4 :][: self.cells]
            if self.segments:
                self.copy.view(self.torch.int32).fill_(HOLE)
            for part in self.live_parts():
                self.copy[part].copy_(self.torch.from_numpy(self.storage[part]))
            self.synchronize()

    def suits_side_stream(self) -> bool:
        if self.leader is None:
            return False
        first, _, _, dtype = self.leader
        first_cell = int(self.in_buffer((first, (), (), dtype), f"i{dtype.size}"))
        return is_picked(first_cell, sum(part.stop - part.start for part in self.live_parts()))

    @contextmanager
    def calling(self, on_side_stream: bool) -> Iterator[None]:
        stack = ExitStack()
        try:
            with on_device("while the call was prepared"):
                # Triton and most extensions launch on the current device, wherever their tensors are.
                if hasattr(self.backend, "device"):
                    stack.enter_context(self.backend.device(self.device))
                if on_side_stream:
                    stack.enter_context(self.side_stream.writing([self.copy[at] for at in self.live_parts()]))
            yield
        finally:
            with on_device("while it finished this call's work"):
                stack.close()

    def fetch(self) -> None:
        with on_device("while it finished this call's work"):
            self.finish_work()
            for part in self.live_parts() + self.written_in_holes():
                self.torch.from_numpy(self.storage[part]).copy_(self.copy[part])

    def written_in_holes(self) -> list[slice]:
        """A changed cell of each hole that has one. Once that is copied back, the checker sees it."""
        if len(self.segments) < 2:
            return []
        parts, cells = self.live_parts(), []
        holes = [self.copy.view(self.torch.int32)[one.stop : two.start] for one, two in zip(parts, parts[1:])]
        # Unlike a comparison, these need no second tensor of the hole's size.
        bounds = self.torch.stack([bound for hole in holes for bound in hole.aminmax()]).tolist()
        for part, hole, least, most in zip(parts, holes, bounds[::2], bounds[1::2]):
            if least != HOLE or most != HOLE:
                cell = part.stop + int(hole.argmin() if least != HOLE else hole.argmax())
                cells.append(slice(cell, cell + 1))
        return cells

    def with_cells(self, view: View) -> Any:
        first, shape, strides, dtype = view
        self.leader = self.leader or view
        # Tensors of one storage are aliases to autograd and to torch.compile. Each gets its own, which
        # starts at an aligned address, since some kernels take the offset into it for the alignment.
        blocks, offset = divmod(first * dtype.size, ALIGNMENT)
        span = 1 + sum(stride * (extent - 1) for extent, stride in zip(shape, strides))
        start = self.start + blocks * ALIGNMENT
        storage = self.copy.untyped_storage()[start : start + offset + span * dtype.size]
        tensor = self.copy.new_empty(0, dtype=getattr(self.torch, dtype.name))
        return tensor.set_(storage, offset // dtype.size, shape, strides)

    def cells_of(self, tensor: Any, dtype: DType) -> Any:
        try:
            return super().cells_of(tensor, dtype)
        except RuntimeError as error:
            if is_incidental(error):
                raise DeviceFailed("while a result was copied from it") from error
            raise
