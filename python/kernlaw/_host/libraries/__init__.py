"""The libraries that --subject knows by name. An adapter translates a call, and never repairs an answer."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any

from ..errors import missing_package, require


def load(subject: str) -> ModuleType:
    module = ModuleType(subject)
    library, _, form = subject.partition(":")
    if library in ("numpy", "torch") and form != "compile":
        require(library)
        adapter, formulas = part(f"{library}_adapter"), part(f"{library}_formulas")
        if form:
            adapter.choose_sgd(form)
            formulas.choose_adamw(form)
        vars(module).update(vars(formulas) | vars(adapter))
    else:
        adapter = part(f"{subject.replace(':', '_')}_adapter")
        settings = {name: value for name, value in vars(adapter).items() if name.isupper()}
        vars(module).update(settings | adapter.FUNCTIONS)
    return module


def part(name: str) -> Any:
    try:
        return importlib.import_module(f"{__package__}.{name}")
    except ImportError as error:
        raise missing_package((error.name or name).partition(".")[0], error) from None
