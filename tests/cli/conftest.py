"""Runs the built program, which the environment variable KERNLAW names."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
#: An interpreter with the libraries that .ci/run installs. If one is named, a missing one fails a test.
TORCH_PYTHON = os.environ.get("KERNLAW_TORCH_PYTHON")

# The package is tested where it lies.
os.environ.setdefault("KERNLAW", str(ROOT / "build" / "kernlaw"))
PACKAGE_PATH = str(ROOT / "python")
sys.path.insert(0, PACKAGE_PATH)
sys.path.append(str(ROOT / "tools/survey"))

FORMULAS = {
    name
    for file in (ROOT / "formulas/library").glob("*.kl")
    for name in re.findall(r"^operation (\w+)", file.read_text(), re.M)
}

needs_torch = pytest.mark.skipif(TORCH_PYTHON is None, reason="KERNLAW_TORCH_PYTHON is not set")


def shell(command, folder):
    """Runs a command of the manual, in which `kernlaw` and `python3` are those under test."""
    programs = f'kernlaw() {{ "$KERNLAW" "$@"; }}; python3() {{ {shlex.quote(sys.executable)} "$@"; }}'
    if command.startswith("kernlaw grade"):  # It needs the package, as an installed command has it.
        folders = (shlex.quote(str(one)) for one in (ROOT / "python", os.path.dirname(sys.executable)))
        programs += "; export PYTHONPATH={} PATH={}:$PATH".format(*folders)
    return subprocess.run(
        ["bash", "-c", f"{programs}; {command} 2>&1"], cwd=folder, stdout=subprocess.PIPE, text=True
    )


class Kernlaw:
    def __init__(self, folder):
        self.folder = folder
        self.program = os.environ["KERNLAW"]

    def __call__(self, *arguments, status=None, env=None):
        done = subprocess.run(
            [self.program, *map(str, arguments)],
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=900,
        )
        assert status is None or done.returncode == status, done.stdout[-4000:] + done.stderr[-4000:]
        return done

    def check(self, *arguments, status, out="out", env=None):
        """The report's entries by the name of their law."""
        self.last = self("check", *arguments, "--out", out, status=status, env=env)
        return {law["name"]: law for law in self.report(out)["laws"]}

    def report(self, out="out"):
        return json.loads((self.folder / out / "report.json").read_text())

    def case(self, law, out="out"):
        return self.folder / out / law["counterexample"]["file"]


@pytest.fixture
def kernlaw(tmp_path):
    return Kernlaw(tmp_path)


@pytest.fixture
def root():
    return ROOT
