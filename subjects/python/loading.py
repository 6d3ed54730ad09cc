"""Loads a subject's module and finds the operations that it offers."""

from __future__ import annotations

import difflib
import importlib
import inspect
import os
import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, NamedTuple

from .errors import CannotStart, full_traceback, require


class Offer(NamedTuple):
    name: str
    function: Callable[..., object]
    takes_out: bool
    #: The names of the tensor arguments, and of the tensors returned.
    tensors: list[str]
    results: list[str]


def load(subject: str) -> ModuleType:
    if subject.endswith(".py"):
        return load_file(os.path.abspath(subject))
    library, _, form = subject.partition(":")
    require(library)
    adapter = importlib.import_module(f"{__package__}.{library}_adapter")
    if form:
        adapter.choose_sgd(form)
    return adapter


def load_file(path: str) -> ModuleType:
    name = os.path.basename(path).removesuffix(".py")
    # A file that is named after a module in use must not take its place.
    module = ModuleType(f"{name}_subject" if name in sys.modules or name == "torch" else name)
    module.__file__ = path
    sys.modules[module.__name__] = module
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    sys.argv = [path]
    try:
        # Compiled here, since cached bytecode outlives an edit of the same length in the same second.
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec", dont_inherit=True)
        exec(code, vars(module))
    except BaseException as error:
        raise CannotStart(f"{sys.executable} could not load it:\n{full_traceback(error)}") from None
    return module


def suggestion(word: object, names: Iterable[str]) -> str:
    known = list(names)
    if word in ("matmul", "mm", "gemm") and "bmm" in known:
        word = "bmm"
    nearest = difflib.get_close_matches(str(word), known, 1, cutoff=0.75)
    return f"; did you mean '{nearest[0]}'?" if nearest else ""


def has_out(function: Callable[..., object]) -> bool:
    try:
        return "out" in inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False


def offers(module: ModuleType, table: dict[str, Any]) -> list[Offer]:
    found = [
        Offer(
            name, function, bool(entry["results"]) and has_out(function), entry["tensors"], entry["results"]
        )
        for name, entry in table.items()
        if callable(function := getattr(module, name, None))
    ]
    if found:
        return found
    near_misses = [
        f"\nIt has '{name}'{hint}"
        for name, value in vars(module).items()
        if callable(value) and (hint := suggestion(name.lower(), table))
    ]
    raise CannotStart(
        f"it offers no operation: none of its functions is named after one.{''.join(near_misses[:5])}\n"
        f"The operations are {', '.join(table)}"
    )
