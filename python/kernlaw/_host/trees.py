"""Values inside lists, tuples and dicts, each under the user's name for it, such as `state['h']`."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple


class Arguments(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def parts_of(value: Any) -> list[tuple[Any, Any]] | None:
    """The keys and the items of a container, or None for any other value."""
    if isinstance(value, dict):
        return list(value.items())
    return list(enumerate(value)) if isinstance(value, (list, tuple)) else None


def rebuilt(like: Any, parts: Sequence[tuple[Any, Any]]) -> Any:
    """A container of the type of `like`."""
    if isinstance(like, dict):
        copy = like.copy()
        for key, item in parts:
            copy[key] = item
        return copy
    items = [item for _, item in parts]
    return type(like)(*items) if hasattr(like, "_fields") else type(like)(items)


def mapped(value: Any, label: str, change: Callable[[str, Any], Any]) -> Any:
    parts = parts_of(value)
    if parts is None:
        return change(label, value)
    return rebuilt(value, [(key, mapped(item, f"{label}[{key!r}]", change)) for key, item in parts])


def name_at(names: Sequence[str], place: int) -> str:
    """The last of `names` has a star, and stands for all further arguments."""
    return names[place] if place < len(names) - 1 else f"{names[-1][1:]}[{place - len(names) + 1}]"


def mapped_arguments(given: Arguments, names: Sequence[str], change: Callable[[str, Any], Any]) -> Arguments:
    return Arguments(
        tuple(mapped(value, name_at(names, place), change) for place, value in enumerate(given.args)),
        {name: mapped(value, name, change) for name, value in given.kwargs.items()},
    )


def labelled_arguments(given: Arguments, names: Sequence[str]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    mapped_arguments(given, names, found.setdefault)
    return found


def labelled_results(value: Any, label: str) -> dict[str, Any]:
    """All but None. A list stands for a tuple here, and a dataclass for a dict."""
    if dataclasses.is_dataclass(value) and not isinstance(value, (Mapping, type)):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    parts = list(value.items()) if isinstance(value, Mapping) else parts_of(value)
    if parts is None:
        return {} if value is None else {label: value}
    return {
        name: leaf
        for key, item in parts
        for name, leaf in labelled_results(item, f"{label}[{key!r}]").items()
    }
