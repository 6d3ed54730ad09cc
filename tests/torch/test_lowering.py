"""What OpInfo's samples do not reach: kinks, freedoms, loops, writes in place, and ops with no rule."""

import pytest
import torch
from kernlaw._reference.graph import Lowering, NoRule
from kernlaw._reference.tape import record
from lowered import Lowered, lowered
from torch.nn import functional as F


def drawn(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype).requires_grad_()


def passes(case, *answer):
    return case.verdict(answer) in ("right", "blunt")


def gradient_of(function, cells):
    x = torch.tensor(cells, requires_grad=True)
    return Lowered([x], lambda: torch.autograd.grad(function(x).sum(), x))


@pytest.mark.parametrize(
    ("function", "below", "above"),
    [
        (torch.relu, 0, 1),
        (lambda x: (x * 1).relu_(), 0, 1),
        (torch.abs, -1, 1),
        (lambda x: F.leaky_relu(x, 0.5), 0.5, 1),
        (lambda x: x.clamp(0, 5), 0, 1),
        (F.relu6, 0, 1),
        (lambda x: torch.maximum(x, torch.zeros(3)), 0, 1),
        (lambda x: torch.where(x > 0, x, 2 * x), 2, 1),
        (lambda x: x * ((x > 0) & (x < 5)).float(), 0, 1),
    ],
)
def test_either_side_of_a_kink_is_right_and_only_there(function, below, above):
    case = gradient_of(function, [-1.0, 0.0, 1.0])
    for slopes, is_right in (
        ((below, below, above), True),
        ((below, above, above), True),
        ((above, above, above), False),
        ((below, below, below), False),
        ((below, 4, above), False),
    ):
        assert passes(case, torch.tensor(slopes, dtype=torch.float32)) == is_right, slopes


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.amax(1),
        lambda x: x.max(1).values,
        lambda x: (-x).min(1).values.neg(),
        lambda x: F.max_pool2d(x[None], (1, 3)),
        lambda x: F.adaptive_max_pool2d(x[None], (2, 1)),
    ],
)
def test_any_tied_cell_may_take_the_gradient(function):
    case = gradient_of(function, [[2.0, 2.0, 1.0], [1.0, 3.0, 2.0]])
    for tied in ([1.0, 0, 0], [0, 1.0, 0], [0.5, 0.5, 0]):
        assert passes(case, torch.tensor([tied, [0, 1, 0]]))
    for wrong in ([[0, 0, 1.0], [0, 1, 0]], [[1.0, 0, 0], [0, 0.5, 0]], [[1.0, 0, 0], [0, 1, 0.5]]):
        assert not passes(case, torch.tensor(wrong))


def test_a_mask_with_no_gradient_has_no_kink():
    x, mask = drawn(2), torch.tensor([0.0, 1.0])
    case = Lowered([x, mask], lambda: torch.autograd.grad((x * (mask > 0)).sum(), x))
    assert passes(case, mask)
    assert not passes(case, torch.ones(2))


def test_only_sums_that_feed_a_product_are_regrouped():
    x, a, b = (drawn(*shape, dtype=torch.bfloat16).detach() for shape in ((4, 8), (8, 2), (2, 7)))
    case = lowered(lambda x, a, b: x @ a @ b, x, a, b)
    assert "roundoff" in case.formula.text
    assert passes(case, x @ (a @ b))
    assert "roundoff" not in lowered(torch.mm, x, a).formula.text
    assert "roundoff" not in lowered(lambda x: x.softmax(1).sum(0), x).formula.text


def test_a_product_of_a_folded_view_is_read_at_bare_indices():
    case = lowered(lambda x, w, b: F.linear(x, w, b).softmax(-1), drawn(2, 3, 4), drawn(5, 4), drawn(5))
    assert "//" not in case.formula.text
    assert " * 3 + " not in case.formula.text


def recurrence(x):
    state, out = torch.zeros_like(x[:, 0]), torch.empty_like(x)
    for t in range(x.shape[1]):
        state = state / 2 + x[:, t] * x[:, t].sigmoid()
        out[:, t] = state
    return out


def test_a_loop_and_its_gradient_are_linear():
    def sizes(steps):
        case = lowered(recurrence, drawn(2, steps, 4))
        assert case.verdict(case.own) == "right"
        return len(case.formula.text), sum(cells.numel() for cells in case.formula.constants)

    assert all(long < 4.5 * short for short, long in zip(sizes(32), sizes(128), strict=True))


def test_writes_through_views_are_followed():
    def function(x):
        y = x.t().clone()
        y[1:].mul_(3).add_(y[0])
        y[:, torch.tensor([0, 2])] = x[:2].t().exp()
        torch.add(y[0], y[1], out=y[2])
        return y.index_add_(0, torch.tensor([1, 1]), x.t()[:2])

    case = lowered(function, drawn(3, 4).detach())
    assert case.verdict(case.own) == "right"
    assert not passes(case, case.own[0].flip(1))


def recorded(function, x):
    lowering = Lowering([x], torch.float32)
    return lowering, record(lambda: function(x), [x], lowering)[1]


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (torch.atan, "atan has no rule"),
        (lambda x: x.median(0).values, "median has no rule"),
        (lambda x: x + torch.empty_like(x), "never written"),
    ],
)
def test_an_op_with_no_rule_spoils_only_what_depends_on_it(function, words):
    lowering, results = recorded(lambda x: [function(x), x * 2], drawn(5).detach())
    assert lowering.formula(results[1:]).text
    with pytest.raises(NoRule, match=rf"{words}.*test_lowering\.py:\d+"):
        lowering.formula(results)


def test_what_is_exact():
    def function(x):
        return [x > 0, x.abs().amax(0).long(), x.view(torch.int32) >> 4, x * 3 > 1]

    lowering, results = recorded(function, drawn(5).detach())
    assert [lowering.is_exact(result) for result in results] == [True, True, True, False]


def test_reading_a_rounded_value_is_noted():
    assert recorded(lambda x: [x * x.max().item()], drawn(5).detach())[0].inexact_read is None
    assert "test_lowering.py" in recorded(lambda x: [x * x.sum().item()], drawn(5).detach())[0].inexact_read
