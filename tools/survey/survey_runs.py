"""Installs a library in an environment of its own, and runs kernlaw and the confirmations there."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from survey_library import HERE, ROOT, Finding, Library, Run

FOLDER = ROOT / "build/survey"


class Environment:
    def __init__(self, library: Library) -> None:
        self.library = library
        # By its first package, so that PyTorch and its compiler share one.
        self.prefix = FOLDER / "environments" / re.split(r"\W", (library.pip or library.conda)[0])[0]
        self.python = self.prefix / "bin/python"

    def install(self) -> None:
        conda = self.library.conda or ["python=3.13", "pip"]
        stamp, wanted = self.prefix / "installed", " ".join(conda + self.library.pip)
        if stamp.exists() and stamp.read_text() == wanted:
            return
        shutil.rmtree(self.prefix, ignore_errors=True)
        create = ["micromamba", "create", "-q", "-y", "-p", str(self.prefix), "-c", "conda-forge"]
        subprocess.run(create + conda, check=True, stdout=sys.stderr)
        if self.library.pip:
            subprocess.run(
                [self.python, "-m", "pip", "install", "-q", "--root-user-action=ignore", *self.library.pip],
                check=True,
            )
        stamp.write_text(wanted)

    def variables(self) -> dict[str, str]:
        folders = [HERE / "kernels", ROOT / "python", *self.prefix.glob("sources/*")]
        path = {"PYTHONPATH": os.pathsep.join(map(str, folders))} if self.library.kernels else {}
        return os.environ | path | self.library.variables

    def unpack_source(self) -> None:
        name = self.library.source.partition("=")[0]
        with tempfile.TemporaryDirectory() as folder:
            download = ["download", "-q", "--no-deps", "--no-binary", name, "-d", folder, self.library.source]
            subprocess.run([self.python, "-m", "pip", *download], check=True)
            shutil.unpack_archive(next(Path(folder).iterdir()), self.prefix / "sources")

    def check_kernels(self, resumes: bool) -> None:
        out = FOLDER / self.library.name
        if not resumes:
            shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True, exist_ok=True)
        if self.library.source:
            self.unpack_source()
        command = [
            str(self.python),
            "-B",
            "-Wignore",
            f"{HERE}/kernels/run.py",
            self.library.kernels,
            str(out),
        ]
        with open(out / "log.txt", "w") as log:
            subprocess.run(command, stdout=sys.stderr, stderr=log, env=self.variables(), cwd=out)

    def compile(self, source: Path, program: Path, *options: str) -> None:
        flags = [flag.format(prefix=self.prefix, root=ROOT) for flag in self.library.compiler_flags.split()]
        subprocess.run(["g++", "-std=c++20", *options, source, *flags, "-o", program], check=True)

    def check(self, run: Run) -> None:
        out = folder_of(self.library, run)
        # A case that an earlier run stored would be tried again.
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        subject, variables = run.subject, self.variables()
        if subject.endswith(".cpp"):
            subject = str(out / "subject.so")
            self.compile(ROOT / run.subject, Path(subject), "-O2", "-shared", "-fPIC")
            # conda-forge builds against a newer one than kernlaw may have loaded.
            if (runtime := self.prefix / "lib/libstdc++.so.6").exists():
                variables["LD_PRELOAD"] = str(runtime)
        elif run.is_ordinary:
            subject, variables["SURVEY_SUBJECT"] = str(HERE / "ordinary_calls.py"), run.subject
        command = [os.environ["KERNLAW"], "check", "--subject", subject, "--python", str(self.python)]
        command += ["--allow", "gpu", "--jobs", "1", "--out", str(out), *shlex.split(run.options)]
        with open(out / "log.txt", "w") as log:
            subprocess.run(command, stdout=log, stderr=log, env=variables, cwd=out)

    def confirms(self, finding: Finding) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder) / ("confirm.cpp" if self.library.compiler_flags else "confirm.py")
            source.write_text(finding.confirm)
            command = [self.python, source]
            if self.library.compiler_flags:
                command = [source.with_suffix("")]
                self.compile(source, command[0])
            done = subprocess.run(command, capture_output=True, text=True, cwd=folder, env=self.variables())
        holds = done.returncode == (-signal.Signals[finding.dies_of] if finding.dies_of else 0)
        if not holds:
            print(done.stderr[-2000:], file=sys.stderr)
        return holds


def folder_of(library: Library, run: Run) -> Path:
    return FOLDER / library.name / run.name


def report_of(library: Library, run: Run) -> dict[str, Any] | None:
    """None unless the run was made, and to its end."""
    path = folder_of(library, run) / "report.json"
    report: dict[str, Any] | None = json.loads(path.read_text()) if path.exists() else None
    return None if report is None or report["incomplete"] else report
