"""Judges a large batch by a few rows, which are repeated to fill it.

A solution must see the problem's own shapes, since it may be written for those alone, or be wrong only there.
The reference needs only the distinct rows, if it treats each row apart.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .._host.convention import same_bits
from .._host.errors import BadResult
from .._host.trees import labelled_results

#: A batch with fewer cells is judged whole.
LEAST_CELLS = 2**18
#: The numbers of distinct rows. They are primes, so that an index that wraps at a power of two shows.
PERIODS = (61, 31, 13, 7, 3)
CELLS_IN_A_PERIOD = 2**16


@dataclass(frozen=True)
class Batch:
    #: The inputs whose first axis is the batch.
    places: tuple[int, ...]
    rows: int
    period: int

    def cut(self, inputs: Sequence[Any]) -> list[Any]:
        return [
            one[: self.period].clone() if place in self.places else one for place, one in enumerate(inputs)
        ]

    def filled(self, inputs: Sequence[Any]) -> list[Any]:
        rows = torch.arange(self.rows) % self.period
        return [one[rows.to(one.device)] if place in self.places else one for place, one in enumerate(inputs)]

    def periods_of(self, tensor: Any) -> tuple[Any, Any]:
        """Its whole periods along a new first axis, and the rows that are left over."""
        whole = self.rows - self.rows % self.period
        return tensor[:whole].unflatten(0, (-1, self.period)), tensor[whole:]

    def extremes(self, label: str, result: Any) -> tuple[Any, Any]:
        """The lowest and the highest repeat of each cell. If both are right, so are the others."""
        if type(result) not in (torch.Tensor, torch.nn.Parameter) or result.shape[:1] != (self.rows,):
            raise BadResult(f"{label} should be a plain tensor of {self.rows} rows")
        periods, rest = self.periods_of(result.detach())
        low, high = periods.amin(0), periods.amax(0)
        low[: len(rest)], high[: len(rest)] = low[: len(rest)].minimum(rest), high[: len(rest)].maximum(rest)
        return low, high

    def run(self, model: Callable[..., Any], inputs: Sequence[Any]) -> dict[str, Any]:
        """Gives what `as_extremes` makes of the reference's results."""
        filled = self.filled(inputs)
        results = labelled_results(model(*filled), "out")
        found = {label: self.extremes(label, result) for label, result in results.items()}
        for place in self.places:
            if not all(
                torch.ops.aten.equal(end, inputs[place]) for end in self.extremes("an input", filled[place])
            ):
                raise BadResult(f"it changed input {place}, which the reference leaves alone")
        return as_extremes(list(found.values()))


def as_extremes(ends: list[tuple[Any, Any]]) -> dict[str, Any]:
    sides = zip(("lowest", "highest"), zip(*ends, strict=True), strict=True)
    return {side: tensors[0] if len(ends) == 1 else tensors for side, tensors in sides}


def treats_rows_apart(model: Callable[..., Any], inputs: Sequence[Any], places: tuple[int, ...]) -> bool:
    """Whether each row of each result depends on that row of those inputs alone, and not on its number."""
    trial = Batch(places, rows=5, period=3)
    few = trial.cut(inputs)
    others = trial.filled(few)
    for place in places:
        others[place][0] = others[place][1] * (-1000 if others[place].is_floating_point() else 1)
    try:
        given = trial.filled(few)
        runs = [labelled_results(model(*one), "out").values() for one in (trial.cut(few), given, others)]
        return all(
            map(same_bits, (given[place][:3] for place in places), (few[place] for place in places))
        ) and all(
            (len(short), len(long)) == (3, 5)
            and same_bits(long[1:], changed[1:])
            and bool((long - short[[0, 1, 2, 0, 1]]).abs().max() <= short.abs().max() / 64)
            for short, long, changed in zip(*runs, strict=True)
        )
    except Exception:  # The model takes no other batch than its own.
        return False


def batch_of(model: Callable[..., Any], inputs: Sequence[Any]) -> Batch | None:
    """None if the inputs are small, or if the model mixes their rows, as a batch norm or a mean loss does."""
    tensors = {place: one for place, one in enumerate(inputs) if isinstance(one, torch.Tensor) and one.ndim}
    if not tensors:
        return None
    largest = max(tensors, key=lambda place: tensors[place].numel())
    choices = [tuple(place for place, one in tensors.items() if len(one) == len(tensors[largest]))]
    for places in dict.fromkeys([*choices, *((place,) for place in tensors)]):
        rows, cells = len(tensors[places[0]]), sum(tensors[place].numel() for place in places)
        period = next((one for one in PERIODS if one * cells <= CELLS_IN_A_PERIOD * rows), PERIODS[-1])
        if cells >= LEAST_CELLS and rows >= 2 * period and treats_rows_apart(model, inputs, places):
            return Batch(places, rows, period)
    return None
