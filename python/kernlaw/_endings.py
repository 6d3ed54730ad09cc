"""Tells the program why this process ends during a check, and keeps a kernel from ending it with status 0.

The handlers belong to the whole process, so they are there for as long as any thread runs a check.
"""

import atexit
import contextlib
import ctypes
import faulthandler
import functools
import os
import re
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from ._memory_files import libc, new_file

TERMINATIONS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
TRACEBACK_SIGNAL = signal.SIGRTMIN + 11
exit_at_once = os._exit


class Shared:
    lock = threading.RLock()
    #: Each running check's thread, and what lets its program report before this process ends.
    checks: ClassVar[list[tuple[int, Callable[[], None]]]] = []
    handlers = contextlib.ExitStack()
    files: ClassVar[dict[str, int]] = {}


def shared_file(name: str) -> int:
    with Shared.lock:
        if name not in Shared.files:
            Shared.files[name] = new_file()
        return Shared.files[name]


def last_words() -> int:
    """A file for why a call did not return."""
    return shared_file("last words")


def termination() -> int:
    """A file that grows when this process is terminated from outside."""
    return shared_file("termination")


def is_checking() -> bool:
    return any(thread == threading.get_ident() for thread, _ in Shared.checks)


def end_process(status: int) -> NoReturn:
    """Stands in for os._exit, and runs within C's exit."""
    if not Shared.checks:
        exit_at_once(status)
    try:
        if status and not is_checking():
            os.write(termination(), b"exit")  # A watchdog's thread, such as pytest-timeout's.
        else:
            os.write(last_words(), f"the kernel ended the Python process, with exit({status})\n".encode())
            faulthandler.dump_traceback(last_words(), all_threads=False)
        for _, let_report in Shared.checks.copy():
            let_report()
    finally:
        exit_at_once(status & 0xFF or 1)


def end_if_checking(unused: int | None, status: int) -> None:
    if Shared.checks:
        end_process(status)


on_c_exit = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int)(end_if_checking)


def signals_left_alone() -> list[signal.Signals]:
    """Those of TERMINATIONS that end the process. Python does not know of handlers that C has set."""
    masks = re.findall(rb"^Sig(?:Ign|Cgt):\s*(\w+)", Path("/proc/self/status").read_bytes(), re.MULTILINE)
    return [number for number in TERMINATIONS if not any(int(mask, 16) >> (number - 1) & 1 for mask in masks)]


def install(undo: contextlib.ExitStack) -> None:
    # faulthandler's handlers are in C, so they run even while a kernel holds the interpreter's lock.
    faulthandler.register(TRACEBACK_SIGNAL, last_words(), all_threads=False)
    undo.callback(faulthandler.unregister, TRACEBACK_SIGNAL)
    for number in signals_left_alone():
        faulthandler.register(number, termination(), all_threads=True, chain=True)
        undo.callback(faulthandler.unregister, number)
    # Unlike atexit's, these handlers can be taken back: by their owner, for which any address will do.
    libc["__cxa_atexit"](on_c_exit, None, on_c_exit)
    libc["__cxa_at_quick_exit"](on_c_exit, on_c_exit)
    undo.callback(libc["__cxa_finalize"], on_c_exit)
    undo.callback(setattr, os, "_exit", os._exit)
    os._exit = end_process
    # The host adds filters of warnings, which belong to the whole process too.
    undo.enter_context(warnings.catch_warnings())


@contextlib.contextmanager
def watching_endings(let_report: Callable[[], None]) -> Iterator[None]:
    check = threading.get_ident(), let_report
    try:
        with Shared.lock:
            Shared.checks.append(check)
            if len(Shared.checks) == 1:
                install(Shared.handlers)
        yield
    finally:
        with Shared.lock:
            Shared.checks = [other for other in Shared.checks if other is not check]
            if not Shared.checks:
                Shared.handlers.close()


@contextlib.contextmanager
def errors_of_handlers() -> Iterator[list[BaseException]]:
    """Gathers what the user's own handlers of TERMINATIONS raise, which may be in the midst of a kernel."""
    raised: list[BaseException] = []

    def noting(handler: Callable[..., object], *arguments: Any) -> None:
        size = os.fstat(termination()).st_size
        os.write(termination(), b"signal")
        try:
            handler(*arguments)
        except BaseException as error:
            raised.append(error)
            raise
        os.ftruncate(termination(), size)  # The process goes on.
        os.lseek(termination(), size, os.SEEK_SET)

    with contextlib.ExitStack() as undo:
        for number in TERMINATIONS if threading.current_thread() is threading.main_thread() else ():
            handler = signal.getsignal(number)
            if callable(handler) and handler is not signal.default_int_handler:
                undo.callback(signal.signal, number, handler)
                signal.signal(number, functools.partial(noting, handler))
        yield raised


def forget_checks() -> None:
    """For a forked child, and an interpreter that ends while a daemon thread runs a check."""
    Shared.lock = threading.RLock()
    Shared.checks = []
    Shared.handlers.close()
    Shared.files = {}


os.register_at_fork(after_in_child=forget_checks)
# A kernel that calls Py_Exit comes here before C's handlers, which cannot run once the interpreter is gone.
atexit.register(lambda: end_process(0) if is_checking() else forget_checks())
