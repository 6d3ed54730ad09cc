"""Where a request's buffer lies: in the checker's shared memory if it offers that, or else in our own."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import mmap
import os

from .wire import SHARES_MEMORY, TAKES_FENCES, TAKES_SPARSE

#: As in subjects/protocol/.
VARIABLE = "KERNLAW_SHARED_MEMORY"
DESCRIPTOR = 3
SPARE_CELLS = 1 << 20
#: As in Linux. Not every build of Python names them.
F_GET_SEALS, F_SEAL_SHRINK, PROT_NONE, MADV_NOHUGEPAGE = 1034, 2, 0, 15


class Memory:
    def __init__(self, abilities: int, descriptor: int) -> None:
        self.own: mmap.mmap | None = None
        self.shared: mmap.mmap | None = None
        self.libc = ctypes.CDLL(None, use_errno=True)
        self.abilities = abilities | (TAKES_SPARSE if abilities & SHARES_MEMORY else 0)
        self.descriptor = descriptor

    @classmethod
    def as_inherited(cls) -> Memory:
        if os.environ.pop(VARIABLE, None) is None:
            return cls(TAKES_FENCES, -1)
        try:
            is_offered = fcntl.fcntl(DESCRIPTOR, F_GET_SEALS) == F_SEAL_SHRINK
        except OSError:
            # A program between us has passed on the variable and not the descriptor.
            is_offered = False
        if not is_offered:
            return cls(TAKES_FENCES, -1)
        os.set_inheritable(DESCRIPTOR, False)
        return cls(TAKES_FENCES | SHARES_MEMORY, DESCRIPTOR)

    def pages_for(self, cells: int, shared_cells: int) -> mmap.mmap:
        """The buffer is at their start. They go on well past it, so that a far stray write harms nothing."""
        if shared_cells:
            if self.shared is None or len(self.shared) != 4 * shared_cells:
                self.shared = mmap.mmap(self.descriptor, 4 * shared_cells)
                # A huge page would make the holes of a sparse buffer seem touched.
                with contextlib.suppress(OSError):
                    self.shared.madvise(MADV_NOHUGEPAGE)
            return self.shared
        if self.own is None or len(self.own) < 4 * (cells + SPARE_CELLS):
            self.own = mmap.mmap(-1, 6 * cells + 8 * SPARE_CELLS, mmap.MAP_PRIVATE)
        return self.own

    def set_fence(self, pages: mmap.mmap, first_cell: int, cells: int, is_up: bool) -> None:
        first = ctypes.c_char.from_buffer(pages, 4 * first_cell)
        access = PROT_NONE if is_up else mmap.PROT_READ | mmap.PROT_WRITE
        if self.libc.mprotect(ctypes.byref(first), ctypes.c_size_t(4 * cells), access) != 0:
            raise OSError(ctypes.get_errno(), "the host cannot set a fence")
