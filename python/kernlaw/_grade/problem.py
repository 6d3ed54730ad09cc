"""Turns a problem into the reference and the arguments of a check."""

from __future__ import annotations

import inspect
import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from .._errors import NotChecked
from .._host.convention import same_bits
from .._host.trees import labelled_results
from .._reference.descriptions import scalar, tensor
from .._reference.names import positional_names
from .batch import as_extremes, batch_of
from .files import Recipe, error_in, loaded, seed_generators
from .inputs import Draw, draws_of

#: Of the inputs, the parameters and the results that each case judges.
MOST_CELLS = 2**28


def cells_in(values: Iterable[Any]) -> int:
    return sum(one.numel() for one in values if isinstance(one, torch.Tensor))


def require_room(cells: int, what: str) -> None:
    if cells > MOST_CELLS:
        raise NotChecked(f"{what} have {cells:,} elements, and the limit is 2^28. Lower the problem's sizes")


def argument_for(draw: Draw, example: Any) -> Any:
    """A float, or an example of integers, would keep its value, which a solution could then hard-code."""
    if isinstance(example, float) and 0 < abs(example) < math.inf:
        return scalar(*sorted((example / 2, example)))
    if draw.range is None:
        return example
    return tensor(" ".join(map(str, example.shape)), example.dtype, range=draw.range)


class Problem:
    """It is called as the reference: with the model's inputs, and the parameters that are drawn."""

    __name__ = "Model"

    def __init__(self, path: Path, seed: int, device: str, dtype: Any) -> None:
        try:
            module = loaded(path, "problem", ["Model", "get_inputs", "get_init_inputs"])
        except (Exception, SystemExit) as error:
            raise NotChecked(f"the problem does not load: {error_in(path, error)}") from None
        seed_generators(seed)
        self.recipe = Recipe(list(module.get_init_inputs()), seed, device, dtype)
        self.model = self.recipe.built(module.Model)
        weights = cells_in(self.model.parameters())
        require_room(weights, "the parameters")
        self.notes: list[str] = []
        # A norm's weight starts as ones, so a solution that ignored it would be right on those values.
        other = dict(replace(self.recipe, seed=seed + 1).built(module.Model).named_parameters())
        self.constants = {
            name: one.detach() for name, one in self.model.named_parameters() if same_bits(one, other[name])
        }

        draws, self.prepare = draws_of(path, module.get_inputs, self.recipe)
        examples = [draw.example for draw in draws]
        #: Those of the solution's inputs and parameters.
        self.cells = weights + cells_in(examples)
        self.batch = None if self.prepare else batch_of(self.results, examples)
        if self.batch:
            examples = self.batch.cut(examples)
            self.notes.append(f"The batch of {self.batch.rows} repeats {self.batch.period} distinct rows.")
        self.arguments = list(map(argument_for, draws, examples))
        require_room(weights + cells_in(examples), "the inputs and parameters")
        results = labelled_results(
            self.results(*(self.prepare(*examples) if self.prepare else examples)), "out"
        )
        require_room(cells_in(results.values()), "the results")

    @property
    def __signature__(self) -> inspect.Signature:
        """A failure names the inputs as `forward` does."""
        kinds = inspect.Parameter
        names = [
            name for name in positional_names(self.model) if name.isidentifier() and name != "parameters"
        ]
        inputs = [kinds(name, kinds.POSITIONAL_ONLY) for name in names]
        return inspect.Signature([*inputs, kinds("more", kinds.VAR_POSITIONAL)])

    def results(self, *inputs: Any, parameters: Mapping[str, Any] | None = None) -> Any:
        """Only what the model returns is judged, so it updates copies of its running statistics."""
        buffers = {name: one.clone() for name, one in self.model.named_buffers()}
        return torch.func.functional_call(self.model, buffers | dict(parameters or {}), inputs)

    def __call__(self, *inputs: Any, parameters: Mapping[str, Any] | None = None) -> Any:
        results = self.results(*inputs, parameters=parameters)
        if not self.batch:
            return results
        return as_extremes([(one, one) for one in labelled_results(results, "out").values()])
