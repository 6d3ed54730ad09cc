"""A failure that a freedom explains names the line of the reference at which that freedom acts."""

import kernlaw
import pytest
import torch


def reference(x):
    doubled = x * 2
    return torch.exp(doubled)


def kernel(x):
    return torch.exp2(x * 2 * 1.4426950408889634)


ADVICE = f"approx-math would act at test_reference_lines.py:{reference.__code__.co_firstlineno + 2}"
X = torch.linspace(-30, 30, 256).reshape(16, 16)


def test_on_given_data():
    with pytest.raises(kernlaw.Nonconformance, match=ADVICE):
        kernlaw.assert_conforms(reference, kernel(X), X)


def test_in_a_check():
    with pytest.raises(kernlaw.Nonconformance, match=ADVICE):
        kernlaw.check(reference, kernel, args=(X,), cases=20)
