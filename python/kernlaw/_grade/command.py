"""The command line of `kernlaw grade`."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from pathlib import Path

from .._errors import NotChecked
from .._options import several, type_name
from .._program import executable
from .grades_file import GradesFile
from .job import THREAD_VARIABLES, Job, Line, Source, graded
from .pairs import pairs_in

DESCRIPTION = """\
Checks solutions to problems in KernelBench's form, and prints one line of JSON for each.
A problem defines Model, get_inputs and get_init_inputs. A solution defines ModelNew.

This is no sandbox: a solution runs with all your rights."""
EPILOG = """\
Examples:
  kernlaw grade 19_ReLU.py my_relu.py
  kernlaw grade KernelBench runs/first --jobs 4 --out first.jsonl

Exit status: 0 if every solution passes, 1 if any fails, and otherwise 2."""
DEFAULT_OUT = Path("kernlaw-out/grades.jsonl")
CHECK_OPTIONS = ("device", "dtype", "allow", "cases", "seed", "timeout", "max_memory")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        "kernlaw grade",
        description=DESCRIPTION,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = made.add_argument
    add("problems", metavar="PROBLEM", type=Path, help="A file, or a folder of them")
    add("solutions", metavar="SOLUTION", type=Path, help="A file, or a folder of them")
    add("--out", metavar="FILE", type=Path, help=f"Keeps the lines, to resume from (folders: {DEFAULT_OUT})")
    where = made.add_mutually_exclusive_group().add_argument
    where("--jobs", metavar="N", type=positive, default=1, help="Solutions at a time (default: 1)")
    where("--scheduler", metavar="ADDRESS", help="Grade on this Dask cluster")
    add("--device", help="Default: cuda if there is one, or else cpu")
    add("--dtype", metavar="T", help="Converts both models and their inputs")
    add("--allow", metavar="F,...", action="append", help="Freedoms (default: gpu on a device, or else none)")
    add(
        "--cases",
        metavar="N",
        type=positive,
        help="For each law (default: 64, or 16 if the problem is large)",
    )
    add("--seed", metavar="N", type=positive, default=1, help="Of the weights and the cases (default: 1)")
    add(
        "--timeout", metavar="T", default="30s", help="For one call; loading gets 6 times that (default: 30s)"
    )
    add("--max-memory", metavar="SIZE", default="32G", help="For a solution's process (default: 32G)")
    return made


def ask_program(*arguments: str) -> str:
    done = subprocess.run([executable(), *arguments], capture_output=True, text=True, check=False)
    if done.returncode == 2:
        raise ValueError(done.stderr.removeprefix("kernlaw: ").strip())
    return done.stdout.strip()


def jobs_of(arguments: argparse.Namespace) -> list[Job]:
    options = {key: value for key in CHECK_OPTIONS if (value := getattr(arguments, key)) is not None}
    if "allow" in options:
        options["allow"] = several(",".join(options["allow"]))
    if "dtype" in options:
        options["dtype"] = type_name(options["dtype"])
    # The program reads these, so one trivial case shows a mistake before a thousand jobs do.
    flags = [f"--timeout={arguments.timeout}", f"--max-memory={arguments.max_memory}"]
    flags += [f"--allow={name}" for name in options.get("allow", [])]
    with tempfile.TemporaryDirectory() as out:
        ask_program(
            "check",
            "--config=none",
            "--subject=impl",
            "--law=add_cells",
            "--cases=64",
            f"--out={out}",
            *flags,
        )
    version = ask_program("--version")
    threads = {name: os.environ[name] for name in THREAD_VARIABLES if name in os.environ}
    return [
        Job(Source.read(problem) if problem else None, Source.read(solution), options, version, threads)
        for problem, solution in pairs_in(arguments.problems, arguments.solutions)
    ]


@contextlib.contextmanager
def executor_for(arguments: argparse.Namespace) -> Iterator[Executor]:
    if arguments.scheduler is None:
        yield ThreadPoolExecutor(arguments.jobs)
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'kernlaw[dask]'") from None
    with Client(arguments.scheduler, timeout=10) as client:
        if not client.nthreads():
            say("Waiting for the cluster's first worker")
        yield client.get_executor(pure=False)


def say(text: str) -> None:
    """A solution's own words are in it, and must not steer the terminal."""
    print(
        "".join(one if one.isprintable() or one == "\n" else ascii(one)[1:-1] for one in text),
        file=sys.stderr,
    )


def lines_of(jobs: list[Job], executor: Executor, kept: GradesFile | None) -> Iterator[Line]:
    """In the jobs' order, each as soon as those before it are known."""
    known = {job.names: line for job in jobs if kept and (line := kept.verdict_on(job))}
    if known:
        say(f"{len(known)} of {len(jobs)} were graded before")
    futures = {executor.submit(graded, job): job for job in jobs if job.names not in known}
    finished = as_completed(futures)
    for job in jobs:
        while job.names not in known:
            future = next(finished)
            done, error = futures[future], future.exception()
            line = done.line("not-checked", f"the job failed: {error!r}") if error else future.result()
            known[done.names] = line
            if kept:
                kept.add(line)
            say(f"[{len(known)}/{len(jobs)}] {line['verdict']}: {line['solution']}")
            if line["verdict"] == "not-checked" or len(jobs) == 1:
                say(line["message"])
        yield known[job.names]


def grade(arguments: argparse.Namespace) -> int:
    jobs = jobs_of(arguments)
    out = arguments.out or (DEFAULT_OUT if arguments.solutions.is_dir() else None)
    kept = GradesFile(out) if out else None
    counts: Counter[str] = Counter()
    with executor_for(arguments) as executor:
        for line in lines_of(jobs, executor, kept):
            counts[line["verdict"]] += 1
            print(json.dumps(line), flush=True)
    if kept:
        kept.rewrite(jobs)
        say(f"{counts['pass']} pass, {counts['fail']} fail, {counts['not-checked']} not checked: see {out}")
    return 1 if counts["fail"] else 2 if counts["not-checked"] else 0


def main(words: list[str]) -> None:
    arguments = parser().parse_args(words)
    # Every finished line is on disk and each grader ends with us, so there is nothing to clean up.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        status = grade(arguments)
    except (OSError, ValueError, TypeError, NotChecked) as error:
        say(f"kernlaw: {error}")
        # A normal exit would wait for the jobs that are queued.
        os._exit(2)
    sys.exit(status)
