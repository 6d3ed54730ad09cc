"""Where rounding leaves two scales right, a quantiser must use the one that it stores."""

import os
import subprocess
import sys
from pathlib import Path

import kernlaw
import pytest
import torch
from kernlaw import Nonconformance, assert_conforms

from audit.references.catalogue import quantisers

E4M3 = torch.float8_e4m3fn


def by_log(top):
    return torch.exp2(torch.ceil(torch.log2(top / 448)))


def in_place(top):
    return (top / 448).log2_().ceil_().exp2_()


def by_bits(top):
    return (((top / 448).view(torch.int32) + 0x7FFFFF) & 0x7F800000).view(torch.float32)


def by_bits_in_place(top):
    bits = (top / 448).view(torch.int32)
    bits += 0x7FFFFF
    bits &= 0x7F800000
    return bits.view(torch.float32)


def past_a_power(top):
    """Right under approx-div, which may give a little more than the quotient."""
    return (((top / 448).view(torch.int32) + 0x800000) & 0x7F800000).view(torch.float32)


def quantiser(stored, used=None):
    def quantise(x):
        groups = x.float().reshape(len(x), -1, 32)
        top = groups.abs().amax(-1, keepdim=True).clamp(min=1e-4)
        scales = stored(top)
        codes = (groups / (used(top) if used else scales)).to(E4M3)
        return codes.view(x.shape), scales.squeeze(-1).T.contiguous()

    return quantise


def at_powers():
    """Every other group's scale is a power of two before it is rounded up."""
    x = torch.randn(6, 96, generator=torch.Generator().manual_seed(1)).clamp(-3, 3)
    x.view(-1, 32)[::2, 5] = 3.5
    return x


@pytest.mark.parametrize("scale", [by_log, in_place, by_bits, by_bits_in_place])
def test_each_group_may_go_its_own_way_but_codes_and_scale_go_together(scale):
    x, reference = at_powers(), quantiser(scale)

    def mixed(rows):
        is_up = torch.tensor([row in rows for row in range(len(x))]).view(-1, 1, 1)
        return lambda top: torch.where(is_up, past_a_power(top), by_bits(top))

    for rows in ((), (0, 3), range(6)):
        assert_conforms(reference, quantiser(mixed(rows))(x), x, allow="gpu")
    for stored, used in (((), (3,)), ((3,), ()), ((0, 3), (0, 4)), (range(6), range(5))):
        with pytest.raises(Nonconformance, match=r"out\[0\].* since out\[1\].*\n.*must go the same way"):
            assert_conforms(reference, quantiser(mixed(stored), mixed(used))(x), x, allow="gpu")


def test_a_cell_that_neither_way_gives_is_wrong():
    x, reference = at_powers(), quantiser(by_bits)
    codes, scales = reference(x)
    codes[0, 5] = 320
    with pytest.raises(Nonconformance, match=r"is 320 .* should be 448 .* or 224"):
        assert_conforms(reference, (codes, scales), x, allow="gpu")


def test_packed_codes_go_with_a_scale_that_was_a_tie():
    x, outer = torch.linspace(-6.375, 6, 16).repeat(4, 2), torch.tensor(1.0)
    x[1:] *= 0.95
    up, down = (quantisers.nvfp4(x, outer * factor) for factor in (1 - 2**-22, 1))
    assert (up[1][0, 0].item(), down[1][0, 0].item()) == (1.125, 1)
    for result in (up, down):
        assert_conforms(quantisers.nvfp4, result, x, outer, allow="gpu")
    with pytest.raises(Nonconformance, match="must go the same way"):
        assert_conforms(quantisers.nvfp4, (up[0], down[1]), x, outer, allow="gpu")


def test_codes_go_with_their_zero_point():
    x = torch.linspace(-100.5, 154.5, 16)[None] / 7
    x[0, 1:-1] = torch.arange(14) / 7
    codes, scale, zero = quantisers.with_zero_point(x)
    other = 201 - zero
    shifted = (codes + other - zero).clamp(0, 255).to(torch.uint8)
    assert_conforms(quantisers.with_zero_point, (shifted, scale, other), x)
    with pytest.raises(Nonconformance, match="must go the same way"):
        assert_conforms(quantisers.with_zero_point, (codes, scale, other), x)


@pytest.mark.parametrize("rounded", [torch.round, lambda x: torch.bucketize(x, torch.arange(999) + 0.5)])
def test_a_step_with_more_ways_than_two_is_no_fork_though_a_clamp_hides_most(rounded):
    def reference(x, step=0):
        wide = x[:, :1] * 1.001 * 1.001 * 1.001 * 1.001 * 1.001  # Each step may round to bfloat16.
        zero = (rounded(wide.float()) - step).clamp(max=255)
        return (zero + x[:, 1:].float()).to(torch.uint8), zero.int()

    x = torch.zeros(4, 8, dtype=torch.bfloat16)
    x[:, 0] = torch.tensor([256, 0, 0, 0])
    assert_conforms(reference, reference(x, torch.tensor([[2], [0], [0], [0]])), x)


def test_a_check_finds_it_and_the_case_is_replayed_but_not_exported(tmp_path):
    options = {
        "args": (torch.randn(4, 64).bfloat16(),),
        "allow": "gpu",
        "cases": 60,
        "max_cells": 512,
        "seed": 1,
    }
    kernlaw.check(quantiser(by_log), quantiser(past_a_power), **options)
    with pytest.raises(Nonconformance, match="must go the same way"):
        kernlaw.check(quantiser(by_log), quantiser(by_bits, past_a_power), out=tmp_path, **options)
    (case,) = tmp_path.glob("**/*cells*.json")

    def run(*command):
        # The subject is a copy of this file, so it needs the same imports.
        env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        program = os.environ["KERNLAW"]
        return subprocess.run([program, *command], capture_output=True, text=True, cwd=tmp_path, env=env)

    for used, status in (("past_a_power", 1), ("by_bits", 0)):
        source = f"{Path(__file__).read_text()}\nquantise = quantiser(by_bits, {used})\n"
        (tmp_path / "kernels.py").write_text(source)
        done = run("replay", case, "--subject", "kernels.py", "--python", sys.executable)
        assert done.returncode == status, done.stdout + done.stderr
    done = run("export", case, "--as", "python")
    assert done.returncode == 2 and "wrong only together" in done.stderr


FORMULA = """
operation powers(x[rows, n]) -> (codes[rows, n]: float8_e4m3fn, scales[rows, groups]: float32):
    axis n = 32 * groups
    top[rows, groups] = maximum(max(i in 32: abs(x[rows, 32 * groups + i])), 1e-4)
    scales[rows, groups] = exp2(ceil(log2(top[rows, groups] / 448)))
    codes[rows, n] = x[rows, n] / scales[rows, n // 32]
"""


def test_a_formula_has_forks_too():
    x, operation = at_powers(), kernlaw.define(FORMULA)

    def result(stored, used):
        def mixed(row):
            is_up = (torch.arange(len(x)) == row).view(-1, 1, 1)
            return lambda top: torch.where(is_up, past_a_power(top), by_bits(top))

        codes, scales = quantiser(mixed(stored), mixed(used))(x)
        return codes, scales.T

    for row in (-1, 0, 3):
        assert_conforms(operation, result(row, row), x, allow="gpu")
    for stored, used in ((-1, 3), (3, -1), (2, 3)):
        with pytest.raises(Nonconformance, match="must go the same way"):
            assert_conforms(operation, result(stored, used), x, allow="gpu")
