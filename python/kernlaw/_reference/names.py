"""The user's names for things, and the identifiers that stand for them in a heading."""

from __future__ import annotations

import inspect
import keyword
import re
from collections.abc import Iterable
from typing import Any

import torch

from .._host.loading import suggestion

RESERVED = {"pi", "inf", "roundoff", "updated", "axis", "require", "operation", "size", *keyword.kwlist}


class Names:
    def __init__(self) -> None:
        #: By identifier.
        self.labels: dict[str, str] = {}
        #: The identifier of each axis, by its label.
        self.axes: dict[str, str] = {}

    def fresh(self, label: str) -> str:
        stem = identifier_in(label) or "value"
        name, count = stem, 1
        while name in self.labels or name in RESERVED:
            count += 1
            name = f"{stem}_{count}"
        self.labels[name] = label
        return name

    def axis(self, label: str) -> str:
        if label not in self.axes:
            self.axes[label] = self.fresh(label)
        return self.axes[label]


def identifier_in(label: str) -> str:
    return re.sub(r"^(?=\d)", "_", re.sub(r"\W+", "_", label, flags=re.ASCII).strip("_"))


def unwrapped(function: Any) -> Any:
    """What a compiled module or a module's method belongs to, or the class whose `apply` this is."""
    owner = getattr(function, "__self__", None)
    if isinstance(owner, (torch.nn.Module, type)) and function.__name__ in ("forward", "apply"):
        function = owner
    return getattr(function, "_orig_mod", function) if isinstance(function, torch.nn.Module) else function


def name_of(function: Any, otherwise: str) -> str:
    named = unwrapped(getattr(function, "func", function))  # That of a partial.
    if isinstance(named, torch.nn.Module) and getattr(named.forward, "__name__", "forward") != "forward":
        named = named.forward  # A decorator has made a module of a function.
    name = str(getattr(named, "__name__", type(named).__name__)).rpartition("::")[2]
    return otherwise if name == "<lambda>" else identifier_in(name) or otherwise


def signature_of(function: Any, follow_wrapped: bool = True) -> inspect.Signature | None:
    found: Any = unwrapped(function)
    is_function_class = torch.autograd.Function in getattr(found, "__mro__", ())
    takes_context = is_function_class and found.setup_context is torch.autograd.Function.setup_context
    if is_function_class or isinstance(found, torch.nn.Module):
        found = found.forward
    try:
        signature = inspect.signature(found, follow_wrapped=follow_wrapped)
    except (TypeError, ValueError):
        return None
    parameters = list(signature.parameters.values())
    # A decorator's *args holds the context and the arguments alike.
    if takes_context and parameters and parameters[0].kind != inspect.Parameter.VAR_POSITIONAL:
        del parameters[0]
    return signature.replace(parameters=parameters)


def positional_names(function: Any) -> list[str]:
    """As trees.name_at takes them."""
    if inspect.isbuiltin(function):
        # PyTorch's own have no signatures, but it keeps a stand-in for each that has.
        function = torch.overrides.get_testing_overrides().get(function, function)
    signature = signature_of(function)
    names: list[str] = []
    for name, parameter in signature.parameters.items() if signature else ():
        if parameter.kind == parameter.VAR_POSITIONAL:
            return [*names, f"*{name}"]
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            names.append(name)
    return [*names, "*more" if "args" in names else "*args"]


def unknown(keyword: str, what: str, name: object, known: Iterable[str]) -> TypeError:
    listed = list(known)
    hint = suggestion(name, listed) or (f"; there are {', '.join(listed)}" if listed else "; there are none")
    return TypeError(f"{keyword}: there is no {what} {name!r}{hint}")
