"""The axes of a reference's heading, with its `axis` and `require` statements."""

from __future__ import annotations

import ast
import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from .._host.templates import extent_of, parsed
from .cells import shape_of
from .inputs import Inputs, Slot
from .names import unknown
from .probing import SMALL, Axis, Extents, Prober, extents_with
from .result_shapes import Sample, fitted_extent, plus, times
from .trial import MOST_LIGHT_CELLS, Trial

NAME = re.compile(r"[A-Za-z_]\w*")
#: The range of a name in a description that no tensor's extents give away.
UNSEEN_RANGE = (1, 16)
#: The language allows 32, and results need some.
MOST_FREE_AXES = 20
#: How many sets of extents are tried for descriptions, and how many of those under each value of a one_of.
MOST_STARTS = 400
MOST_TAKEN = 16
#: A smaller int among the arguments is more likely an axis or a count than an extent.
LEAST_EXTENT_ARGUMENT = 5


def is_factor(node: ast.expr, name: str) -> bool:
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.Mult) and (is_factor(node.left, name) or is_factor(node.right, name))
    return isinstance(node, ast.Name) and node.id == name


def sources_of_variables(inputs: Inputs) -> list[list[Any]]:
    """How each variable follows from the flat arguments. One that no extent shows becomes a parameter."""
    sites = [
        (text, place, axis) for place, slot in enumerate(inputs.slots) for axis, text in enumerate(slot.axes)
    ]
    sources: dict[str, list[Any]] = {}
    for text, place, axis in sorted(sites, key=lambda site: not site[0].isidentifier()):
        new = [name for name in NAME.findall(text) if name not in sources]
        if len(new) == 1 and is_factor(parsed(text), new[0]):
            sources[new[0]] = [new[0], place, axis, text]
        else:
            sources |= {name: unseen(inputs, name) for name in dict.fromkeys(new)}
    for name in NAME.findall(" ".join(inputs.sizes)):
        if name not in sources:
            sources[name] = unseen(inputs, name)
    for slot in inputs.slots.copy():
        for name in NAME.findall(slot.into):
            if name not in sources:
                raise unknown(
                    f"{slot.label}'s into",
                    "axis",
                    inputs.names.labels[name],
                    map(inputs.names.labels.__getitem__, sources),
                )
    return list(sources.values())


def unseen(inputs: Inputs, name: str) -> list[Any]:
    label = inputs.names.labels[name]
    if "." in label:
        raise unknown(
            "a description",
            "example with the axis",
            label,
            map(inputs.names.labels.__getitem__, inputs.example_extents),
        )
    inputs.slots.append(Slot(label, name, "extent", range=UNSEEN_RANGE))
    return [name, len(inputs.slots) - 1, None, name]


def starts(inputs: Inputs, hints: Sequence[Extents]) -> Iterator[Extents]:
    """Extents for the names in the descriptions, the likeliest first. The first hint always holds."""
    names = [name for name in inputs.described if name not in hints[0]]
    small = dict(zip(names, itertools.cycle(SMALL)))
    given = inputs.example_extents | hints[0]
    yield given | small
    yield from (given | small | hint for hint in hints[1:])
    yield given | dict(zip(names, sorted(small.values(), reverse=True), strict=True))
    fixed = [int(axis) for slot in inputs.slots for axis in slot.axes if axis.isdigit()]
    fixed += [extent for tensor in inputs.kept.values() for extent in tensor.shape]
    known = [*given.values(), *fixed, *inputs.whole_numbers.values()]
    marks = list(dict.fromkeys(n for n in (*known, 16, 64, 128, 256, 1) if n > 0))
    yield from (given | {name: factor * n for name, n in small.items()} for factor in (2, 8))
    yield from (given | dict.fromkeys(names, n) for n in (2, 4, 8, *marks))
    for count in range(1, len(names) + 1):
        for chosen in itertools.combinations(names, count):
            for values in itertools.product(marks, repeat=count):
                yield given | small | dict(zip(chosen, values, strict=True))


def first_extents(trial: Trial, hints: Sequence[Extents]) -> Extents:
    """Those of the examples, with some for the descriptions that the reference takes, if any can be found."""
    candidates = list(itertools.islice(starts(trial.inputs, hints), MOST_STARTS))
    if not trial.inputs.described:
        return candidates[0]
    choices = [
        {},
        *({slot.name: place} for slot in trial.inputs.slots for place in range(1, len(slot.choices))),
    ]

    def is_taken(extents: Extents, chosen: dict[str, int]) -> bool:
        trial.choices = chosen
        try:
            return trial.shapes(extents, knows_results=False) is not None
        finally:
            trial.choices = {}

    taken = list(
        itertools.islice((one for one in candidates if is_taken(one, {})), MOST_TAKEN if choices[1:] else 1)
    )
    # Failing that, the first shows which value of a one_of the reference refuses.
    by_all = (one for one in taken if all(is_taken(one, chosen) for chosen in choices[1:]))
    return next(by_all, (taken or candidates)[0])


