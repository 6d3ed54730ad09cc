"""Loads a subject's module and finds the operations that it offers."""

from __future__ import annotations

import difflib
import inspect
import os
import symtable
import sys
import tokenize
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, NamedTuple

from . import libraries
from .errors import CannotStart, full_traceback

#: A module that imports `exp` or `softmax` from one of these means to use it, and not to offer it.
TOOLBOXES = ("math", "numpy", "torch")


class Offer(NamedTuple):
    name: str
    function: Callable[..., object]
    #: For each way to call the function, whether it is given `out`.
    ways: tuple[bool, ...]
    #: Each parameter with the names of its axes, if it has any; and the names of the tensors returned.
    parameters: dict[str, list[str]]
    results: list[str]
    is_formula: bool


def load(subject: str) -> ModuleType:
    return load_file(os.path.abspath(subject)) if subject.endswith(".py") else libraries.load(subject)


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
        # An isolated kernel raises the class of the package's own copy of this module.
        if type(error).__name__ == CannotStart.__name__:
            raise CannotStart(str(error)) from None
        raise CannotStart(f"{sys.executable} could not load it:\n{full_traceback(error)}") from None
    return module


def suggestion(word: object, names: Iterable[str]) -> str:
    known = list(names)
    if word == "mm":
        word = "matmul"
    nearest = difflib.get_close_matches(str(word), known, 1, cutoff=0.75)
    return f"; did you mean '{nearest[0]}'?" if nearest else ""


def ways_to_call(function: Callable[..., object], entry: dict[str, Any]) -> tuple[bool, ...]:
    """With `out` if it has that parameter, and without unless it needs it."""
    if not entry["results"] or "out" in entry["parameters"]:
        return (False,)
    try:
        out = inspect.signature(function).parameters["out"]
    except (TypeError, ValueError, KeyError):
        return (False,)
    return (True,) if out.default is out.empty else (True, False)


def wrong_signature(offer: Offer) -> str | None:
    """Why the function cannot take our call. One with no signature to read is left to show that itself."""
    try:
        # A decorator may supply arguments, so what it wraps says nothing.
        signature = inspect.signature(offer.function, follow_wrapped=False)
    except (TypeError, ValueError):
        return None
    keywords = {"out": None} if True in offer.ways else {}
    try:
        signature.bind(*offer.parameters, **keywords)
    except TypeError as error:
        ours = ", ".join([*offer.parameters, *(f"{name}=..." for name in keywords)])
        return (
            f"kernlaw calls {offer.name}({ours}), but the subject's function takes {signature}: {error}. "
            "Wrap it, or rename it if it is only a helper"
        )
    return None


def function_named(module: ModuleType, operation: str, path: str) -> Callable[..., object]:
    found: Any = module
    for name in path.split("."):
        if not hasattr(found, name):
            hint = suggestion(name, dir(found))
            raise CannotStart(f"--op {operation}={path}: it has no function {name!r}{hint}")
        found = getattr(found, name)
    if not callable(found):
        raise CannotStart(f"--op {operation}={path}: {path} is not a function")
    function: Callable[..., object] = found
    return function


def listed_functions(module: ModuleType, table: dict[str, Any], named: Iterable[str]) -> dict[str, Any]:
    """Those of OPERATIONS. A module whose functions are `named` may mean something else by that variable."""
    listed = getattr(module, "OPERATIONS", {})
    is_setting = isinstance(listed, dict) and any(
        callable(value) or (key in table and key not in named and "asked" not in table[key])
        for key, value in listed.items()
    )
    if named and not is_setting:
        return {}
    if not isinstance(listed, dict):
        raise CannotStart(f"OPERATIONS must be a dict of functions by operation, not {listed!r}")
    for name, function in listed.items():
        if name not in table:
            raise CannotStart(f"OPERATIONS has an unknown operation {name!r}{suggestion(name, table)}")
        if not callable(function):
            raise CannotStart(f"OPERATIONS[{name!r}] must be a function, not {function!r}")
    return listed


def is_a_toolboxes_own(name: str, function: object) -> bool:
    """Under that very name. A wrapper copies `__module__`, so that alone does not tell."""
    home = getattr(function, "__module__", None) or type(function).__module__
    return str(home).partition(".")[0] in TOOLBOXES and any(
        path.partition(".")[0] in TOOLBOXES and getattr(loaded, "__dict__", {}).get(name) is function
        for path, loaded in sys.modules.copy().items()
    )


def is_merely_imported(module: ModuleType, name: str) -> bool:
    """`from torch import exp` is. `exp = torch.exp` is not, nor a function that LIMITS speaks of."""
    path, limits = getattr(module, "__file__", None), getattr(module, "LIMITS", None)
    if not path or (isinstance(limits, dict) and name in limits):
        return False
    if not is_a_toolboxes_own(name, getattr(module, name)):
        return False
    with tokenize.open(path) as file:
        symbols = symtable.symtable(file.read(), path, "exec").get_symbols()
    return not any(symbol.get_name() == name and symbol.is_assigned() for symbol in symbols)


def offers(module: ModuleType, table: dict[str, Any]) -> list[Offer]:
    named = {
        name: function
        for name, entry in table.items()
        if callable(function := getattr(module, name, None))
        and (entry.get("asked", True) or not is_merely_imported(module, name))
    }
    asked = {
        name: function_named(module, name, entry["function"])
        for name, entry in table.items()
        if "function" in entry
    }
    functions = named | listed_functions(module, table, named | asked) | asked
    found = [
        Offer(
            name,
            functions[name],
            ways_to_call(functions[name], entry),
            entry["parameters"],
            entry["results"],
            "asked" in entry,
        )
        for name, entry in table.items()
        if name in functions
    ]
    if found:
        return found
    near_misses = [
        f"\nIt has '{name}'{hint}"
        for name, value in vars(module).items()
        # With another first letter it is another function, as relu is to gelu.
        if callable(value)
        and name not in table
        and (hint := suggestion(name.lower(), (op for op in table if op[0] == name.lower()[:1])))
    ]
    raise CannotStart(
        f"it offers no operation: none of its own functions is named after one.{''.join(near_misses[:5])}\n"
        "--op NAME=FUNCTION, or OPERATIONS in the module, offers a function of another name.\n"
        f"The operations are {', '.join(table)}"
    )
