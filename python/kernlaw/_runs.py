"""Runs the program, and serves it a kernel from this process."""

import bdb
import contextlib
import json
import os
import socket
import subprocess
import threading
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from . import _context
from ._endings import TRACEBACK_SIGNAL, errors_of_handlers, last_words, termination, watching_endings
from ._host.errors import CannotStart, DeviceLost
from ._host.host import answer_calls, prepare
from ._host.memory import Memory
from ._host.wire import SHARES_MEMORY, TAKES_FENCES
from ._memory_files import file_with
from ._messages import LENGTH, receive_exactly, receive_text
from ._program import executable
from ._reference_link import Reference, ReferenceLink, SharedChannel
from ._watch import ending_hangs

ISOLATED_MODULE = Path(__file__).with_name("_isolation") / "_isolated_kernel.py"


def ends_check(error: BaseException) -> bool:
    """An interrupt, pytest's skip or timeout, or leaving the debugger says nothing of the kernel."""
    return isinstance(error, bdb.BdbQuit) or not isinstance(error, (Exception, SystemExit))


def serve(
    link: socket.socket, replies: socket.socket, variables: dict[str, Any], reference: ReferenceLink | None
) -> None:
    """Answers as a module with these variables would, until the program closes the socket."""
    module = ModuleType("kernel")
    vars(module).update(variables)
    with contextlib.ExitStack() as stack:
        if reference:
            reference.answer_until_readable(link)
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
        channel = SharedChannel(os.dup(link.fileno()), os.dup(replies.fileno()))
        channel.reference = reference
        stack.enter_context(channel.requests)
        stack.enter_context(channel.replies)
        # The host silences NumPy's errors for NaN and overflow, which must not outlast the check.
        stack.callback(np.seterr, **np.geterr())
        from_outside = stack.enter_context(errors_of_handlers())
        try:
            caller, greeting = prepare(lambda: module, table, dtypes.split())
        except CannotStart as error:
            channel.greet({"error": str(error)})
            return
        caller.ends_check = lambda error: ends_check(error) or error in from_outside
        answer_calls(caller, greeting, channel, memory)


class Run:
    """One start of the program, which subjects/python/caller.hpp describes from its side."""

    def __init__(
        self, stack: contextlib.ExitStack, arguments: list[str], isolated: str, reference: Reference | None
    ) -> None:
        """`isolated` is the path of a pickled kernel, or empty if the kernel is served from here."""
        self.reference = ReferenceLink(stack, reference) if reference else None
        of_reference = [self.reference.theirs.fileno()] if self.reference else []
        arguments = [*arguments, *(f"--reference={descriptor}" for descriptor in of_reference)]
        pairs = [[stack.enter_context(end) for end in socket.socketpair()] for _ in range(3)]
        for ours, theirs in pairs:
            ours.setblocking(True)
            theirs.setblocking(True)
        (self.requests, requests), (self.replies, replies), (self.control, control) = pairs
        terminal = os.dup(_context.current.terminal)
        stack.callback(os.close, terminal)
        descriptors = {
            "requests": requests.fileno(),
            "control": control.fileno(),
            "last_words": last_words(),
            "termination": termination(),
            "terminal": terminal,
        }
        caller = descriptors | {
            "thread": threading.get_native_id(),
            "traceback_signal": TRACEBACK_SIGNAL,
            "module": str(ISOLATED_MODULE) if isolated else "",
            "is_under_pytest": _context.current.checks is not None,
        }
        # In a session of its own, so that it outlives a kernel that kills us, and Ctrl-C reaches only us.
        self.process = stack.enter_context(
            subprocess.Popen(
                [executable(), *arguments, "--config=none", f"--caller={json.dumps(caller)}"],
                stdin=replies.fileno(),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=(*descriptors.values(), *of_reference),
                env=os.environ | {"KERNLAW_ISOLATED": isolated} if isolated else None,
                start_new_session=True,
            )
        )
        # On an interrupt this comes before the sockets close, which the program would take for a crash.
        stack.callback(self.process.wait)
        stack.callback(self.process.kill)
        for _, theirs in pairs:
            theirs.close()
        if self.reference:
            self.reference.start()

    def stop_answering(self) -> None:
        self.replies.shutdown(socket.SHUT_RDWR)

    def let_report(self) -> None:
        """This process is about to end, so the program prints what it has found."""
        self.control.shutdown(socket.SHUT_RDWR)
        if self.reference:
            self.reference.ours.shutdown(socket.SHUT_RDWR)
        self.stop_answering()
        self.process.communicate()

    def serve(self, variables: dict[str, Any]) -> None:
        with watching_endings(self.let_report), ending_hangs(self.control):
            try:
                serve(self.requests, self.replies, variables, self.reference)
            except DeviceLost as lost:
                os.write(last_words(), str(lost).encode(errors="replace"))
            except (EOFError, ConnectionError):
                pass  # The program says what happened.
        self.stop_answering()


def run(
    arguments: list[str], variables: dict[str, Any], isolate: bool = False, reference: Reference | None = None
) -> tuple[bytes, str]:
    """Runs a command to its end, on a module with these variables. Gives its output, and its error if any."""
    with contextlib.ExitStack() as stack:
        if isolate:
            from ._isolation.sending import pickled

            started = Run(stack, arguments, stack.enter_context(file_with(pickled(variables))), reference)
        else:
            started = Run(stack, arguments, "", reference)
            started.serve(variables)
        if started.reference:
            # The program asks for the recordings of its failing cases before it prints them.
            started.reference.answer_until_readable(started.process.stdout)
        output, errors = started.process.communicate()
    return output, errors.decode(errors="replace").partition("kernlaw: ")[2].strip()
