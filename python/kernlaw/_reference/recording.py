"""What the program needs to judge one call of a reference, as oracle/recording.hpp lists it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

import torch

from .._errors import NotChecked
from .._messages import Arrays
from .._tensors import dtype_name
from .graph import Lowering, NoRule
from .model import noise_of, noisy_values, op_freedoms, true_values
from .tape import Place, Tape, Unrecordable, record

#: Makes fresh inputs, and gives them with the function that runs the reference on them.
Stage = Callable[[], tuple[Sequence[Any], Callable[[], Sequence[Any]]]]


def working_type(tensors: Iterable[Any]) -> Any:
    """The coarsest 16-bit type among them, or else float32."""
    dtypes = {tensor.dtype for tensor in tensors}
    return next((dtype for dtype in (torch.bfloat16, torch.float16) if dtype in dtypes), torch.float32)


def as_float32(tensors: Iterable[Any]) -> list[Any]:
    return [tensor.float() for tensor in tensors]


def is_finite(tensor: Any) -> bool:
    return not tensor.numel() or all(map(math.isfinite, tensor.aminmax()))


def numbers_in(value: Any) -> Iterator[float]:
    if isinstance(value, float):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from numbers_in(item)


def constants_of(tape: Tape) -> set[float]:
    return {number for step in tape.steps for number in numbers_in([*step.args, *step.kwargs.values()])}


class Recording:
    def __init__(self, stage: Stage, with_steps: bool) -> None:
        self.stage = stage
        self.own: list[Any] = []
        # The results may have a coarser type than any input, which the steps must then be recorded for.
        for _ in range(2):
            inputs, run = stage()
            guess = working_type([*inputs, *self.own])
            lowering = Lowering(inputs, guess) if with_steps else None
            self.tape, self.own = record(run, inputs, lowering)
            self.working = working_type([*inputs, *self.own])
            if not lowering or self.working == guess:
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
        #: For each result, whether it holds integers or truth values that have one right answer.
        self.is_exact = [False] * len(self.own)
        self.inputs = [self.first_cells(place) for place in self.tape.inputs]
        if lowering:
            self.lower(lowering)

    def first_cells(self, place: Place) -> Any:
        """An input as it was before the reference wrote it."""
        return (
            self.tape.storages[place.storage]
            .first_cells()
            .as_strided(place.shape, place.strides, place.offset)
        )

    def lower(self, lowering: Lowering) -> None:
        self.is_exact = [not result.is_floating_point() and lowering.is_exact(result) for result in self.own]
        floats = [result for result in self.own if result.is_floating_point() and result.numel()]
        if not all(
            exact or own.is_floating_point() for exact, own in zip(self.is_exact, self.own, strict=True)
        ):
            self.why_no_formula = "it gives integers that depend on rounding or on ties"
        elif lowering.inexact_read and self.depends_on_reads():
            self.why_no_formula = f"{lowering.inexact_read} turns a rounded value into a Python number"
        elif floats:
            try:
                self.formula = lowering.formula(floats)
            except NoRule as error:
                self.why_no_formula = str(error)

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
        unbounded = [one for one in self.inputs if one.is_floating_point() and not is_finite(one)]
        if any(one.isnan().any() for one in unbounded):
            return False
        if all(map(is_finite, truth)):
            return True
        held = [
            storage.first_cells()
            for storage in self.tape.storages
            if storage.initial is not None and storage.dtype.is_floating_point
        ]
        return all(map(is_finite, held)) and all(map(math.isfinite, constants_of(self.tape)))

    def as_judged(self, results: Iterable[Any]) -> list[Any]:
        """Integers that have one right answer are compared as int64, and others as if they were float32."""
        return [
            result.long() if is_exact else result if result.is_floating_point() else result.float()
            for result, is_exact in zip(results, self.is_exact, strict=True)
        ]

    def message(self, arrays: Arrays) -> dict[str, Any]:
        truth = as_float32(self.truth)
        message = {
            "own": list(map(arrays.add, self.as_judged(self.own))),
            "truth": list(map(arrays.add, truth)),
            "working": dtype_name(self.working),
            "has_finite_inputs": self.has_finite_inputs(truth),
            "op_freedoms": op_freedoms(self.tape, self.working),
        }
        if self.formula:
            floats = [tensor for tensor in self.inputs if tensor.is_floating_point() and tensor.numel()]
            message["formula"] = self.formula.text
            message["formula_arguments"] = list(map(arrays.add, [*floats, *self.formula.constants]))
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
