"""The fixed part of a program that `kernlaw export` writes. This module gives it its exit status."""

from __future__ import annotations

import faulthandler
import os
import sys
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..errors import CannotStart

if TYPE_CHECKING:
    from .case import Case

RIGHT, WRONG, NOT_JUDGED = 0, 1, 2


def main(make_case: Callable[[], Case]) -> int:
    try:
        case = make_case()
        if case.subject is None and len(sys.argv) < 2:
            name = case.calls[-1].operation
            print(f"usage: {sys.argv[0]} MODULE.py, which has the kernel as `{name}`", file=sys.stderr)
            return NOT_JUDGED
    except Exception as error:
        return not_judged(error)
    # To debug a crash in this process, call `verdict` alone.
    return in_child_process(lambda: verdict(case)) if case.failure == "crash" else verdict(case)


def verdict(case: Case) -> int:
    try:
        from .. import loading
        from .judge import Judge, Wrong

        if len(sys.argv) > 1:
            module = loading.load_file(os.path.abspath(sys.argv[1]))
        else:
            module = loading.load(os.fsdecode(case.subject or b""))
        judge = Judge(case, module)
        judge.make_earlier_calls()
        if case.failure == "hang":
            faulthandler.dump_traceback_later(10, exit=True)
        try:
            print(judge.judge_last_call())
        except Wrong as wrong:
            print(wrong)
            return WRONG
    except Exception as error:
        return not_judged(error)
    return RIGHT


def not_judged(error: Exception) -> int:
    """Python's own status for an uncaught error is 1, which here means that the kernel is wrong."""
    cause = error.__context__ or error if isinstance(error, CannotStart) else error
    if isinstance(cause, ModuleNotFoundError):
        print(f"this program needs {cause.name}, which {sys.executable} does not have", file=sys.stderr)
    else:
        traceback.print_exception(type(cause), cause, cause.__traceback__)
        print("the kernel could not be called or declined the case, so it was not judged", file=sys.stderr)
    return NOT_JUDGED


def in_child_process(run: Callable[[], int]) -> int:
    """The child writes to a pipe when it has finished, since a kernel may exit with any status."""
    reader, writer = os.pipe()
    if os.fork() == 0:
        status = run()
        os.write(writer, b".")
        return status
    os.close(writer)
    ending = os.waitstatus_to_exitcode(os.wait()[1])
    if os.read(reader, 1):
        return ending
    print(f"the kernel ended the process, with {'signal' if ending < 0 else 'status'} {abs(ending)}")
    return WRONG
