"""The Python package: assert_conforms beside assert_close, and check beside a module subject."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import checker
import small_subject
from ratio import Ratio
from timing import best_seconds, quiet_seconds


def assert_close_to_float64(function: Callable[..., Any], result: Any, *operands: Any) -> None:
    import torch

    reference = function(*(operand.double() for operand in operands))
    torch.testing.assert_close(result, reference.float(), rtol=1e-3, atol=1e-3)


def single_calls() -> Iterator[Ratio]:
    import kernlaw
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(1)
    # The operation, PyTorch's function, its operands, their side, and how many times as long ours may take.
    calls: list[tuple[str, Callable[..., Any], int, int, int]] = [
        ("add", torch.add, 2, 64, 10),
        ("softmax", partial(torch.softmax, dim=-1), 1, 64, 10),
        ("matmul", torch.matmul, 2, 64, 10),
        ("matmul", torch.matmul, 2, 1024, 5),
    ]
    for name, function, count, side, most_times in calls:
        operands = [torch.randn(side, side) for _ in range(count)]
        result = function(*operands)
        ours = best_seconds(partial(kernlaw.assert_conforms, name, result, *operands), 1)
        theirs = best_seconds(partial(assert_close_to_float64, function, result, *operands), 1)
        detail = f"ms: {ours * 1e3:.2f} against {theirs * 1e3:.2f}"
        yield Ratio(f"assert_conforms {name} {side} / assert_close", theirs / ours, 1 / most_times, detail)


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
        yield from single_calls()
        yield from small_cases(build)
