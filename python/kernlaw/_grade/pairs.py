"""Finds the problem that each solution solves."""

from __future__ import annotations

import re
from pathlib import Path

#: KernelBench names a solution level_1_problem_19_sample_0_kernel.py, and its problem level1/19_ReLU.py.
NUMBERED = re.compile(r"level_(\d+)_problem_(\d+)_")


def python_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in sorted(path.rglob("*.py"))
        if file.is_file() and not any(part.startswith((".", "_")) for part in file.relative_to(path).parts)
    ]
    if not found:
        raise ValueError(f"{path} has no .py file")
    return found


def named_by(solution: Path, problems: list[Path]) -> list[Path]:
    """The problems with the longest name that the solution's name, or its folder's, begins with."""
    if numbers := NUMBERED.match(solution.name):
        level, number = numbers.groups()
        return [
            problem
            for problem in problems
            if problem.name.startswith(f"{number}_")
            and re.findall(r"^level_?(\d+)$", problem.absolute().parent.name) in ([], [level])
        ]
    found = [
        problem
        for problem in problems
        for name in (solution.name, solution.parent.name)
        if name.startswith(problem.stem) and not name.removeprefix(problem.stem)[:1].isalnum()
    ]
    longest = max((len(problem.stem) for problem in found), default=0)
    return [problem for problem in dict.fromkeys(found) if len(problem.stem) == longest]


def problem_of(solution: Path, problems: list[Path]) -> Path | None:
    found = named_by(solution, problems)
    if len(found) > 1:
        found = [problem for problem in found if problem.parent.name in solution.parent.parts]
    return found[0] if len(found) == 1 else None


def pairs_in(problems: Path, solutions: Path) -> list[tuple[Path | None, Path]]:
    known, files = python_files(problems), python_files(solutions)
    if solutions.is_dir():
        taken = {problem.resolve() for problem in known}
        files = [file for file in files if file.resolve() not in taken]
    if not files:
        raise ValueError(f"{solutions} has only the problems")
    return [(problem_of(file, known) if problems.is_dir() else problems, file) for file in files]
