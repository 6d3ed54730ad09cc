"""Runs the program, and serves it a kernel from this process."""

from __future__ import annotations

import bdb
import contextlib
import os
import socket
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from ._host.errors import CannotStart, DeviceLost
from ._host.host import answer_calls, prepare
from ._host.memory import Memory
from ._host.wire import SHARES_MEMORY, TAKES_FENCES, Channel
from ._oracle import LENGTH, receive_exactly, receive_text
from ._program import executable


def ends_check(error: BaseException) -> bool:
    """An interrupt, pytest's skip or timeout, or leaving the debugger says nothing of the kernel."""
    return isinstance(error, bdb.BdbQuit) or not isinstance(error, (Exception, SystemExit))


def serve(link: socket.socket, replies: socket.socket, variables: dict[str, Any]) -> None:
    """Answers as a module with these variables would, until the program closes the socket."""
    module = ModuleType("kernel")
    vars(module).update(variables)
    with contextlib.ExitStack() as stack:
        length, descriptors, _, _ = socket.recv_fds(link, LENGTH.size, 1)
        for descriptor in descriptors:
            stack.callback(os.close, descriptor)
            os.set_inheritable(descriptor, False)
        if not length:
            return  # It has refused its arguments.
        table, dtypes = receive_exactly(link, *LENGTH.unpack(length)).decode(), receive_text(link).decode()
        memory = (
            Memory(TAKES_FENCES | SHARES_MEMORY, *descriptors) if descriptors else Memory(TAKES_FENCES, -1)
        )
        channel = Channel(os.dup(link.fileno()), os.dup(replies.fileno()))
        stack.enter_context(channel.requests)
        stack.enter_context(channel.replies)
        # The host silences warnings about NaN and overflow, which must not outlast the check.
        stack.callback(np.seterr, **np.geterr())
        stack.enter_context(warnings.catch_warnings())
        try:
            caller, greeting = prepare(lambda: module, table, dtypes.split())
        except CannotStart as error:
            channel.greet({"error": str(error)})
            return
        caller.ends_check = ends_check
        answer_calls(caller, greeting, channel, memory)


@contextlib.contextmanager
def running(
    arguments: list[str], errors: Any, stdin: int = subprocess.DEVNULL, descriptors: tuple[int, ...] = ()
) -> Iterator[subprocess.Popen[bytes]]:
    # In a session of its own, so that it outlives a kernel that kills us, and Ctrl-C reaches only us.
    process = subprocess.Popen(
        [executable(), *arguments, "--config=none"],
        stdin=stdin,
        stdout=subprocess.DEVNULL,
        stderr=errors,
        pass_fds=descriptors,
        start_new_session=True,
    )
    try:
        yield process
        process.wait()
    finally:
        process.kill()
        process.wait()


def run(arguments: list[str], variables: dict[str, Any] | None, terminal: int) -> str:
    """Runs a command to its end, and gives its error, if any.

    With `variables`, its subject is served from here. If the kernel ends this process, the program prints its
    report to the descriptor `terminal`.
    """
    with tempfile.TemporaryFile() as errors, contextlib.ExitStack() as stack:
        if variables is None:
            stack.enter_context(running(arguments, errors))
        else:
            ours, theirs = socket.socketpair()
            replies, their_input = socket.socketpair()
            with ours, theirs, replies, their_input:
                for end in (ours, theirs, replies, their_input):
                    end.setblocking(True)
                copy = os.dup(terminal)
                stack.callback(os.close, copy)
                link = ["--caller", str(theirs.fileno()), str(copy)]
                process = stack.enter_context(
                    running([*arguments, *link], errors, their_input.fileno(), (theirs.fileno(), copy))
                )
                theirs.close()
                their_input.close()
                try:
                    serve(ours, replies, variables)
                except (DeviceLost, EOFError, ConnectionError):
                    pass  # The program says what happened.
                except BaseException:
                    # Before the socket closes, which it would take for a crash.
                    process.kill()
                    raise
        stack.close()
        errors.seek(0)
        _, found, error = errors.read().decode(errors="replace").partition("kernlaw: ")
        return error.strip() if found else ""
