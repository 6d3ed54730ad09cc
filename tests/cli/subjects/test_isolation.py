import json
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from c_subject import build_add, check_law
from conftest import TORCH_PYTHON, Kernlaw, needs_torch

# It speaks the protocol by itself, and declines every call unless REPLY does otherwise.
SPEAKER = """
import os, struct, sys, time
def fields(*values): return struct.pack(f"<{len(values)}q", *values)
def send(data): sys.stdout.buffer.write(data); sys.stdout.buffer.flush()
greeting = GREETING
send(b"a banner\\n" + b"KERNLAW\\0" + fields(VERSION, len(greeting)) + greeting)
PAUSE
while sizes := sys.stdin.buffer.read(16):
    count, cells = struct.unpack("<2q", sizes)
    serial, = struct.unpack_from("<q", sys.stdin.buffer.read(8 * count))
    buffer = sys.stdin.buffer.read(4 * cells)
    declined = fields(5, 0, 0, serial, 2, 0, 0, 0)
    REPLY
"""
ONE_CASE = ("--max-cells", 1, "--jobs", 1)


def speaker(kernlaw, reply="send(declined)", greeting=None, version=1, pause="", **limits):
    greeting = greeting or repr(json.dumps({"operations": [{"name": "add", **limits}]}).encode())
    parts = {"GREETING": greeting, "VERSION": str(version), "PAUSE": pause, "REPLY": reply}
    source = SPEAKER
    for name, text in parts.items():
        source = source.replace(name, text)
    (kernlaw.folder / "speaker.py").write_text(source)
    return f"cmd:exec {shlex.quote(sys.executable)} -S speaker.py"


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_greeting_may_have_every_key_that_release_0_2_documented(kernlaw):
    keys = {"operations": [{"name": "add"}], "details": {}, "dtypes": ["float32"], "unasked": ["softmax"]}
    subject = speaker(kernlaw, greeting=repr(json.dumps(keys).encode()))
    assert check_law(kernlaw, subject, *ONE_CASE, status=2)["declined"] > 0


@pytest.mark.parametrize("name", ["oracle", "impl"])
def test_every_operation_passes_through_the_protocol(kernlaw, name):
    command = f"cmd:{shlex.quote(kernlaw.program)} host {name}"
    # The oracle also offers float8_e5m2, which as a run's type leaves attention inconclusive.
    options = ["--dtype", "float32,bfloat16,float16", "--cases", 20, "--max-cells", 256]
    laws = kernlaw.check("--subject", command, *options, status=0)
    assert laws["sgd_step_refused"]["cases"] == laws["bmm_cells"]["cases"] == 20


@pytest.mark.parametrize(
    ("misdeed", "shown"),
    [
        ("signal(SIGSEGV, SIG_DFL); raise(SIGSEGV);", "killed by SIGSEGV"),
        ("abort();", "killed by SIGABRT"),
        ("exit(0);", "exited with status 0"),
        ("if (fork()) _exit(3); for (;;) pause();", "exited with status 3"),
        ("kill(0, SIGTERM);", "killed by SIGTERM"),
        ("fesetround(FE_UPWARD);", "rounding direction changed"),
        ("return KERNLAW_DONE;", "never written"),
    ],
)
def test_failure_is_shrunk_and_shown_with_the_output(kernlaw, misdeed, shown):
    subject = build_add(kernlaw, f'if (n > 2) {{ printf("last words at %d", (int)n); {misdeed} }}')
    law = check_law(kernlaw, subject, status=1)
    assert (law["status"], law["counterexample"]["cells"]) == ("failed", 3)
    assert shown in kernlaw.last.stdout
    assert "last words at 3" in kernlaw.last.stdout
    assert not list(kernlaw.folder.glob("core*"))


def hang_in_c(kernlaw, hang):
    subject = build_add(kernlaw, f"for (;;) {hang}")
    assert check_law(kernlaw, subject, "--timeout", "20ms", *ONE_CASE, status=1)["status"] == "failed"
    assert len(kernlaw.last.stdout) < 20_000


