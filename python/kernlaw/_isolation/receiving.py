"""Makes a kernel again, in its own process."""

import contextlib
import importlib
import importlib.machinery
import importlib.util
import pickle
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import IO, Any, NamedTuple

from . import settings
from .c_objects import is_address
from .modules import SCRIPT, source_of


class ReachedCheck(BaseException):
    """Stops a module that calls `check` as it is imported, which would start processes without end."""


class Loading:
    is_under_way = False


class Place(NamedTuple):
    """A global or a class's attribute, and the steps from that to a part of it."""

    owner: ModuleType | type
    name: str
    steps: tuple[Callable[[Any], Any], ...] = ()

    @property
    def module(self) -> str:
        return self.owner.__module__ if isinstance(self.owner, type) else self.owner.__name__


class Assignment(NamedTuple):
    owner: object
    name: str
    value: object
    was_address: bool

    def make(self) -> None:
        """A handle holds only in its own process, so this one keeps that which it has or will make."""
        present = vars(self.owner).get(self.name, 0)
        if not (self.was_address and (present is None or is_address(present))):
            setattr(self.owner, self.name, self.value)


def wrapped_in(value: Any, depth: int = 6) -> list[FunctionType]:
    """The functions under a decorator, such as Triton's or torch.compile."""
    found = [value] if isinstance(value, FunctionType) else []
    for name in ("__wrapped__", "__func__", "fget", "fn", "_init_fn") if depth else ():
        with contextlib.suppress(Exception):
            return found + wrapped_in(getattr(value, name), depth - 1)
    return found


def fingerprint(value: Any) -> object:
    """Tells apart two objects that cannot be pickled, as far as that can be done."""
    codes = [function.__code__ for function in wrapped_in(value)[-1:]]
    return type(value).__name__, [(code.co_name, code.co_firstlineno) for code in codes]


def in_module(bare: FunctionType, module: str) -> FunctionType:
    return FunctionType(bare.__code__, vars(sys.modules[module]), closure=bare.__closure__)


class Receiver(pickle.Unpickler):
    def persistent_load(self, sent: Any) -> Any:
        place, expected = sent
        with contextlib.suppress(LookupError, AttributeError, TypeError):
            value = vars(place.owner)[place.name]
            for step in place.steps:
                value = step(value)
            if fingerprint(value) == expected:
                return value
        raise pickle.UnpicklingError(
            f"isolate=True cannot send {place.name} of {place.module}: it cannot be pickled, and importing "
            "the module gives another value. Set it at the top of the module, or within the kernel"
        )


def load(name: str, file: str | None) -> None:
    """By its file, since a script, or a test that pytest has loaded by its path, cannot be imported."""
    present = sys.modules.get(name)
    if name != SCRIPT and present and source_of(present) == file:
        return
    # A script gets another name, so that its guard holds.
    runs_as = "__kernlaw_main__" if name == SCRIPT else name
    loader = importlib.machinery.SourceFileLoader(runs_as, file or "")
    spec = importlib.util.spec_from_file_location(runs_as, file, loader=loader) if file else None
    module = importlib.util.module_from_spec(spec) if spec else ModuleType(runs_as)
    sys.modules[name] = sys.modules[runs_as] = module
    package, _, attribute = name.rpartition(".")
    if package:
        vars(sys.modules.setdefault(package, ModuleType(package))).setdefault(attribute, module)
    if file:
        with contextlib.suppress(ReachedCheck):
            # Cached bytecode outlives an edit of the same length in the same second.
            exec(loader.source_to_code(loader.get_data(file), file), vars(module))


def variables_in(file: IO[bytes]) -> Any:
    """Reads the rest of what `sending.pickled` gave."""
    files, installed, state = pickle.load(file)
    Loading.is_under_way = True
    # The user's modules come first, since they may prepare for a library, as by setting a variable.
    for name, source in sorted(files.items(), key=lambda item: item[0] != SCRIPT):
        with contextlib.suppress(ImportError, ValueError, ReachedCheck):
            importlib.import_module(name.rpartition(".")[0])
        load(name, source)
    for name in installed:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    variables, assignments = Receiver(file).load()
    Loading.is_under_way = False
    for assignment in assignments:
        assignment.make()
    settings.apply(state)
    return variables
