"""The checker table: kernlaw beside Hypothesis, gmpy2, exact powers, and references in float64."""

import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import gmpy2
import numpy as np
from ratio import Ratio
from rows import HALF_TYPES, Shape
from timing import best_seconds, quiet_seconds

LAWS = ("sgd_update_cells", "slice_cells")
# The documents that state the specification's laws, each with its property in Hypothesis.
PEER_OF = dict(zip(("sgd_LAWS.bend", "slice_LAWS.bend"), LAWS, strict=True))
REPEATS = 3
# The operands' names, NumPy's function, their shape, and how many times NumPy's time `verify` may take.
VERIFIED: dict[str, tuple[list[str], Callable[..., np.ndarray], tuple[int, ...], int]] = {
    "bmm": (["x", "y"], np.matmul, (1, 768, 768), 5),
    "sum_all": (["x"], np.sum, (1 << 24,), 3),
    "add": (["a", "b"], np.add, (1 << 24,), 3),
}


@contextmanager
def on_one_core() -> Iterator[None]:
    """Child processes inherit the core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def check(
    build: Path, subject: str, law: str, cases: int, jobs: int = 1, dtype: str = "float32"
) -> tuple[float, int]:
    """The cases a second that the report gives for the law, and the peak memory in KiB."""
    with tempfile.TemporaryDirectory() as folder:
        # A process forked from this one would start with this one's peak.
        command = ["/usr/bin/time", "--format=%M", "--output=memory", str(build / "kernlaw"), "check"]
        command += ["--subject", subject, "--law", law, "--cases", str(cases), "--jobs", str(jobs)]
        command += ["--max-cells", "64", "--out", "out", "--python", sys.executable, "--dtype", dtype]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if run.returncode != 0:
            raise RuntimeError(f"{law} did not pass on {subject}:\n{run.stdout}{run.stderr}")
        report = json.loads(Path(folder, "out/report.json").read_text())
        (result,) = report["laws"]
        return result["cases"] / report["seconds"], int(Path(folder, "memory").read_text())


def best_rate(build: Path, subject: str, law: str, cases: int) -> float:
    return max(check(build, subject, law, cases)[0] for _ in range(REPEATS))


def stated_laws(build: Path) -> dict[str, str]:
    """Each with the property in Hypothesis that it is held against."""
    laws = json.loads(subprocess.check_output([build / "kernlaw", "laws", "--json"]))["laws"]
    return {
        law["name"]: PEER_OF[law["document"]]
        for law in laws
        if law["origin"] == "stated" and law["document"] in PEER_OF
    }


def against_hypothesis(build: Path) -> Iterator[Ratio]:
    import properties  # PyTorch takes seconds to load.

    def ratio(law: str, peer: str, target: int | None, in_python: bool = False) -> Ratio:
        python_subject = str(Path(__file__).with_name("small_subject.py"))
        name, subject, cases = (
            ("a Python subject", python_subject, 50_000) if in_python else ("impl", "impl", 200_000)
        )
        ours = best_rate(build, subject, law, cases)
        detail = f"cases/s: {ours:,.0f} against {theirs[peer]:,.0f}"
        return Ratio(f"{law} on {name} / Hypothesis", ours / theirs[peer], target, detail)

    with on_one_core():
        theirs = {
            law: max(properties.cases_a_second(getattr(properties, law)) for _ in range(REPEATS))
            for law in LAWS
        }
        in_python = [ratio(law, law, 150, in_python=True) for law in LAWS]
        on_impl = [ratio(law, law, 500) for law in LAWS]
        stated = [
            ratio(law, peer, 500 if law == "sgd_step_values" else None)
            for law, peer in stated_laws(build).items()
        ]
    values = [row.value for row in stated]
    name = f"median of {len(stated)} stated laws on impl / Hypothesis"
    yield from stated
    yield Ratio(name, statistics.median(values), 1000, f"from {min(values):,.0f} to {max(values):,.0f}")
    yield from on_impl + in_python


def arithmetic(build: Path) -> Iterator[Ratio]:
    cells = 1 << 14
    p, g = np.random.default_rng(1).standard_normal((2, cells), np.float32)
    lr = np.array([0.01], np.float32)
    request = " ".join(map(str, [cells, *np.concatenate([lr, p, g]).view(np.uint32)]))
    with on_one_core(), gmpy2.ieee(32):
        ours = json.loads(
            subprocess.check_output(build / "tools/bench/programs/bench_scalars", input=request, text=True)
        )
        rate, pairs = gmpy2.mpfr(lr.item()), list(zip(p.tolist(), g.tolist(), strict=True))

        def descend() -> list[float]:
            return [float(gmpy2.mpfr(value) - rate * gmpy2.mpfr(slope)) for value, slope in pairs]

        theirs = best_seconds(descend, 0.3)
        if np.array(descend(), np.float32).view(np.uint32).tolist() != ours["words"]:
            raise RuntimeError("gmpy2 and the oracle disagree")
    detail = f"million cells/s: {cells / ours['oracle'] / 1e6:.1f} against {cells / theirs / 1e6:.2f}"
    yield Ratio("the oracle's SGD / gmpy2", theirs / ours["oracle"], 10, detail)
    detail = f"us: {ours['adam'] * 1e6:.1f} at the slowest t, against {ours['exact_powers'] * 1e6:,.0f}"
    yield Ratio("Adam's scalars / exact powers", ours["exact_powers"] / ours["adam"], 100, detail)


def processor_seconds(work: Callable[[], object]) -> float:
    """The least that the work takes in some runs, in this thread and in child processes."""

    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.thread_time() + children.ru_utime + children.ru_stime

    def once() -> float:
        start = used()
        work()
        return used() - start

    return min(once() for _ in range(2 * REPEATS))


def verify_in_numpy(folder: str, operation: str) -> None:
    """What a test without kernlaw does: the same operation in float64, and a tolerance."""
    names, function = VERIFIED[operation][:2]
    operands = [np.load(Path(folder, f"{name}.npy")).astype(np.float64) for name in names]
    if not np.allclose(np.load(Path(folder, "out.npy")), function(*operands), rtol=1e-3, atol=1e-2):
        raise RuntimeError(f"NumPy's {operation} is far from its own in float64")


def verifying(build: Path) -> Iterator[Ratio]:
    random = np.random.default_rng(1)
    for operation, (names, function, shape, most_times) in VERIFIED.items():
        with tempfile.TemporaryDirectory() as folder, on_one_core():
            operands = [random.standard_normal(shape, np.float32) for _ in names]
            for name, array in zip([*names, "out"], [*operands, function(*operands)], strict=True):
                np.save(Path(folder, f"{name}.npy"), array)
            command = [str(build / "kernlaw"), "verify", operation, *(f"{name}={name}.npy" for name in names)]
            command += ["--result", "out.npy", "--allow", "common"]
            ours = processor_seconds(partial(subprocess.check_output, command, cwd=folder))
            theirs = processor_seconds(partial(verify_in_numpy, folder, operation))
        detail = f"ms: {ours * 1e3:.0f} against {theirs * 1e3:.0f}"
        yield Ratio(f"verify {operation} {shape} / NumPy in float64", theirs / ours, 1 / most_times, detail)


def verify_in_torch(folder: str, names: Iterable[str], function: Callable[..., Any]) -> None:
    import torch

    def load(name: str) -> torch.Tensor:
        return torch.from_numpy(np.load(Path(folder, f"{name}.npy")))

    reference = function(*(load(name).double() for name in names))
    torch.testing.assert_close(load("out"), reference.float(), rtol=1e-3, atol=1e-3)


def peak_memory(command: list[str], folder: str) -> int:
    """In KiB. A process forked from this one would start with this one's peak."""
    timed = ["/usr/bin/time", "--quiet", "--format=%M", "--output=memory", *command]
    if subprocess.run(timed, cwd=folder, stdout=subprocess.DEVNULL, check=False).returncode > 1:
        raise RuntimeError(f"{command[1]} gave no verdict")
    return int(Path(folder, "memory").read_text())