def hang_in_a_reply(kernlaw, reply):
    law = check_law(kernlaw, speaker(kernlaw, reply), "--timeout", "50ms", *ONE_CASE, status=1, cases=1)
    assert law["status"] == "failed"


def hang_before_reading_a_large_request(kernlaw, pause):
    subject = speaker(kernlaw, pause=pause, ranks=[1], min_extent=100_000, same_shape=True, validates=False)
    check_law(kernlaw, subject, "--timeout", "20ms", status=1, cases=1)


def hang_and_replay_with_the_printed_limits(kernlaw, fault):
    limits = ("--timeout", "200ms", "--max-memory", "1G")
    found = check_law(kernlaw, fault, *limits, status=1, law="sum_all_cells", cases=100)
    command = kernlaw.last.stdout.split("replay:  kernlaw ")[1].splitlines()[0]
    assert f"--max-memory {2**30}" in command and "--timeout 200ms" in command
    assert "gave no answer" in kernlaw(*command.split(), status=1).stdout
    kernlaw("replay", kernlaw.case(found), "--subject", "impl", status=0)


def test_hangs(tmp_path):
    hangs = [
        (hang_in_c, "pause();"),
        (hang_in_c, "raise(SIGSTOP);"),
        (hang_in_c, 'fprintf(stderr, "%999s", "flood");'),
        (hang_in_a_reply, "send(declined[:30]); time.sleep(99)"),
        (hang_before_reading_a_large_request, "time.sleep(99)"),
        (hang_before_reading_a_large_request, "os.close(0); time.sleep(99)"),
        (hang_and_replay_with_the_printed_limits, "fault:sum-all-hangs-when-empty"),
    ]

    def run(number, hang):
        scenario, argument = hang
        kernlaw = Kernlaw(tmp_path / str(number))
        kernlaw.folder.mkdir()
        scenario(kernlaw, argument)
        assert "gave no answer" in kernlaw.last.stdout, argument

    # A hang is tried again for five seconds, so they all wait at once.
    with ThreadPoolExecutor(len(hangs)) as pool:
        list(pool.map(run, range(len(hangs)), hangs))


@pytest.mark.parametrize("who", ["", "if (fork()) for (;;) pause();"])
def test_allocating_without_end(kernlaw, who):
    grow = "for (char* volatile p;; usleep(500)) memset(p = malloc(1 << 20), 1, 1 << 20);"
    subject = build_add(kernlaw, who + grow)
    check_law(kernlaw, subject, "--max-memory", "150M", *ONE_CASE, status=1, cases=1)
    assert "more than 150 MiB" in kernlaw.last.stdout


def test_printing_and_reading_are_harmless(kernlaw):
    noise = 'printf("%99999s", "KERNLAW"); fprintf(stderr, "%99999s", ""); if (getchar() != EOF) abort();'
    assert check_law(kernlaw, build_add(kernlaw, noise, entry=noise), status=0)["status"] == "passed"


