"""may_overwrite, on formulas."""

import kernlaw
import numpy as np
import pytest

SUM = kernlaw.define("operation total(a[n], b[n]) -> out[n]:\n    out[n] = a[n] + b[n]")
STEP = kernlaw.define("operation step(updated p[n], g[n]):\n    p[n] = p[n] - g[n]")


def sum_in_place(a, b):
    a += b
    return a


def test_only_the_named_arguments_may_be_overwritten():
    kernlaw.check(SUM, sum_in_place, cases=100, may_overwrite="a")
    for options in ({}, {"may_overwrite": ["b"]}):
        with pytest.raises(kernlaw.Nonconformance):
            kernlaw.check(SUM, sum_in_place, cases=100, **options)


def test_an_updated_argument_keeps_its_new_value():
    def step(p, g):
        p -= g
        g[...] = 0

    kernlaw.check(STEP, step, cases=100, may_overwrite=True)


def test_a_write_beside_the_scratch_still_shows():
    def one_too_far(a, b):
        out = a + b
        if a.base is not None:
            np.lib.stride_tricks.as_strided(a, (len(a) + 1,), a.strides)[-1] = 0
        return out

    with pytest.raises(kernlaw.Nonconformance):
        kernlaw.check(SUM, one_too_far, cases=100, may_overwrite=True, layouts="contiguous")


def test_an_unknown_name_is_refused():
    with pytest.raises(kernlaw.NotChecked, match="no argument 'alpha'; it has a, b"):
        kernlaw.check(SUM, sum_in_place, may_overwrite="alpha")
