"""The range and the scale from which each floating-point tensor is drawn."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from .._tensors import holds_floats
from .cells import MOST_FRESH_CELLS, SAFE_RANGE, Cells, moderate, shape_of
from .inputs import Slot
from .model import true_values
from .probing import Extents
from .tape import record
from .trial import Trial

Range = tuple[float, float]
LEAST = 2.0**-20
REACH = 2.0**12
QUANTILES = 33
#: A mask adds a value at least this large, or the least of its type.
MASKING = 1e9
MOST_RUNS = 200


@dataclass
class Values:
    range: Range
    #: Where the reference is known to have a value.
    own: Range
    also: float | None
    least: float
    scale: float = 1.0
    quantiles: list[float] | None = None

    def draw(self, is_contiguous: bool) -> dict[str, Any]:
        quantiles = {"quantiles": self.quantiles} if self.quantiles else {}
        return {"scale": self.scale, **quantiles, "least": self.least, "contiguous": is_contiguous}


def special_value(example: Any) -> tuple[float | None, Any]:
    """The value that masks some of its cells, if one does, and the other finite cells."""
    cells = (example.float() if example.itemsize == 1 else example).reshape(-1)
    low, high = map(float, cells.aminmax())
    floor = max(-MASKING, torch.finfo(example.dtype).min)
    if low > floor and high < math.inf:
        return None, cells
    finite = cells[cells.isfinite()]
    if len(finite) < len(cells):
        return next((one for one in (-math.inf, math.inf) if (cells == one).any()), math.nan), finite
    others = cells[cells != low]
    return (low, others) if not len(others) or others.abs().max() < -low / 256 else (None, cells)


def of_description(slot: Slot) -> Values:
    largest = float(torch.finfo(slot.dtype).max)
    if slot.range is None:
        reach = min(REACH, largest)
        return Values((-reach if slot.dtype.is_signed else LEAST, reach), SAFE_RANGE, slot.also, LEAST)
    low, high = max(slot.range[0], -largest), min(slot.range[1], largest)
    if low > high:
        raise TypeError(f"the range of {slot.label} has no value of {slot.dtype}")
    own = moderate(low, high)
    return Values((low, high), own, slot.also, 0, max(map(abs, own)) or 1.0)


def of_example(slot: Slot) -> Values:
    also, cells = special_value(slot.example)
    low, high = map(float, cells.aminmax()) if len(cells) else (0.0, 0.0)
    largest = max(-low, high)
    reach = min(max(REACH, 256 * largest), float(torch.finfo(slot.dtype).max))
    # An odd step meets every column of most shapes.
    sample = cells[:: len(cells) // MOST_FRESH_CELLS | 1].double().cpu()
    scale = float(sample.square().mean().sqrt()) if low < high else 1.0
    least = min(LEAST, (scale or largest) * 2.0**-12, largest or LEAST)
    values = Values((-reach, reach), (low, high), also, least, scale or largest)
    if (slot.role == "buffer" or not slot.dtype.is_signed) and low > 0:
        values.range = (min(max(least, float(torch.finfo(slot.dtype).tiny)), low), reach)
    if len(sample) >= QUANTILES and sample.min() < sample.max():
        places = torch.linspace(0, len(sample) - 1, QUANTILES, device="cpu").round().long()
        values.quantiles = sample.sort().values[places].tolist()
    return values


def ordinary_cells(values: Values, cells: Cells, shape: list[int]) -> Any:
    low, high = values.range
    if values.quantiles:
        ends = torch.tensor(values.quantiles, dtype=torch.float64, device="cpu")
        places = cells.uniform(shape) * (QUANTILES - 1)
        return torch.lerp(ends[places.long()], ends[places.long() + 1], places.frac()).clamp(low, high)
    normal = cells.normal(shape) * values.scale
    low, high = moderate(low / values.scale, high / values.scale)
    inside = (low + cells.uniform(shape) * (high - low)) * values.scale
    return torch.where((values.range[0] <= normal) & (normal <= values.range[1]), normal, inside)


class Domain:
    """Narrows each range to where the reference has a value, as that of a logarithm's argument."""

    def __init__(self, trial: Trial, extents: Extents, values: Mapping[str, Values]) -> None:
        self.trial = trial
        self.extents = extents
        self.values = values
        self.runs = 0

    def flat(self, ranges: Mapping[str, Range], seed: int) -> list[Any]:
        """The tensors that have no range here keep their own values."""
        flat, cells = self.trial.flat(self.extents), Cells(self.trial.inputs.device, seed)
        for place, slot in enumerate(self.trial.inputs.slots):
            if slot.name in ranges:
                (low, high), shape = ranges[slot.name], shape_of(slot, self.extents)
                # An eighth of the cells are at each end, and a tensor of a few cells is at each in turn.
                shares = (cells.uniform(shape) * 4 / 3 - 1 / 6).clamp(0, 1)
                shares[0] = seed % 2
                flat[place] = cells.tensor(slot, low * (1 - shares) + high * shares, shape)
        return flat

    def undefined_cells(self, ranges: Mapping[str, Range], seed: int) -> float:
        """How many cells of the outputs are not finite in float64. It is all if the reference raises."""
        self.runs += 1
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                inputs, run = self.trial.staged(self.flat(ranges, seed), copies=False)
                floats = [one for one in self.trial.run(inputs, run) if holds_floats(one.dtype)]
                if all(result.float().isfinite().all() for result in floats):
                    return 0
                tape = record(run, inputs)[0]
                results = [one for one in true_values(tape) if holds_floats(one.dtype)]
        except Exception:
            return math.inf
        # An infinity that the reference names is a mask, and more of it is no sign of leaving the domain.
        for mask in tape.constants() & {-math.inf, math.inf}:
            results = [one[one != mask] for one in results]
        return sum(int((~one.isfinite()).sum()) for one in results)

    def holds(self, ranges: Mapping[str, Range], usual: float) -> bool:
        seeds = (0, 1) if self.trial.is_light else (0,)
        return self.runs >= MOST_RUNS or all(self.undefined_cells(ranges, seed) <= usual for seed in seeds)

    def widest(self, slot: Slot, usual: float) -> Range:
        values = self.values[slot.name]
        if self.holds({slot.name: values.range}, usual):
            return values.range
        (least, most), (low, high) = values.range, values.own
        tiny = max(values.least, float(torch.finfo(slot.dtype).tiny))
        ladder = [256.0, 16.0, 1.0, 1 - float(torch.finfo(slot.dtype).eps), 0.0, -tiny, -1.0]
        highs = [end for end in (most, *ladder) if high < end <= most]
        high = next((end for end in highs if self.holds({slot.name: (low, end)}, usual)), high)
        lows = [end for end in (least, *(0 - end for end in ladder)) if least <= end < low]
        return next((end for end in lows if self.holds({slot.name: (end, high)}, usual)), low), high

    def learn(self, notes: list[str]) -> None:
        slots = [slot for slot in self.trial.inputs.slots if slot.kind == "float" and slot.range is None]
        wide = {slot.name: self.values[slot.name].range for slot in slots}
        if self.holds(wide, 0):
            return
        # A result may have infinities of its own, as a mask does.
        usual = self.undefined_cells({}, 0)
        if usual == math.inf or (usual and self.holds(wide, usual)):
            return
        for slot in slots:
            values = self.values[slot.name]
            low, high = self.widest(slot, usual)
            if (low, high) != values.range:
                values.range = low, high
                notes.append(
                    f"{slot.label} is drawn from [{low:.7g}, {high:.7g}], since beyond that the reference "
                    "raises or has no finite value. tensor(..., range=) gives another range."
                )


def values_of(trial: Trial, extents: Extents, notes: list[str]) -> dict[str, Values]:
    values = {
        slot.name: of_description(slot) if slot.example is None else of_example(slot)
        for slot in trial.inputs.slots
        if slot.kind in ("float", "upstream")
    }
    Domain(trial, extents, values).learn(notes)
    return values
