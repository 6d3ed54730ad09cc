"""Finds a reference's forks, which oracle/forks.hpp describes.

The cells that a step rounds, or whose bits it reads, are pinned to each end of their bounds in turn.
A fork is one of those cells, with the cells of the results that change with it alone.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._host.judged import as_judged
from .._messages import Arrays
from .._tensors import holds_floats, is_quantised
from .graph import Lowering, NoRule
from .graph.choices import Reading
from .open_cells import Ends, OpenCells, bits_of, differ, ends_in_type
from .recording import Recording, as_float32
from .reruns import Replacements, Rerun, Stage, rerun

#: So many steps of a reference are tried, the earliest first. A quantiser has a few.
MOST_STEPS = 16
#: A row of the table has a position as two digits of this base, which float32 holds exactly.
POSITION_BASE = 1 << 16


def flat_bits(results: Sequence[Any]) -> list[Any]:
    return [bits_of(one).cpu().flatten() for one in results]


class RecordedRanges(Recording):
    """For each result, the least and the largest value that each cell may have, as flat float32 tensors."""

    ranges: list[Ends] | None = None

    def lower(self, lowering: Lowering, found: OpenCells, with_steps: bool) -> None:
        super().lower(lowering, found, False)
        self.ranges = [self.range_of(i, found) for i in range(len(self.own))]

    def range_of(self, i: int, found: OpenCells) -> Ends:
        own = self.own[i]
        low = high = as_float32([own])[0].cpu()
        is_free = ~self.truth[i].cpu().isfinite() if holds_floats(own.dtype) else torch.tensor(False)
        is_free = is_free | low.isnan() | (i in self.selections)
        if own.numel() and not self.is_exact[i] and i not in self.selections:
            for end in found.ask_for_bounds(found.lowering.storages.read(own)):
                stored = end if is_quantised(own.dtype) else end.to(own.dtype).float()
                low, high = torch.minimum(low, stored), torch.maximum(high, stored)
        for mask in self.open_cells[i]:
            is_free = is_free | mask.cpu()
        return Ends(
            low.masked_fill(is_free, -math.inf).flatten(), high.masked_fill(is_free, math.inf).flatten()
        )


def are_far_apart(low: Any, high: Any) -> Any:
    """Of whole numbers or of codes: whether there is another between them."""
    if holds_floats(low.dtype) and low.itemsize == 1:
        low, high = bits_of(low), bits_of(high)
    return ~((high.double() - low.double()).abs() <= 1)


class Step:
    """The operand of a rounding, which `apply` does, or else the cells of a reading."""

    def __init__(
        self, found: OpenCells, own: Sequence[Any], reading: Reading, apply: Callable[[Any], Any] | None
    ) -> None:
        self.found = found
        self.own = own
        self.reading = reading
        self.is_reading = apply is None
        bounds = found.ask_for_bounds(reading.cells)
        self.ends = ends_in_type(reading, bounds)
        is_unsure = ~(bounds.high - bounds.low).isfinite()
        if apply:
            outcomes = [apply(end.float()) for end in self.ends]
            is_unsure |= are_far_apart(*outcomes)
            for outcome, bound in zip(outcomes, bounds, strict=True):
                is_unsure |= outcome.double() != apply(bound).double()
        else:
            outcomes = list(self.ends)
            is_unsure |= torch.ne(*(end.double().signbit() for end in self.ends))
        #: The places of the cells that may go several ways. A fork's number is its place among these.
        self.open_places = (differ(*outcomes) | is_unsure).nonzero().flatten()
        #: For each of those: the bits of its ends, and whether it may go more ways than two.
        self.low, self.high = (bits_of(end)[self.open_places].long() for end in self.ends)
        self.has_more_ways = is_unsure[self.open_places]

    def pinned_to(self, bits: Any) -> Replacements:
        """Given the bits of each open cell."""
        cells = bits_of(self.ends.low).clone()
        cells[self.open_places] = bits.to(cells.dtype)
        return dict.fromkeys(
            self.reading.readers, lambda tensor: cells.view(self.ends.low.dtype).to(tensor.device, copy=True)
        )

    def results_with(self, bits: Any) -> list[Any]:
        try:
            results = rerun(self.found.stage, self.pinned_to(bits))[1]
        except Exception as error:
            raise NoRule("the reference refuses the pinned cells") from error
        if [one.shape for one in results] != [one.shape for one in self.own]:
            raise NoRule("the pinned cells change a result's shape")
        return flat_bits(results)

    def ranges_with(self, bits: Any) -> list[Ends]:
        def stage() -> tuple[Sequence[Any], Callable[[], Sequence[Any]]]:
            inputs, run = self.found.stage()
            pinning = Rerun(self.pinned_to(bits), None)

            def run_pinned() -> Sequence[Any]:
                with pinning:
                    return run()

            return inputs, run_pinned

        recorded = RecordedRanges(stage, True, self.found.allowed)
        if recorded.ranges is None:
            raise NoRule(recorded.why_no_formula)
        return recorded.ranges


class Changes:
    """The cells of the results that differ between the two ends of a step."""

    def __init__(self, step: Step) -> None:
        self.step = step
        down, up = step.results_with(step.low), step.results_with(step.high)
        self.places = [(a != b).nonzero().flatten() for a, b in zip(down, up, strict=True)]
        self.down, self.up = self.among(down), self.among(up)

    def among(self, results: Sequence[Any]) -> Any:
        """Those cells of the flat results, end to end."""
        return torch.cat([cells[at].double() for cells, at in zip(results, self.places, strict=True)])

    def are_those_of(self, other: Changes) -> bool:
        return all(map(torch.equal, self.places, other.places)) and any(
            torch.equal(self.down, down) and torch.equal(self.up, up)
            for down, up in ((other.down, other.up), (other.up, other.down))
        )

    def has_a_run_like(self, answer: Sequence[Any]) -> bool:
        cells = self.among(flat_bits(answer))
        return any(
            torch.equal(cells, run) for run in (self.down, self.up, self.among(flat_bits(self.step.own)))
        )

    def fork_numbers(self) -> Any:
        """For each cell, that of the one fork that it depends on, or else -1.

        Each bit of a fork's number chooses its way in one run, and the other way in another. So a cell that
        depends on one fork spells that number, and one that depends on several fails in some pair of runs.
        """
        step, down, up = self.step, self.down, self.up
        count = len(step.open_places)
        numbers, is_spelt = torch.zeros_like(down, dtype=torch.int64), torch.ones_like(down, dtype=torch.bool)
        for bit in range((count - 1).bit_length()):
            has_bit = torch.arange(count) >> bit & 1 == 1
            first, second = (
                self.among(step.results_with(step.high.where(one, step.low))) for one in (has_bit, ~has_bit)
            )
            numbers |= (first == up).long() << bit
            is_spelt &= ((first == up) & (second == down)) | ((first == down) & (second == up))
        return numbers.where(is_spelt & (numbers < count), -1)

    def forks_with_two_ways(self, numbers: Any) -> Any:
        """A mask of the forks. What follows a reading is unknown, so the span of its ends is bisected."""
        step = self.step

        def any_in_fork(cells: Any) -> Any:
            return torch.bincount(numbers[cells] + 1, minlength=len(step.open_places) + 1)[1:] > 0

        has_two = any_in_fork(numbers >= 0) & ~step.has_more_ways
        low, high = step.low, step.high
        while step.is_reading and (has_two & ((high - low).abs() > 1)).any():
            middle = ((low + high) // 2).where(has_two, low)
            cells = self.among(step.results_with(middle))
            is_down, is_up = ~any_in_fork(cells != self.down), ~any_in_fork(cells != self.up)
            has_two &= is_down | is_up
            low, high = middle.where(is_down, low), middle.where(is_up, high)
        return has_two

    def table(self) -> Any:
        """Its forks, in the rows that docs/formats.md describes."""
        numbers = self.fork_numbers()
        is_kept = (numbers >= 0) & self.forks_with_two_ways(numbers)[numbers]
        if not is_kept.any():
            raise NoRule("no cell depends on a single fork")
        outputs = torch.cat([torch.full_like(at, i) for i, at in enumerate(self.places)])
        positions = torch.cat(self.places)
        columns = [numbers, outputs, positions // POSITION_BASE, positions % POSITION_BASE]
        for ranges in map(self.step.ranges_with, (self.step.low, self.step.high)):
            columns += map(self.among, zip(*ranges, strict=True))
        rows = torch.stack([column.double() for column in columns], 1)[is_kept]
        rows = rows[rows[:, 0].argsort(stable=True)]
        rows[:, 0] = rows[:, 0].diff(prepend=rows.new_full((1,), -1)) != 0
        return rows.float()


def tables_of(found: OpenCells, own: Sequence[Any], answer: Sequence[Any]) -> list[Any]:
    """Leaves out a step if the kernel's `answer` is at hand, and changes with it as some run does."""
    lowering = found.lowering
    readings = [
        (one, None) for one in lowering.choices.readings if one.readers and lowering.is_per_group(one.own)
    ]
    earlier: list[Changes] = []
    tables = []
    for reading, apply in [*lowering.choices.roundings, *readings][:MOST_STEPS]:
        with contextlib.suppress(NoRule):
            step = Step(found, own, reading, apply)
            if step.has_more_ways.all():
                continue
            changes = Changes(step)
            if sum(len(at) > 0 for at in changes.places) < 2 or any(map(changes.are_those_of, earlier)):
                continue
            earlier.append(changes)
            if not (answer and changes.has_a_run_like(answer)):
                tables.append(changes.table())
    return tables


class ForkedRecording(Recording):
    """A recording, with its forks if it is a quantiser's. `likely` is the kernel's answer, if known yet."""

    def __init__(
        self, stage: Stage, with_steps: bool, allowed: Sequence[str] = (), likely: Sequence[Any] = ()
    ) -> None:
        self.likely = likely
        self.tables: list[Any] = []
        super().__init__(stage, with_steps, allowed, likely)

    def lower(self, lowering: Lowering, found: OpenCells, with_steps: bool) -> None:
        super().lower(lowering, found, with_steps)
        if with_steps and len(self.own) > 1 and any(is_quantised(own.dtype) for own in self.own):
            given, due = ([(one.dtype, one.shape) for one in results] for results in (self.likely, self.own))
            answer = [as_judged(one.detach()) for one in self.likely] if given == due else []
            if not answer or not all(map(torch.equal, flat_bits(answer), flat_bits(self.own))):
                self.tables = tables_of(found, self.own, answer)

    def message(self, arrays: Arrays) -> dict[str, Any]:
        message = super().message(arrays)
        if self.tables:
            message["forks"] = arrays.add(torch.cat(self.tables))
        return message
