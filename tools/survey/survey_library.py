"""A library of the survey, as its file in libraries/ describes it."""

import fnmatch
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

Law = dict[str, Any]

#: What a failure that no freedom explains can be. One of our own is mended, and so is never listed.
KINDS = ("bug", "accuracy", "convention")


@dataclass(frozen=True)
class Finding:
    kind: str
    #: One or two sentences of Markdown.
    what: str
    #: Globs of the laws or the kernels that it fails, and a pattern that is in each counterexample.
    laws: list[str]
    shows: str
    #: A program that uses only the library. While the finding holds it exits 0, or dies of the signal named.
    confirm: str
    dies_of: str = ""
    #: A flag of /proc/cpuinfo, or "no" and a flag, if the finding holds only on such a processor.
    processor: str = ""
    #: A public report of it, or the library's own word.
    report: str = ""

    def can_be_confirmed_here(self) -> bool:
        flag = self.processor.removeprefix("no ")
        return not flag or (flag in Path("/proc/cpuinfo").read_text().split()) == (flag == self.processor)

    def accounts_for(self, law: Law) -> bool:
        # Without the law's own statement, which would match too much.
        text = " ".join(re.sub(r"\A.*\n  law:.*", "", law["counterexample"]["text"]).split())
        return self.matches(law["name"], f"{law['subject']} {law['dtype']} {text}")

    def matches(self, name: str, text: str) -> bool:
        return any(fnmatch.fnmatch(name, glob) for glob in self.laws) and bool(re.search(self.shows, text))


@dataclass(frozen=True)
class Run:
    name: str
    subject: str
    options: str
    #: Only valid calls on tensors that have cells, so that a bug at an edge hides none behind it.
    is_ordinary: bool = False


@dataclass(frozen=True)
class Library:
    name: str
    title: str
    runs: list[Run]
    findings: list[Finding]
    pip: list[str] = field(default_factory=list)
    conda: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    #: For a library of C++: what builds its subject and its confirmations, with {prefix} for its environment.
    compiler_flags: str = ""
    #: For a library that brings its own references: its module in kernels/, in place of runs.
    kernels: str = ""
    #: The source distribution whose tests hold those references, if the installed package lacks them.
    source: str = ""

    def finding_of(self, law: Law) -> Finding | None:
        return next((finding for finding in self.findings if finding.accounts_for(law)), None)


def libraries() -> dict[str, Library]:
    found = {}
    for path in sorted((HERE / "libraries").glob("*.toml")):
        table = tomllib.loads(path.read_text())
        runs = [Run(**run) for run in table.pop("run", [])]
        findings = [Finding(**finding) for finding in table.pop("finding", [])]
        if unknown := {finding.kind for finding in findings} - set(KINDS):
            raise ValueError(f"{path}: a finding's kind is one of {KINDS}, not {unknown}")
        found[path.stem] = Library(path.stem, runs=runs, findings=findings, **table)
    return found


def unexplained(laws: list[Law]) -> list[Law]:
    return [law for law in laws if law["status"] in ("failed", "flaky") and not law["explained_by"]]
