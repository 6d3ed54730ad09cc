"""The socket on which the program asks for recordings of a reference, between calls of the kernel."""

import contextlib
import select
import socket
from typing import Any, Protocol

from ._host.wire import Channel, Header


class Reference(Protocol):
    def send_definition(self, link: socket.socket) -> None: ...
    def answer(self, link: socket.socket) -> None: ...


class ReferenceLink:
    def __init__(self, stack: contextlib.ExitStack, reference: Reference) -> None:
        self.reference = reference
        self.ours, self.theirs = (stack.enter_context(end) for end in socket.socketpair())
        self.ours.setblocking(True)
        self.theirs.setblocking(True)

    def start(self) -> None:
        """Once the program has its end."""
        self.theirs.close()
        with contextlib.suppress(ConnectionError):  # The program says why it has ended.
            self.reference.send_definition(self.ours)

    def answer_until_readable(self, other: Any) -> None:
        """Or until the program has ended."""
        waiting = select.poll()
        for source in (self.ours, other):
            waiting.register(source, select.POLLIN)
        with contextlib.suppress(EOFError, ConnectionError):
            while other.fileno() not in dict(waiting.poll()):
                self.reference.answer(self.ours)


class SharedChannel(Channel):
    """Runs the reference while it waits for the kernel's next call, so that both run in the user's thread."""

    reference: ReferenceLink | None = None

    def read_header(self) -> Header | None:
        if self.reference:
            self.reference.answer_until_readable(self.requests)
        return super().read_header()
