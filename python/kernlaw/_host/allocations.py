"""Puts guards around the tensors that a kernel allocates in a call, and poison in those left unfilled."""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from .errors import on_device
from .storages import can_move, filling, move
from .wire import Shape

#: A guard and a poison, by a type's name or else its size. In the checker's types they are its own words for
#: results, so it knows a cell that was never written. The poison is a NaN in most float types.
WORDS: dict[str | int, tuple[int, int]] = {
    "float16": (0x7DB2, 0x7CDD),
    "float8_e5m2": (0x85 - 256, 0xFD - 256),
    "int32": (0x365A0000, 0x5BAD0000),
    "int64": (0x365A0000_365A0000, 0x5BAD0000_00000000),
    1: (0xB6 - 256, -1),
    2: (0x7FB6, 0x7F9B),
    4: (0x7FB65A5A, 0x7F9BADD1),
    8: (0x7FF65A5A_7FB65A5A, 0x7FF3ADD1_7F9BADD1),
}
#: In bytes. A multiple of 512 keeps any allocator's alignment.
GUARDS_BEFORE = 2048
#: In bytes. Between these they hold a tile of rows, so that a store with no mask harms nothing else.
LEAST_GUARDS_AFTER, MOST_GUARDS_AFTER = 1 << 13, 1 << 20
TILE_ROWS = 128
#: For one call, since all is held until it ends.
MOST_TENSORS, MOST_BYTES = 1000, 1 << 29


class Block(NamedTuple):
    """The memory of one tensor, as integers of its cells' size. The tensor has those from first to end."""

    words: Any
    first: int
    end: int
    guard: int
    dtype: Any
    shape: Shape
    #: The function that made it, and the file and the line of that call.
    origin: tuple[str, str, int]

    def stray_write(self) -> str:
        before, after = self.words[: self.first], self.words[self.end :]
        if not isinstance(self.words, np.ndarray):
            with on_device("while the guards of the kernel's own tensors were read"):
                getattr(sys.modules["torch"], self.words.device.type).synchronize(self.words.device)
                before, after = before.numpy(force=True), after.numpy(force=True)
        for guards, step, side in ((after, 1, "past the end of"), (before, -1, "before")):
            if guards.tobytes() != guards.dtype.type(self.guard).tobytes() * len(guards):
                return self.described(guards[::step], side)
        return ""

    def described(self, nearest_first: Any, side: str) -> str:
        changed = np.flatnonzero(nearest_first != self.guard) + 1
        near, far = int(changed[0]), int(changed[-1])
        what = "a cell was" if near == far else f"{len(changed)} cells were"
        where = f"{near} {'cell' if near == 1 else 'cells'}" if near == far else f"{near} to {far} cells"
        function, file, line = self.origin
        return (
            f"{what} written {where} {side} a tensor that the kernel allocated: {name_of(self.dtype)} of "
            f"shape {list(self.shape)}, from {function} at {os.path.basename(file)}:{line}"
        )


def name_of(dtype: Any) -> str:
    # NumPy takes microseconds to give a name.
    return dtype.type.__name__ if isinstance(dtype, np.dtype) else str(dtype).removeprefix("torch.")


class Allocations:
    def __init__(self, is_on_cpu: bool) -> None:
        self.is_on_cpu = is_on_cpu
        self.blocks: list[Block] = []
        self.bytes = 0

    def guarded(self, made: Any, function: str, is_filled: bool, caller: FrameType) -> Any:
        """Gives what has just been made, in guarded memory if it can be."""
        if len(self.blocks) >= MOST_TENSORS:
            return made
        origin = function, caller.f_code.co_filename, caller.f_lineno
        if type(made) is np.ndarray:
            # An array can be resized only if it owns its memory.
            is_plain = not made.dtype.hasobject and "resize" not in caller.f_code.co_names
            return self.guarded_array(made, is_filled, origin) if is_plain else made
        if can_move(made):
            self.guard_tensor(made, is_filled, origin)
        return made

    def words_for(self, made: Any, size: int, pitch: int) -> int:
        """How many a block needs for a tensor of `size` bytes, or 0 if it gets none."""
        if made.itemsize not in WORDS or not 0 < size <= MOST_BYTES - self.bytes:
            return 0
        self.bytes += size
        after = min(max(LEAST_GUARDS_AFTER, TILE_ROWS * pitch), MOST_GUARDS_AFTER)
        return int(GUARDS_BEFORE + size + after) // int(made.itemsize)

    def add(self, words: Any, made: Any, size: int, is_filled: bool, origin: tuple[str, str, int]) -> None:
        guard, poison = WORDS.get(name_of(made.dtype)) or WORDS[made.itemsize]
        first, end = GUARDS_BEFORE // made.itemsize, (GUARDS_BEFORE + size) // made.itemsize
        words[:first] = words[end:] = guard
        if not is_filled:
            words[first:end] = poison
        self.blocks.append(Block(words, first, end, guard, made.dtype, made.shape, origin))

    def guarded_array(self, made: Any, is_filled: bool, origin: tuple[str, str, int]) -> Any:
        count = self.words_for(made, made.nbytes, made.strides[-2] if made.ndim > 1 else 0)
        if not count:
            return made
        words = np.ndarray(count, f"i{made.itemsize}")
        self.add(words, made, made.nbytes, is_filled, origin)
        array: Any = np.ndarray(made.shape, made.dtype, words, GUARDS_BEFORE, made.strides)
        if is_filled:
            array[...] = made
        return array

    def guard_tensor(self, made: Any, is_filled: bool, origin: tuple[str, str, int]) -> None:
        torch = sys.modules["torch"]
        size = made.untyped_storage().nbytes()
        count = self.words_for(made, size, made.stride(-2) * made.itemsize if made.ndim > 1 else 0)
        if not count:
            return
        carrier = getattr(torch, f"int{8 * made.itemsize}")
        if self.is_on_cpu and made.is_cpu:
            words = made.new_empty(count, dtype=carrier)
            self.add(words.numpy(), made, size, is_filled, origin)
        else:
            with filling(made.device, count, carrier) as words:
                self.add(words, made, size, is_filled, origin)
        move(made, words.untyped_storage()[GUARDS_BEFORE : GUARDS_BEFORE + size], keeps_cells=is_filled)

    def stray_write(self) -> str:
        """Describes the first one, if there was any."""
        return next(filter(None, map(Block.stray_write, self.blocks)), "")
