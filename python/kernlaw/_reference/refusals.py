"""Says why a reference cannot be a specification."""

from __future__ import annotations

import contextlib
import os
import random
import sys
import traceback
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any

import numpy as np
import torch

from .._errors import NotChecked
from .._host.convention import same_bits
from .._host.errors import summary
from .._tensors import holds_floats
from .model import true_values
from .tape import LIBRARY_FOLDERS, Unrecordable, record
from .trial import Run, Trial

SWAPPED = "If that is your kernel, the two are swapped: it is check(reference, kernel, ...)"


def is_users(file: str) -> bool:
    return not file.startswith((*LIBRARY_FOLDERS, contextlib.__file__, random.__file__)) and not is_tritons(
        file
    )


def line_of(error: BaseException) -> str:
    """The innermost line of the user's, or else of a module of torch.nn."""
    frames = traceback.extract_tb(error.__traceback__)
    in_layers = [
        one for one in frames if one.name == "forward" and one.filename.startswith(LIBRARY_FOLDERS[0])
    ]
    found = [one for one in frames if is_users(one.filename)] or in_layers
    return f", at {os.path.basename(found[-1].filename)}:{found[-1].lineno}" if found else ""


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
        if found or not is_users(file):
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
    if not holds_floats(first.dtype) or first.itemsize == 1:
        return same_bits(first, second)
    one, other = (cells.double().nan_to_num(0, 0, 0) for cells in (first, second))
    slack = (
        0 if first.device.type == "cpu" and torch.get_num_threads() == 1 else 8 * torch.finfo(first.dtype).eps
    )
    return bool((one - other).abs().max() <= slack * one.abs().max())


def require_repeatable(trial: Trial, flat: Sequence[Any]) -> None:
    def run() -> list[Any]:
        """It stages the call anew, so a random `prepare` shows too."""
        return [result.clone() for result in trial.run(*trial.staged(flat, copies=False))]

    before, first = random_state(), run()
    between, second = random_state(), run()
    # One that seeds a generator leaves it the same after each run.
    draws = before != between != random_state()
    if not draws and not all(map(agree, first, second)):
        # A cell that the reference leaves as torch.empty made it has no true value, and is not judged.
        inputs, staged = trial.staged(flat, copies=False)
        unwritten = [truth.isnan() for truth in true_values(record(staged, inputs)[0])]
        first, second = (
            [
                one.masked_fill(mask, 0) if one.shape == mask.shape else one
                for one, mask in zip(side, unwritten, strict=True)
            ]
            for side in (first, second)
        )
    if draws or not all(map(agree, first, second)):
        who = "the reference, or prepare," if trial.convention.prepare else "the reference"
        if draws:
            raise NotChecked(f"{who} is random: it draws random numbers{line_that_draws(run)}")
        raise NotChecked(f"{who} is random, or keeps a state: two runs on the same arguments differ")
