"""The kernel table: impl beside libtorch, NumPy and Eigen.

Each contestant is a process that answers one line with one line. To a row's request it fills the operands,
calls the kernel once, and gives 256 cells of each operand. To `time SECONDS` it gives its best time.
"""

import math
import os
import re
import signal
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from ratio import Ratio
from rows import POWERS, Row, rows_of

PEERS = ("torch", "numpy", "eigen")
ROUNDS = 3
SECONDS_A_TURN = 0.02


class Contestant:
    """It is stopped between its turns, since an idle thread pool may spin on the cores that others need."""

    def __init__(self, command: list[Path], threads: int) -> None:
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("OPENBLAS_", "OMP_", "MKL_"))}
        self.name = command[-1].name
        self.process = subprocess.Popen(
            [*command, str(threads)],
            env=environment | {"OMP_NUM_THREADS": str(threads)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, request: str) -> list[float]:
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        print(request, file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            raise RuntimeError(f"{self.name} ended at: {request}")
        self.process.send_signal(signal.SIGSTOP)
        return [float(word) for word in answer.split()]

    def close(self) -> None:
        self.process.kill()
        self.process.wait()


@dataclass
class Timing:
    row: Row
    power: int
    threads: int
    seconds: dict[str, float]

    @property
    def name(self) -> str:
        return f"{self.row.label} 2^{self.power} x{self.threads}"

    @property
    def lead(self) -> float:
        return min(self.seconds[peer] for peer in PEERS) / self.seconds["impl"]

    def against_peers(self) -> Ratio:
        times = "  ".join(f"{name} {seconds * 1e6:.1f}" for name, seconds in self.seconds.items())
        return Ratio(self.name, self.lead, None if self.row.kind == "chained" else 0.9, f"us: {times}")


@dataclass
class Limits:
    """Of the machine, at one thread count."""

    operations_a_second: float = 0
    bytes_a_second: float = 0

    def measure(self, plain: Contestant, threads: int) -> None:
        def rate(row: Row, amount: int) -> float:
            plain.ask(row.request())
            return amount / plain.ask("time 0.1")[0]

        peak = threads * rate(Row("", "peak", [(4096,)], (3 << 24,)), 6 << 24)
        streams = Row("", "copy", [(1 << 24,)] * 2), Row("", "triad", [(1 << 24,)] * 3)
        self.operations_a_second = max(self.operations_a_second, peak)
        self.bytes_a_second = max(self.bytes_a_second, *(rate(row, row.bytes_moved()) for row in streams))


def race(row: Row, contestants: dict[str, Contestant]) -> dict[str, float]:
    samples = {name: np.reshape(one.ask(row.request()), (-1, 256)) for name, one in contestants.items()}
    # The peers add in other orders. The plain loops keep the documented one.
    tolerance = 1e-3 * np.abs(samples["impl"]).max(axis=1, keepdims=True)
    for name, sample in samples.items():
        if not np.all(np.abs(sample - samples["impl"]) <= (0 if name == "plain" else tolerance)):
            raise RuntimeError(f"{name} and impl disagree at: {row.request()}")
    best = dict.fromkeys(contestants, math.inf)
    for _ in range(ROUNDS):
        for name, one in contestants.items():
            best[name] = min(best[name], *one.ask(f"time {SECONDS_A_TURN}"))
    return best


def measure(programs: Path, numpy_python: Path, wanted: str) -> tuple[list[Timing], dict[int, Limits]]:
    commands = {name: [programs / f"bench_{name}"] for name in ("impl", *PEERS, "plain")}
    commands["numpy"] = [numpy_python, Path(__file__).with_name("numpy_contestant.py")]
    timings: list[Timing] = []
    limits: dict[int, Limits] = {}
    for threads in 1, 2:
        chosen = [Timing(row, power, threads, {}) for power in POWERS for row in rows_of(power)]
        chosen = [timing for timing in chosen if re.search(wanted, timing.name)]
        if not chosen:
            continue
        with ExitStack() as stack:
            everyone = {
                name: stack.enter_context(closing(Contestant(c, threads))) for name, c in commands.items()
            }
            racers = {name: everyone[name] for name in ("impl", *PEERS)}
            limits[threads] = Limits()
            limits[threads].measure(everyone["plain"], threads)
            for timing in chosen:
                timing.seconds = race(timing.row, everyone if timing.row.kind == "chained" else racers)
                print(timing.against_peers(), flush=True)
            limits[threads].measure(everyone["plain"], threads)
        timings += chosen
    return timings, limits


def ratios(timings: list[Timing], limits: dict[int, Limits]) -> Iterator[Ratio]:
    for timing in timings:
        row, seconds, limit = timing.row, timing.seconds["impl"], limits[timing.threads]
        if row.kind == "streaming" and timing.power == 24:
            rate, most = row.bytes_moved() / seconds, limit.bytes_a_second
            yield Ratio(
                f"{timing.name} / bandwidth", rate / most, 0.85, f"GB/s: {rate / 1e9:.1f} of {most / 1e9:.1f}"
            )
    for timing in timings:
        row, seconds, limit = timing.row, timing.seconds["impl"], limits[timing.threads]
        if row.label == "bmm square" and row.shapes[0][1] == 512:
            rate, most = 2 * 512 * math.prod(row.shapes[0]) / seconds, limit.operations_a_second
            yield Ratio(f"{timing.name} / fastest peer", timing.lead, 1, "")
            yield Ratio(
                f"{timing.name} / peak", rate / most, 0.8, f"GFLOP/s: {rate / 1e9:.1f} of {most / 1e9:.1f}"
            )
    for timing in timings:
        if timing.row.kind == "chained" and timing.threads == 1:
            # Two runs of one chain of additions differ by noise, so matching it means coming within 5%.
            target = 0.95 if timing.row.operation == "sum_all" else 4
            lead = timing.seconds["plain"] / timing.seconds["impl"]
            yield Ratio(
                f"{timing.name} / ordered loop", lead, target, f"{timing.lead:.2f} times the fastest peer"
            )
    if free := [timing for timing in timings if timing.row.kind != "chained"]:
        mean = statistics.geometric_mean(timing.lead for timing in free)
        worst = min(free, key=lambda timing: timing.lead)
        below = sum(timing.against_peers().missed for timing in free)
        yield Ratio("geometric mean / fastest peer", mean, 1.25, f"{len(free)} rows")
        yield Ratio("worst row / fastest peer", worst.lead, 0.9, f"{worst.name}; {below} rows miss")