def test_first_call_may_be_slow(kernlaw):
    subject = build_add(kernlaw, "static int calls; if (!calls++) usleep(1200000);")
    check_law(kernlaw, subject, "--timeout", "1s", "--max-cells", 8, "--jobs", 1, status=0)


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ("send(fields(5, 0, 0, serial + 1, 2, 0, 0, 0))", "serial number"),
        ("send(fields(1 << 60, 0, 0))", "fields is past the limit"),
        ("send(fields(5, 1 << 60, 0))", "bytes is past the limit"),
        ("send(fields(5, 0, 1 << 60))", "cells, and should have"),
        ("send(fields(5, 0, 0, serial, 0, 0, 0, 0))", "has 0 cells"),
        ("send(fields(5, 0, 0, serial, 6, 0, 0, 0))", "the status is 6"),
        ("send(fields(5, 0, cells, serial, 1, 11, 0, 0) + buffer)", "the refusal is 11"),
        ("send(fields(6, 0, cells, serial, 0, 0, 1, 1 << 60, 0) + buffer)", "ends too soon"),
        ("send(declined + b'x')", "more bytes follow"),
        ("send(declined[:30]); sys.exit()", "exited with status 0"),
    ],
)
def test_garbled_reply(kernlaw, reply, shown):
    law = check_law(kernlaw, speaker(kernlaw, reply), *ONE_CASE, status=1, cases=1)
    assert law["status"] == "failed"
    assert shown in kernlaw.last.stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"version": 3}, "protocol version 3"),
        ({"greeting": "b'{'"}, "not JSON"),
        ({"greeting": "b'[' * 1000"}, "limit of 64"),
        ({"greeting": "b' ' * 2000000"}, "limit of 1 MiB"),
        ({"greeting": """b'{"operations": []}'"""}, "offers no operation"),
        ({"greeting": """b'{"error": "no device"}'"""}, "no device"),
        ({"name": "slcie"}, "did you mean 'slice'"),
        ({"layuots": []}, "did you mean 'layouts'"),
        ({"layouts": ["steped"]}, "did you mean 'stepped'"),
        ({"alignment": 48}, "a power of two"),
        ({"multiple_of": [{"factor": 0}]}, "factor must be"),
        ({"multiple_of": [{"factor": 2, "argument": "x"}]}, "unknown tensor argument 'x'"),
        (
            {
                "greeting": """b'{"operations": [{"name": "add"}], "details": {"id": "%d"}}' % os.getpid()""",
                "reply": "sys.exit()",
            },
            "greeted differently",
        ),
    ],
)
def test_bad_greeting(kernlaw, options, cause):
    subject = speaker(kernlaw, **options)
    assert cause in kernlaw("check", "--subject", subject, "--law", "add_cells", status=2).stderr


def test_command_that_does_not_start(kernlaw):
    error = kernlaw("check", "--subject", "cmd:echo no licence; exit 7", status=2).stderr
    assert "status 7" in error and "no licence" in error


def test_restart_that_fails_is_no_verdict(kernlaw):
    subject = build_add(kernlaw, 'fopen("mark", "w"); abort();', entry='if (!access("mark", F_OK)) exit(1);')
    error = kernlaw("check", "--subject", subject, "--law", "add_cells", "--jobs", 1, status=2).stderr
    assert "did not start again" in error


@pytest.mark.parametrize(("killed", "leave"), [(False, ""), (False, "setsid();"), (True, "")])
def test_no_process_outlives_the_checker(kernlaw, killed, leave):
    note = 'FILE* f = fopen("pids", "a"); fprintf(f, "%d %d ", getpid(), child); fclose(f);'
    entry = f"int child = fork(); if (!child) {{ {leave} sleep(100); _exit(0); }} {note}"
    subject = build_add(kernlaw, "sleep(100);" if killed else "", entry)
    pids = kernlaw.folder / "pids"
    command = [kernlaw.program, "check", "--subject", subject, "--law", "add_cells", "--cases", "5"]
    with subprocess.Popen(command, cwd=kernlaw.folder) as checker:
        eventually(lambda: pids.exists() and pids.read_text())
        if killed:
            assert all(map(is_running, pids.read_text().split()))
            checker.kill()
    eventually(lambda: not any(map(is_running, pids.read_text().split())))


def openmp_files(*pids):
    return [file for pid in pids for file in Path("/dev/shm").glob(f"__KMP_REGISTERED_LIB_{pid}_*")]


