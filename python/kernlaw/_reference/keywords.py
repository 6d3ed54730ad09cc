"""Restates `axes`, `shapes` and `set`, which use the user's names, for the heading that was found."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from .._host.settings import MAX_EXTENT
from .._host.templates import extent_of
from .._options import axis_text, mapping, shape_text
from .axes import Axes
from .inputs import Inputs
from .names import unknown
from .probing import Extents

T = TypeVar("T")


class Limit(NamedTuple):
    """What an item of `axes` allows."""

    least: int
    most: int
    step: int = 1
    listed: tuple[int, ...] = ()

    def holds(self, extent: int) -> bool:
        return (
            extent in self.listed
            if self.listed
            else self.least <= extent <= self.most and extent % self.step == 0
        )

    def small(self) -> int:
        return min(-(-max(self.least, 3) // self.step), self.most // self.step) * self.step


def limit_of(label: str, given: Any) -> Limit:
    if isinstance(given, (list, tuple, set, frozenset)):
        if not given or not all(type(extent) is int and extent > 0 for extent in given):
            raise TypeError(f"axes: a list of extents has positive ints, and {label} has {given!r}")
        return Limit(min(given), min(given), 1, tuple(sorted(set(given))))
    found = re.fullmatch(r"(\d*)(\.\.(\d*))?(?:/([1-9]\d*))?", axis_text(given))
    if not found or not found[0]:
        raise TypeError(f"an axis takes 128, '16..4096/16', range(16, 4097, 16) or a list, not {given!r}")
    is_single = found[1] and not found[2]
    least, most = max(int(found[1] or 1), 1), int(found[1] if is_single else found[3] or MAX_EXTENT)
    limit = Limit(least, most, int(found[4] or 1), (most,) if is_single else ())
    if limit.small() < least:
        raise TypeError(f"axes: {given!r} leaves {label} no extent")
    return limit


class Keywords:
    def __init__(self, inputs: Inputs, options: Mapping[str, Any]) -> None:
        self.inputs = inputs
        self.options = options
        #: Each variable or number, by every label that the user may have for it.
        self.known = dict(inputs.names.axes)
        for slot in inputs.slots:
            for axis, text in enumerate(slot.axes):
                self.known.setdefault(f"{slot.label}.{axis}", text)
        self.limits = {str(key): limit_of(key, given) for key, given in mapping(options, "axes").items()}
        shapes = options.get("shapes", [])
        self.shapes = [
            self.shape_of(one) for one in (shapes if isinstance(shapes, (list, tuple)) else [shapes])
        ]
        named = [("axes", label) for label in self.limits]
        for keyword, label in named + [("shapes", label) for shape in self.shapes for label in shape]:
            if label not in self.known:
                raise unknown(keyword, "axis", label, self.known)

    def shape_of(self, shape: Any) -> dict[str, int]:
        items = [item.partition("=") for item in shape_text(shape).split(",")]
        if not all(extent.strip().isdigit() for _, _, extent in items):
            raise TypeError(f"a shape names its axes, as in {{'x.0': 8, 'x.1': 5120}}; got {shape!r}")
        return {label.strip(): int(extent) for label, _, extent in items}

    def of_descriptions(self, extents: Mapping[str, T]) -> dict[str, T]:
        return {
            self.known[label]: n for label, n in extents.items() if self.known[label] in self.inputs.described
        }

    def pinned(self) -> dict[str, tuple[int, ...]]:
        return self.of_descriptions({label: one.listed for label, one in self.limits.items() if one.listed})

    def hints(self) -> list[Extents]:
        """As first_extents takes them."""
        small = self.of_descriptions({label: limit.small() for label, limit in self.limits.items()})
        return [
            {name: listed[0] for name, listed in self.pinned().items()},
            small,
            *map(self.of_descriptions, self.shapes),
        ]

    def axis_of(self, keyword: str, label: str, limit: Limit, axes: Axes) -> str | None:
        """The heading's axis, or None if it has one extent only, which the limit allows."""
        name = (
            axes.named(axes.in_free_axes(self.known[label]), label)
            if self.known[label] not in axes.integers
            else self.known[label]
        )
        if not name.isdigit():
            return name
        if not limit.holds(int(name)) or len(limit.listed) > 1:
            raise TypeError(
                f"{keyword}: {label} is always {name}. It is fixed by the reference, by a module's "
                "parameters, by an example of integers or by vary=False"
            )
        return None

    def restated(self, axes: Axes) -> tuple[dict[str, Any], dict[str, list[int] | None]]:
        """The keywords, and for each free axis the extents that the user asked for, or None for all."""
        labels = self.inputs.names.labels
        shown = {name for names in axes.of_slot.values() for name in names}
        restated: dict[str, Any] = {"axes": {}, "shapes": [], "set": self.settings()}
        own: dict[str, list[int] | None] = {head: [axis.first] for head, axis in axes.free.items()}

        def heads_under(name: str) -> list[str]:
            return [word for word in re.findall(r"\w+", axes.rules.get(name, name)) if word in own]

        for label, limit in self.limits.items():
            if (name := self.axis_of("axes", label, limit, axes)) is None:
                continue
            own |= dict.fromkeys(heads_under(name))
            for slot in self.inputs.slots:
                if slot.name == name:
                    slot.range = limit.least, max(limit.listed or [min(limit.most, limit.least + 4096)])
            if len(limit.listed) > 1 or (limit.listed and name not in shown):
                axes.require_one_of(name, limit.listed)
                # The search for extents that meet a premise favours the small ones.
                restated["shapes"] += [{labels[name]: extent} for extent in limit.listed if name in shown]
            elif name in shown and labels[name] not in restated["axes"]:
                restated["axes"][labels[name]] = (
                    limit.most if limit.listed else f"{limit.least}..{limit.most}/{limit.step}"
                )
            else:
                axes.requirements += [
                    f"{name} >= {limit.least}",
                    f"{name} <= {limit.most}",
                    f"{name} % {limit.step} == 0",
                ]
        for shape in self.shapes:
            named = {self.axis_of("shapes", label, Limit(n, n), axes): n for label, n in shape.items()}
            found = {name: n for name, n in named.items() if name}
            for name, n in found.items():
                for head in heads_under(name):
                    rule = axes.rules.get(name, name)
                    if (extents := own[head]) is not None and heads_under(name) == [head]:
                        at_zero = extent_of(rule, {head: 0})
                        extents.append((n - at_zero) // max(extent_of(rule, {head: 1}) - at_zero, 1))
            # A factor that is no tensor's axis shows in the axes that follow from it.
            for name, rule in axes.rules.items():
                if name in shown and set(heads_under(name)) <= found.keys() and name not in found:
                    found[name] = extent_of(rule, found)
            if visible := {labels[name]: n for name, n in found.items() if name in shown}:
                restated["shapes"].append(visible)
        return {keyword: value for keyword, value in restated.items() if value}, own

    def settings(self) -> dict[str, Any]:
        slots = {slot.label: slot for slot in self.inputs.slots if not slot.is_tensor}
        found = {}
        for label, value in mapping(self.options, "set").items():
            if label not in slots:
                raise unknown("set", "scalar or one_of", label, slots)
            slot = slots[label]
            if slot.kind == "choice" and value not in slot.choices:
                raise TypeError(f"set: {label} is one of {', '.join(map(repr, slot.choices))}, not {value!r}")
            found[slot.name] = slot.choices.index(value) if slot.kind == "choice" else value
        return found
