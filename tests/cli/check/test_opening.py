"""The first cases of a law hold its most telling values."""

import json

import pytest

FAULTS = ["*-folded", "*-saturates*", "slice-ceiling-overflows", "*-one-pass-*", "*-no-maximum-*", "*s-nan-*"]


@pytest.mark.parametrize("seed", range(1, 6))
def test_faults_of_values_are_caught_within_50_cases(kernlaw, seed):
    only = [f"--only=fault:{name}" for name in FAULTS]
    kernlaw("audit", "--quick", "--cases", 50, "--seed", seed, *only, "--out", "out")
    faults = json.loads((kernlaw.folder / "out/audit.json").read_text())["faults"]
    assert len(faults) >= 20
    assert [fault["name"] for fault in faults if not fault["caught_by"]] == []
