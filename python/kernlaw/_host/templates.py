"""Makes a call's arguments from flat ones, by a template that JSON can hold.

A template is a list, whose first item says what it is:

    ["flat", place]                      the flat argument there
    ["bytes", place, dtype]              the same, whose last axis holds the bytes of each wide integer
    ["choice", place, [template, ...]]   the one that the flat argument there picks
    ["size", expression]                 a whole number that follows from the extents
    ["literal", text], ["float", text], ["dtype", name], ["device", name]
    ["tensor", dtype, shape, base64]     a tensor that keeps its values
    ["list", items], ["tuple", items], ["dict", keys, items]
    ["subclass", live, fields, template] a container of a type of the user's
    ["live", live, what]                 a value that only the user's process has, by its place among those
"""

from __future__ import annotations

import ast
import base64
import collections
import functools
import operator
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .trees import parts_of, rebuilt

Template = list[Any]
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


@functools.cache
def parsed(expression: str) -> ast.expr:
    return ast.parse(expression, mode="eval").body


def extent_of(expression: str, extents: Mapping[str, int]) -> int:
    def value_of(node: ast.expr) -> int:
        if isinstance(node, ast.BinOp):
            return int(OPERATORS[type(node.op)](value_of(node.left), value_of(node.right)))
        return extents[node.id] if isinstance(node, ast.Name) else int(ast.literal_eval(node))

    return value_of(parsed(expression))


def lacking(template: Any) -> Iterator[str]:
    """The values in it that JSON does not hold."""
    if isinstance(template, list) and template[:1] == ["live"]:
        yield template[2]
    elif isinstance(template, list) and template[:1] != ["subclass"]:
        for part in template:
            yield from lacking(part)
    elif isinstance(template, list):
        yield from lacking(template[3])


class Filler:
    def __init__(self, torch: Any, device: str, axes: Sequence[Any], live: Sequence[Any]) -> None:
        """Each of `axes` is a name, a flat argument's place, its axis if it is a tensor, and a divisor."""
        self.torch = torch
        self.device = device
        self.axes = axes
        self.live = live

    def extents(self, flat: Sequence[Any]) -> dict[str, int]:
        found: dict[str, int] = {}
        for name, place, axis, divisor in self.axes:
            whole = flat[place] if axis is None else flat[place].shape[axis]
            found[name] = whole // extent_of(divisor, {**found, name: 1})
        return found

    def kept_tensor(self, dtype: str, shape: list[int], text: str) -> Any:
        torch = self.torch
        if 0 in shape:
            return torch.empty(shape, dtype=getattr(torch, dtype), device=self.device)
        cells = torch.frombuffer(
            bytearray(zlib.decompress(base64.b64decode(text))), dtype=getattr(torch, dtype)
        )
        return cells.reshape(shape).to(self.device, copy=True)

    def filled(self, template: Template, flat: Sequence[Any]) -> Any:
        kind, first, *rest = template
        if kind == "flat":
            return flat[first]
        if kind == "bytes":
            return flat[first].contiguous().view(getattr(self.torch, rest[0])).squeeze(-1)
        if kind == "choice":
            return self.filled(rest[0][flat[first]], flat)
        if kind == "size":
            return extent_of(first, self.extents(flat))
        if kind == "tensor":
            return self.kept_tensor(first, *rest)
        if kind in ("list", "tuple"):
            items = [self.filled(item, flat) for item in first]
            return items if kind == "list" else tuple(items)
        if kind == "dict":
            return {self.filled(key, flat): self.filled(item, flat) for key, item in zip(first, rest[0])}
        if kind == "subclass":
            fields, plain = rest[0], self.filled(rest[1], flat)
            if self.live:
                return rebuilt(self.live[first], parts_of(plain) or [])
            return collections.namedtuple("Fields", fields)(*plain) if fields else plain
        if kind == "live":
            return self.live[first]
        if kind == "dtype":
            return getattr(self.torch, first)
        return {"literal": ast.literal_eval, "float": float, "device": self.torch.device}[kind](first)
