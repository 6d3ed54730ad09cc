"""Messages to and from the program, as runner/cli/package_link.hpp describes them."""

import json
import socket
import struct
from collections.abc import Iterable
from typing import Any

from ._tensors import packed

LENGTH = struct.Struct("<Q")
#: Shorter parts of a message are joined, to save system calls.
LONG_PART = 1 << 16


class Arrays:
    """The arrays that go with a message."""

    def __init__(self, arrays: Iterable[Any] = ()) -> None:
        self.descriptions: list[Any] = []
        self.contents: list[memoryview] = []
        for array in arrays:
            self.add(array)

    def add(self, array: Any, name: str = "a tensor") -> int:
        """Gives its place among them."""
        return self.add_bytes(*packed(name, array))

    def add_bytes(self, description: Any, content: memoryview) -> int:
        self.descriptions.append(description)
        self.contents.append(content)
        return len(self.contents) - 1


def send_message(link: socket.socket, message: dict[str, Any], arrays: Arrays) -> None:
    pending = bytearray()
    for part in [
        memoryview(json.dumps(message | {"arrays": arrays.descriptions}).encode()),
        *arrays.contents,
    ]:
        pending += LENGTH.pack(len(part))
        if len(part) < LONG_PART:
            pending += part
        else:
            link.sendall(pending)
            link.sendall(part)
            pending.clear()
    link.sendall(pending)


def receive_exactly(link: socket.socket, count: int) -> bytearray:
    received = bytearray(count)
    left = memoryview(received)
    while left:
        got = link.recv_into(left)
        if not got:
            raise EOFError
        left = left[got:]
    return received


def receive_text(link: socket.socket) -> bytearray:
    return receive_exactly(link, *LENGTH.unpack(receive_exactly(link, LENGTH.size)))
