"""The types, values, gradients and refusals of a reference's definition."""

import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from definitions import both_sides, defined, heading, notes, randn
from kernlaw import NotChecked, check, one_of, tensor
from torch import nn

OWN_GENERATOR = random.Random(1)


def scaled(x, w):
    return x * w


def test_names_are_the_users():
    def step(x, state):
        return {"loss": (x[0] * state["h"]).sum()}, None

    labels = defined(step, args=([randn(4)], {"h": randn(4)}), backward=True).document["labels"]
    assert {"x[0]", "state['h']", "out[0]['loss']", "grad of state['h']", "x[0].0"} <= set(labels.values())


def test_the_runs_type_is_the_coarsest_and_dtype_converts_copies():
    x, w = randn(4).half(), randn(4).bfloat16()
    assert heading(scaled, args=(x, w)) == ["(x[x_0]: float16, w[x_0]) -> out[x_0]: float32:"]
    norm = nn.LayerNorm(4)
    definition = defined(norm, args=(randn(2, 4),), dtype="bf16")
    assert [one.dtype for one in definition.examples] == [torch.bfloat16] * 3
    assert definition.options["dtype"] == torch.bfloat16 and norm.weight.dtype == torch.float32
    assert "w[x_0]: float32" in heading(scaled, args=(x, w), dtype_of={"w": "float32"})[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"args": (randn(2).double(), randn(2))}, "x is float64"),
        ({"args": randn(2)}, "takes a tuple"),
        ({}, "needs examples"),
        ({"args": (randn(2), randn(2)), "dtypes": ["float16"]}, "not among dtypes"),
        ({"args": (randn(2), randn(2)), "may_overwrite": ["ww"]}, "no tensor 'ww'"),
        ({"args": (randn(2), randn(2, device="cpu").to("meta"))}, "one device"),
    ],
)
def test_wrong_keywords(options, words):
    with pytest.raises(TypeError, match=words):
        defined(scaled, **options)


def test_an_operation_takes_no_examples():
    with pytest.raises(TypeError, match="backward= goes with a PyTorch reference"):
        check("softmax", torch.softmax, backward=True)


def test_which_gradients_are_taken():
    def gradients(reference, **options):
        return defined(reference, **options).document["convention"]["gradients"]

    marked = randn(4, requires_grad=True)
    assert gradients(scaled, args=(randn(4), randn(4))) == []
    assert gradients(scaled, args=(randn(4), randn(4)), backward=True) == ["x", "w"]
    assert gradients(scaled, args=(randn(4), marked)) == ["w"]
    assert gradients(scaled, args=(randn(4), marked), backward=False) == []
    assert gradients(nn.LayerNorm(4), args=(marked,)) == ["input", "weight", "bias"]
    assert gradients(scaled, args=(marked, randn(4)), prepare=lambda a, b: (b, a * 2)) == ["w"]
    assert gradients(F.batch_norm, args=(randn(3, 4), randn(4), torch.ones(4)), backward=True) == ["input"]
    with pytest.raises(NotChecked, match="no result of the reference has a gradient"):
        defined(lambda x: x.detach(), args=(randn(4),), backward=True)


def test_an_optimizers_step_has_no_gradient():
    @torch.no_grad()
    def step(p, g):
        return p.sub_(g)

    assert heading(step, args=(nn.Parameter(randn(4)), randn(4))) == ["(updated p[p_0], g[p_0]) -> out[p_0]:"]


def test_a_reference_that_refuses_drawn_values_is_told_of_prepare():
    def sorted_only(x):
        assert (x.diff() > 0).all()
        return x + 1

    assert "prepare= can make them valid" in notes(sorted_only, args=(torch.arange(9.0),), vary=False)


def test_the_upstream_gradient_is_tiled_where_a_choice_changes_the_shape():
    def total(x, axis):
        return x.sum(axis)

    definition = defined(total, args=(tensor("a b"), one_of(0, 1)), backward=True)
    own, given = both_sides(definition, [torch.ones(3, 2), 1, torch.tensor([1.0, 2.0])])
    assert own[1].tolist() == given[1].tolist() == [[1, 1], [2, 2], [1, 1]]


