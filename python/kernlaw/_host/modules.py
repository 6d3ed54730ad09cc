"""Calls an `nn.Module` on our tensors, and leaves it as it was."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple


class Member(NamedTuple):
    """A parameter or a buffer, with all its names if it is tied."""

    names: list[str]
    is_parameter: bool
    shape: list[int]

    def __str__(self) -> str:
        return f"{self.names[0]}{list(self.shape)}{'' if self.is_parameter else ' (a buffer)'}"


class Unmatched(Exception):
    """Two modules do not have the same parameters and buffers."""


def module_of(torch: Any, function: object) -> Any:
    """The module that it is, or is a method of, or None."""
    owner = function if isinstance(function, torch.nn.Module) else getattr(function, "__self__", None)
    return owner if isinstance(owner, torch.nn.Module) else None


def holders(module: Any) -> Iterator[tuple[str, Any, str, bool]]:
    """For each tensor: its name, the table that holds it, its key there, and whether it is a parameter."""
    for is_parameter in (True, False) if module is not None else ():
        for path, part in module.named_modules(remove_duplicate=False):
            table = part._parameters if is_parameter else part._buffers
            # torch.compile wraps a module under that name.
            prefix = "".join(f"{step}." for step in path.split(".") if step not in ("", "_orig_mod"))
            for key, tensor in table.items():
                if tensor is not None:
                    yield prefix + key, table, key, is_parameter


def members_of(module: Any) -> list[tuple[Member, Any]]:
    found: dict[int, tuple[Member, Any]] = {}
    for name, table, key, is_parameter in holders(module):
        tensor = table[key]
        member, _ = found.setdefault(id(tensor), (Member([], is_parameter, list(tensor.shape)), tensor))
        if name not in member.names:
            member.names.append(name)
    return list(found.values())


def matched(ours: Sequence[Member], module: Any) -> dict[str, int]:
    """For each name in the module, the place of its match among `ours`."""
    theirs = [member for member, _ in members_of(module)]
    places = {name: place for place, member in enumerate(ours) for name in member.names}
    shapes = {name: member.shape for member in theirs for name in member.names}
    if shapes == {name: ours[place].shape for name, place in places.items()}:
        return places
    if [member.shape for member in ours] == [member.shape for member in theirs]:
        return {name: place for place, member in enumerate(theirs) for name in member.names}
    listed = [", ".join(map(str, members)) or "none" for members in (ours, theirs)]
    raise Unmatched(
        "the parameters and buffers of the reference and the kernel match neither by name nor by order and "
        f"shape.\n  reference: {listed[0]}\n  kernel:    {listed[1]}"
    )


def with_own_buffers(module: Any) -> contextlib.AbstractContextManager[Any]:
    """For a module that is an argument. Its parameters are constants, and its buffers must not change."""
    members = members_of(module)
    tensors = [tensor if member.is_parameter else tensor.clone() for member, tensor in members]
    return swapped(module, matched([member for member, _ in members], module), tensors)


def put_back(container: Any, saved: Any) -> None:
    """Leaves alone one that has not changed, since compiled code may be watching it."""
    if isinstance(container, dict):
        for key in container.keys() - saved.keys():
            del container[key]
        for key, value in saved.items():
            if key not in container or container[key] is not value:
                container[key] = value
    elif list(map(id, container)) != list(map(id, saved)):
        container[:] = saved


@contextlib.contextmanager
def swapped(
    module: Any, places: Mapping[str, int], tensors: Sequence[Any]
) -> Iterator[Callable[[], list[Any]]]:
    """Gives a function that lists the tensors, or what the module has since put in the place of each."""
    if module is None:
        yield list
        return
    # A forward may cache what it has made of our tensors, in an attribute or in a container.
    containers = [one for part in module.modules() for one in (vars(part), *vars(part).values())]
    saved = [(one, one.copy()) for one in containers if isinstance(one, (dict, list))]
    held = [(table, key, table[key], places[name]) for name, table, key, _ in holders(module)]

    def present() -> list[Any]:
        found = list(tensors)
        for table, key, _, place in held:
            if (
                table[key] is not tensors[place]
                and getattr(table[key], "shape", None) == tensors[place].shape
            ):
                found[place] = table[key]
        return found

    try:
        for table, key, _, place in held:
            table[key] = tensors[place]
        yield present
    finally:
        for table, key, original, _ in held:
            table[key] = original
        for container, items in saved:
            put_back(container, items)
