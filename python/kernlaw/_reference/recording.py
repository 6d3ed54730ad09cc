"""What the program needs to judge one call of a reference, as oracle/recording.hpp lists it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import torch

from .._errors import NotChecked
from .._messages import Arrays
from .._tensors import dtype_name, holds_floats, is_quantised
from .graph import Lowering, NoRule
from .graph.choices import Selection
from .model import noise_of, noisy_values, op_freedoms, true_values
from .open_cells import Ends, OpenCells
from .reruns import Stage
from .tape import Place, Tape, Unrecordable, record


def working_type(tensors: Iterable[Any]) -> Any:
    """The coarsest 16-bit type among them, or else float32."""
    dtypes = {tensor.dtype for tensor in tensors}
    return next((dtype for dtype in (torch.bfloat16, torch.float16) if dtype in dtypes), torch.float32)


def as_float32(tensors: Iterable[Any]) -> list[Any]:
    return [
        (one if holds_floats(one.dtype) or not one.is_floating_point() else one.view(torch.uint8)).float()
        for one in tensors
    ]


def is_finite(tensor: Any) -> bool:
    cells = tensor.float() if tensor.itemsize == 1 else tensor
    return not cells.numel() or all(map(math.isfinite, cells.aminmax()))


class Recording:
    def __init__(
        self, stage: Stage, with_steps: bool, allowed: Sequence[str] = (), likely: Sequence[Any] = ()
    ) -> None:
        """`allowed` decides whether a choice is open. The results may have the types of `likely`."""
        self.stage = stage
        self.own: list[Any] = []
        needs_lowering = with_steps
        # The results may have a coarser type than any input, which the steps must then be recorded for.
        # And either law must know what depends on an open selection.
        for _ in range(2):
            inputs, run = stage()
            guess = working_type([*inputs, *(self.own or likely)])
            lowering = Lowering(inputs, guess) if needs_lowering else None
            self.tape, self.own = record(run, inputs, lowering)
            self.working = working_type([*inputs, *self.own])
            needs_lowering = with_steps or self.tape.selects
            if not needs_lowering or (lowering and self.working == guess):
                break
        for result in self.own:
            if result.dtype == torch.float64 or result.is_complex():
                raise Unrecordable(
                    f"the reference gives {dtype_name(result.dtype)}, which kernlaw does not check"
                )
        self.truth = true_values(self.tape)
        #: The steps as a formula, or else why `cells` cannot judge this call.
        self.formula: Any = None
        self.why_no_formula = ""
        #: For each result: whether it has one right answer, and a mask of the cells that are open after all.
        self.is_exact = [False] * len(self.own)
        self.open_cells: list[list[Any]] = [[] for _ in self.own]
        #: By result: the selection whose indices it holds, the bounds on its cells, and each index's place.
        self.selections: dict[int, tuple[Selection, Ends, Any]] = {}
        self.inputs = [self.first_cells(place) for place in self.tape.inputs]
        if lowering:
            try:
                if lowering.inexact_read and self.depends_on_reads():
                    raise NoRule(f"{lowering.inexact_read} turns a rounded value into a Python number")
                self.lower(lowering, OpenCells(self.stage, lowering, self.float_inputs, allowed), with_steps)
            except NoRule as error:
                self.why_no_formula = str(error)

    def first_cells(self, place: Place) -> Any:
        """An input as it was before the reference wrote it."""
        return (
            self.tape.storages[place.storage]
            .first_cells()
            .as_strided(place.shape, place.strides, place.offset)
        )

    @property
    def float_inputs(self) -> list[Any]:
        return [tensor for tensor in self.inputs if holds_floats(tensor.dtype) and tensor.numel()]

    def lower(self, lowering: Lowering, found: OpenCells, with_steps: bool) -> None:
        self.follow_choices(lowering, found)
        for i, own in enumerate(self.own):
            self.is_exact[i] |= (
                is_quantised(own.dtype) and i not in self.selections and lowering.is_exact(own)
            )
        bounded = [
            own
            for i, own in enumerate(self.own)
            if own.numel() and not self.is_exact[i] and i not in self.selections
        ]
        if bounded and with_steps:
            self.formula = lowering.formula(bounded)

    def follow_choices(self, lowering: Lowering, found: OpenCells) -> None:
        """Changes nothing unless every choice has its bounds."""
        choices = lowering.choices
        selections, bits = {}, {}
        for i, own in enumerate(self.own):
            if indices := choices.indices_in(own):
                selections[i] = indices.selection, found.ranked_bounds(indices.selection), indices.places
            elif own.numel() and lowering.storages.is_bits_of_rounded(own):
                bits[i] = found.of_bits(own)
            elif selection := choices.selection_in(own):
                selection.is_used = True
        masks = [found.of_readings(self.own)] if choices.readings else []
        for selection in choices.selections:
            if selection.is_used and (of_one := found.of_selection(selection, self.own, self.truth)):
                # The indices themselves are judged by their ranks.
                masks.append(
                    [
                        mask & (i not in selections or selections[i][0] is not selection)
                        for i, mask in enumerate(of_one)
                    ]
                )
        self.selections = selections
        for i in range(len(self.own)):
            self.open_cells[i] = [of_one[i] for of_one in masks if of_one[i].any()] + (
                [bits[i]] if i in bits else []
            )
            self.is_exact[i] = i in bits

    def tape_with_reads_times(self, factor: float) -> Tape:
        inputs, run = self.stage()
        return record(run, inputs, read_factor=factor)[0]

    def depends_on_reads(self) -> bool:
        """A number that is only tested, as in an assertion, is no part of the results."""
        try:
            others = true_values(self.tape_with_reads_times(1 + 4 * noise_of(self.working)))
        except Exception:
            return False
        return len(others) != len(self.truth) or not all(
            a.shape == b.shape and torch.allclose(a, b, 0, 0, equal_nan=True)
            for a, b in zip(others, self.truth, strict=True)
        )

    def has_finite_inputs(self, truth: Sequence[Any]) -> bool:
        """See the member of that name in oracle/recording.hpp."""
        unbounded = [one for one in self.inputs if holds_floats(one.dtype) and not is_finite(one)]
        if any(one.float().isnan().any() for one in unbounded):
            return False
        if all(map(is_finite, truth)):
            return True
        held = [
            storage.first_cells()
            for storage in self.tape.storages
            if storage.initial is not None and holds_floats(storage.dtype)
        ]
        return all(map(is_finite, held)) and all(map(math.isfinite, self.tape.constants()))

    def judged_truth(self, truth: Sequence[Any]) -> list[Any]:
        """NaN stands where nothing is to be measured."""
        judged = []
        for i, cells in enumerate(truth):
            cells = as_float32([self.own[i]])[0] if self.is_exact[i] else cells
            for mask in [torch.tensor(True)] if i in self.selections else self.open_cells[i]:
                cells = cells.masked_fill(mask.to(cells.device), math.nan)
            judged.append(cells)
        return judged

    def selection_message(self, output: int, arrays: Arrays) -> dict[str, Any]:
        selection, bounds, places = self.selections[output]
        # Nothing is known of a row whose cells depend on an earlier choice that is open.
        rows = [(places[mask] // selection.chosen.shape[1]).unique() for mask in self.open_cells[output]]
        unknown = torch.cat(rows) if rows else places.new_empty(0)
        return {
            "output": output,
            "low": arrays.add(bounds.low.index_fill(0, unknown, -math.inf)),
            "high": arrays.add(bounds.high.index_fill(0, unknown, math.inf)),
            "count": selection.chosen.shape[1],
            "sorted": selection.is_sorted,
            "places": arrays.add(places),
        }

    def message(self, arrays: Arrays) -> dict[str, Any]:
        truth = as_float32(self.truth)
        message = {
            "own": list(map(arrays.add, self.own)),
            "truth": list(map(arrays.add, self.judged_truth(truth))),
            "exact": self.is_exact,
            "selections": [self.selection_message(output, arrays) for output in self.selections],
            "working": dtype_name(self.working),
            "has_finite_inputs": self.has_finite_inputs(truth),
            "op_freedoms": op_freedoms(self.tape, self.working),
        }
        if self.formula:
            message["formula"] = self.formula.text
            message["formula_arguments"] = list(
                map(arrays.add, [*self.float_inputs, *self.formula.constants])
            )
        return message

    def noisy_run(self, run: int, allowed: Collection[str]) -> list[Any]:
        """The results of one run of the model kernel. There are none if noise has changed their shapes."""
        tape = self.tape
        if tape.reads_floats:
            # The noise may make an assertion fail.
            with contextlib.suppress(Exception):
                tape = self.tape_with_reads_times(1 + (-1, 1, 0)[run % 3] * noise_of(self.working))
        try:
            results = noisy_values(tape, run, self.working, allowed)
        except NotChecked:
            return []
        return (
            as_float32(results) if [one.shape for one in results] == [one.shape for one in self.own] else []
        )
