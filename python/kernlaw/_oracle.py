"""Asks the program about single calls. One process answers them all, and ends with this one."""

import atexit
import json
import os
import socket
import struct
import subprocess
import threading
from collections.abc import Sequence
from typing import Any

from ._errors import NotChecked
from ._program import executable

LENGTH = struct.Struct("<Q")
#: Shorter parts of a request are joined, to save system calls.
LONG_PART = 1 << 16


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


class Oracle:
    def __init__(self) -> None:
        self.link, theirs = socket.socketpair()
        self.link.setblocking(True)
        with theirs:
            theirs.setblocking(True)
            command = [executable(), "answer-package"]
            # In a session of its own, so that Ctrl-C reaches only us.
            self.process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )

    def exchange(self, parts: Sequence[memoryview]) -> tuple[dict[str, Any], list[bytearray]]:
        pending = bytearray()
        for part in parts:
            pending += LENGTH.pack(len(part))
            if len(part) < LONG_PART:
                pending += part
            else:
                self.link.sendall(pending)
                self.link.sendall(part)
                pending.clear()
        self.link.sendall(pending)
        reply = json.loads(receive_text(self.link))
        return reply, [receive_text(self.link) for _ in reply.get("dtypes", ())]

    def end(self) -> str:
        """Gives what it printed."""
        self.link.close()
        self.process.kill()
        return self.process.communicate()[1].decode(errors="replace").strip()


class Shared:
    lock = threading.Lock()
    oracle: Oracle | None = None


def ask(request: dict[str, Any], arrays: Sequence[memoryview] = ()) -> tuple[dict[str, Any], list[bytearray]]:
    """The reply, and the .npy files that come with it."""
    header = memoryview(json.dumps({"arrays": [], **request}).encode())
    with Shared.lock:
        Shared.oracle = Shared.oracle or Oracle()
        try:
            reply, files = Shared.oracle.exchange([header, *arrays])
        except (EOFError, ConnectionError):
            raise NotChecked(end() or "kernlaw's oracle ended without an answer") from None
        except BaseException:
            end()  # It is in the middle of a request.
            raise
    if "error" in reply:
        raise NotChecked(reply["error"])
    return reply, files


@atexit.register
def end() -> str:
    oracle, Shared.oracle = Shared.oracle, None
    return oracle.end() if oracle else ""


def forget_parents_oracle() -> None:
    if Shared.oracle:
        Shared.oracle.link.close()
        Shared.oracle.process.returncode = 0  # It is not this process's to wait for.
    Shared.oracle = None
    Shared.lock = threading.Lock()


os.register_at_fork(after_in_child=forget_parents_oracle)
