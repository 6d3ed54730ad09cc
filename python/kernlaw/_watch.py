"""Takes a thread out of a call that the program finds late, and tells the program of a debugger."""

import contextlib
import ctypes
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Iterator

#: The bytes on the control socket, as in subjects/python/caller.cpp.
CALL_IS_LATE, UNDER_DEBUGGER, HAS_RETURNED = b"l", b"d", b"r"
HANG_SIGNAL = signal.SIGRTMIN + 12
#: pdb and those built on it, and the debugger of VS Code and PyCharm.
DEBUGGERS = ("bdb", "pdb", "pydevd", "_pydevd_bundle")


class Hang(BaseException):
    """Raised in a kernel whose time is up."""


def raise_hang(*_: object) -> None:
    raise Hang


def is_under_debugger() -> bool:
    """By what is running, since coverage tools set a trace function too."""
    return any(
        str(frame.f_globals.get("__name__")).partition(".")[0] in DEBUGGERS
        for top in sys._current_frames().values()
        for frame, _ in traceback.walk_stack(top)
    )


def watch(control: socket.socket, thread: int) -> None:
    """Until the socket is shut down. A breakpoint may come at any time, so it looks again and again."""
    control.settimeout(0.1)
    while True:
        try:
            if control.recv(1) != CALL_IS_LATE:
                return
        except TimeoutError:
            if is_under_debugger():
                with contextlib.suppress(OSError):
                    control.send(UNDER_DEBUGGER)
                return
            continue
        except OSError:
            return
        if thread == threading.main_thread().ident:
            signal.pthread_kill(thread, HANG_SIGNAL)  # That also ends a sleep, or a wait for a lock.
        else:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Hang))


@contextlib.contextmanager
def ending_hangs(control: socket.socket) -> Iterator[None]:
    """Leaves its block early if a call hangs. If it cannot, the program reports and kills this process."""
    with contextlib.suppress(Hang), contextlib.ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            earlier = signal.signal(HANG_SIGNAL, raise_hang)
            undo.callback(signal.signal, HANG_SIGNAL, earlier or signal.SIG_DFL)
        watcher = threading.Thread(target=watch, args=(control, threading.get_ident()), daemon=True)
        watcher.start()
        undo.callback(watcher.join)
        undo.callback(control.shutdown, socket.SHUT_RD)
        yield
    with contextlib.suppress(OSError):
        control.send(HAS_RETURNED)