def test_what_the_reference_writes_is_updated():
    (line, _) = heading(nn.BatchNorm1d(4), args=(randn(6, 4),))
    assert "updated running_mean[4], updated running_var[4] in [9.5367431640625e-07, 4096]" in line
    assert line.endswith("new_num_batches_tracked[]: int64:")

    def decay(state, x):
        state.data.mul_(0.5)

    assert heading(decay, args=(torch.zeros(4), randn(4)))[0].startswith("(updated state[state_0], x")


def test_ranges_and_scales():
    def draws(example):
        definition = defined(torch.relu, args=(example,))
        return definition.document["heading"], definition.document["draws"]["input"]

    text, draw = draws(torch.full((64,), 100.0))
    assert "in [-25600, 25600]" in text and draw["scale"] == 1 and "quantiles" not in draw
    assert "in [-65504, 65504]" in draws(torch.tensor([1000.0, 1]).half())[0]
    _, draw = draws(torch.linspace(0, 1e-8, 65))
    assert draw["least"] < 1e-11 and draw["quantiles"][16] == pytest.approx(5e-9)
    assert "or -inf" in draws(torch.tensor([0, -torch.inf]))[0]
    assert "in [-4096, 4096] or -1000000000" in draws(torch.tensor([0, -1e9]))[0]


def test_the_domain_is_learnt():
    def reference(x, p, free):
        return x.log() + F.binary_cross_entropy(p, p) + free

    options = {"args": (randn(8).abs(), torch.linspace(0.2, 0.8, 8), randn(8).abs())}
    assert heading(reference, **options)[0].startswith(
        "(x[x_0] in [9.5367431640625e-07, 4096], p[p_0] in [0, 1], free[x_0])"
    )
    assert "p is drawn from [0, 1]" in notes(reference, **options)
    # Float16 overflows, but the true value is finite.
    assert notes(scaled, args=(randn(8).half(), randn(8).half())) == ""


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (lambda x: x @ x, r"raises on the examples, at test_reference_definition.py:\d+: RuntimeError"),
        (nn.Dropout(), r"is random.*dropout.py:\d+"),
        (lambda x: x * random.random(), r"draws random numbers, at test_reference_definition.py:\d+"),
        (lambda x: x * np.random.rand(), "draws random numbers"),
        (lambda x: x * OWN_GENERATOR.random(), "two runs on the same arguments differ"),
        (lambda x: torch.from_numpy(x.numpy()), "outside PyTorch"),
        (lambda x: x * (x.data_ptr() > 0), "the two are swapped"),
        (lambda x: x.sum().item(), "results must be tensors"),
        (lambda x: None, "returns no tensor"),
    ],
)
def test_refused_references(reference, words):
    with pytest.raises(NotChecked, match=words):
        defined(reference, args=(randn(2, 3),))


def test_cells_that_are_never_written_are_not_taken_for_random():
    def half_written(x):
        out = torch.empty(2, len(x))
        out[0] = x
        return out

    assert heading(half_written, args=(randn(64),)) == ["(x[x_0]) -> out[2, x_0]:"]


def test_a_kernel_that_cannot_take_the_call():
    with pytest.raises(NotChecked, match=r"the kernel takes \(x\)"):
        defined(scaled, lambda x: x, args=(randn(2), randn(2)))


def test_nothing_of_the_users_changes():
    norm, x = nn.BatchNorm1d(4), randn(6, 4, requires_grad=True)
    before = {name: value.clone() for name, value in norm.state_dict().items()}
    weight, states = norm.weight, (random.getstate(), torch.get_rng_state())

    def seeding(x):
        torch.manual_seed(3)
        random.seed(3)
        return norm(x)

    both_sides(defined(norm, args=(x,)))
    assert "It is held constant" in notes(seeding, args=(x,))
    assert norm.weight is weight and weight.grad is None and x.grad is None and norm.training
    assert all(torch.equal(value, before[name]) for name, value in norm.state_dict().items())
    assert random.getstate() == states[0] and torch.equal(torch.get_rng_state(), states[1])


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_gradients_are_found_whatever_the_mode(mode):
    with mode():
        assert "grad_of_w" in heading(scaled, args=(randn(4), randn(4)), backward=True)[0]
