"""Says why a reference cannot be a specification."""

from __future__ import annotations

import contextlib
import os
import random
import sys
import traceback
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np
import torch

from .._errors import NotChecked
from .._host.errors import summary
from .tape import LIBRARY_FOLDERS, Unrecordable, plain_ops
from .trial import Run

SWAPPED = "If that is your kernel, the two are swapped: it is check(reference, kernel, ...)"


def line_of(error: BaseException) -> str:
    """The innermost line of the user's, or else of a module of torch.nn."""
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    found = [
        one
        for one in frames
        if one[0].co_name == "forward" and not one[0].co_filename.startswith(LIBRARY_FOLDERS[1])
    ]
    found += [
        one
        for one in frames
        if not one[0].co_filename.startswith((*LIBRARY_FOLDERS, contextlib.__file__))
        and not is_tritons(one[0].co_filename)
    ]
    return f", at {os.path.basename(found[-1][0].co_filename)}:{found[-1][1]}" if found else ""


def is_tritons(file: str) -> bool:
    return f"{os.sep}triton{os.sep}" in file


@contextlib.contextmanager
def refusing(who: str, on: str) -> Iterator[None]:
    """Turns what the user's code raises into NotChecked."""
    try:
        yield
    except Unrecordable as error:
        is_a_kernel = "custom op" in str(error) or "launches a kernel" in str(error)
        raise NotChecked(f"{error}. {SWAPPED}" if is_a_kernel else str(error)) from None
    except NotChecked:
        raise
    except Exception as error:
        if any(is_tritons(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(error.__traceback__)):
            raise NotChecked(f"{who} launches a Triton kernel{line_of(error)}. {SWAPPED}") from error
        raise NotChecked(f"{who} raises on {on}{line_of(error)}: {summary(error)}") from error


def random_state() -> tuple[Any, ...]:
    _, key, *place = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), place, torch.get_rng_state().numpy().tobytes()


def line_that_draws(run: Run) -> str:
    """Runs it again, and watches the global generators from line to line."""
    state, line, found = random_state(), "", ""

    def watch(frame: FrameType, event: str, argument: object) -> Any:
        nonlocal line, found
        file = frame.f_code.co_filename
        if found or file.startswith(
            (*LIBRARY_FOLDERS, os.path.dirname(random.__file__) + os.sep + "random.py", contextlib.__file__)
        ):
            return None
        if random_state() != state:
            found = line
        line = f", at {os.path.basename(file)}:{frame.f_lineno}"
        return watch

    previous = sys.gettrace()
    sys.settrace(watch)
    try:
        run()
    finally:
        sys.settrace(previous)
    return found


def agree(first: Any, second: Any) -> bool:
    """Atomic additions may come in any order, so the last bits may differ."""
    if first.shape != second.shape or first.numel() == 0:
        return bool(first.shape == second.shape)
    one, other = (cells.double().nan_to_num(0, 0, 0) for cells in (first, second))
    slack = (
        0 if first.device.type == "cpu" and torch.get_num_threads() == 1 else 8 * torch.finfo(first.dtype).eps
    )
    return bool((one - other).abs().max() <= slack * one.abs().max())


def require_repeatable(run: Run) -> None:
    """`run` stages the call anew, so a random `prepare` shows too."""
    with plain_ops():
        before = random_state()
        first = [result.clone() for result in run()]
        state = random_state()
        second = run()
        # One that seeds a generator leaves it the same after each run.
        draws = before != state != random_state()
        if draws or not all(map(agree, first, second)):
            line = line_that_draws(run) if draws else ""
            cause = "it draws random numbers" if draws else "two runs on the same arguments differ"
            raise NotChecked(f"the reference is random, or keeps a state: {cause}{line}")
