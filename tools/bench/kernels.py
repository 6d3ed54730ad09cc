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
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from ratio import Ratio
from rows import POWERS, Row, rows_of
from timing import quiet_seconds

PEERS = ("torch", "numpy", "eigen")
PASSES = 4
ROUNDS_A_PASS = 3

SECONDS_A_TURN = 0.015
# What bench_plain runs to show the limits of the machine.
PEAK = Row("peak", "peak", [(4096,)], (3 << 24,))
STREAMS = Row("copy", "copy", [(1 << 24,)] * 2), Row("triad", "triad", [(1 << 24,)] * 3)


class Contestant:
    """It is stopped between its turns, since an idle thread pool may spin on the cores that others need."""

    def __init__(self, command: list[Path], threads: int, *arguments: str) -> None:
        environment = {k: v for k, v in os.environ.items() if not k.startswith(("OPENBLAS_", "OMP_", "MKL_"))}
        self.name = command[-1].name
        self.process = subprocess.Popen(
            [*command, str(threads), *arguments],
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
    # In each, every contestant had one turn.
    rounds: list[dict[str, float]] = field(default_factory=list)

    @property
    def seconds(self) -> dict[str, float]:
        return quiet_seconds(self.rounds)

    @property
    def name(self) -> str:
        return f"{self.row.label} 2^{self.power} x{self.threads}"

    @property
    def lead(self) -> float:
        return min(self.seconds[peer] for peer in PEERS) / self.seconds["impl"]

    @property
    def probes(self) -> tuple[Row, ...]:
        """They take turns with the row, since a shared machine's limits drift."""
        if self.row.kind == "streaming" and self.power == 24:
            return STREAMS
        return (PEAK,) if self.row.label == "bmm square" and self.row.shapes[0][1] == 512 else ()

    def against_peers(self) -> Ratio:
        shown = (name for name in ("impl", *PEERS, "plain") if name in self.seconds)
        times = "  ".join(f"{name} {self.seconds[name] * 1e6:.1f}" for name in shown)
        return Ratio(self.name, self.lead, None if self.row.kind == "chained" else 0.9, f"us: {times}")


def race(
    row: Row, contestants: dict[str, Contestant], probes: dict[str, Contestant], agreement: float = 1e-3
) -> Iterator[dict[str, float]]:
    samples = {name: np.reshape(one.ask(row.request()), (-1, 256)) for name, one in contestants.items()}
    # The peers add in other orders. The plain loops keep the documented one.
    tolerance = agreement * np.abs(samples["impl"]).max(axis=1, keepdims=True)
    for name, sample in samples.items():
        if not np.all(np.abs(sample - samples["impl"]) <= (0 if name == "plain" else tolerance)):
            raise RuntimeError(f"{name} and impl disagree at: {row.request()}")
    for _ in range(ROUNDS_A_PASS):
        yield {name: one.ask(f"time {SECONDS_A_TURN}")[0] for name, one in (contestants | probes).items()}


def run_pass(commands: dict[str, list[Path]], threads: int, timings: list[Timing]) -> None:
    with ExitStack() as stack:
        everyone = {
            name: stack.enter_context(closing(Contestant(c, threads))) for name, c in commands.items()
        }
        for probe in PEAK, *STREAMS:
            everyone[probe.label] = stack.enter_context(closing(Contestant(commands["plain"], threads)))
            everyone[probe.label].ask(probe.request())
        for timing in timings:
            names = ("impl", *PEERS, "plain") if timing.row.kind == "chained" else ("impl", *PEERS)
            probes = {probe.label: everyone[probe.label] for probe in timing.probes}
            timing.rounds += race(timing.row, {name: everyone[name] for name in names}, probes)


def measure(programs: Path, numpy_python: Path, wanted: str) -> list[Timing]:
    """Goes through the table several times, since a disturbance may last for a minute."""
    commands = {name: [programs / f"bench_{name}"] for name in ("impl", *PEERS, "plain")}
    commands["numpy"] = [numpy_python, Path(__file__).with_name("numpy_contestant.py")]
    table = (Timing(row, power, threads) for threads in (1, 2) for power in POWERS for row in rows_of(power))
    timings = [timing for timing in table if re.search(wanted, timing.name)]
    for number in range(PASSES if timings else 0):
        print(f"Timing the kernels, pass {number + 1} of {PASSES}", file=sys.stderr)
        for threads in sorted({timing.threads for timing in timings}):
            run_pass(commands, threads, [timing for timing in timings if timing.threads == threads])
    return timings


def ratios(timings: list[Timing]) -> Iterator[Ratio]:
    for timing in timings:
        if timing.probes == STREAMS:
            rate = timing.row.bytes_moved() / timing.seconds["impl"]
            most = max(probe.bytes_moved() / timing.seconds[probe.label] for probe in STREAMS)
            yield Ratio(
                f"{timing.name} / bandwidth", rate / most, 0.85, f"GB/s: {rate / 1e9:.1f} of {most / 1e9:.1f}"
            )
    for timing in timings:
        if timing.probes == (PEAK,):
            rate = 2 * 512 * math.prod(timing.row.shapes[0]) / timing.seconds["impl"]
            most = timing.threads * 2 * PEAK.numbers[0] / timing.seconds[PEAK.label]
            yield Ratio(f"{timing.name} / fastest peer", timing.lead, 1, "")
            yield Ratio(
                f"{timing.name} / peak", rate / most, 0.85, f"GFLOP/s: {rate / 1e9:.1f} of {most / 1e9:.1f}"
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
        yield Ratio("geometric mean / fastest peer", mean, 1.3, f"{len(free)} rows")
        yield Ratio("worst row / fastest peer", worst.lead, 0.9, f"{worst.name}; {below} rows miss")
