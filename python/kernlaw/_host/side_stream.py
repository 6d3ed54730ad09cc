"""Makes a call on a side stream whose inputs arrive late, so that a launch on another stream misses them."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

#: About 2 ms, which is longer than a wrapper takes to launch its kernel.
DELAY_CYCLES = 4_000_000
#: The buffer is held twice meanwhile.
MOST_CELLS = 1 << 26


class OwnStreams(NamedTuple):
    for_calls: Any
    for_guards: Any


@functools.cache
def own_streams(backend: Any, device: Any) -> OwnStreams:
    """PyTorch hands out a few streams in turn, so two differ for sure only if they are made together."""
    return OwnStreams(backend.Stream(device), backend.Stream(device))


def is_picked(first_cell: int, cells: int) -> bool:
    """By the bits of the first cell, which no layout changes. Plain values are, so a race shrinks well."""
    return first_cell >= 0 and first_cell % 4 == 0 and cells <= MOST_CELLS


class SideStream:
    def __init__(self, backend: Any, device: Any) -> None:
        self.backend = backend
        self.device = device
        self.staged: list[Any] = []

    @contextmanager
    def writing(self, parts: list[Any]) -> Iterator[None]:
        """In the block the side stream is current, and has yet to put their cells back into the parts."""
        # They are kept after the block, since the stream may not have read them by then.
        self.staged = [part.clone() for part in parts]
        for part in parts:
            # As an index, any other value might end the context.
            part.zero_()
        self.backend.synchronize(self.device)
        with self.backend.stream(own_streams(self.backend, self.device).for_calls):
            self.backend._sleep(DELAY_CYCLES)
            for part, cells in zip(parts, self.staged):
                part.copy_(cells)
            yield