class Axes:
    def __init__(
        self, trial: Trial, start: Extents, pinned: Mapping[str, Sequence[int]], notes: list[str]
    ) -> None:
        """`pinned` has the extents that the user has listed for names in descriptions."""
        inputs = self.inputs = trial.inputs
        self.trial = trial
        self.start = start
        #: The extent of each axis that follows from others, and the premises.
        self.rules: dict[str, str] = {}
        self.requirements: list[str] = []
        self.integers = [slot.name for slot in inputs.slots if slot.kind == "extent"]
        shown = {axis for slot in inputs.slots for axis in slot.axes}
        #: The names in descriptions that are no axis of any tensor.
        self.unshown = [name for name in inputs.described if name not in shown]

        prober = Prober(
            lambda extents: trial.shapes(extents) is not None, start, 300 if trial.is_light else 0
        )
        varying = self.varying_examples(notes)
        named = [name for name in inputs.described if name not in pinned]
        tieable = [name for name in named if name in shown] + varying
        found = prober.find_axes(named, tieable, self.leading_ones(varying))
        found = self.with_one_batch(prober, found)
        found += [
            Axis({name: (1, 0)}, start[name], start[name], listed=list(pinned[name])) for name in pinned
        ]
        self.now = prober.now
        self.free = {self.head_of(axis): axis for axis in found[:MOST_FREE_AXES]}
        for axis in found[MOST_FREE_AXES:]:
            self.now |= axis.at(axis.first)
        #: Each variable as an expression of the free axes.
        self.expressions = {name: name if name in self.unshown else str(self.now[name]) for name in start}
        for head, axis in self.free.items():
            self.expressions |= {name: plus(times(a, head), b) for name, (a, b) in axis.terms.items()}
        trial.is_light = sum(math.prod(shape_of(slot, self.now)) for slot in inputs.slots) < MOST_LIGHT_CELLS
        self.state_rules()
        self.along: dict[str, list[tuple[Extents, dict[str, list[int]]]]] = {}

    def varying_examples(self, notes: list[str]) -> list[str]:
        inputs = self.inputs
        if not inputs.example_extents or not self.trial.varies:
            return []
        for tensor in inputs.kept.values():
            if tensor.numel() and not tensor.dtype.is_floating_point and tensor.dtype != torch.bool:
                return []
        # The reference may ignore such an argument, where a kernel relies on it.
        passed = {n: label for label, n in inputs.whole_numbers.items() if n >= LEAST_EXTENT_ARGUMENT}
        for n, label in passed.items():
            if same := [name for name, extent in inputs.example_extents.items() if extent == n]:
                axis = inputs.names.labels[same[0]]
                notes.append(
                    f"{label} is {n}, so the extents of {n} stay as they are. "
                    f"If it is one, give it as size({axis!r})."
                )
        return [name for name, extent in inputs.example_extents.items() if extent not in passed]

    def leading_ones(self, varying: Sequence[str]) -> list[list[str]]:
        """A batch of 1 may grow: in the tensors of the highest rank, or else in all that have it."""
        slots = [slot for slot in self.inputs.slots if slot.axes and slot.axes[0] in varying]
        slots = [
            slot
            for slot in slots
            if slot.example is not None and len(slot.example) == 1 < slot.example.numel()
        ]
        rank = max(len(slot.axes) for slot in self.inputs.slots if slot.role == "argument") if slots else 0
        fewest = min((slot.example.shape.count(1) for slot in slots), default=0)
        main = [slot for slot in slots if len(slot.axes) == rank and slot.example.shape.count(1) == fewest]
        return [[slot.axes[0] for slot in group] for group in (main, slots)] if main else []

    def with_one_batch(self, prober: Prober, axes: list[Axis]) -> list[Axis]:
        """Ties equal batches that never meet in a result, as those of the queries and keys in a rotation."""
        leading = {
            slot.axes[0] for slot in self.inputs.slots if slot.example is not None and len(slot.axes) > 2
        }
        related = {
            one
            for axis in axes
            if axis.at_most or axis.multiple_of
            for one in (axis, axis.at_most, axis.multiple_of)
        }
        batches = [
            axis
            for axis in axes
            if axis not in related
            and all(name in leading and term == (1, 0) for name, term in axis.terms.items())
        ]

        def results_along(axis: Axis) -> set[str]:
            before = self.trial.shapes(prober.now) or {}
            after = self.trial.shapes(prober.now | axis.at(axis.now + axis.step)) or before
            return {
                label
                for label, _ in self.trial.description["results"]
                if before.get(label) != after.get(label)
            }

        for axis, other in itertools.combinations(batches, 2):
            if axis in axes and other in axes and (axis.first, axis.step) == (other.first, other.step):
                ours, theirs = results_along(axis), results_along(other)
                if ours and theirs and not ours & theirs and prober.move({other: axis.now}):
                    axis.terms |= other.terms
                    axes = [one for one in axes if one is not other]
        return axes

    def head_of(self, axis: Axis) -> str:
        plain = [name for name, term in axis.terms.items() if term == (1, 0)]
        if plain:
            return plain[0]
        name, (factor, _) = next(iter(axis.terms.items()))
        return self.inputs.names.fresh(f"{self.inputs.names.labels[name]}/{factor}")

    def named(self, expression: str, label: str) -> str:
        """An axis with that extent, which is given in the free axes."""
        if not NAME.search(expression):
            return str(extent_of(expression, {}))
        if expression.isidentifier() and expression not in self.integers:
            return expression
        for name, rule in self.rules.items():
            if rule.replace(" ", "") == expression.replace(" ", ""):
                return name
        name = self.inputs.names.axis(label)
        name = self.inputs.names.fresh(label) if name in self.rules or name in self.free else name
        self.rules[name] = expression
        return name

    def in_free_axes(self, text: str) -> str:
        def replaced(found: re.Match[str]) -> str:
            expression = self.expressions[found[0]]
            return expression if " " not in expression or found[0] == text else f"({expression})"

        return NAME.sub(replaced, text)

    def state_rules(self) -> None:
        labels = self.inputs.names.labels
        heads = {axis: head for head, axis in self.free.items()}
        for head, axis in self.free.items():
            for name in axis.terms:
                if name != head:
                    self.named(self.expressions[name], labels[name])
            if axis.listed:
                self.require_one_of(head, axis.listed)
            self.requirements += [f"{head} % {axis.step} == 0"] * (axis.step > 1)
            self.requirements += [f"{head} >= {axis.least}"] * (axis.least > axis.step)
            self.requirements += [f"{head} <= {axis.most}"] * (axis.most is not None)
            if axis.at_most in heads:
                self.requirements.append(f"{head} <= {heads[axis.at_most]}")
            if axis.multiple_of in heads:
                self.requirements.append(f"{head} % {heads[axis.multiple_of]} == 0")
        self.requirements += [f"{name} == {self.now[name]}" for name in self.unshown if name not in self.free]
        #: The heading's axes of each parameter, by its identifier.
        self.of_slot = {
            slot.name: [
                self.named(self.in_free_axes(text), f"{slot.label}.{axis}")
                for axis, text in enumerate(slot.axes)
            ]
            for slot in self.inputs.slots
        }
        self.into = {}
        for slot in self.inputs.slots:
            if slot.into and slot.range:
                self.into[slot.name] = self.named(self.in_free_axes(slot.into), f"{slot.label}.into")

    def require_one_of(self, name: str, extents: Sequence[int]) -> None:
        self.requirements.append(" or ".join(f"{name} == {extent}" for extent in extents))

    def extents(self, moves: Mapping[str, int], base: Extents | None = None) -> Extents:
        """Every variable and free axis, with these free axes changed."""
        found = (base or self.now) | extents_with(
            list(self.free.values()), {self.free[k]: n for k, n in moves.items()}
        )
        for head, axis in self.free.items():
            name, (factor, offset) = next(iter(axis.terms.items()))
            found[head] = (found[name] - offset) // factor
        return found

    def sample(self) -> None:
        """Runs the reference along each free axis, for `of_result`."""
        for head, axis in self.free.items():
            step = axis.multiple_of.now if axis.multiple_of else axis.step
            far = (37,) if self.trial.is_light else ()
            values = axis.listed or [axis.now + step * k for k in (1, 2, 3, -1, *far)]
            tried = [self.extents({head: n}) for n in values if n > 1]
            # Another axis may have gone along, and then the sample says nothing of this one alone.
            alone = [
                at for at in tried if all(at[k] == other.now for k, other in self.free.items() if k != head)
            ]
            self.along[head] = [(at, shapes) for at in alone or tried if (shapes := self.trial.shapes(at))]

    def of_result(self, label: str, shapes: Mapping[str, list[int]], first: Sequence[int]) -> list[str]:
        """Expressions of the free axes. `shapes` are the small call's, and `first` is the examples'."""
        base, shape = self.extents({}), shapes[label]

        def extent(axis: int) -> str:
            along: dict[str, list[Sample]] = {
                head: [(at, found[label][axis]) for at, found in samples if len(found[label]) == len(shape)]
                for head, samples in self.along.items()
            }
            examples = [(self.extents({}, self.start), first[axis])] if len(first) == len(shape) else []
            text = fitted_extent((base, shape[axis]), along, examples)
            return text if extent_of(text, self.extents({}, self.start)) >= 1 else "1"

        return [extent(axis) for axis in range(len(shape))]

    def statements(self) -> list[str]:
        rules = [f"axis {name} = {rule}" for name, rule in self.rules.items()]
        return rules + [f"require {condition}" for condition in dict.fromkeys(self.requirements)]
