"""Follows each page of the manual in an empty folder, as a reader would.

A fenced block whose first line is a comment with a file's name is added to that file. In a `console` block
each `$` line is run, and must print the lines under it, in their order, where `...` stands for any text. Its
exit status must be 0, unless those lines show a failure or that there is no verdict.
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
GUIDE = (
    "README.md",
    "start.md",
    "references.md",
    "serving.md",
    "check.md",
    "failures.md",
    "own-operation.md",
    "ci.md",
)
#: What these print depends on the cases drawn, so any finite number may stand for one that is shown.
SEARCHES = ("pytest", "kernlaw check", "python3 reproduce.py")
NUMBER = re.compile(r"(under )?-?\b\d([\w.]|(?<=e)[+-])*(?<!\.)")
CELLS = re.compile(r"\{.*\}")
NOT_FINITE = re.compile(r"-?\binf\b|\bnan\b")
FAILURE = re.compile(r"^(E |FAILED|[Dd]oes not conform)|\b\d+ failed|, and should be ")
NO_VERDICT = re.compile(r"^(kernlaw: |[Ii]nconclusive|Not(hing was)? checked\.)")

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
    if not command.startswith(SEARCHES):
        return line
    # Of a tensor's cells, only which NaNs and infinities it has counts. A NaN's sign is the processor's.
    line = CELLS.sub(lambda cells: "{" + " ".join(sorted(set(NOT_FINITE.findall(cells[0])))) + "}", line)
    return NUMBER.sub("N", line.replace("-nan", "nan"))


def status_shown(lines):
    if any(map(FAILURE.search, lines)):
        return 1
    return 2 if any(map(NO_VERDICT.search, lines)) else 0


def follow(command, shown, folder):
    if command.startswith("pytest ") and "cases" not in command + "".join(shown):
        command += " --kernlaw-cases 100"  # Nothing that is shown needs a full run.
    if command.startswith("kernlaw check"):
        command += " --jobs 1"
    status, printed = run(command, folder)
    assert status == status_shown(shown), f"$ {command}\n{printed}"
    lines = (plain(line, command) for line in printed.splitlines())
    for wanted in shown:
        pattern = ".*".join(map(re.escape, plain(wanted, command).split("...")))
        # With -s, pytest's own progress comes first on a line.
        is_printed = any(re.search(f"(^| ){pattern}$", line) for line in lines)
        assert is_printed, f"no line is: {wanted}\n$ {command}\n{printed}"


@pytest.mark.parametrize(
    ("printed", "status", "shown"),
    [
        ("out is nan", 0, "out is 1"),
        ("out is 1", 0, "out is -nan"),
        ("out is inf", 0, "out is 1"),
        ("x = {0, nan}", 0, "x = {0, 1}"),
        ("Conforms.", 1, "Conforms."),
        ("Does not conform.", 0, "Does not conform."),
        ("Does not conform.", 2, "Does not conform."),
    ],
)
def test_another_value_or_status_is_noticed(tmp_path, printed, status, shown):
    (tmp_path / "reproduce.py").write_text(f"print({printed!r})\nraise SystemExit({status})")
    with pytest.raises(AssertionError):
        follow("python3 reproduce.py", [shown], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_print_what_is_shown(page, tmp_path):
    if re.search("import kernlaw, |^import torch", page.read_text(), re.MULTILINE) and not TORCH_PYTHON:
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
