"""Finds which of a reference's choices the permitted error leaves open, and the cells that depend on those.

The program bounds the cells that each choice is made from. Where a choice is open, the reference runs again
with another outcome, and what changes then is not judged.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from .._errors import NotChecked
from .._messages import Arrays
from .._oracle import ask
from .._tensors import dtype_name, unpacked
from .graph import Lowering, NoRule
from .graph.choices import Occurrence, Reading, Selection
from .graph.storages import same_view
from .graph.values import Ref
from .model import true_values
from .reruns import Stage, rerun
from .tape import tensors_in

#: Each choice among rounded values costs a pass over the steps before it.
MOST_BOUNDED = 64
#: So many readings get every combination of their ends. Later ones go along with these.
MOST_COMBINED = 3


class Ends(NamedTuple):
    low: Any
    high: Any


def bits_of(tensor: Any) -> Any:
    return tensor.view({1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[tensor.itemsize])


def differ(own: Any, other: Any) -> Any:
    """A mask in the shape of `own`. A float64 may differ by its own rounding."""
    if own.shape != other.shape:
        return torch.ones(own.shape, dtype=torch.bool)
    own, other = own.cpu(), other.cpu()
    if own.dtype != torch.float64:
        return bits_of(own) != bits_of(other)
    noise = 2.0**-45 * float(own.nan_to_num(0, 0, 0).abs().mean()) if own.numel() else 0
    return ~torch.isclose(own, other, 2.0**-40, noise, equal_nan=True)


def ends_in_type(reading: Reading, bounds: Ends) -> Ends:
    """What the storage may hold. An end that equals the reference's own cell has its bits."""
    own = reading.own
    limits = None if own.is_floating_point() or own.dtype == torch.bool else torch.iinfo(own.dtype)

    def stored(end: Any) -> Any:
        if not own.is_floating_point():
            # The cells are whole numbers, and a float32 end may be past the type.
            end = (
                end.round().clamp(max(limits.min, -(2**30)), min(limits.max, 2**30)) if limits else end > 0.5
            )
        end = end.to(own.dtype)
        return torch.where(end.double() == own.double(), bits_of(own), bits_of(end)).view(own.dtype)

    return Ends(stored(bounds.low), stored(bounds.high))


def moved_to(end: Any, own: Any, tensor: Any) -> Any:
    """Cells for the tensor's storage. Those that an earlier choice has changed move as far, in proportion."""
    now = torch.empty(0, dtype=own.dtype, device=tensor.device).set_(tensor.untyped_storage()).cpu()
    is_as_before = bits_of(now) == bits_of(own)
    if not is_as_before.all():
        ratio = (end.double() / own.double()).nan_to_num(1, 1, 1)
        moved = (
            now.double() * ratio if own.is_floating_point() else now.double() + end.double() - own.double()
        )
        end = torch.where(is_as_before, bits_of(end), bits_of(moved.to(own.dtype))).view(own.dtype)
    return end.to(tensor.device, copy=True)


def open_rows_of(selection: Selection, bounds: Ends) -> Any:
    low, high = (ends.gather(1, selection.chosen) for ends in bounds)
    rest = bounds.high.scatter(1, selection.chosen, -math.inf).amax(1, keepdim=True)
    if selection.is_sorted:
        rest = torch.cat([high[:, 1:], rest], 1).flip(1).cummax(1).values.flip(1)
    is_open = low <= rest
    # With every cell chosen, the last has no rival.
    if low.shape == bounds.low.shape:
        is_open = is_open[:, :-1] if selection.is_sorted else is_open[:, :0]
    return is_open.any(1)


