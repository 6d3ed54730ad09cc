"""The Python package: check beside a module subject."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import checker
import small_subject
from ratio import Ratio
from timing import quiet_seconds


def small_cases(build: Path) -> Iterator[Ratio]:
    import kernlaw

    cases = 30_000

    def through_check(law: str) -> float:
        name = law.removesuffix("_cells")
        report = kernlaw.check(name, getattr(small_subject, name), law=law, cases=cases, max_cells=64)
        return float(report.data["seconds"] / report.data["laws"][0]["cases"])

    for law in checker.LAWS:
        rounds = [
            {
                "check": through_check(law),
                "module": 1 / checker.check(build, small_subject.__file__, law, cases)[0],
            }
            for _ in range(2 * checker.REPEATS)
        ]
        ours, theirs = (1 / seconds for seconds in quiet_seconds(rounds).values())
        yield Ratio(
            f"{law} through check / a module", ours / theirs, 1, f"cases/s: {ours:,.0f} against {theirs:,.0f}"
        )


def use_package_of(build: Path) -> None:
    os.environ["KERNLAW"] = str(build / "kernlaw")
    sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "python"))


def ratios(build: Path) -> Iterator[Ratio]:
    use_package_of(build)
    with checker.on_one_core():
        yield from small_cases(build)
