"""Runs kernlaw on each correct kernel and each fault."""

from __future__ import annotations

import fnmatch
import functools
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import kernlaw
import torch

from .baseline import Baseline
from .catalogue import ENTRIES
from .entry import Entry


@dataclass(frozen=True)
class Trial:
    entry: Entry
    dtype: str
    #: Empty for the correct kernel.
    fault: str

    @property
    def name(self) -> str:
        parts = filter(None, (self.entry.name, self.fault, self.dtype))
        return ("fault:" if self.fault else "right:") + "-".join(parts)

    def is_caught_by_assert_close(self) -> bool:
        return Baseline(self.entry, self.dtype).catches(self.fault)


@dataclass(frozen=True)
class Outcome:
    #: "caught" or "MISSED" for a fault, "passed" or "ALARM" for a correct kernel, or "NO VERDICT".
    verdict: str
    #: The laws that failed, and the cases that all ran.
    laws: list[str]
    cases: int
    seconds: float
    text: str

    @property
    def is_right(self) -> bool:
        return self.verdict in ("caught", "passed")


def trials_named(globs: Sequence[str]) -> list[Trial]:
    """Raises ValueError if a glob matches nothing."""
    trials = [
        Trial(entry, dtype, fault)
        for entry in ENTRIES
        for dtype in entry.types
        for fault in ("", *entry.faults, *entry.faults_in.get(dtype, ()))
    ]
    for glob in globs:
        if not any(fnmatch.fnmatchcase(trial.name, glob) for trial in trials):
            raise ValueError(f"nothing in the catalogue matches '{glob}'")
    return [trial for trial in trials if any(fnmatch.fnmatchcase(trial.name, glob) for glob in globs)]


def checked(trial: Trial, seed: int, **narrowing: Any) -> Outcome:
    entry = trial.entry
    kernel = functools.partial(entry.kernel, fault=trial.fault) if trial.fault else entry.kernel
    described = entry.descriptions
    args = described(getattr(torch, trial.dtype)) if described else entry.arguments(trial.dtype, seed)
    options: dict[str, Any] = {"args": args, "seed": seed, **entry.options, **narrowing}
    report: kernlaw.Report | None
    start = time.monotonic()
    try:
        report = kernlaw.check(entry.reference, kernel, **options)
        verdict, text = "MISSED" if trial.fault else "passed", str(report)
    except kernlaw.Nonconformance as failure:
        report, verdict, text = failure.report, "caught" if trial.fault else "ALARM", str(failure)
    except kernlaw.NotChecked as cause:
        report, verdict, text = cause.report, "NO VERDICT", str(cause)
    laws = report.data["laws"] if report else []
    failed = [law for law in laws if law["counterexample"]]
    if trial.fault and failed and all(law["counterexample"]["kind"] == "error" for law in failed):
        verdict = "NO VERDICT"  # No fault here raises, so the kernel has a mistake that was not planted.
    names = [law["name"].rpartition("_")[2] for law in failed]
    return Outcome(verdict, names, sum(law["cases"] for law in laws), time.monotonic() - start, text)


def outcome_of(trial: Trial, seed: int, cases: int | None = None) -> Outcome:
    """With `cases`, a fault is tried by one law at a time, since shrinking is most of the cost.

    Those cases are the first of a default run, which follows if they show nothing.
    """
    if not trial.fault or not cases:
        return checked(trial, seed, cases=cases)
    for law in ("*_cells", "*_accuracy"):
        outcome = checked(trial, seed, cases=cases, law=law)
        if outcome.is_right:
            return outcome
    return checked(trial, seed)
