"""What an exception means to the checker, and how it is shown."""

from __future__ import annotations

import importlib
import linecache
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType, TracebackType

from .wire import DECLINED, DEVICE_FULL, FAILED, REFUSED, Reply

REFUSALS = (
    "axis-out-of-bounds",
    "step-not-positive",
    "out-of-range",
    "incompatible-broadcast",
    "shape-mismatch",
    "not-a-permutation",
    "unknown-node",
    "not-leaf",
    "invalid-learning-rate",
    "invalid-argument",
)
#: Libraries raise these as RuntimeError, but they come of the machine or of a bug and not of a check.
INCIDENTAL_TYPES = {
    "MemoryError",
    "RecursionError",
    "OutOfMemoryError",
    "AcceleratorError",
    "CUDARuntimeError",
    "CUDADriverError",
    "BrokenExecutor",
    "BackendCompilerFailed",
    "InductorError",
}
DEVICE_FULL_TEXT = re.compile(r"out.?of.?memory|_STATUS_ALLOC_FAILED|RESOURCE_EXHAUSTED", re.IGNORECASE)
#: After one of these, CUDA gives the same error for all further work of the process.
DEVICE_DEAD_TEXT = re.compile(
    r"illegal.?(memory access|address|instruction)|misaligned.?address|device-side assert"
    r"|unspecified launch failure|error_?launch_?fail",
    re.IGNORECASE,
)
INCIDENTAL_TEXT = re.compile(
    r"can't allocate memory|not enough memory|bad_alloc|can't start new thread|INTERNAL ASSERT FAILED"
    r"|launch.?fail|\b(CUDA|HIP|Triton)( driver| runtime)?[ _]?error|(CU|HIP)(BLAS|DNN)_STATUS_"
    f"|{DEVICE_FULL_TEXT.pattern}|{DEVICE_DEAD_TEXT.pattern}",
    re.IGNORECASE,
)


class CannotStart(Exception):
    """The subject cannot be checked, for the reason given."""


class Unrepresentable(Exception):
    """The array library cannot hold a tensor of this call."""


class BadResult(Exception):
    """What the function gave or left is not what the operation calls for."""


class DeviceFailed(Exception):
    """The device raised the error that is this one's cause, in work of ours. The text says when."""


class DeviceLost(Exception):
    """A device that has faulted would fail every later call, so this process can answer no more."""


@contextmanager
def on_device(when: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise DeviceFailed(when) from error


def missing_package(package: str, error: Exception) -> CannotStart:
    known_as = {
        "numpy": "NumPy",
        "torch": "PyTorch",
        "ml_dtypes": "ml_dtypes, which gives NumPy its bfloat16",
    }
    published_as = {"mlx": "'mlx[cpu]'", "paddle": "paddlepaddle"}
    return CannotStart(
        f"{sys.executable} cannot import {known_as.get(package, package)} ({type(error).__name__}: {error}). "
        f"Install it, as with `pip install {published_as.get(package, package)}`, "
        "or name another interpreter with --python"
    )


def require(package: str) -> ModuleType:
    try:
        return importlib.import_module(package)
    except Exception as error:
        raise missing_package(package, error) from None


def users_frames(error: BaseException) -> TracebackType | None:
    """Those after the host's first ones, among which a context manager of ours puts contextlib's."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(
        (f"{__package__}.", "kernlaw._host.", "contextlib")
    ):
        frames = frames.tb_next
    return frames


def full_traceback(error: BaseException) -> str:
    return "".join(traceback.format_exception(type(error), error, users_frames(error))).rstrip()


def summary(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:
        return type(error).__name__


def brief_traceback(error: BaseException) -> str:
    """Refusals are common, and the traceback module parses each line that it shows."""
    lines = [summary(error)]
    for frame, number in traceback.walk_tb(users_frames(error)):
        file = frame.f_code.co_filename
        lines.append(f'  File "{file}", line {number}, in {frame.f_code.co_name}')
        lines.append(f"    {linecache.getline(file, number or 0).strip()}")
    if len(lines) > 1:
        lines.insert(1, "Traceback (most recent call last):")
    return "\n".join(lines)


def is_incidental(error: BaseException) -> bool:
    if any(kind.__name__ in INCIDENTAL_TYPES for kind in type(error).__mro__):
        return True
    return isinstance(error, RuntimeError) and INCIDENTAL_TEXT.search(summary(error)) is not None


def has_gpu_driver() -> bool:
    """A module that takes NumPy's arrays may still use a device, as through CuPy or JAX."""
    with open("/proc/self/maps", "rb") as maps:
        return re.search(rb"/(libcuda|libamdhip64)\.so", maps.read()) is not None


def reply_to_device(failure: DeviceFailed, raised: str, is_alive: bool) -> Reply:
    """`raised` is what the kernel had raised before, if anything."""
    cause = summary(failure.__cause__ or failure)
    why = f"the device failed {failure}: {cause}"
    if raised:
        why = f"{raised}\n{why}"
    if DEVICE_FULL_TEXT.search(cause):
        return Reply(DEVICE_FULL, why)
    if is_alive:
        return Reply(FAILED, why)
    raise DeviceLost(why)


def reply_to(error: BaseException, is_on_device: bool) -> Reply:
    # A device of ours is asked afterwards whether it lives. Of another there is only the error's word.
    if not is_on_device and DEVICE_DEAD_TEXT.search(summary(error)) and has_gpu_driver():
        raise DeviceLost(f"the device failed:\n{full_traceback(error)}")
    if DEVICE_FULL_TEXT.search(summary(error)) and (is_on_device or has_gpu_driver()):
        return Reply(DEVICE_FULL, full_traceback(error))
    # By name, since an isolated kernel brings the package's own copy of the host.
    if type(error).__name__ == BadResult.__name__:
        return Reply(FAILED, str(error))
    if isinstance(error, NotImplementedError):
        return Reply(DECLINED, summary(error))
    if is_incidental(error):
        # The frames hold on to whatever used the memory up.
        traceback.clear_frames(error.__traceback__)
        return Reply(FAILED, full_traceback(error))
    kind = getattr(error, "kind", None)
    if kind is not None:
        if isinstance(kind, str) and kind in REFUSALS:
            return Reply(REFUSED, brief_traceback(error), REFUSALS.index(kind) + 1)
        known = ", ".join(REFUSALS)
        return Reply(FAILED, f"the refusal's kind, {kind!r}, is none of {known}\n{full_traceback(error)}")
    if hasattr(error, "kind") or isinstance(error, (ValueError, IndexError, RuntimeError, AssertionError)):
        return Reply(REFUSED, brief_traceback(error))
    return Reply(FAILED, full_traceback(error))
