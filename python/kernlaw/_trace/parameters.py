"""The keywords of `trace`, matched to the reference's signature."""

import difflib
import inspect
import math
import numbers
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from .refusal import Refusal

RESERVED = frozenset({"and", "or", "not", "in", "pi", "inf", "nan"})
_MOST_FLAGS = 4  # The reference is traced for each setting of them

_NUMBER = r"-?(?:inf|nan|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
_TENSOR = re.compile(
    rf"(?P<axes>[\w\s,]*?)(?P<type>\s*:\s*float32)?"
    rf"(?:\s*\bin\s*\[\s*(?P<least>{_NUMBER})\s*,\s*(?P<most>{_NUMBER})\s*\])?"
    rf"(?:\s*\bor\s+(?P<besides>{_NUMBER}))?\s*",
    re.ASCII,
)


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Literal["tensor", "scalar", "flag"]
    shape: tuple[str | None, ...] = ()  # None is an extent of 1
    is_float32: bool = False
    range: tuple[float, float] | None = None
    besides: float | None = None


def _tensor(name: str, text: str) -> Parameter:
    match = _TENSOR.fullmatch(text)
    if match is None:
        raise Refusal(f'{name}="{text}": write axes as in "rows n" or "rows n: float32 in [-1, 1] or -inf"')
    axes = match["axes"].replace(",", " ").split()
    for axis in axes:
        if axis in RESERVED or not (axis == "1" or axis.isidentifier()):
            raise Refusal(f'{name}="{text}": {axis} cannot be the name of an axis')
    return Parameter(
        name,
        "tensor",
        tuple(None if axis == "1" else axis for axis in axes),
        bool(match["type"]),
        (float(match["least"]), float(match["most"])) if match["least"] else None,
        float(match["besides"]) if match["besides"] else None,
    )


def _parameter(name: str, given: object) -> Parameter:
    if given is bool:
        return Parameter(name, "flag")
    if isinstance(given, str):
        found = _tensor(name, given)
    elif isinstance(given, tuple | list) and [isinstance(end, numbers.Real) for end in given] == [True, True]:
        found = Parameter(name, "scalar", range=(float(given[0]), float(given[1])))
    else:
        raise Refusal(
            f"{name}: give a tensor's axes as in \"rows n\", a scalar's range as in (1e-8, 1e-3), or bool "
            f"for a flag, not this {type(given).__name__}. Fix a value with functools.partial"
        )
    least, most = found.range or (0, 0)
    if not least <= most or least == math.inf or most == -math.inf:
        raise Refusal(f"{name}: the range from {least} to {most} is empty")
    return found


class Reference:
    """A function, with the parameters that its formula gets, in the function's order."""

    def __init__(self, function: Callable[..., object], given: Mapping[str, object]) -> None:
        if not callable(function):
            raise Refusal(f"a {type(function).__name__} is not a function")
        self._function = function
        try:
            # A torch module's own signature is (*args, **kwargs).
            self._declared = dict(inspect.signature(getattr(function, "forward", function)).parameters)
        except ValueError:
            self._declared = {"": inspect.Parameter("args", inspect.Parameter.VAR_POSITIONAL)}
        self._takes_more = any(one.kind is one.VAR_POSITIONAL for one in self._declared.values())
        self.parameters = [_parameter(name, given[name]) for name in self._ordered(list(given))]
        if not any(one.kind == "tensor" for one in self.parameters):
            raise Refusal('a formula needs a tensor among its parameters, as in x="rows n"')
        if sum(one.kind == "flag" for one in self.parameters) > _MOST_FLAGS:
            raise Refusal(f"there are more than {_MOST_FLAGS} flags")

    def _ordered(self, names: list[str]) -> list[str]:
        declared = self._declared
        plain = [
            key for key, one in declared.items() if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        ]
        others = [name for name in names if name not in plain]
        if others and len(plain) == len(declared):
            nearest = difflib.get_close_matches(others[0], plain, 1)
            advice = f"did you mean {nearest[0]}?" if nearest else f"it has {', '.join(plain) or 'none'}"
            raise Refusal(f"it has no parameter {others[0]}; {advice}")
        for name in plain:
            if name not in names and declared[name].default is inspect.Parameter.empty:
                raise Refusal(f'{name} is not described; give {name}="rows n" or {name}=(least, most)')
        return [name for name in plain if name in names] + others

    def __call__(self, arguments: Sequence[object]) -> object:
        named = {one.name: argument for one, argument in zip(self.parameters, arguments, strict=True)}
        positional = []
        for name, one in self._declared.items():
            if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD):
                positional.append(named.pop(name, one.default))
        if self._takes_more:
            positional += [named.pop(name) for name in list(named) if name not in self._declared]
        return self._function(*positional, **named)
