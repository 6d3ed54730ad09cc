"""The keywords of the package's functions, as the program's options and a subject's settings."""

import difflib
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypedDict

from ._host.dtypes import dtype_named, unknown_type
from ._host.settings import KEYS

Names = str | Sequence[str]
File = str | os.PathLike[str]


class CheckOptions(TypedDict, total=False):
    """docs/python.md describes each."""

    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    backward: bool
    prepare: Callable[..., Any]
    vary: bool
    may_overwrite: bool | Names

    dtype: Any
    dtype_of: Mapping[str, Any]
    allow: Names
    axes: Mapping[Any, int | str | range | Sequence[int] | Mapping[str, int]]
    shapes: Mapping[Any, int] | Sequence[Mapping[Any, int] | str]
    set: Mapping[str, object]
    cases: int
    time: float | str
    seed: int | str
    law: Names
    skip: Names
    known: File
    out: File
    formulas: File | Sequence[File]
    max_shapes: int
    max_cells: int
    deterministic: bool
    batch_invariant: bool
    exhaustive: bool
    fence: bool
    fail_fast: bool
    isolate: bool
    jobs: int
    timeout: float | str
    max_memory: int | str

    arrays: str
    device: Any
    dtypes: Sequence[Any]
    details: Mapping[str, object]
    limits: Mapping[str, Any]
    layouts: Names
    out_layouts: Names
    validates: bool
    ranks: Sequence[int]
    min_extent: int
    max_extent: int
    multiple_of: int | Mapping[Any, int]
    alignment: int
    same_shape: bool
    max_index: int


#: Those that the command takes under the same name, with one value or as a flag.
SINGLE = ("cases", "time", "seed", "known", "max_shapes", "max_cells", "jobs", "timeout", "max_memory")
FLAGS = ("deterministic", "batch_invariant", "exhaustive", "fence", "fail_fast")
#: Those that only a reference takes, each with why an operation does not.
REFERENCE_KEYWORDS = {
    "args": "its signature says what the arguments are",
    "kwargs": "its signature says what the arguments are",
    "backward": "its gradient is an operation of its own, such as softmax_backward",
    "prepare": "its kernel gets the arguments as they are drawn",
    "vary": "it has no examples; axes= fixes its extents",
}


def reject_unknown(function: str, given: Iterable[str], known: Collection[str]) -> None:
    for keyword in given:
        if keyword not in known:
            nearest = difflib.get_close_matches(keyword, known, 1)
            hint = f"did you mean '{nearest[0]}'?" if nearest else f"it takes {', '.join(known)}"
            raise TypeError(f"{function}() has no keyword '{keyword}'; {hint}")


def several(value: Any) -> list[Any]:
    """One item or a collection of them. A string may list them with commas."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",")]
    return list(value) if isinstance(value, (list, tuple, set, frozenset)) else [value]


def type_name(dtype: object) -> str:
    """The program says if a whole run cannot have it."""
    found = dtype_named(dtype)
    if found is None:
        raise TypeError(f"the dtype is {unknown_type(dtype)}")
    return found.name


def types_apart(dtype_of: Mapping[str, Any]) -> list[str]:
    return [f"{tensor}={type_name(dtype)}" for tensor, dtype in dtype_of.items()]


def value_text(value: Any) -> str:
    """An argument that is no tensor, as eval takes it."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, (list, tuple)):
        return f"[{','.join(map(value_text, value))}]"
    return str(value)


def axis_text(extents: Any) -> str:
    if isinstance(extents, range) and extents.start % extents.step == 0:
        return f"{extents.start}..{extents.stop - 1}/{extents.step}"
    if isinstance(extents, Mapping):
        reject_unknown("an item of axes", extents, ("min", "max", "multiple_of"))
        return f"{extents.get('min', 0)}..{extents.get('max', 2**32 - 1)}/{extents.get('multiple_of', 1)}"
    if isinstance(extents, (range, tuple, list)):
        raise TypeError(f"an axis takes 128, '16..4096/16' or range(16, 4097, 16), not {extents!r}")
    return str(extents)


def shape_text(shape: Any) -> str:
    if isinstance(shape, Mapping):
        return ",".join(f"{axis}={extent}" for axis, extent in shape.items())
    if not isinstance(shape, str):
        raise TypeError(f"a shape names its axes, as in {{'rows': 8, 'n': 5120}}; got {shape!r}")
    return shape


def mapping(options: Mapping[str, Any], keyword: str) -> Mapping[Any, Any]:
    given = options.get(keyword, {})
    if not isinstance(given, Mapping):
        raise TypeError(f"{keyword} takes a dict, not {given!r}")
    return given


def narrowing_arguments(options: Mapping[str, Any]) -> list[str]:
    """Those that both check and replay take."""
    arguments = [f"--dtype-of={text}" for text in types_apart(mapping(options, "dtype_of"))]
    arguments += [f"--axis={axis}={axis_text(extents)}" for axis, extents in mapping(options, "axes").items()]
    arguments += [f"--set={name}={value_text(value)}" for name, value in mapping(options, "set").items()]
    return arguments


def check_arguments(options: Mapping[str, Any]) -> list[str]:
    if not options.get("isolate") and ("max_memory" in options or str(options.get("jobs", 1)) != "1"):
        keyword = "max_memory" if "max_memory" in options else "jobs"
        raise TypeError(f"{keyword} needs isolate=True, since otherwise the kernel runs in this process")
    arguments = narrowing_arguments(options)
    arguments += [f"--{key.replace('_', '-')}={options[key]}" for key in SINGLE if key in options]
    arguments += [
        f"--{key.replace('_', '-')}={str(bool(options[key])).lower()}" for key in FLAGS if key in options
    ]
    arguments += [f"--dtype={type_name(dtype)}" for dtype in several(options.get("dtype", []))]
    for key in ("allow", "law", "skip"):
        arguments += [f"--{key}={name}" for name in several(options.get(key, []))]
    shapes = options.get("shapes", [])
    return arguments + [
        f"--shape={shape_text(one)}" for one in (shapes if isinstance(shapes, (list, tuple)) else [shapes])
    ]


def module_settings(operation: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The variables of a module that would offer the kernel."""
    for keyword, reason in REFERENCE_KEYWORDS.items():
        if keyword in options:
            raise TypeError(
                f"{keyword}= goes with a PyTorch reference. {operation} is an operation, and {reason}"
            )
    dtypes = several(options.get("dtype", [])) + several(options.get("dtypes", []))
    implies_torch = "device" in options or any(str(dtype).startswith("torch.") for dtype in dtypes)
    given = mapping(options, "limits")
    limits = {"validates": False, **given.get(operation, given)}
    limits |= {key: options[key] for key in KEYS if key in options and key != "axes"}
    limits |= {key: several(limits[key]) for key in ("layouts", "out_layouts") if key in limits}
    if isinstance(limits.get("may_overwrite"), str):
        limits["may_overwrite"] = several(limits["may_overwrite"])
    settings = {
        "ARRAYS": options.get("arrays", "torch" if implies_torch else "numpy"),
        "DEVICE": str(options.get("device", "cpu")),
        "LIMITS": {operation: limits},
        "DETAILS": dict(mapping(options, "details")),
    }
    if "dtypes" in options:
        settings["DTYPES"] = [type_name(dtype) for dtype in several(options["dtypes"])]
    return settings
