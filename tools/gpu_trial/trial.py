"""Runs each row in a process of its own, since a wrong kernel may end its context, and prints the table."""

import argparse
import fnmatch
import importlib.util
import multiprocessing
import os
import re
import shutil
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

#: For one row, and for all.
ROW_SECONDS, TRIAL_SECONDS = 90, 570
PASSED, FAILED, NO_VERDICT, NOT_RUN = "passed", "failed", "no verdict", "not run"


class Outcome(NamedTuple):
    verdict: str
    text: str = ""


def describe_machine() -> tuple[bool, str]:
    """Whether it has a GPU, and the table's heading."""
    import torch
    import triton

    has_gpu = torch.cuda.is_available()
    device = (
        torch.cuda.get_device_name() if has_gpu else "No GPU, so the CPU stands in and Triton is interpreted"
    )
    return has_gpu, f"{device}. PyTorch {torch.__version__}, Triton {triton.__version__}."


def run_row(number: int, place: Any) -> Outcome:
    import kernlaw
    from trial_rows import ROWS

    try:
        ROWS[number].check(place)
    except kernlaw.Nonconformance as failure:
        return Outcome(FAILED, str(failure))
    except kernlaw.NotChecked as reason:
        return Outcome(NO_VERDICT, str(reason))
    return Outcome(PASSED)


def answer(pipe: Connection, function: Callable[..., object], *arguments: object) -> None:
    try:
        pipe.send(function(*arguments))
    except Exception:
        pipe.send(Outcome(NO_VERDICT, traceback.format_exc()))


def apart(seconds: float, function: Callable[..., Any], *arguments: object) -> Any:
    """What the function gives, or else an Outcome. The server has imported PyTorch, and has no context."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch"])
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=answer, args=(theirs, function, *arguments))
    process.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(seconds) else Outcome(NO_VERDICT, f"stopped after {seconds:.0f} s")
    except EOFError:
        process.join(5)
        return Outcome(NO_VERDICT, f"its process ended, with status {process.exitcode}")
    finally:
        process.kill()
        process.join(5)


def lack(row: Any, has_gpu: bool) -> str:
    if not has_gpu and row.needs_gpu:
        return "it needs a GPU"
    if not has_gpu and row.group == "CUDA C++" and not shutil.which("c++"):
        return "it needs a GPU or a C++ compiler"
    return ""


def is_as_expected(row: Any, outcome: Outcome) -> bool:
    if outcome.verdict == FAILED:
        return row.failure is None or (row.failure != "" and row.failure in outcome.text)
    return outcome.verdict == NOT_RUN or (outcome.verdict == PASSED and not row.failure)


def in_brief(outcome: Outcome) -> str:
    if outcome.verdict == FAILED and (kind := re.match(r".*: ([\w-]+)$", outcome.text, re.MULTILINE)):
        return f"{FAILED}: {kind[1]}"
    return f"{NOT_RUN}: {outcome.text}" if outcome.verdict == NOT_RUN else outcome.verdict


def print_line(*cells: str) -> None:
    print(f"| {' | '.join(map(str.ljust, cells, (8, 28, 9, 24, 11, 7)))} |", flush=True)


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Checks right and wrong kernels on a GPU, or else on its stand-ins.",
        epilog="It exits 0 if every row that ran is as expected, 1 if not, and 2 if none ran.",
    )
    parser.add_argument("only", nargs="*", metavar="GLOB", help="the rows to run, such as 'Triton softmax*'")
    parser.add_argument("--cases", type=int, default=200, help="for each law; Triton gets a quarter (200)")
    given = parser.parse_args()
    if given.cases < 4:
        parser.error("--cases must be at least 4")
    if missing := [name for name in ("kernlaw", "torch", "triton") if not importlib.util.find_spec(name)]:
        parser.error(f"{sys.executable} lacks {' and '.join(missing)}")
    return given


def main() -> int:
    deadline = time.monotonic() + TRIAL_SECONDS
    given = options()
    # Idle threads would spin while the checker needs the cores.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from trial_checks import Place
    from trial_rows import ROWS

    globs = given.only or ["*"]
    chosen = [row for row in ROWS if any(fnmatch.fnmatch(f"{row.group} {row.name}", glob) for glob in globs)]
    machine = apart(ROW_SECONDS, describe_machine) if chosen else Outcome(NOT_RUN, "no row has such a name")
    if isinstance(machine, Outcome):
        print(f"gpu-trial: {machine.text}", file=sys.stderr)
        return 2
    has_gpu, heading = machine
    print(f"{heading}\n")
    print_line("Kernels", "Version", "Should", "Verdict", "As expected", "Seconds")
    print_line(*["---"] * 6)
    shown, surprises, ran = [], 0, 0
    for row in chosen:
        start = time.monotonic()
        if reason := lack(row, has_gpu):
            outcome = Outcome(NOT_RUN, reason)
        elif start >= deadline:
            outcome = Outcome(NO_VERDICT, "the trial's time was up")
        else:
            with tempfile.TemporaryDirectory(prefix="kernlaw-trial-") as folder:
                place = Place(has_gpu, given.cases, Path(folder))
                outcome = apart(min(ROW_SECONDS, deadline - start), run_row, ROWS.index(row), place)
        is_right, has_run = is_as_expected(row, outcome), outcome.verdict != NOT_RUN
        should = "either" if row.failure is None else "fail" if row.failure else "pass"
        judged = ("yes" if is_right else "NO", f"{time.monotonic() - start:.0f}") if has_run else ("", "")
        print_line(row.group, row.name, should, in_brief(outcome), *judged)
        ran += has_run
        surprises += not is_right
        if outcome.text and has_run and (not is_right or row.failure is None):
            shown.append(f"\n{row.group} {row.name}:\n{outcome.text}")
    print(*shown, f"\n{ran - surprises} of the {ran} rows that ran are as expected.", sep="\n")
    return 1 if surprises else 0 if ran else 2