def rows_around(changed: Any, open_rows: Any) -> Any:
    """The slices of a result that belong to the open rows, if only those changed. Otherwise all of it."""
    for rank in range(changed.ndim, 0, -1):
        count = math.prod(changed.shape[:rank])
        if count and changed.any() and len(open_rows) % count == 0:
            is_open = open_rows.view(count, -1).any(1)
            if not changed.reshape(count, -1)[~is_open].any():
                return is_open[:, None].expand(count, changed.numel() // count).reshape(changed.shape)
    return torch.ones_like(changed)


class OpenCells:
    """Raises NoRule if the cells that a choice is made from have no bounds."""

    def __init__(
        self, stage: Stage, lowering: Lowering, inputs: Sequence[Any], allowed: Sequence[str]
    ) -> None:
        self.stage = stage
        self.lowering = lowering
        self.inputs = inputs
        self.allowed = allowed
        self.bounded = 0
        #: For each selection: as [rows, n], and negated if the least comes first.
        self.ranked: dict[Selection, Ends] = {}
        for selection in lowering.choices.selections:
            if selection.slack is not None:
                self.fill_slack(selection)

    def bounds_of(self, cells: Ref) -> Ends:
        self.bounded += 1
        if self.bounded > MOST_BOUNDED:
            raise NoRule(f"it makes more than {MOST_BOUNDED} choices that depend on rounding")
        return self.ask_for_bounds(cells)

    def ask_for_bounds(self, cells: Ref) -> Ends:
        formula, arrays = self.lowering.formula_for([cells], [torch.float32]), Arrays()
        request = {
            "command": "bounds",
            "formula": formula.text,
            "formula_arguments": list(map(arrays.add, [*self.inputs, *formula.constants])),
            "working": dtype_name(self.lowering.storages.working),
            "allow": list(self.allowed),
        }
        try:
            return Ends(*(unpacked(file, "float32", torch.empty(0)) for file in ask(request, arrays)[1]))
        except NotChecked as error:
            raise NoRule(str(error)) from None

    def ranked_bounds(self, selection: Selection) -> Ends:
        if selection not in self.ranked:
            own = selection.own
            low, high = (own, own) if selection.is_exact else self.bounds_of(selection.among)
            low = torch.minimum(low, own).nan_to_num(-math.inf, math.inf, -math.inf)
            high = torch.maximum(high, own).nan_to_num(math.inf, math.inf, -math.inf)
            ends = (low, high) if selection.is_largest else (-high, -low)
            self.ranked[selection] = Ends(*map(selection.as_rows, ends))
        return self.ranked[selection]

    def fill_slack(self, selection: Selection) -> None:
        """A value of some rank lies between the lower end of that rank and the upper end of that rank."""
        bounds, chosen = self.ranked_bounds(selection), selection.chosen
        own = selection.as_rows(selection.own).gather(1, chosen)
        ranks = own.argsort(dim=1, descending=selection.is_largest, stable=True).argsort(1)
        floors, ceilings = (ends.topk(chosen.shape[1]).values.gather(1, ranks).double() for ends in bounds)
        slack = torch.maximum(
            (bounds.low.gather(1, chosen) - floors).nan_to_num(0, math.inf),
            (ceilings - bounds.high.gather(1, chosen)).nan_to_num(0, math.inf),
        )
        selection.slack.copy_(selection.from_rows(slack.clamp_min(0) * (1 + 2.0**-20)))

    def of_bits(self, result: Any) -> Any:
        """For a result that is a view of rounded cells in another type."""
        reading = self.lowering.choices.reading_of(result)
        if reading is None:
            raise NoRule("the bits of a result have no rule")
        low, high = ends_in_type(reading, self.bounds_of(reading.cells))
        is_open = differ(low, high) | differ(low, reading.own)
        in_bytes = is_open.repeat_interleave(low.itemsize).view(-1, result.itemsize)
        return same_view(in_bytes.any(1), result)

    def changes(self, own: Sequence[Any], run: Callable[[], Sequence[Any]]) -> list[Any]:
        try:
            return [differ(*pair) for pair in zip(own, run(), strict=True)]
        except Exception:
            # Nothing is known of what would have changed.
            return [torch.ones(one.shape, dtype=torch.bool) for one in own]

    def of_readings(self, own: Sequence[Any]) -> list[Any]:
        """A run at each end of the cells that were read."""
        masks = [torch.zeros(one.shape, dtype=torch.bool) for one in own]
        readings = [one for one in self.lowering.choices.readings if one.readers]
        ends = {one: ends_in_type(one, self.bounds_of(one.cells)) for one in readings}
        ends = {one: pair for one, pair in ends.items() if any(differ(one.own, end).any() for end in pair)}
        for sides in itertools.product((0, 1), repeat=min(len(ends), MOST_COMBINED)) if ends else ():
            replacements = {
                reader: functools.partial(moved_to, pair[side], reading.own)
                for (reading, pair), side in zip(ends.items(), itertools.cycle(sides))
                for reader in reading.readers
            }
            changes = self.changes(own, lambda: rerun(self.stage, replacements)[1])  # noqa: B023
            masks = [mask | changed for mask, changed in zip(masks, changes, strict=True)]
        return masks

    def changes_with(self, selection: Selection, chosen: Any, truth: Sequence[Any]) -> list[Any]:
        """The values that it gives stay as they are, since those have a bound whatever is chosen."""
        indices = selection.from_rows(chosen)

        def choose(occurrence: Occurrence, args: Any, kwargs: Any, result: Any) -> None:
            if occurrence == selection.occurrence:
                tensors_in(result)[-1].copy_(indices)

        def run() -> list[Any]:
            tape = rerun(self.stage, {}, choose)[0]
            for place, step in enumerate(tape.steps):
                if step.op is selection.occurrence[1] and torch.equal(step.chosen.cpu(), indices):
                    tape.steps[place] = step._replace(values_at=selection.from_rows(selection.chosen))
            return true_values(tape)

        return self.changes(truth, run)

    def changes_with_any(
        self, selection: Selection, outcomes: Sequence[Any], truth: Sequence[Any]
    ) -> list[Any]:
        runs = (self.changes_with(selection, one, truth) for one in outcomes)
        return [functools.reduce(torch.logical_or, masks) for masks in zip(*runs, strict=True)]

    def of_selection(
        self, selection: Selection, own: Sequence[Any], truth: Sequence[Any]
    ) -> list[Any] | None:
        bounds, chosen = self.ranked_bounds(selection), selection.chosen
        open_rows, n = open_rows_of(selection, bounds), bounds.low.shape[1]
        if not open_rows.any():
            return None
        others = shifted = [(chosen + shift) % n for shift in sorted({1, n // 2})]
        # Another outcome may give the same result by chance, so the ops count too. Runs show what goes
        # through Python's numbers.
        depends = [selection in self.lowering.choices.sources_of(one) for one in own]
        if selection.is_exact and chosen.shape[1] == n:
            # Tokens that are sorted by their expert have many ties, whose order mostly comes to nothing.
            depends = [False] * len(own)
            shuffled = torch.randperm(n, generator=torch.Generator().manual_seed(0))
            orders = (chosen.flip(1), chosen[:, shuffled], chosen[:, shuffled.flip(0)])
            others = [
                one.gather(1, bounds.low.gather(1, one).argsort(dim=1, descending=True, stable=True))
                for one in orders
            ]
        if not all(depends):
            changes = self.changes_with_any(selection, others, truth)
            depends = [does or bool(changed.any()) for does, changed in zip(depends, changes, strict=True)]
        if not any(depends):
            return None
        in_open_rows = [torch.where(open_rows[:, None], one, chosen) for one in shifted]
        return [
            rows_around(changed, open_rows) if does else torch.zeros_like(changed)
            for changed, does in zip(
                self.changes_with_any(selection, in_open_rows, truth), depends, strict=True
            )
        ]
