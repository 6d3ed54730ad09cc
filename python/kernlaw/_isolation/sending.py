"""Pickles a kernel, with the state that it can reach."""

import dis
import enum
import functools
import io
import operator
import os
import pickle
import re
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import cloudpickle

from . import c_objects, settings
from .modules import SCRIPT, is_own, loaded_modules, source_of
from .receiving import Assignment, Place, fingerprint, in_module, wrapped_in
from .settings import is_plain

FUNCTION_ATTRIBUTES = ("__defaults__", "__kwdefaults__", "__dict__", "__name__", "__qualname__", "__module__")
#: What pickling raises depends on the object.
CannotPickle = Exception


def instructions_of(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions_of(constant)


class Reach:
    """What the kernel can get at, as far as pickling has shown so far."""

    def __init__(self) -> None:
        self.loaded = loaded_modules()
        self.own = {name: module for name, module in self.loaded.items() if is_own(module)}
        self.module_of_globals = {id(vars(module)): name for name, module in self.own.items()}
        #: Every word of the code and the data, since any may name an attribute or a module to import.
        self.words: set[str] = set()
        #: A script's globals are often large or unpicklable, so only those that its functions read are sent.
        self.script_globals: set[str] = set()
        self.classes: set[type] = set()
        #: By id: where an import would put each global, and those that cannot be pickled and come from there.
        self.places: dict[int, Place] = {}
        self.imported: dict[int, tuple[Place, object]] = {}
        self.settled: set[int] = set()
        for name in sorted(self.own, key=lambda name: name == SCRIPT):
            self.add_places(self.own[name])

    def add_places(self, owner: ModuleType | type) -> None:
        for name, value in vars(owner).copy().items():
            if not isinstance(value, (*settings.SCALARS, ModuleType)):
                self.places.setdefault(id(value), Place(owner, name))

    def note_function(self, function: FunctionType) -> None:
        module = self.module_of_globals.get(id(function.__globals__))
        if module is None:
            return
        self.words.add(module)
        for instruction in instructions_of(function.__code__):
            if not isinstance(instruction.argval, str):
                continue
            self.words.add(instruction.argval)
            if module == SCRIPT and instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                self.script_globals.add(instruction.argval)

    def note_class(self, kind: type) -> None:
        """An importable class of the user's goes by name, and its attributes follow."""
        if kind in self.classes or kind.__module__ not in self.own or kind.__module__ == SCRIPT:
            return
        if "<locals>" not in kind.__qualname__ and not issubclass(kind, (enum.Enum, c_objects.CData)):
            self.classes.add(kind)
            self.add_places(kind)
        for base in kind.__bases__:
            self.note_class(base)

    def parts_of(self, value: Any) -> list[tuple[Callable[[Any], Any], Any]]:
        if isinstance(value, (dict, list, tuple)):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            return [(operator.itemgetter(key), part) for key, part in items]
        is_record = type(value).__module__ in self.own or isinstance(value, (SimpleNamespace, Namespace))
        if is_record and hasattr(value, "__dict__"):
            return [(operator.attrgetter(name), part) for name, part in vars(value).items()]
        return []

    def can_pickle(self, value: object) -> bool:
        try:
            with open(os.devnull, "wb") as nowhere:
                Sender(nowhere, self).dump(value)
        except CannotPickle:
            return False
        return True

    def settle(self, value: Any, place: Place) -> None:
        """Leaves to the import as little of a global as will do: a C library or a lock, not what holds it."""
        if id(value) in self.settled:
            return
        self.settled.add(id(value))
        for function in wrapped_in(value):
            self.note_function(function)
        # lru_cache's wrapper pickles only as its name.
        if not isinstance(value, functools._lru_cache_wrapper):
            if self.can_pickle(value):
                return
            for step, part in self.parts_of(value):
                self.settle(part, place._replace(steps=(*place.steps, step)))
            if self.parts_of(value) and self.can_pickle(value):
                return
        self.imported[id(value)] = place, fingerprint(value)
        self.words.add(place.module)

    def modules(self) -> list[str]:
        """Each comes after its package."""
        found = {name for name in self.loaded if name in self.words}
        found |= {name.rsplit(".", cut)[0] for name in found for cut in range(1, name.count(".") + 1)}
        for name in sorted(self.loaded):
            parts = name.split(".")
            # As an attribute of its package, or in a relative import.
            if any(
                ".".join(parts[:cut]) in found and ".".join(parts[cut:]) in self.words
                for cut in range(1, len(parts))
            ):
                found.add(name)
        return sorted(found)

    def assignments(self) -> list[Assignment]:
        found: list[tuple[object, str, object]] = []
        for module in filter(None, map(self.own.get, self.modules())):
            is_exact = module.__name__ == SCRIPT and not self.script_globals & {"globals", "eval", "__main__"}
            read = self.script_globals if is_exact else self.words
            found += [
                (module, name, value)
                for name, value in vars(module).copy().items()
                if not name.startswith("__") and (name in read or is_plain(value))
            ]
        # The user's functions that were patched into an installed module.
        found += [
            (self.loaded[module], name, value)
            for module in self.modules()
            if module in self.loaded and module not in self.own
            for name, value in vars(self.loaded[module]).copy().items()
            if type(value) is FunctionType and id(value.__globals__) in self.module_of_globals
        ]
        for kind in self.classes.copy():
            found += [
                (kind, name, value)
                for name, value in vars(kind).items()
                if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
            ]
        return [Assignment(*one, c_objects.is_address(one[2])) for one in found]


class Sender(cloudpickle.CloudPickler):  # type: ignore[misc]
    def __init__(self, file: Any, reach: Reach) -> None:
        super().__init__(file)
        self.reach = reach
        self.bare_functions: dict[FunctionType, FunctionType] = {}

    def persistent_id(self, value: Any) -> object:
        reach = self.reach
        if type(value) is str:
            reach.words.add(value)
            return None
        if isinstance(value, type):
            reach.note_class(value)
        if value is reach.own.get(SCRIPT, self):
            reach.script_globals.add(SCRIPT)
        elif id(value) in reach.places:
            reach.settle(value, reach.places[id(value)])
        return reach.imported.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        """cloudpickle would give a function globals of its own, and these are to share their module's."""
        module = isinstance(value, FunctionType) and self.reach.module_of_globals.get(id(value.__globals__))
        if not module:
            return c_objects.reduced(value) or super().reducer_override(value)
        self.reach.note_function(value)
        # Without a module's name, cloudpickle would look for it in every module.
        bare = FunctionType(value.__code__, {"__name__": "<none>"}, closure=value.__closure__)
        bare = self.bare_functions.setdefault(value, bare)
        attributes = {name: getattr(value, name) for name in FUNCTION_ATTRIBUTES}
        return in_module, (bare, module), attributes, None, None, c_objects.set_attributes


def files_to_run(reach: Reach) -> dict[str, str | None]:
    """The user's modules, with the file of each. A script without a guard is run only if it must be."""
    files = {name: source_of(reach.own[name]) for name in reach.modules() if name in reach.own}
    needed = [place for place, _ in reach.imported.values() if place.module == SCRIPT]
    script = files.get(SCRIPT)
    if needed and not script:
        raise pickle.PicklingError(f"{needed[0].name} cannot be pickled; define it in a module")
    if script and not needed and not re.search(rb"__name__\s*==\s*.__main__", Path(script).read_bytes()):
        files[SCRIPT] = None
    return files


def pickled(variables: dict[str, Any]) -> bytes:
    """What `_isolated_kernel.py` reads."""
    reach = Reach()
    try:
        # What is pickled shows more names, and so more to pickle.
        assignments: list[Assignment] = []
        while True:
            values = io.BytesIO()
            Sender(values, reach).dump((variables, assignments))
            sent, assignments = assignments, reach.assignments()
            if len(sent) == len(assignments):
                break
        files = files_to_run(reach)
    except CannotPickle as error:
        raise TypeError(f"isolate=True cannot send the kernel to another process: {error}") from None
    path = [os.path.abspath(folder) for folder in sys.path]
    installed = [name for name in reach.modules() if name not in reach.own]
    state = settings.gathered(installed, reach.loaded)
    return pickle.dumps((path, sys.argv)) + pickle.dumps((files, installed, state)) + values.getvalue()