@pytest.mark.parametrize("ending", ["normal", "crash", "crash under a shell", "checker killed"])
def test_openmps_files_of_the_subject_are_removed_and_no_others(kernlaw, ending):
    entry = """char name[64]; sprintf(name, "/dev/shm/__KMP_REGISTERED_LIB_%d_%d", getpid(), getuid());
    fclose(fopen(name, "w")); FILE* f = fopen("pids", "a"); fprintf(f, "%d ", getpid()); fclose(f);
    usleep(300000);"""
    body = {"normal": "", "checker killed": "sleep(100);"}.get(ending, 'if (!remove("once")) abort();')
    subject = build_add(kernlaw, body, entry)
    if "shell" in ending:
        subject = f"cmd:{shlex.quote(kernlaw.program)} host {subject}; exit 1"
    pids, strangers = (
        kernlaw.folder / "pids",
        Path(f"/dev/shm/__KMP_REGISTERED_LIB_{os.getpid()}_{os.getuid()}"),
    )
    (kernlaw.folder / "once").touch()
    strangers.touch()
    command = [kernlaw.program, "check", "--subject", subject, "--law", "add_cells", "--cases=5", "--jobs=1"]
    try:
        with subprocess.Popen(command, cwd=kernlaw.folder) as checker:
            eventually(lambda: pids.exists() and pids.read_text())
            if ending == "checker killed":
                assert openmp_files(pids.read_text().strip())
                checker.kill()
        eventually(lambda: not any(map(is_running, pids.read_text().split())))
        assert not openmp_files(*pids.read_text().split()) and strangers.exists()
    finally:
        strangers.unlink(missing_ok=True)


@needs_torch
def test_pytorch_leaves_nothing_in_shared_memory(kernlaw):
    (kernlaw.folder / "k.py").write_text(
        "import os, torch\ntorch.ones(10**6).sum()\nprint(os.getpid(), file=open('pids', 'a'), flush=True)\n"
        "def add(a, b): return a + b"
    )
    check_law(kernlaw, "k.py", "--python", TORCH_PYTHON, "--jobs", 1, status=0)
    assert not openmp_files(*(kernlaw.folder / "pids").read_text().split())


def test_crash_above_100_cells_has_101_and_other_laws_run(kernlaw):
    subject = "fault:add-crashes-above-100-cells"
    laws = kernlaw.check(
        "--subject", subject, "--law", "add_cells", "--law", "sub_cells", "--cases", 100, status=1
    )
    assert laws["add_cells"]["counterexample"]["cells"] == 101
    assert (laws["sub_cells"]["status"], laws["sub_cells"]["cases"]) == ("passed", 100)


@pytest.mark.parametrize(
    ("fault", "law", "shown"),
    [
        ("cat-misaligned-store", "cat_cells", "SIGSEGV"),
        ("flatten-aborts-at-rank-0", "flatten_cells", "assertion 'rank > 0' failed"),
        ("mul-leaves-flush-to-zero", "mul_cells", "flush-to-zero on"),
    ],
)
def test_faults_that_need_a_process(kernlaw, fault, law, shown):
    found = check_law(kernlaw, f"fault:{fault}", status=1, law=law, cases=100)
    assert shown in kernlaw.last.stdout
    kernlaw("replay", kernlaw.case(found), status=1)
    kernlaw("replay", kernlaw.case(found), "--subject", "impl", status=0)


def test_failure_that_does_not_repeat_is_flaky(kernlaw):
    subject = build_add(kernlaw, 'if (access("mark", F_OK)) { fopen("mark", "w"); abort(); }')
    assert check_law(kernlaw, subject, "--jobs", 1, status=1)["status"] == "flaky"
    assert "SIGABRT" in kernlaw.last.stdout


def test_case_of_a_stateful_subject_lists_earlier_calls(kernlaw):
    stale = "static int was_large; if (was_large && n == 1) return KERNLAW_DONE; was_large |= n > 8;"
    law = check_law(kernlaw, build_add(kernlaw, stale), "--jobs", 1, status=1, cases=100)
    assert law["status"] == "failed"
    assert len(json.loads(kernlaw.case(law).read_text())["before"]) == 1
    kernlaw("replay", kernlaw.case(law), status=1)
