"""assert_conforms and expected, with a reference in the place of an operation."""

import random

import kernlaw
import pytest
import torch
import torch.nn.functional as F
from kernlaw import Nonconformance, NotChecked, assert_conforms
from rms_norms import fused_rms_norm, rms_norm


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_one_wrong_cell_is_named(dtype):
    x, weight = torch.randn(8, 200, dtype=dtype), torch.randn(200, dtype=dtype)
    out = fused_rms_norm(x, weight)
    assert_conforms(rms_norm, out, x, weight, eps=1e-6)
    out[3, 5] *= 1 + 200 * torch.finfo(dtype).eps
    with pytest.raises(Nonconformance, match=r"out\[3, 5\] is(.|\n)*wrong cells: 1 of 1600") as caught:
        assert_conforms(rms_norm, out, x, weight)
    assert caught.value.arguments[0] is x


def test_a_module_is_left_as_it_was():
    norm, x = torch.nn.BatchNorm1d(8), torch.randn(16, 8)
    assert_conforms(norm, F.batch_norm(x, None, None, training=True), x)
    assert not norm.running_mean.any()
    assert norm.weight.grad is None


def test_nested_results_are_matched_by_their_keys():
    def reference(x):
        return {"sum": x.sum(1), "parts": (x.exp(), None, x > 0)}

    x = torch.randn(4, 8)
    assert_conforms(reference, {"parts": (x.exp(), None, x > 0), "sum": x.sum(1)}, x)
    with pytest.raises(Nonconformance, match=r"out\['parts'\]\[2\]"):
        assert_conforms(reference, {"parts": (x.exp(), None, x > 0.5), "sum": x.sum(1)}, x)
    with pytest.raises(Nonconformance, match="should have"):
        assert_conforms(reference, {"sum": x.sum(1)}, x)
    with pytest.raises(Nonconformance, match="is bfloat16, and should be float32"):
        assert_conforms(torch.exp, x.exp().bfloat16(), x)


def test_an_argument_that_is_changed_is_a_result():
    def add_norm(x, residual):
        residual += x
        return F.normalize(residual)

    x, residual = torch.randn(4, 8), torch.randn(4, 8)
    before = residual.clone()
    assert_conforms(add_norm, (F.normalize(x + residual), x + residual), x, residual)
    assert torch.equal(residual, before)
    with pytest.raises(Nonconformance, match="the new argument 1"):
        assert_conforms(add_norm, (F.normalize(x + residual), before), x, residual)
    with pytest.raises(NotChecked, match="shares memory"):
        assert_conforms(add_norm, (add_norm(x, residual), residual), x, residual)


def test_a_reference_may_take_its_own_gradients():
    def gradient(x):
        return torch.autograd.grad(x.tanh().sum(), x)[0]

    x = torch.randn(4, 8, requires_grad=True)
    assert_conforms(gradient, 1 - x.tanh() ** 2, x)
    with pytest.raises(Nonconformance):
        assert_conforms(gradient, 1 - x.tanh(), x)
    assert x.grad is None


@pytest.mark.parametrize(
    ("reference", "kernel", "why"),
    [
        (torch.lgamma, lambda x: x.double().lgamma().float(), "lgamma"),
        (
            lambda x: x / (x.norm().item() + 1),
            lambda x: x * (1 / (x.square().sum().sqrt() + 1)),
            "Python number",
        ),
    ],
)
def test_without_a_rule_the_verdict_rests_on_accuracy(reference, kernel, why):
    x = torch.rand(16, 64) + 0.1
    assert_conforms(reference, kernel(x), x)
    with pytest.raises(NotChecked, match=rf"inaccurate(.|\n)*{why}"):
        assert_conforms(reference, kernel(x) * 1.001, x)
    with pytest.raises(Nonconformance, match="nan"):
        assert_conforms(reference, kernel(x).index_fill(1, torch.tensor(3), torch.nan), x)


def test_a_value_that_is_only_asserted_on_keeps_the_bound():
    def reference(x):
        assert x.exp().sum().item() > 0
        return x.exp()

    x = torch.randn(4, 8)
    with pytest.raises(Nonconformance):
        assert_conforms(reference, x.exp() * 1.00001, x)


def test_expected_is_the_true_value_rounded_once():
    # By way of float32 this is a tie, which would round down.
    a, b, c = (torch.tensor([value], dtype=torch.bfloat16) for value in (1, 2**-8, 2**-40))
    assert kernlaw.expected(lambda a, b, c: {"sum": a + b + c}, a, b, c)["sum"].item() == 1 + 2**-7


def test_bad_input():
    x = torch.randn(4, 8)
    with pytest.raises(TypeError, match="argument 0 is float64"):
        assert_conforms(torch.exp, x.double().exp(), x.double())
    with pytest.raises(TypeError, match=r"assert_conforms\(reference, result.*got a Tensor$"):
        assert_conforms(x.exp(), x.exp())
    with pytest.raises(TypeError, match="no tolerance"):
        assert_conforms(torch.exp, x.exp(), x, rtol=1e-3)
    with pytest.raises(TypeError, match="backward=True"):
        assert_conforms(torch.exp, x.exp(), x, backward=True)
    with pytest.raises(TypeError, match="use trace"):
        assert_conforms(torch.exp, x.exp().numpy(), x.numpy())
    with pytest.raises(NotChecked, match=r"raises on these arguments, at test_given.py:\d+: RuntimeError"):
        assert_conforms(lambda x: x @ x, x, x)
    with pytest.raises(NotChecked, match=r"random.*test_given.py:\d+"):
        assert_conforms(lambda x: F.dropout(x), x + 0, x)
    with pytest.raises(NotChecked, match="random"):
        assert_conforms(lambda x: x * random.random(), x / 2, x)
