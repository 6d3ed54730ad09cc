"""Right answers of real libraries that a shipped formula once rejected, each beside a wrong one."""

import kernlaw
import numpy as np
import pytest


def cells(*values, shape):
    return np.float32(values).reshape(shape)


def row(first, rest):
    """The other cells are sharp, so that the verdict is not inconclusive."""
    return np.float32([[first, rest, rest]])


@pytest.mark.parametrize(("operation", "at_0"), [("sigmoid", 0.5), ("silu", 0), ("silu_mul", 0)])
def test_a_sigmoid_may_be_0_only_where_exp_may(operation, at_0):
    up = [row(1, 1)] if operation == "silu_mul" else []
    kernlaw.assert_conforms(operation, row(0, at_0), row(-87, 0), *up)
    with pytest.raises(kernlaw.Nonconformance):
        kernlaw.assert_conforms(operation, row(0, at_0), row(-86, 0), *up)


def test_the_gradient_of_silu_may_be_0_there_too():
    results = row(0, 0.5), row(0, 0)
    kernlaw.assert_conforms("silu_mul_backward", results, row(1, 1), row(-87, 0), row(1, 1))
    with pytest.raises(kernlaw.Nonconformance):
        kernlaw.assert_conforms("silu_mul_backward", results, row(1, 1), row(-86, 0), row(1, 1))


def test_attentions_gradient_is_not_judged_where_a_scores_error_puts_exp_out_of_range():
    one, two = (1, 1, 1, 1), (1, 1, 2, 1)

    def judge_nan(key):
        nans = cells(np.nan, shape=one), cells(np.nan, np.nan, shape=two), cells(np.nan, np.nan, shape=two)
        tensors = cells(1, shape=one), cells(4, shape=one), cells(key, 0, shape=two), cells(0, 0, shape=two)
        kernlaw.assert_conforms("attention_backward", nans, *tensors, 0.99899983, False)

    with pytest.raises(kernlaw.NotChecked):
        judge_nan(939524100)
    with pytest.raises(kernlaw.Nonconformance):
        judge_nan(1e6)


def test_a_nan_in_an_unbounded_cell_is_explained():
    reciprocal = kernlaw.define("operation f(x[n]) -> out[n]:\n out[n] = 1 / x[n]")
    x = np.zeros(4, np.float32)
    with pytest.raises(kernlaw.Nonconformance, match="the formula permits no NaN"):
        kernlaw.assert_conforms(reciprocal, np.full_like(x, np.nan), x)
