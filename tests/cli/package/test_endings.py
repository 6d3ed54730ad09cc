"""How a run ends when its kernel exits or is stuck, and when it is terminated from outside."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import PACKAGE_PATH

OPENING = """
import ctypes, os, pathlib, signal, sys, threading, time, numpy as np

def waits(x):
    pathlib.Path("called.part").write_text(str(os.getpid()))
    os.rename("called.part", "called")
    time.sleep(600)
"""
#: Far more than the second that a run may take to end, and far less than the work that it is to give up.
PATIENCE = 20


def start(folder, code):
    (folder / "script.py").write_text(f"{OPENING}\nimport kernlaw\n{code}")
    (folder / "tmp").mkdir()
    env = {**os.environ, "PYTHONPATH": PACKAGE_PATH, "TMPDIR": str(folder / "tmp")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen([sys.executable, "-B", "script.py"], cwd=folder, env=env, text=True, **pipes)


def finish(process, folder):
    """The output ends only once the program has ended too."""
    printed = process.communicate(timeout=PATIENCE + 20)[0]
    assert not os.listdir(folder / "tmp")
    return process.returncode, printed


def wait_until(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def assert_interrupted(folder):
    report = json.loads((folder / "out/report.json").read_text())
    assert (report["verdict"], report["incomplete"]) == ("No verdict", True)
    assert not (folder / "out/cases").exists()


@pytest.mark.parametrize(
    "ending",
    [
        "ctypes.CDLL(None).exit(0)",
        "ctypes.CDLL(None).quick_exit(0)",
        "os._exit(0)",
        "ctypes.pythonapi.Py_Exit(0)",
    ],
)
def test_a_kernel_cannot_end_the_process_with_status_0(tmp_path, ending):
    code = f"def leaves(x):\n    {ending}\nkernlaw.check('tanh', leaves)"
    status, printed = finish(start(tmp_path, code), tmp_path)
    assert status == 1 and "on leaves: crash" in printed and "exit(0)" in printed and " in leaves" in printed


def test_a_forked_child_and_the_script_itself_may_exit(tmp_path):
    code = """
def forks(x):
    assert os.waitpid(os.fork() or os._exit(0), 0)[1] == 0
    return np.tanh(x)
kernlaw.check("tanh", forks, cases=5, law="*_cells")
ctypes.CDLL(None).exit(0)
"""
    assert finish(start(tmp_path, code), tmp_path)[0] == 0


def test_a_kernel_that_is_stuck_in_c_is_reported_and_killed(tmp_path):
    code = """
def deadlocks(x):
    lock = ctypes.create_string_buffer(64)
    for _ in range(2):
        ctypes.PyDLL(None).pthread_mutex_lock(lock)
kernlaw.check("tanh", deadlocks, timeout=0.05, out="out")
"""
    status, printed = finish(start(tmp_path, code), tmp_path)
    assert status == -signal.SIGKILL and "on deadlocks: hang" in printed and " in deadlocks" in printed
    assert list(tmp_path.glob("out/cases/*/*.json"))


def test_there_is_no_limit_under_a_debugger(tmp_path):
    code = """
calls = []
def stops(x):
    if not calls:
        calls.append(x)
        breakpoint()
    return np.tanh(x)
kernlaw.check("tanh", stops, timeout=0.25, cases=5)
"""
    process = start(tmp_path, code)
    process.stdin.write("import time; time.sleep(2)\ncontinue\n")
    status, printed = finish(process, tmp_path)
    assert status == 0, printed


@pytest.mark.parametrize(
    ("number", "prelude", "isolate"),
    [
        (signal.SIGTERM, "", False),
        (signal.SIGHUP, "", False),
        (signal.SIGINT, "signal.signal(signal.SIGINT, signal.SIG_DFL)", False),
        (signal.SIGKILL, "", True),
    ],
)
def test_a_terminated_python_is_no_crash(tmp_path, number, prelude, isolate):
    process = start(
        tmp_path, f"{prelude}\nkernlaw.check('tanh', waits, out='out', isolate={isolate}, jobs=1)"
    )
    wait_until((tmp_path / "called").exists)
    process.send_signal(number)
    assert finish(process, tmp_path) == (-number, "")
    assert_interrupted(tmp_path)
    wait_until(lambda: not is_running((tmp_path / "called").read_text()), PATIENCE)


def test_the_users_handler_of_a_termination_is_no_fault_of_the_kernels(tmp_path):
    code = "signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))\nkernlaw.check('tanh', waits)"
    process = start(tmp_path, code)
    wait_until((tmp_path / "called").exists)
    process.terminate()
    assert finish(process, tmp_path) == (7, "")


def test_a_busy_oracle_ends_with_python_and_not_with_a_thread(tmp_path):
    code = """
from kernlaw._oracle import Shared
one = np.float32(1)
first = threading.Thread(target=kernlaw.expected, args=("add", one, one))
first.start()
first.join()
assert kernlaw.expected("add", one, one) == 2
print(Shared.oracle.process.pid, flush=True)
a = np.ones((1, 1, 60_000, 64), "f4")  # The call takes about a minute, so only the kill ends it in time.
kernlaw.expected("attention", a, a, a, scale=1.0, causal=False)
"""
    process = start(tmp_path, code)
    oracle = int(process.stdout.readline())
    ticks = lambda: int(Path(f"/proc/{oracle}/stat").read_text().split()[13])  # noqa: E731
    idle = ticks()
    wait_until(lambda: ticks() > idle + 30)
    process.kill()
    finish(process, tmp_path)
    wait_until(lambda: not is_running(oracle), PATIENCE)


@pytest.mark.parametrize("signals_the_subject", [False, True])
def test_the_command_is_interrupted_in_the_midst_of_a_call(kernlaw, signals_the_subject):
    (kernlaw.folder / "kernels.py").write_text(f"{OPENING}\ntanh = waits")
    arguments = ["check", "--subject=kernels.py", "--op=tanh", "--timeout=1h", "--jobs=1", "--out=out"]
    process = subprocess.Popen([kernlaw.program, *arguments], cwd=kernlaw.folder)
    wait_until((kernlaw.folder / "called").exists)
    process.terminate()
    if signals_the_subject:  # As a scheduler does.
        os.kill(int((kernlaw.folder / "called").read_text()), signal.SIGTERM)
    assert process.wait(PATIENCE) == 2
    assert_interrupted(kernlaw.folder)


def test_commands_that_share_a_folder_keep_their_own_status_and_leave_one_whole_report(kernlaw):
    subjects = ["impl", "fault:div-by-reciprocal"] * 6
    command = [
        kernlaw.program,
        "check",
        "--law=div_cells",
        "--cases=20",
        "--jobs=1",
        "--out=out",
        "--subject",
    ]
    runs = [subprocess.Popen([*command, subject], cwd=kernlaw.folder) for subject in subjects]
    assert [run.wait() for run in runs] == [0, 1] * 6
    out = kernlaw.folder / "out"
    assert f"kernlaw: {kernlaw.report()['verdict']}" in (out / "summary.md").read_text()
    assert ("<failure" in (out / "junit.xml").read_text()) == bool(kernlaw.report()["exit_status"])
