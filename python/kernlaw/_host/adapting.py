"""Wraps a subject's function where its operation has a convention, or it may overwrite its arguments."""

from __future__ import annotations

import json
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .convention import Convention, FlatKernel
from .errors import CannotStart, require
from .loading import Offer, suggestion, wrong_signature
from .modules import Unmatched
from .scratch import with_scratch
from .settings import mapping
from .templates import lacking

Function = Callable[..., object]


def by_convention(module: ModuleType, name: str, function: Function, convention: Any) -> Function:
    """A reference's kernel takes PyTorch's tensors, so the module need not say so."""
    description = json.loads(convention) if isinstance(convention, str) else convention
    vars(module).setdefault("ARRAYS", "torch")
    vars(module).setdefault("DEVICE", description["device"])
    if getattr(function, "takes_flat_arguments", False):
        return function
    if module.ARRAYS != "torch":
        raise CannotStart(f"{name} comes from a PyTorch reference, so ARRAYS must be 'torch'")
    require("torch")
    if missing := list(lacking(description["arguments"])):
        raise CannotStart(
            f"the call of {name} has values that a stored case cannot hold: {', '.join(missing)}. "
            "Bind them to the reference and the kernel with functools.partial, and check again"
        )
    prepare = getattr(module, "prepare", None) if description["prepare"] is not None else None
    if description["prepare"] is not None and not callable(prepare):
        raise CannotStart(
            f"{name} was checked with prepare=, so the module needs that function, as `prepare`"
        )
    try:
        return FlatKernel(
            Convention(description | {"device": str(module.DEVICE)}, (), prepare), function, name
        )
    except Unmatched as error:
        raise CannotStart(str(error)) from None


def scratch_places(name: str, entry: dict[str, Any], given: Any) -> list[int]:
    parameters = list(entry["parameters"])
    updated = entry.get("updated", [])
    if given is True:
        return [place for place, parameter in enumerate(parameters) if parameter not in updated]
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, (list, tuple, set, frozenset)):
        raise CannotStart(f"may_overwrite must be True or a list of names, not {given!r}")
    for one in names:
        if one not in parameters:
            hint = suggestion(one, parameters) or f"; it has {', '.join(parameters)}"
            raise CannotStart(f"may_overwrite: {name} has no argument {one!r}{hint}")
    return [parameters.index(one) for one in names if one not in updated]


def adapted(module: ModuleType, offer: Offer, entry: dict[str, Any]) -> Offer:
    """`entry` is the operation's in the program's table."""
    if entry.get("convention"):
        function = by_convention(module, offer.name, offer.function, entry["convention"])
        return offer._replace(function=function, ways=(False,))
    limits = mapping(
        mapping(getattr(module, "LIMITS", {}), "LIMITS").get(offer.name, {}), f"LIMITS[{offer.name!r}]"
    )
    given = limits.get("may_overwrite", False)
    if given is False:
        return offer
    places = scratch_places(offer.name, entry, given)
    # The wrapper would hide a signature that does not fit.
    return offer if wrong_signature(offer) else offer._replace(function=with_scratch(offer.function, places))
