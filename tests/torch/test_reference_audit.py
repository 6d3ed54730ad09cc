"""A quick share of audit/references, which scripts/soak runs in full."""

import dataclasses
import functools

import pytest
import torch
from kernlaw._reference.model import noisy_values
from kernlaw._reference.tape import record

from audit.references.baseline import Baseline
from audit.references.catalogue.attention import attention
from audit.references.entry import normal
from audit.references.trials import Trial, outcome_of, trials_named

SHARE = trials_named(
    [
        "right:flash-attention-bfloat16",
        "right:chunked-scan-float32",
        "right:regrouped-products-bfloat16",
        "right:folded-norm-bfloat16",
        "right:four-layers-bfloat16",
        "right:quantise-mx-bfloat16",
        "right:block-scaled-on-h100-bfloat16",
        "right:paged-attention-bfloat16",
        "right:router-float32",
        "fault:quantise-nvfp4-halves-swapped-bfloat16",
        "fault:paged-attention-empty-sequence-bfloat16",
        "fault:rms-norm-grad-strides-bfloat16",
        "fault:cross-entropy-mean-counts-ignored-float32",
        "fault:four-layers-gain-in-layer-1-bfloat16",
    ]
)


@pytest.mark.parametrize("trial", SHARE, ids=lambda trial: trial.name)
def test_kernlaw_gives_the_right_verdict(trial):
    outcome = outcome_of(trial, seed=1, cases=40)
    assert outcome.is_right, outcome.text


def test_assert_close_catches_a_gross_fault_and_misses_one_of_layout():
    (trial,) = trials_named(["right:rms-norm-bfloat16"])
    baseline = Baseline(trial.entry, trial.dtype)
    assert baseline.catches("lost-term")
    assert not baseline.catches("grad-strides")


def test_a_wrong_kernel_that_is_listed_as_correct_is_an_alarm():
    (trial,) = trials_named(["right:swiglu-float32"])
    wrong = dataclasses.replace(trial.entry, kernel=functools.partial(trial.entry.kernel, fault="lost-term"))
    assert outcome_of(Trial(wrong, trial.dtype, ""), seed=1, cases=8).verdict == "ALARM"


def test_a_glob_that_matches_nothing_is_an_error():
    with pytest.raises(ValueError, match="matches 'fault:rop-"):
        trials_named(["right:*", "fault:rop-*"])


@pytest.mark.parametrize(("name", "shape"), [("recurrence", (32, 64)), ("chunked-scan", (2, 1))])
def test_a_scan_may_regroup_a_loop_that_has_no_outer_product(name, shape):
    (trial,) = trials_named([f"right:{name}-float32"])
    shapes = [shape] * len(trial.entry.examples())
    fixed = dataclasses.replace(trial.entry, examples=lambda: normal(*shapes), options={"vary": False})
    outcome = outcome_of(Trial(fixed, trial.dtype, ""), seed=1, cases=200 if shape[1] == 1 else 8)
    assert outcome.is_right, outcome.text


def test_the_model_kernel_lets_the_two_long_sums_of_flash_attention_drift_apart():
    v = torch.randn(1, 1, 2**19, generator=torch.Generator().manual_seed(0))
    q, k = torch.ones(1, 1, 1, requires_grad=True), torch.ones(1, 1, 1)
    tape, _ = record(lambda: torch.autograd.grad(attention(q, k, v), q, v), [q, k, v])
    (of_q,) = noisy_values(tape, 0, torch.float32, ())
    # The true value is 0. Each sum is about 2^19, and drifts by 2^-9 of that.
    assert 2**9 < of_q.abs().item() < 2**11
