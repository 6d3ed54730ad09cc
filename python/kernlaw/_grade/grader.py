"""The process that grades one solution. It reads a pickled job, and prints its line."""

from __future__ import annotations

import json
import os
import pickle
import sys
import threading
from pathlib import Path
from typing import Any

import torch

from .. import _context
from .._check import check
from .._errors import Nonconformance, NotChecked
from .._reference.inputs import torch_type
from .._reference.refusals import refusing
from .job import Job, Line
from .problem import Problem
from .solution import Solution

#: PyTorch aligns every new tensor to at least this many bytes, and solutions rely on it.
ALIGNMENT = 64
#: A problem with this many cells gets fewer cases.
LARGE = 2**21


def check_options(problem: Problem, job: Job, device: str) -> dict[str, Any]:
    defaults = {"allow": [] if device == "cpu" else ["gpu"], "cases": 64 if problem.cells < LARGE else 16}
    options = {**defaults, **job.options, "device": device}
    options.pop("dtype", None)  # The recipe has converted everything.
    return options | {
        "args": problem.arguments,
        "kwargs": {"parameters": problem.constants} if problem.constants else {},
        "prepare": problem.prepare,
        "vary": False,
        "layouts": ["contiguous"],
        "alignment": ALIGNMENT,
        "isolate": True,
        "jobs": 1,
        # Shrinking a crash or a stale answer starts dozens of processes, and each may compile the solution.
        "fail_fast": True,
    }


def line_of(job: Job) -> Line:
    assert job.problem is not None
    device = job.options.get("device", "cuda" if torch.cuda.is_available() else "cpu")
    dtype = torch_type(job.options["dtype"]) if "dtype" in job.options else None
    notes: list[str] = []
    try:
        with refusing("the problem", "its own inputs"):
            problem = Problem(job.problem.path, job.options["seed"], device, dtype)
        notes = problem.notes
        solution = Solution(job.solution.path, problem.recipe, problem.constants, problem.batch)
        report = check(problem, solution, **check_options(problem, job, device))
    except Nonconformance as error:
        assert error.report is not None
        kind = error.report._failures()[0]["counterexample"]["kind"]
        return job.line("fail", "\n".join([str(error), *notes]), kind)
    except (NotChecked, TypeError) as error:
        if getattr(error, "_did_not_start", False):
            return job.line("fail", f"the solution does not load: {error}", "does-not-load")
        return job.line("not-checked", str(error))
    return job.line("pass", "\n".join([str(report), *notes]))


def end_with_the_command() -> None:
    os.read(0, 1)
    os._exit(2)


def main() -> None:
    job = pickle.loads(Path(sys.argv[1]).read_bytes())
    _context.current.advises_flags = True
    threading.Thread(target=end_with_the_command, daemon=True).start()
    with open(os.dup(1), "w") as answer:
        os.dup2(2, 1)  # A problem may print.
        print(json.dumps(line_of(job)), file=answer)
