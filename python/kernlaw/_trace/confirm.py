"""Holds a formula to the reference's own results, which catches what stand-ins cannot see."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .._calls import expected
from .._operation import Operation
from .parameters import Parameter, Reference
from .refusal import Refusal, place_of
from .samples import run, samples


def _difference(theirs: NDArray[np.float64], ours: NDArray[np.float64], in_float32: bool) -> str | None:
    if theirs.shape != ours.shape:
        return f"has shape {list(theirs.shape)}, and the formula's has {list(ours.shape)}"
    with np.errstate(all="ignore"):
        rounded = theirs.astype(np.float32)
        finite = np.isfinite(rounded)
        # A cell in which much cancels has the error of a typical one.
        typical = float(np.median(np.abs(theirs[finite]))) if finite.any() else 0.0
        slack = 1e-4 * (np.abs(theirs) + typical) + 2e-6 if in_float32 else 1e-6 * (np.abs(theirs) + typical)
        close = np.abs(theirs - ours) <= slack + 1e-14
        # Where a NaN arises nothing is judged.
        right = np.where(finite, close, np.isnan(theirs) | np.isnan(ours) | (rounded == ours))
    if right.all():
        return None
    cell = tuple(np.argwhere(~right)[0].tolist())
    return f"is {theirs[cell]:.8g} at {list(cell)}, and the formula's is {ours[cell]:.8g}"


def confirm(
    operation: Operation,
    reference: Reference,
    parameters: Sequence[Parameter],
    is_torch: bool,
    converts_to_float32: bool,
    advice: str,
) -> None:
    library = "PyTorch tensors" if is_torch else "NumPy arrays"
    valued: list[list[bool]] = []
    for call in samples(parameters):
        pairs = zip(parameters, call, strict=True)
        shown = ", ".join(
            f"{one.name}{list(x.shape)}" if np.ndim(x) else f"{one.name}={x}" for one, x in pairs
        )
        try:
            theirs, in_float64 = run(reference, call, is_torch)
        except Exception as error:
            raise Refusal(f"on random {library}, {shown}, it raises {error!r}{place_of(error)}") from error
        returned = expected(operation, *call)
        ours = [
            np.asarray(one, np.float64) for one in (returned if isinstance(returned, tuple) else [returned])
        ]
        if len(theirs) != len(ours):
            raise Refusal(f"it gives {len(theirs)} results on {library}, and {len(ours)} on stand-ins")
        for their, our in zip(theirs, ours, strict=True):
            difference = _difference(their, our, converts_to_float32 or not in_float64)
            if difference is not None:
                raise Refusal(f"on random {library}, {shown}, its result {difference}. {advice}\n{operation}")
        valued.append([bool(np.isfinite(their).any()) for their in theirs])
    if min(map(sum, zip(*valued, strict=True))) < 2:
        raise Refusal(
            "it has no finite result on random inputs, so its formula cannot be confirmed; "
            'give the ranges in which it has one, as in x="rows n in [10, 20]"'
        )
