"""One solution to grade, and the process that grades it."""

from __future__ import annotations

import hashlib
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from .._memory_files import file_with

Line = dict[str, Any]
Verdict = Literal["pass", "fail", "not-checked"]
FORMAT = 1
#: Unlike `-m`, this takes no module from the current folder, which may hold the solutions.
START_GRADER = (
    f"import sys; sys.path[:] = filter(None, sys.path); from {__package__}.grader import main; main()"
)
#: The number of threads decides the order of PyTorch's sums, and Dask sets these for its workers.
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@dataclass(frozen=True)
class Source:
    """A file travels with its content, since a worker may not see it."""

    name: str
    path: Path
    content: bytes

    @classmethod
    def read(cls, path: Path) -> Source:
        return cls(str(path), path.absolute(), path.read_bytes())

    def on_this_machine(self, spare_folder: Path) -> Source:
        """The file itself is best, since it may read others that lie beside it."""
        if self.path.is_file() and self.path.read_bytes() == self.content:
            return self
        spare_folder.mkdir()
        copy = replace(self, path=spare_folder / self.path.name)
        copy.path.write_bytes(self.content)
        return copy


@dataclass(frozen=True)
class Job:
    #: None if the solution's name matches no problem.
    problem: Source | None
    solution: Source
    options: dict[str, Any]
    version: str
    threads: dict[str, str]

    @property
    def names(self) -> tuple[str | None, str]:
        return self.problem.name if self.problem else None, self.solution.name

    def fingerprint(self) -> str:
        """Of everything that a verdict depends on, but the machine and the files that these two read."""
        contents = [source.content.hex() for source in (self.problem, self.solution) if source]
        return hashlib.sha256(json.dumps([contents, self.options, self.version]).encode()).hexdigest()[:32]

    def line(self, verdict: Verdict, message: str, kind: str | None = None) -> Line:
        problem, solution = self.names
        return {
            "format": FORMAT,
            "problem": problem,
            "solution": solution,
            "verdict": verdict,
            "kind": kind,
            "message": message,
            "fingerprint": self.fingerprint(),
        }


def run_grader(job: Job) -> Line:
    environment = {key: value for key, value in os.environ.items() if key not in THREAD_VARIABLES}
    with (
        file_with(pickle.dumps(job)) as job_file,
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            [sys.executable, "-B", "-c", START_GRADER, job_file],
            # The grader ends when its input closes, so it cannot outlive this process.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env={**environment, **job.threads},
        ) as grader,
    ):
        assert grader.stdout is not None
        if answer := grader.stdout.readline():
            return dict(json.loads(answer))
        status = grader.wait()
        errors.seek(0)
        last_words = errors.read().decode(errors="replace").splitlines()[-5:]
    ending = signal.strsignal(-status) if status < 0 else f"status {status}"
    return job.line("not-checked", "\n".join([f"the problem's process ended early ({ending})", *last_words]))


def graded(job: Job) -> Line:
    """Runs in a thread, of the command or of one of Dask's workers."""
    if job.problem is None:
        return job.line("not-checked", "its name does not match exactly one problem")
    with tempfile.TemporaryDirectory(prefix="kernlaw-") as folder:
        problem = job.problem.on_this_machine(Path(folder, "problem"))
        solution = job.solution.on_this_machine(Path(folder, "solution"))
        line = run_grader(replace(job, problem=problem, solution=solution))
    for source in (problem, solution):
        line["message"] = line["message"].replace(str(source.path), source.name)
    return line
