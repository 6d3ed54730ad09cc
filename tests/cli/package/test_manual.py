"""Follows each page of the manual in an empty folder, as a reader would.

A fenced block whose first line is a comment with a file's name is added to that file. In a `console` block
each `$` line is run, and must print the lines under it, in their order, where `...` stands for any text. A
command with nothing under it must succeed.
"""

import multiprocessing
import os
import re
import shlex
import sys

import pytest
from conftest import ROOT, TORCH_PYTHON, shell

PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```console" in page.read_text()
]
GUIDE = ("README.md", "start.md", "check.md", "failures.md", "own-operation.md", "ci.md")
#: What these print depends on the cases drawn, so any number may stand for one that is shown.
SEARCHES = ("pytest", "kernlaw check", "python3 reproduce.py")
NUMBERS = re.compile(r"\{.*\}|(under )?-?\b(nan|inf|\d([\w.]|(?<=e)[+-])*(?<!\.))")

# Each run of pytest is forked from one process, which saves importing PyTorch again. Its idle threads
# would take the cores from other tests.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload(["numpy", "pytest", "torch"])


def pytest_main(folder, arguments):
    os.chdir(folder)
    with open("pytest.log", "w") as log:
        os.dup2(log.fileno(), sys.stdout.fileno())
    sys.exit(pytest.main(["-p", "kernlaw._pytest_plugin", *arguments]))


def run(command, folder):
    """Its exit status, and what it printed."""
    if command.startswith("pytest "):
        process = forks.Process(target=pytest_main, args=(folder, shlex.split(command)[1:]))
        process.start()
        process.join()
        return process.exitcode, (folder / "pytest.log").read_text()
    done = shell(command, folder)
    return done.returncode, done.stdout


def plain(line, command):
    line = " ".join(line.split())
    return NUMBERS.sub("N", line) if command.startswith(SEARCHES) else line


def follow(command, shown, folder):
    if command.startswith("pytest ") and "cases" not in command + "".join(shown):
        command += " --kernlaw-cases 100"  # Nothing that is shown needs a full run.
    if command.startswith("kernlaw check"):
        command += " --jobs 1"
    status, printed = run(command, folder)
    assert shown or status == 0, f"$ {command}\n{printed}"
    lines = (plain(line, command) for line in printed.splitlines())
    for wanted in shown:
        pattern = ".*".join(map(re.escape, plain(wanted, command).split("...")))
        # With -s, pytest's own progress comes first on a line.
        is_printed = any(re.search(f"(^| ){pattern}$", line) for line in lines)
        assert is_printed, f"no line is: {wanted}\n$ {command}\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_print_what_is_shown(page, tmp_path):
    if "import kernlaw, " in page.read_text() and not TORCH_PYTHON:
        pytest.importorskip("torch")
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        if named := re.match(r"(?:#|//) (\w+\.\w+)(, continued)?\n", text):
            with (tmp_path / named[1]).open("a") as file:
                file.write(text)
        elif language == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, *shown = step.splitlines()
                follow(command, shown, tmp_path)
        else:
            assert language == "sh" or page.name not in GUIDE, f"this is never run:\n{text}"
