"""Lets kernlaw draw the random tensors of a problem's `get_inputs`, and keeps what that makes of them.

So a matrix that the problem makes triangular stays so, and a class stays among the classes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .._host.convention import same_bits
from .files import Recipe, loaded, seed_generators

SOURCES = (torch.rand, torch.randn, torch.rand_like, torch.randn_like, torch.randint)


@dataclass
class Draw:
    """One argument of the check. Integers from `torch.randint` have its range."""

    example: Any
    range: tuple[int, int] | None = None


def range_of_randint(args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[int, int]:
    ends = [
        *(one for one in args if isinstance(one, int)),
        *(kwargs[key] for key in ("low", "high") if key in kwargs),
    ]
    return (ends[0] if len(ends) == 2 else 0), ends[-1] - 1


class Drawing(TorchFunctionMode):  # type: ignore[misc]
    """Lists the random tensors that are made, or hands out copies of `given` in their place."""

    def __init__(self, given: Sequence[Any] = ()) -> None:
        super().__init__()
        self.given = given
        self.draws: list[Draw] = []

    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if function not in SOURCES:
            return function(*args, **kwargs or {})
        made = self.given[len(self.draws)].clone() if self.given else function(*args, **kwargs or {})
        self.draws.append(
            Draw(made, range_of_randint(args, kwargs or {}) if function is torch.randint else None)
        )
        return made


def placed(value: Any, recipe: Recipe) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return value.detach().to(recipe.device, recipe.dtype if value.is_floating_point() else None)


@functools.cache
def get_inputs_of(path: Path) -> Callable[[], Sequence[Any]]:
    return loaded(path, "problem", ["get_inputs"]).get_inputs  # type: ignore[no-any-return]


@dataclass
class InputsFromDraws:
    """The `prepare` of a problem whose `get_inputs` does more than draw."""

    path: Path
    recipe: Recipe

    def __call__(self, *drawn: Any) -> tuple[Any, ...]:
        get_inputs = get_inputs_of(self.path)
        with Drawing([one.cpu() for one in drawn if isinstance(one, torch.Tensor)]):
            inputs = get_inputs()
        floats = (one for one in drawn if isinstance(one, float))
        return tuple(
            next(floats, one) if isinstance(one, float) else placed(one, self.recipe) for one in inputs
        )


def depend_only_on(draws: list[Draw], prepare: InputsFromDraws) -> bool:
    """If the inputs also come from another source, such as NumPy, they cannot be made from the draws."""
    examples = [draw.example for draw in draws]
    return bool(draws) and all(
        same_bits(one, other) if isinstance(one, torch.Tensor) else one == other
        for one, other in zip(prepare(*examples), prepare(*examples), strict=True)
    )


def draws_of(
    path: Path, get_inputs: Callable[[], Sequence[Any]], recipe: Recipe
) -> tuple[list[Draw], InputsFromDraws | None]:
    """Without the second, the draws are the model's inputs."""
    seed_generators(recipe.seed)
    with Drawing() as drawing:
        inputs = list(get_inputs())
    untouched = {id(draw.example): draw for draw in drawing.draws if draw.example._version == 0}
    tensors = [one for one in inputs if isinstance(one, torch.Tensor)]
    prepare = InputsFromDraws(path, recipe)
    is_plain = all(id(one) in untouched for one in tensors) and len(set(map(id, tensors))) == len(tensors)
    if not is_plain and depend_only_on(drawing.draws, prepare):
        draws = [Draw(placed(draw.example, recipe), draw.range) for draw in drawing.draws]
        return draws + [Draw(one) for one in inputs if isinstance(one, float)], prepare
    return [Draw(placed(one, recipe), untouched.get(id(one), Draw(one)).range) for one in inputs], None
