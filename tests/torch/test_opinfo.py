"""PyTorch's own OpInfo samples, forward and backward, are the test of the rules.

A seeded share of the operations runs by default. KERNLAW_ALL_OPINFOS=1 runs every sample of them all.
"""

import collections
import os
import random
import warnings

import pytest
import torch
from kernlaw._reference.graph import NoRule
from kernlaw._reference.tape import Unrecordable
from lowered import NothingToJudge, lowered
from opinfo_lists import CANCELLING, WITH_RULES
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_unflatten

RUNS_ALL = bool(os.environ.get("KERNLAW_ALL_OPINFOS"))
OPS = {op.full_name: op for op in op_db}
#: An older PyTorch lacks a few.
NAMES = [name for name in WITH_RULES if name in OPS]


def as_function(op, sample):
    """The sample's floating-point tensors, and the operation as a function of them."""
    leaves, tree = tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [
        at for at, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor) and leaf.is_floating_point()
    ]

    def function(*tensors):
        given = dict(zip(places, tensors, strict=True))
        first, args, kwargs = tree_unflatten([given.get(at, leaf) for at, leaf in enumerate(leaves)], tree)
        return op(first, *args, **kwargs)

    return function, [leaves[at].detach().clone().requires_grad_(leaves[at].requires_grad) for at in places]


def spoiled(result, truth):
    """Off by a quarter of its size, or of 1 where its terms cancel to 0 throughout."""
    cells = result.nan_to_num(0, 0, 0).double()
    least = 1e-3 if (truth.abs() > 1e-9).any() else 1 / 4
    return (cells + (cells.abs() + cells.square().mean().sqrt()) / 4 + least).to(result.dtype)


def outcome_of(op, sample, dtype):
    """What became of the sample, and any details."""
    function, arguments = as_function(op, sample)
    if not all(one.dtype == dtype for one in arguments):
        return "skipped", ""
    try:
        case = lowered(function, *arguments, working=dtype)
    except (Unrecordable, NothingToJudge):
        return "skipped", ""
    except NoRule as error:
        return "no rule", str(error)
    true = case.verdict(case.true())
    if true not in ("right", "blunt"):
        return "the true value is outside", true
    own = case.verdict(case.own)
    if own not in ("right", "blunt"):
        return "PyTorch's answer is outside", own
    if true == "right":
        for at, (result, truth) in enumerate(zip(case.own, case.true(), strict=True)):
            if case.verdict([*case.own[:at], spoiled(result, truth), *case.own[at + 1 :]]) == "right":
                return "a spoiled answer passes", f"result {at}"
    return "sharp" if true == "right" else "blunt", ""


def outcomes_of(name, dtype, most=None):
    op, found = OPS[name], collections.defaultdict(list)
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        has_gradient = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
        samples = list(op.sample_inputs("cpu", dtype, requires_grad=has_gradient))
        for sample in random.Random(name).sample(samples, min(most or len(samples), len(samples))):
            outcome, details = outcome_of(op, sample, dtype)
            found[outcome].append(f"{details}\n{sample.summary()}")
    return found


def share(count):
    return NAMES if RUNS_ALL else random.Random(count).sample(NAMES, count)


def require_only(found, permitted):
    others = {outcome: cases[0] for outcome, cases in found.items() if outcome not in permitted}
    assert not others, "\n".join(f"{outcome}: {case}" for outcome, case in others.items())


def test_enough_operations_have_rules():
    assert len(NAMES) >= 300


@pytest.mark.parametrize("name", share(120))
def test_float32(name):
    found = outcomes_of(name, torch.float32, None if RUNS_ALL else 6)
    require_only(found, {"sharp", "blunt", "skipped"})
    if RUNS_ALL or len(found["sharp"]) + len(found["blunt"]) >= 6:
        assert found["sharp"]
        assert name in CANCELLING or len(found["sharp"]) >= len(found["blunt"])


@pytest.mark.parametrize("name", share(40))
def test_bfloat16(name):
    """PyTorch rounds more often in 16 bits than its steps show, so its own answer may lie outside."""
    if torch.bfloat16 not in OPS[name].supported_dtypes("cpu"):
        pytest.skip("PyTorch has no such kernel")
    found = outcomes_of(name, torch.bfloat16, None if RUNS_ALL else 4)
    require_only(found, {"sharp", "blunt", "skipped", "PyTorch's answer is outside"})
