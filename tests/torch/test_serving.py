"""References with narrow types, index structures and selections."""

import os
import subprocess
import sys

import kernlaw
import pytest
import torch
from kernlaw import Nonconformance, NotChecked, assert_conforms, indices, lengths, offsets, tensor

from audit.references.catalogue import quantisers, selections

QUICK = {"cases": 40, "max_cells": 2048, "seed": 1}


def test_a_code_has_one_right_value_but_at_a_tie():
    x = torch.zeros(1, 128)
    x[0, :4] = torch.tensor([3, 3 * 17 / 448, 3 * 17.1 / 448, 1])
    codes, scales = quantisers.by_group(x)
    for place, value, is_right in ((1, 16, True), (1, 18, True), (1, 20, False), (2, 16, False)):
        other = codes.float()
        other[0, place] = value
        result = other.to(codes.dtype), scales
        if is_right:
            assert_conforms(quantisers.by_group, result, x)
        else:
            with pytest.raises(Nonconformance, match=rf"is {value} \(0x5[8a]\)"):
                assert_conforms(quantisers.by_group, result, x)


def test_a_wide_integer_sum_is_exact():
    def product(a, b):
        return a.int() @ b.int()

    a = torch.full((4, 4096), 127, dtype=torch.int8)
    right = product(a, a.T)
    assert_conforms(product, right, a, a.T)
    with pytest.raises(Nonconformance):
        assert_conforms(product, right + 1, a, a.T)


@pytest.mark.parametrize(
    ("chosen", "is_right"),
    [
        ([1, 3, 0], True),
        ([3, 1, 4], True),
        ([1, 1, 0], False),
        ([1, 0, 3], False),
        ([1, 3, 2], False),
        ([1, 3, 5], False),
    ],
)
def test_top_k_may_break_a_tie_in_any_way(chosen, is_right):
    x = torch.tensor([[2.0, 5, 1, 5, 2]])
    result = torch.tensor([[5.0, 5, 2]]), torch.tensor([chosen])
    if is_right:
        return assert_conforms(lambda x: tuple(x.topk(3)), result, x)
    with pytest.raises(Nonconformance):
        assert_conforms(lambda x: tuple(x.topk(3)), result, x)


def test_an_unsorted_top_k_takes_any_order_and_a_stable_sort_one():
    x = torch.tensor([[2.0, 5, 1, 4, 2]])
    for order in ([1, 3], [3, 1]):
        result = x[:, order], torch.tensor([order])
        assert_conforms(lambda x: tuple(x.topk(2, sorted=False)), result, x)
    assert_conforms(lambda x: x.argsort(), torch.tensor([[2, 4, 0, 3, 1]]), x)
    with pytest.raises(Nonconformance):
        assert_conforms(lambda x: x.argsort(stable=True), torch.tensor([[2, 4, 0, 3, 1]]), x)


def test_a_row_with_an_open_choice_is_not_judged_though_other_choices_agree():
    """Experts 2, 4 and 5 tie in the first row, and most pairs of experts give it the same result."""
    logits = torch.arange(8.0).repeat(4, 1)
    logits[0] = torch.tensor([0, 0, 1, 0, 1, 1, 0, 0])
    arguments = torch.ones(4, 1), logits, torch.tensor([0.0, 0, 0, 0, 1, 1, 0, 1]).view(8, 1, 1)
    result = selections.experts_kernel(*arguments)
    assert result[0] != selections.experts(*arguments)[0]
    assert_conforms(selections.experts, result, *arguments)
    result[1] *= 1.01
    with pytest.raises(Nonconformance, match=r"out\[1, 0\]"):
        assert_conforms(selections.experts, result, *arguments)


def test_a_failure_of_a_selection_is_replayed_and_exported(tmp_path):
    source = "def top(x):\n    return x.{}\n"
    (tmp_path / "wrong.py").write_text(source.format("argmax(-1)[:, None].repeat(1, 2)"))
    (tmp_path / "right.py").write_text(source.format("shape[1] - 1 - x.flip(1).topk(2).indices"))

    def top(x):
        return x.topk(2).indices

    with pytest.raises(Nonconformance):
        kernlaw.check(top, lambda x: top(x)[:, [0, 0]], args=(torch.randn(4, 8),), out=tmp_path, **QUICK)
    case = next(tmp_path.rglob("top_cells.json"))

    def status_of(*command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True).returncode

    program = os.environ["KERNLAW"]
    assert status_of(program, "export", case, "--as", "python", "--out", "again.py") == 0
    for module, status in (("wrong.py", 1), ("right.py", 0)):
        assert status_of(program, "replay", case, "--subject", module, "--python", sys.executable) == status
        assert status_of(sys.executable, "again.py", module) == status


