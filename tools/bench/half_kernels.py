"""The kernel table in bfloat16 and float16: impl beside libtorch, which alone of the peers has both."""

import re
import statistics
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from kernels import PASSES, Contestant, Timing, race
from ratio import Ratio
from rows import HALF_TYPES, POWERS, rows_of

# A few last places of bfloat16. libtorch also rounds the rate, and each product of a gradient.
AGREEMENT = 2**-6
# Without bfloat16 instructions, libtorch would make larger products most of the run.
LARGEST_PRODUCT = 20


def has_bfloat16_instructions() -> bool:
    return not {"avx512_bf16", "amx_bf16", "bf16"}.isdisjoint(Path("/proc/cpuinfo").read_text().split())


@dataclass
class HalfTiming(Timing):
    dtype: str = HALF_TYPES[0]

    @property
    def name(self) -> str:
        return f"half {self.dtype} {super().name}"

    @property
    def lead(self) -> float:
        return self.seconds["torch"] / self.seconds["impl"]

    @property
    def is_product(self) -> bool:
        return self.row.operation.startswith("bmm")

    def against_peers(self) -> Ratio:
        times = "  ".join(f"{name} {seconds * 1e6:.1f}" for name, seconds in self.seconds.items())
        return Ratio(self.name, self.lead, None, f"us: {times}")


def measure(programs: Path, wanted: str) -> list[HalfTiming]:
    table = (
        HalfTiming(row, power, threads, dtype=dtype)
        for dtype in HALF_TYPES
        for threads in (1, 2)
        for power in POWERS
        for row in rows_of(power)
    )
    timings = [
        timing
        for timing in table
        if re.search(wanted, timing.name) and not (timing.is_product and timing.power > LARGEST_PRODUCT)
    ]
    for number in range(PASSES if timings else 0):
        print(f"Timing the 16-bit kernels, pass {number + 1} of {PASSES}", file=sys.stderr)
        for (dtype, threads), group in groupby(timings, lambda timing: (timing.dtype, timing.threads)):
            with (
                closing(Contestant([programs / "bench_impl"], threads, dtype)) as ours,
                closing(Contestant([programs / "bench_torch"], threads, dtype)) as theirs,
            ):
                for timing in group:
                    timing.rounds += race(timing.row, {"impl": ours, "torch": theirs}, {}, AGREEMENT)
    return timings


def mean_of(name: str, timings: list[HalfTiming], target: float | None, remark: str = "") -> Iterator[Ratio]:
    if timings:
        worst = min(timings, key=lambda timing: timing.lead)
        mean = statistics.geometric_mean(timing.lead for timing in timings)
        detail = f"{len(timings)} rows; the worst is {worst.lead:.2f}, at {worst.name}{remark}"
        yield Ratio(f"{name} / libtorch", mean, target, detail)


def ratios(timings: list[HalfTiming]) -> Iterator[Ratio]:
    for dtype in HALF_TYPES:
        own = [timing for timing in timings if timing.dtype == dtype]
        products = [timing for timing in own if timing.is_product]
        chained = [timing for timing in own if timing.row.kind == "chained"]
        others = [timing for timing in own if not timing.is_product and timing.row.kind != "chained"]
        # Those instructions round as the specification does not, so impl cannot use them.
        apart = dtype == "bfloat16" and has_bfloat16_instructions()
        remark = f"; this processor has {'' if apart else 'no '}bfloat16 instructions"
        yield from mean_of(f"{dtype} geometric mean", others if apart else others + products, 1)
        yield from mean_of(f"{dtype} without products", others, 1)
        yield from mean_of(f"{dtype} products", products, None, remark if dtype == "bfloat16" else "")
        yield from mean_of(f"{dtype} chained sums", chained, None)
