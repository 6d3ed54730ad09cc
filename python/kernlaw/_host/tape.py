"""The tape that sgd_step gets, and what it may do to it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import NumpyArrays, View
from .errors import BadResult
from .wire import Shape


@dataclass(eq=False)
class Entry:
    operands: tuple[int, ...]
    value: Any
    grad: Any


class WatchedTape:
    def __init__(self, entries: list[tuple[Entry, View]], arrays: NumpyArrays) -> None:
        self.arrays = arrays
        self.entries = [entry for entry, _ in entries]
        self.places = [place for _, place in entries]
        self.originals = self.entries.copy()
        self.slots = [Entry(**vars(entry)) for entry in self.entries]
        self.whereabouts = [(self.locate(entry.value), self.locate(entry.grad)) for entry in self.entries]

    def locate(self, tensor: Any) -> object:
        return None if tensor is None else self.arrays.whereabouts(tensor)

    def collect(self, buffers: list[View]) -> tuple[list[Shape | None], list[tuple[View, Any]]]:
        """The shapes for the reply, and the cells of assigned values with their places in the buffer."""
        if list(map(id, self.entries)) != list(map(id, self.originals)):
            raise BadResult("the tape's list of entries was changed")
        shapes: list[Shape | None] = [None] * len(buffers)
        writes = []
        for i, (entry, before) in enumerate(zip(self.entries, self.slots)):
            now = vars(entry)
            if not isinstance(now.get("operands"), tuple) or entry.operands != before.operands:
                raise BadResult(f"tape[{i}].operands was replaced")
            if now.get("grad", self) is not before.grad or self.locate(entry.grad) != self.whereabouts[i][1]:
                raise BadResult(f"tape[{i}].grad was replaced")
            if now.get("value") is before.value and self.locate(entry.value) == self.whereabouts[i][0]:
                continue
            place = self.places[i]
            shape, cells = self.arrays.read(now.get("value"), f"tape[{i}].value", place[3])
            if shape != place[1]:
                shapes[i], place = shape, buffers[i]
            if shape == place[1]:
                # It may view another entry's value, which is about to be overwritten.
                writes.append((place, np.array(cells)))
        return shapes, writes
