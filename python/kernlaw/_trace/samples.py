"""Random inputs, and the reference's own results on them."""

import contextlib
import itertools
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .parameters import Parameter, Reference

# Of both signs; small, to show an epsilon; and positive, for references that have no value otherwise.
_WINDOWS = ((-3.0, 3.0), (-0.03, 0.03), (0.05, 0.95), (1.0, 4.0))
_MOST_CELLS = 200_000


def flag_settings(parameters: Sequence[Parameter]) -> list[dict[str, bool]]:
    flags = [one.name for one in parameters if one.kind == "flag"]
    return [dict(zip(flags, row, strict=True)) for row in itertools.product((True, False), repeat=len(flags))]


def _draw(one: Parameter, extents: dict[str, int], turn: int, random: np.random.Generator) -> Any:
    low, high = _WINDOWS[turn]
    least, most = one.range or (low, high)
    if max(low, least) < min(high, most):
        least, most = max(low, least), min(high, most)
    elif least >= high:
        most = min(most, 2 * least + 1)
    else:
        least = max(least, most - abs(most) - 1)
    cells = np.array(
        random.uniform(least, most, [extents.get(axis or "", 1) for axis in one.shape]), np.float32
    )
    if one.besides is not None and turn == 1:
        cells.flat[-1] = one.besides
    return cells if one.kind == "tensor" else float(cells)


def samples(parameters: Sequence[Parameter]) -> list[list[Any]]:
    """Calls in which the axes' extents differ. They are the same each time, and so is a trace's outcome."""
    random = np.random.default_rng(0)
    axes = list(dict.fromkeys(axis for one in parameters for axis in one.shape if axis is not None))
    calls = []
    for turn, flags in itertools.product(range(len(_WINDOWS)), flag_settings(parameters)):
        pool = np.arange(len(axes)) + 3 + turn % 2
        if pool.prod(dtype=float) > _MOST_CELLS:
            pool = np.arange(len(axes)) % 4 + 2
        extents = dict(zip(axes, random.permutation(pool).tolist(), strict=True))
        calls.append(
            [
                flags[one.name] if one.kind == "flag" else _draw(one, extents, turn, random)
                for one in parameters
            ]
        )
    return calls


def _run(reference: Reference, call: Sequence[Any], is_torch: bool, dtype: type) -> list[NDArray[np.float64]]:
    torch: Any = sys.modules.get("torch")
    convert = torch.from_numpy if is_torch else np.asarray
    arguments = [convert(one.astype(dtype)) if isinstance(one, np.ndarray) else one for one in call]
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        with torch.no_grad() if is_torch else contextlib.nullcontext():
            returned = reference(arguments)
        results = returned if isinstance(returned, tuple | list) else [returned]
        return [np.asarray(one, np.float64) for one in results]


def run(reference: Reference, call: Sequence[Any], is_torch: bool) -> tuple[list[NDArray[np.float64]], bool]:
    """The results, and whether the inputs were float64."""
    try:
        return _run(reference, call, is_torch, np.float64), True
    except RuntimeError:
        # PyTorch does not multiply the matrix x.float() by a float64 one.
        return _run(reference, call, is_torch, np.float32), False


def failure(reference: Reference, is_torch: bool) -> Exception | None:
    """What the reference raises on that library's arrays, given cells between 0 and 1."""
    calls = samples(reference.parameters)
    settings = len(flag_settings(reference.parameters))
    try:
        for call in calls[2 * settings : 3 * settings]:
            run(reference, call, is_torch)
    except Exception as error:
        return error
    return None