def test_descriptions_are_drawn_in_their_types():
    def reference(x, starts, lens, slots):
        assert starts.dtype == lens.dtype == torch.int32 and slots.dtype == torch.int64
        return x[slots] + starts.diff() + lens

    def kernel(x, starts, lens, slots):
        assert starts[0] == 0 and starts[-1] == len(x) and (starts.diff() >= 0).all()
        assert lens.min() >= 2 and lens.max() <= 2 * len(x) and len(slots.unique()) == len(slots)
        return reference(x, starts, lens, slots)

    structures = lengths("batch", "2*total", at_least=2), indices("batch", "total", distinct=True)
    kernlaw.check(reference, kernel, args=(tensor("total"), offsets("batch", "total"), *structures), **QUICK)


@pytest.mark.parametrize(
    "described", [indices("8", into=4, distinct=True), lengths("8", at_most=4, at_least=5)]
)
def test_a_description_that_nothing_satisfies_is_refused_by_name(described):
    with pytest.raises((NotChecked, TypeError), match="slots"):
        kernlaw.check(lambda x, slots: x * slots, torch.mul, args=(tensor("8"), described))


@pytest.mark.parametrize(
    ("example", "hint"), [([0, 3, 4, 8], "with offsets("), ([[5, 1], [0, 7]], "with indices(")]
)
def test_an_example_that_looks_like_a_structure_gets_a_hint(example, hint):
    def reference(x, at):
        return x * at.sum()

    report = kernlaw.check(reference, reference, args=(torch.randn(8), torch.tensor(example)), **QUICK)
    assert hint in str(report)


def by_logarithm(scale):
    return torch.exp2(torch.ceil(torch.log2(scale)))


def by_bits(scale):
    return ((scale.view(torch.int32) + 0x7FFFFF) & 0x7F800000).view(torch.float32)


@pytest.mark.parametrize("rounded_up", [by_logarithm, by_bits])
def test_a_scale_that_is_a_power_of_two_already_must_stay(rounded_up):
    def scales(x):
        return rounded_up(x.abs().amax(-1).clamp(min=1e-4) / 448)

    x = torch.tensor([[7.0, 1], [3, 1], [5, 1]])
    assert_conforms(scales, by_bits(x[:, 0] * (1 / 448)), x)
    with pytest.raises(Nonconformance):
        assert_conforms(scales, torch.exp2(torch.floor(torch.log2(x[:, 0] / 448)) + 1), x)


@pytest.mark.parametrize("moved", [lambda y: y, lambda y: torch.cat([y.T, y.T]), lambda y: (y, y.exp())[0]])
def test_a_16_bit_result_may_not_be_truncated(moved):
    def reference(x):
        return moved(x.float().mean(0).to(x.dtype))

    x = torch.randn(6, 4, 8, generator=torch.Generator().manual_seed(0)).bfloat16()
    mean = x.double().mean(0).float()
    assert_conforms(reference, moved(mean.bfloat16()), x)
    with pytest.raises(Nonconformance):
        assert_conforms(
            reference, moved((mean.view(torch.int32) & -(2**16)).view(torch.float32).bfloat16()), x
        )


def test_a_mask_in_a_result_does_not_narrow_the_inputs():
    def min_p(x):
        return x.masked_fill(x.softmax(-1) < 0.1 * x.softmax(-1).amax(-1, keepdim=True), -torch.inf)

    def from_zero(x):
        return x.masked_fill((x - x.amax(-1, keepdim=True).clamp(min=0)).exp() < 0.1, -torch.inf)

    with pytest.raises(Nonconformance):
        kernlaw.check(min_p, from_zero, args=(tensor("rows n"),), **QUICK)


def test_indices_may_point_into_a_size():
    def counts(ids, experts):
        assert ids.max() < experts
        return torch.bincount(ids.flatten(), minlength=experts)

    kernlaw.check(
        counts, counts, args=(indices("tokens 2", into="experts"), kernlaw.size("experts")), **QUICK
    )


def test_a_long_product_is_held_to_the_usual_error_of_all_its_terms():
    random = torch.Generator().manual_seed(0)
    a, b = torch.randn(96, 4096, generator=random), torch.randn(4096, 64, generator=random)
    exact, usual = a.double() @ b.double(), 4 * 64 * 2.0**-24 * (a.abs() @ b.abs())
    assert_conforms("matmul", (exact + 0.9 * usual).float(), a, b)
    with pytest.raises(NotChecked, match="beyond the usual error: at most 6144 of"):
        assert_conforms("matmul", (exact + 1.1 * usual).float(), a, b)
