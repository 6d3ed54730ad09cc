"""Measures how a reference's work grows with each axis, so that the program can size its cases.

The members are those of Outline in formulas/reference.hpp. No verdict rests on them.
"""

from __future__ import annotations

import math
from collections import Counter
from typing import Any

import torch

from .definition import Definition
from .model import FACTORS, places_in, places_of, terms_in
from .tape import Step, Tape, facts_of, record

#: Costs, in the steps of formulas/sizes.hpp. A cell is computed in the reference's type, in float64 and as an
#: interval. One of an argument is also drawn, laid out and sent.
STEPS_FOR_A_CELL = 5
STEPS_FOR_AN_ARGUMENTS_CELL = 10
STEPS_FOR_A_MULTIPLY_ADD = 1 / 8
STEPS_FOR_AN_OP = 2**15
MOST_NUMBERS = 32


def work_in(step: Step) -> float:
    work = STEPS_FOR_A_CELL * max((math.prod(place.shape) for place in places_of(step)), default=0)
    if facts_of(step.op).name == "convolution_backward":
        # Each cell of the input meets every tap, also those that a stride skips, in a product that is narrow.
        _, given, weight = (place.shape for place in step.args[:3])
        multiply_adds: float = math.prod(given) * math.prod(weight) / given[1]
        return work + multiply_adds * max(1 / int(given[1]), STEPS_FOR_A_MULTIPLY_ADD)
    result = next(places_in(step.results), None)
    if result and facts_of(step.op).name in FACTORS:
        return work + STEPS_FOR_A_MULTIPLY_ADD * terms_in(step, result) * math.prod(result.shape)
    return work


def parts_of(tape: Tape, by_step: bool) -> Counter[object]:
    """The work of each step or, where a loop makes their number vary, of each op."""
    parts: Counter[object] = Counter()
    for number, step in enumerate(tape.steps):
        parts[number if by_step else step.op] += round(work_in(step))
    return parts


def power_between(small: float, large: float, factor: float) -> int:
    return max(round(math.log(large / small, factor)), 0) if small and large else 0


def sides_of(step: Step) -> tuple[int, int, int]:
    """The rows, the terms and the columns of a product."""
    name = facts_of(step.op).name
    first, second = (step.args[place].shape for place in FACTORS[name][:2])
    if name.startswith("convolution"):
        return first[-1], first[1], second[0]
    return math.prod(first[-2:-1]), first[-1], second[-1] if len(second) > 1 else 1


def products_of(tape: Tape, longer: dict[str, Tape]) -> list[list[str]]:
    """The three axes of each matrix product whose sides can all vary."""
    products: list[list[str]] = []
    for number, step in enumerate(tape.steps):
        if facts_of(step.op).name not in FACTORS:
            continue
        sides: dict[int, str] = {}
        for axis, other in longer.items():
            if len(other.steps) == len(tape.steps) and other.steps[number].op is step.op:
                pairs = zip(sides_of(step), sides_of(other.steps[number]), strict=True)
                sides |= {side: axis for side, (a, b) in enumerate(pairs) if a != b}
        axes = [sides[side] for side in sorted(sides)]
        if len(set(axes)) == 3 and all(set(axes) != set(known) for known in products):
            products.append(axes)
    return products


def sums_in_a_row(tape: Tape) -> int:
    depths: dict[int, int] = {}
    for step in tape.steps:
        depth = max((depths.get(place.storage, 0) for place in places_of(step)), default=0)
        for place in places_in(step.results):
            depths[place.storage] = depth + (facts_of(step.op).name in FACTORS)
    return max(depths.values(), default=0)


def quantises(step: Step) -> bool:
    is_narrow = any(
        place.dtype.itemsize == 1 and place.dtype != torch.bool for place in places_in(step.results)
    )
    return is_narrow or facts_of(step.op).name in ("round", "bucketize")


def longer_tapes(definition: Definition) -> dict[str, tuple[float, Tape]]:
    """For each free axis, the factor by which it was made longer, and the tape of that call."""
    tapes = {}
    for axis, extent in definition.free_axes.items():
        for factor in (2, 0.5):
            try:
                inputs, run = definition.staged(
                    definition.ordinary(definition.free_axes | {axis: max(int(extent * factor), 1)})
                )
                tapes[axis] = factor, record(run, inputs)[0]
                break
            except Exception:
                continue  # The reference does not take that extent.
    return tapes


def outline_of(definition: Definition, tape: Tape) -> dict[str, Any]:
    """`tape` is of a call with the definition's `free_axes`."""
    extents = definition.free_axes
    longer = longer_tapes(definition)
    by_step = all(len(other.steps) == len(tape.steps) for _, other in longer.values())

    def all_parts(of: Tape) -> Counter[object]:
        parts = parts_of(of, by_step)
        for number, place in enumerate(of.inputs):
            parts["input", number] = STEPS_FOR_AN_ARGUMENTS_CELL * math.prod(place.shape)
        parts["ops"] = STEPS_FOR_AN_OP * len(of.steps)
        return parts

    others = {axis: (factor, all_parts(other)) for axis, (factor, other) in longer.items()}
    terms: dict[tuple[str, ...], float] = {}
    overhead = 0
    for part, work in all_parts(tape).items():
        axes = [axis for axis in extents if axis not in others and part != "ops"]
        for axis, (factor, parts) in others.items():
            axes += [axis] * power_between(work, parts[part], factor)
        if part == "ops" and not axes:
            overhead = work
        else:
            terms[tuple(axes)] = terms.get(tuple(axes), 0) + work / math.prod(extents[axis] for axis in axes)
    # The call that was measured has one live sequence, and the others may each cost as many ops.
    for slot in definition.inputs.slots:
        if slot.kind == "offsets" and not (count := definition.axes.of_slot[slot.name][0]).isdigit():
            terms[count,] = terms.get((count,), 0) + STEPS_FOR_AN_OP * len(tape.steps)
    numbers = sorted({abs(number) for number in tape.constants() if abs(number) < 2**24})
    return {
        "work": [{"steps": steps, "axes": axes} for axes, steps in terms.items()],
        "overhead": overhead,
        "products": products_of(tape, {axis: other for axis, (_, other) in longer.items()}),
        "numbers": numbers[:: len(numbers) // MOST_NUMBERS + 1],
        "sums_in_a_row": sums_in_a_row(tape),
        "quantises": any(map(quantises, tape.steps)),
    }
