"""Checks a module's settings, and turns them into the limits of the greeting."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from .arrays import ALIGNMENT, NumpyArrays, TorchArrays
from .device import TorchDeviceArrays
from .dtypes import DEFAULT, FLOAT_NAMES, FLOATS, DType, float_named
from .errors import CannotStart, require, summary
from .loading import Offer, suggestion, wrong_signature

LAYOUTS = ("contiguous", "offset", "permuted", "stepped", "reversed", "broadcast", "aliased", "padded")
KEYS = (
    "layouts",
    "validates",
    "ranks",
    "min_extent",
    "max_extent",
    "multiple_of",
    "alignment",
    "same_shape",
    "axes",
    "out_layouts",
    "max_index",
    "may_overwrite",
)
OUT_LAYOUTS = tuple(name for name in LAYOUTS if name != "broadcast")
AXIS_KEYS = ("min", "max", "multiple_of")
#: As max_rank and max_index in core/.
MAX_RANK = 8
MAX_EXTENT = 2**32 - 1


def expect(holds: bool, where: str, what: str, value: object, hint: str = "") -> None:
    if not holds:
        raise CannotStart(f"{where} must be {what}, not {value!r}{hint}")


def number(value: Any, where: str, low: int, high: int) -> int:
    is_whole = hasattr(value, "__index__") and not isinstance(value, bool)
    expect(is_whole and low <= value <= high, where, f"a whole number from {low} to {high}", value)
    return int(value)


def items(value: Any, where: str) -> list[Any]:
    expect(isinstance(value, (list, tuple, set, frozenset, range)), where, "a list", value)
    expect(len(value) > 0, where, "a list with something in it", value)
    return list(value)


def mapping(value: Any, where: str) -> dict[Any, Any]:
    expect(isinstance(value, dict), where, "a dict", value)
    return dict(value)


def one_of(value: Any, where: str, names: tuple[str, ...]) -> str:
    known = isinstance(value, str) and value in names
    expect(known, where, f"one of {', '.join(names)}", value, "" if known else suggestion(value, names))
    return str(value)


def multiples(value: Any, where: str, offer: Offer) -> list[dict[str, Any]]:
    if not isinstance(value, dict):
        return [{"factor": number(value, where, 1, MAX_EXTENT)}]
    axis_names = tuple(dict.fromkeys(axis for axes in offer.parameters.values() for axis in axes))
    found: list[dict[str, Any]] = []
    for axis, given in value.items():
        factor = number(given, f"{where}[{axis!r}]", 1, MAX_EXTENT)
        if isinstance(axis, str) and axis_names:
            one_of(axis, f"a key of {where}", axis_names)
            found += [
                {"factor": factor, "argument": name, "axis": place}
                for name, axes in offer.parameters.items()
                for place, named in enumerate(axes)
                if named == axis
            ]
        else:
            found.append(
                {"factor": factor, "axis": number(axis, f"a key of {where}", -MAX_RANK, MAX_RANK - 1)}
            )
    return found


def axis_limits(value: Any, where: str) -> dict[str, dict[str, int]]:
    """The checker holds the names and the ranges to the signature, as it does for every subject."""
    found = {}
    for axis, given in mapping(value, where).items():
        here = f"{where}[{axis!r}]"
        expect(str(axis) not in found, f"a key of {where}", "given once", axis)
        bounds = (
            given
            if isinstance(given, dict)
            else dict.fromkeys(("min", "max"), number(given, here, 0, MAX_EXTENT))
        )
        found[str(axis)] = {
            one_of(key, f"a key of {here}", AXIS_KEYS): number(bound, f"{here}[{key!r}]", 0, MAX_EXTENT)
            for key, bound in bounds.items()
        }
    return found


def limit(key: str, value: Any, where: str, offer: Offer) -> Any:
    if key == "layouts":
        return [one_of(name, f"each of {where}", LAYOUTS) for name in items(value, where)]
    if key == "out_layouts":
        return [one_of(name, f"each of {where}", OUT_LAYOUTS) for name in items(value, where)]
    if key == "axes":
        return axis_limits(value, where)
    if key == "max_index":
        return number(value, where, 1, MAX_EXTENT)
    if key == "ranks":
        return [number(rank, f"each of {where}", 0, MAX_RANK) for rank in items(value, where)]
    if key == "multiple_of":
        return multiples(value, where, offer)
    if key == "alignment":
        expect(number(value, where, 1, ALIGNMENT) & (value - 1) == 0, where, "a power of two", value)
        return int(value)
    if key in ("min_extent", "max_extent"):
        return number(value, where, 0, MAX_EXTENT)
    expect(isinstance(value, bool), where, "True or False", value)
    return value


def declarations(module: ModuleType, offers: list[Offer], table: dict[str, Any]) -> list[dict[str, Any]]:
    limits = mapping(getattr(module, "LIMITS", {}), "LIMITS")
    # Where --op names the functions, another run may name those of the other limits.
    is_named_by_option = any("function" in entry for entry in table.values())
    offered = tuple(table) if is_named_by_option else tuple(offer.name for offer in offers)
    for name in limits:
        one_of(name, "a key of LIMITS, as an operation that is offered,", offered)
    declared = []
    for offer in offers:
        entry: dict[str, Any] = {"name": offer.name}
        for setting in ("LAYOUTS", "VALIDATES"):
            if hasattr(module, setting):
                entry[setting.lower()] = limit(setting.lower(), getattr(module, setting), setting, offer)
        where = f"LIMITS[{offer.name!r}]"
        for key, value in mapping(limits.get(offer.name, {}), where).items():
            # The host sees to may_overwrite, and the checker never hears of it.
            if one_of(key, f"a key of {where}", KEYS) != "may_overwrite":
                entry[key] = limit(key, value, f"{where}[{key!r}]", offer)
        if getattr(module, "ARRAYS", None) == "torch":
            # PyTorch has no negative strides, so a quarter of the cases would be declined.
            entry["layouts"] = [name for name in entry.get("layouts", LAYOUTS) if name != "reversed"]
        if offer.results and True not in offer.ways and set(entry.get("out_layouts", [])) - {"contiguous"}:
            entry["unusable"] = (
                "out_layouts cannot be tried, since the kernel is given no result to fill. That takes a "
                "parameter `out`, and a named operation or a formula in place of a PyTorch reference"
            )
        if complaint := wrong_signature(offer):
            entry["unusable"] = complaint
        declared.append(entry)
    return declared


def details(module: ModuleType) -> dict[str, str]:
    return {str(key): str(value) for key, value in mapping(getattr(module, "DETAILS", {}), "DETAILS").items()}


def taken_dtypes(module: ModuleType, asked: list[str]) -> list[DType]:
    """Those of DTYPES, or else of --dtype."""
    given = items(module.DTYPES, "DTYPES") if hasattr(module, "DTYPES") else asked or [DEFAULT.name]
    for one in given:
        expect(float_named(one) is not None, "each of DTYPES", f"one of {FLOAT_NAMES}", one)
    # In our order, since a set's changes from one process to the next.
    return [dtype for dtype in FLOATS if dtype in map(float_named, given)]


def array_library(module: ModuleType) -> NumpyArrays:
    device = getattr(module, "DEVICE", "cpu")
    if one_of(getattr(module, "ARRAYS", "numpy"), "ARRAYS", ("numpy", "torch")) == "numpy":
        expect(str(device) == "cpu", "DEVICE", "'cpu' unless ARRAYS is 'torch'", device)
        return NumpyArrays()
    torch = require("torch")
    if str(device) == "cpu":
        return TorchArrays(torch)
    try:
        torch.zeros(1, device=device).cpu()
        return TorchDeviceArrays(torch, device)
    except Exception as error:
        raise CannotStart(f"DEVICE is {device!r}, which PyTorch cannot use: {summary(error)}") from None
