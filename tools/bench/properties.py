"""sgd_update_cells and slice_cells as one would write them in Hypothesis, with PyTorch and Fraction."""

import math
import time
from collections.abc import Callable
from fractions import Fraction

import numpy as np
import torch
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

SHAPES = st.one_of(
    [array_shapes(min_dims=rank, max_dims=rank, max_side=side) for rank, side in ((1, 64), (2, 8), (3, 4))]
)
FINITE = st.floats(width=32, allow_nan=False, allow_infinity=False)


def rounded(exact: Fraction) -> float:
    """The nearest float32, ties to even."""
    size = abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, -126) - 23)
    nearest = float(round(size / unit) * unit)
    return math.copysign(nearest if nearest < 2.0**128 else math.inf, exact)


def sgd_update_cells(data: st.DataObject) -> None:
    shape = data.draw(SHAPES)
    p, g = (data.draw(arrays(np.float32, shape, elements=FINITE)) for _ in range(2))
    lr = data.draw(st.floats(0, width=32, allow_infinity=False))
    updated = torch.tensor(p)
    updated -= torch.from_numpy(g) * lr
    for before, slope, after in zip(
        p.ravel().tolist(), g.ravel().tolist(), updated.ravel().tolist(), strict=True
    ):
        step = rounded(Fraction(lr) * Fraction(slope))
        assert after == (-step if math.isinf(step) else rounded(Fraction(before) - Fraction(step)))


def slice_cells(data: st.DataObject) -> None:
    x = data.draw(arrays(np.float32, SHAPES, elements=FINITE))
    dim = data.draw(st.integers(0, x.ndim - 1))
    start, stop, step = (data.draw(st.integers(least, x.shape[dim] + 1)) for least in (0, 0, 1))
    out = torch.from_numpy(x)[(slice(None),) * dim + (slice(start, stop, step),)].clone().numpy()
    picked = range(start, min(stop, x.shape[dim]), step)
    assert out.shape == (*x.shape[:dim], len(picked), *x.shape[dim + 1 :])
    for at in np.ndindex(out.shape):
        assert out[at].tobytes() == x[(*at[:dim], picked[at[dim]], *at[dim + 1 :])].tobytes()


def cases_a_second(check: Callable[[st.DataObject], None]) -> float:
    cases = 0

    def counted(data: st.DataObject) -> None:
        nonlocal cases
        check(data)
        cases += 1

    only_generating = settings(
        max_examples=500,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    search = seed(1)(only_generating(given(st.data())(counted)))
    start = time.perf_counter()
    search()
    return cases / (time.perf_counter() - start)
