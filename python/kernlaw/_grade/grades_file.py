"""The file of grades, from which an interrupted run is resumed."""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Iterable
from pathlib import Path

from .job import FORMAT, Job, Line

OPENING = b'{"format": '


def names_in(line: Line) -> tuple[str | None, str]:
    return line["problem"], line["solution"]


def encoded(line: Line) -> bytes:
    return json.dumps(line).encode() + b"\n"


class GradesFile:
    """Each line is appended as soon as it is known, so an interruption loses only the jobs under way."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self.path.exists() and not self.path.is_file():
            raise ValueError(f"{path} is not a regular file")
        self.file = self.path.open("ab")
        try:
            fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(f"another run is writing {path}") from None
        self.lines = {names_in(line): line for line in self.stored_lines()}
        self.rewrite(())

    def stored_lines(self) -> Iterable[Line]:
        texts = self.path.read_bytes().decode("utf-8-sig", errors="replace").splitlines(keepends=True)
        for number, text in enumerate(texts, 1):
            try:
                line = json.loads(text)
                is_grade = line["format"] == FORMAT and {"problem", "solution", "verdict"} <= line.keys()
            except (ValueError, TypeError, KeyError):
                is_cut_short = not text.endswith("\n") and OPENING.startswith(text.encode()[: len(OPENING)])
                if is_cut_short or text.isspace():
                    continue
                is_grade = False
            if not is_grade:
                raise ValueError(f"line {number} of {self.path} is no grade, so name another file with --out")
            yield line

    def verdict_on(self, job: Job) -> Line | None:
        """A job that got no verdict is tried again, since the cause may have been the machine's."""
        line = self.lines.get(job.names)
        if line and line.get("fingerprint") == job.fingerprint() and line["verdict"] != "not-checked":
            return line
        return None

    def add(self, line: Line) -> None:
        self.lines[names_in(line)] = line
        self.file.write(encoded(line))
        self.file.flush()

    def rewrite(self, jobs: Iterable[Job]) -> None:
        """Leaves the latest line for each solution, with those of `jobs` last and in their order."""
        for job in jobs:
            self.lines[job.names] = self.lines.pop(job.names)
        fresh = self.path.with_name(f".{self.path.name}.new").open("wb")
        fcntl.flock(fresh, fcntl.LOCK_EX)
        fresh.writelines(map(encoded, self.lines.values()))
        fresh.flush()
        os.fsync(fresh)
        os.replace(fresh.name, self.path)
        self.file.close()
        self.file = fresh
