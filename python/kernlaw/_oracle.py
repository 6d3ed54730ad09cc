"""Asks the program about single calls. One process answers them all, and ends with this one."""

import atexit
import json
import os
import socket
import subprocess
import threading
from collections.abc import Callable
from typing import Any

from ._errors import NotChecked
from ._messages import Arrays, receive_text, send_message
from ._program import executable

#: Gives the arrays that the program asks for in the middle of a request.
Answering = Callable[[dict[str, Any]], Arrays]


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

    def exchange(
        self, request: dict[str, Any], arrays: Arrays, answering: Answering
    ) -> tuple[dict[str, Any], list[bytearray]]:
        send_message(self.link, request, arrays)
        while "ask" in (reply := json.loads(receive_text(self.link))):
            send_message(self.link, {}, answering(reply))
        return reply, [receive_text(self.link) for _ in reply.get("dtypes", ())]

    def end(self) -> str:
        """Gives what it printed."""
        self.link.close()
        self.process.kill()
        return self.process.communicate()[1].decode(errors="replace").strip()


class Shared:
    lock = threading.Lock()
    oracle: Oracle | None = None


def ask(
    request: dict[str, Any], arrays: Arrays, answering: Answering = lambda request: Arrays()
) -> tuple[dict[str, Any], list[bytearray]]:
    """The reply, and the .npy files that come with it."""
    with Shared.lock:
        Shared.oracle = Shared.oracle or Oracle()
        try:
            reply, files = Shared.oracle.exchange(request, arrays, answering)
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
