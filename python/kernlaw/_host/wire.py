"""The framing of docs/subjects.md."""

from __future__ import annotations

import functools
import io
import json
import os
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

VERSION = 2
SHARES_MEMORY, TAKES_FENCES, TAKES_SPARSE = 1, 2, 4
PREAMBLE, SEGMENTS = -1, -2
DONE, REFUSED, DECLINED, FAILED, CHANGED_MODE, DEVICE_FULL = range(6)
#: The refusal out-of-range, as the reason for FAILED.
STRAY_WRITE = 3
TEXT_LIMIT = 16_000

Shape = tuple[int, ...]
#: The live parts of a sparse buffer, each as its first cell and a count. A dense buffer has none.
Segments = Sequence[tuple[int, int]]


class Reply(NamedTuple):
    status: int
    text: str = ""
    refusal: int = 0
    shapes: Sequence[Shape | None] = ()


#: The signed fields; the cells of the buffer; those of the shared memory at whose start it lies, or 0 if it
#: follows the header; the first and the count of those to unmap; and the segments. A named tuple takes too
#: long to make.
Header = tuple[tuple[int, ...], int, int, int, int, Segments]


@functools.lru_cache(maxsize=1024)
def signed_fields(count: int) -> struct.Struct:
    return struct.Struct(f"<{count}q")


TWO_FIELDS, FOUR_FIELDS = signed_fields(2), signed_fields(4)


def printable(text: str) -> str:
    """A path or a message may hold surrogates, which UTF-8 cannot."""
    if len(text) > TEXT_LIMIT:
        text = f"{text[: TEXT_LIMIT // 2]}\n...\n{text[-TEXT_LIMIT // 2 :]}"
    return text.encode(errors="backslashreplace").decode()


class Channel:
    def __init__(self, requests: int, replies: int) -> None:
        """It owns both descriptors."""
        self.requests = io.BufferedReader(io.FileIO(requests), 1 << 16)
        self.replies = os.fdopen(replies, "wb", 1 << 16)

    @classmethod
    def on_standard_streams(cls) -> Channel:
        """Takes them over: the subject then reads nothing, and prints to standard error."""
        channel = cls(os.dup(0), os.dup(1))
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, 0)
        os.close(nothing)
        os.dup2(2, 1)
        return channel

    def greet(self, greeting: dict[str, Any], abilities: int = 0) -> None:
        if "error" in greeting:
            greeting = {"error": printable(greeting["error"])}
        text = json.dumps(greeting, ensure_ascii=False).encode(errors="replace")
        self.replies.write(b"KERNLAW\0" + signed_fields(3).pack(VERSION, len(text), abilities) + text)
        self.replies.flush()

    def read_header(self) -> Header | None:
        """None once the input has ended."""
        read = self.requests.read
        sizes = read(16)
        if not sizes:
            return None
        count, cells = TWO_FIELDS.unpack(sizes)
        segments: Segments = ()
        if count == SEGMENTS:
            segments = list(TWO_FIELDS.iter_unpack(read(16 * cells)))
            count, cells = TWO_FIELDS.unpack(read(16))
        shared_cells = first_unmapped = unmapped_cells = 0
        if count == PREAMBLE:
            shared_cells = cells
            first_unmapped, unmapped_cells, count, cells = FOUR_FIELDS.unpack(read(32))
        fields = signed_fields(count).unpack(read(8 * count))
        return fields, cells, shared_cells, first_unmapped, unmapped_cells, segments

    def read_into(self, buffer: memoryview) -> None:
        if self.requests.readinto(buffer) != len(buffer):
            raise EOFError("the request ends early")

    def reply(self, serial: int, reply: Reply, buffer: memoryview | bytes) -> None:
        status, message, refusal, shapes = reply
        fields: tuple[int, ...] = (serial, status, refusal, len(shapes))
        for shape in shapes:
            fields += (-1,) if shape is None else (len(shape), *shape)
        text = printable(message).encode() if message else b""
        cells = len(buffer) // 4 if status <= REFUSED else 0
        # The last field says that there are no numbers.
        count = len(fields) + 1
        self.replies.write(signed_fields(count + 3).pack(count, len(text), cells, *fields, 0) + text)
        if cells:
            self.replies.write(buffer)
        self.replies.flush()
