"""The kernel that stands for a solution. It loads the solution when it reaches a process of its own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from .._host.errors import BadResult, CannotStart, summary
from .batch import Batch
from .files import Recipe, error_in, loaded


def counterparts(constants: Mapping[str, Any], model: Any) -> dict[str, Any]:
    """The model's tensor for each constant: that of the same name, or the next with the same cells."""
    free = dict(model.named_parameters()) | dict(model.named_buffers())
    found = {
        name: free.pop(name)
        for name, one in constants.items()
        if name in free and free[name].numel() == one.numel()
    }
    for name in [name for name in constants if name not in found]:
        cells = constants[name].flatten()
        if own := next((own for own, one in free.items() if one.flatten().equal(cells)), None):
            found[name] = free.pop(own)
    return found


@dataclass
class Solution:
    path: Path
    recipe: Recipe
    #: The starting values of the parameters that are drawn.
    constants: dict[str, Any]
    batch: Batch | None

    __name__ = "ModelNew"

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        try:
            self.model = self.recipe.built(loaded(self.path, "solution", ["ModelNew"]).ModelNew)
        except (Exception, SystemExit) as error:
            raise CannotStart(error_in(self.path, error)) from None
        self.parameters = counterparts(self.constants, self.model)

    def __call__(self, *inputs: Any, parameters: Mapping[str, Any] | None = None) -> Any:
        try:
            with torch.no_grad():
                for name, own in self.parameters.items():
                    own.copy_((parameters or {})[name].reshape(own.shape))
                return self.batch.run(self.model, inputs) if self.batch else self.model(*inputs)
        except NotImplementedError as error:
            # Another kernel may decline a call, but every case here has the problem's own shapes.
            raise BadResult(f"it declines the call: {summary(error)}") from error