def verifying_formulas(build: Path) -> Iterator[Ratio]:
    import torch
    from torch.nn import functional

    def layer_norm(x: torch.Tensor, w: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return functional.layer_norm(x, w.shape, w, b, 1e-5)

    attention, unmasked = functional.scaled_dot_product_attention, ["scale=0.125", "causal=false"]
    rows = (2048, 4096)
    # The last is how many times PyTorch's time `verify` may take. Without it, only the memory counts.
    calls: list[tuple[str, Callable[..., Any], dict[str, Shape], list[str], int | None]] = [
        ("softmax", partial(torch.softmax, dim=-1), {"x": rows}, [], 5),
        ("layer_norm", layer_norm, {"x": rows, "w": rows[1:], "b": rows[1:]}, ["eps=1e-5"], 5),
        ("attention", attention, dict.fromkeys("qkv", (1, 8, 1024, 64)), unmasked, 10),
        ("attention", attention, dict.fromkeys("qkv", (1, 8, 2048, 64)), unmasked, None),
    ]
    torch.set_num_threads(1)
    torch.manual_seed(1)
    peaks = {}
    for operation, function, shapes, scalars, most_times in calls:
        label = f"{operation} {next(iter(shapes.values()))}"
        with tempfile.TemporaryDirectory() as folder, on_one_core():
            operands = {name: torch.randn(shape) for name, shape in shapes.items()}
            for name, tensor in {**operands, "out": function(*operands.values())}.items():
                np.save(Path(folder, f"{name}.npy"), tensor.numpy())
            command = [str(build / "kernlaw"), "verify", operation, *scalars, "--result", "out.npy"]
            command += [f"{name}={name}.npy" for name in shapes]
            peaks[label] = peak_memory(command, folder)
            if most_times is None:
                continue
            ours = processor_seconds(partial(subprocess.check_output, command, cwd=folder))
            theirs = processor_seconds(partial(verify_in_torch, folder, shapes, function))
        detail = f"ms: {ours * 1e3:.0f} against {theirs * 1e3:.0f}"
        yield Ratio(f"verify {label} / PyTorch in float64", theirs / ours, 1 / most_times, detail)
    for label, peak in peaks.items():
        yield Ratio(f"2 GiB / memory to verify {label}", (2 << 20) / peak, 1, f"KiB: {peak:,}")


def scaling(build: Path) -> Iterator[Ratio]:
    rounds = [
        {str(jobs): 1 / check(build, "impl", LAWS[0], 400_000, jobs)[0] for jobs in (1, 2)} for _ in range(12)
    ]
    one, two = (1 / seconds for seconds in quiet_seconds(rounds).values())
    yield Ratio("two jobs / one", two / one, 1.8, f"cases/s: {two:,.0f} against {one:,.0f}")
    few, many = (check(build, "impl", LAWS[0], cases)[1] for cases in (50_000, 1_000_000))
    yield Ratio("peak memory at 50,000 cases / at 1,000,000", few / many, 0.95, f"KiB: {few:,} and {many:,}")


def against_float32(name: str, rates: dict[str, float], unit: str) -> Iterator[Ratio]:
    for dtype in HALF_TYPES:
        detail = f"{unit}: {rates[dtype]:,.0f} against {rates['float32']:,.0f}"
        yield Ratio(f"{name} in {dtype} / float32", rates[dtype] / rates["float32"], 0.7, detail)


def half_types(build: Path) -> Iterator[Ratio]:
    with on_one_core():
        for law in LAWS:
            rounds = [
                {t: 1 / check(build, "impl", law, 200_000, dtype=t)[0] for t in ("float32", *HALF_TYPES)}
                for _ in range(2 * REPEATS)
            ]
            rates = {dtype: 1 / seconds for dtype, seconds in quiet_seconds(rounds).items()}
            yield from against_float32(f"cases of {law}", rates, "cases/s")
        judged = json.loads(subprocess.check_output(build / "tools/bench/programs/bench_judging"))
    for law, rates in judged.items():
        yield from against_float32(f"judged cells of {law}", rates, "cells/s")


def ratios(build: Path, wanted: str) -> Iterator[Ratio]:
    parts = {
        "hypothesis": against_hypothesis,
        "arithmetic": arithmetic,
        "verify": verifying,
        "verify formulas": verifying_formulas,
        "scaling": scaling,
        "half": half_types,
    }
    for name, part in parts.items():
        if re.search(wanted, f"checker {name}"):
            yield from part(build)
