"""Faults that show only in how operands lie in memory, and the ways in which a buffer reaches a subject."""

import json
import resource
import shlex
import subprocess

import pytest
from c_subject import build_add, check_law
from test_isolation import speaker

EVERYDAY = ("--max-cells", 4096, "--allow", "common", "--jobs", 1)
PRELUDE = """
import numpy as np
def address(x): return x.__array_interface__["data"][0]
"""


def module(kernlaw, source):
    (kernlaw.folder / "kernel.py").write_text(PRELUDE + source)
    return "kernel.py"


def failure_of(kernlaw, subject, law, *options, cases=1000):
    """The stored case of a failure, which is seen to replay."""
    entry = check_law(kernlaw, subject, *EVERYDAY, *options, status=1, law=law, cases=cases)
    assert entry["status"] == "failed"
    shown = kernlaw("replay", kernlaw.case(entry), "--allow", "common", status=1).stdout
    return json.loads(kernlaw.case(entry).read_text()), shown


def test_a_matrix_times_its_own_transposed_view(kernlaw):
    source = """
def bmm(x, y):
    mirrored = address(x) == address(y) and x.strides[1:] == y.strides[:0:-1] and x.strides[1] != x.strides[2]
    return np.triu(x @ y) if mirrored and min(x.shape[1:]) > 4 else x @ y
"""
    case, shown = failure_of(kernlaw, module(kernlaw, source), "bmm_cells")
    assert case["input"]["arguments"]["y"]["shape"] == [1, 5, 5]
    assert "the transposed view of x" in shown


@pytest.mark.parametrize(("distance", "view"), [(4, "ahead"), (-4, "behind")])
def test_a_shifted_view_taken_for_the_same(kernlaw, distance, view):
    source = f"def add(a, b): return a + a if address(b) - address(a) == {distance} else a + b"
    case, shown = failure_of(kernlaw, module(kernlaw, source), "add_cells")
    b = case["input"]["arguments"]["b"]
    assert (case["format"], b["shape"], b["layout"]["view_of_previous"]) == (2, [2], view)
    assert f"one position {view}" in shown


def test_only_a_subject_that_asks_gets_strided_results(kernlaw):
    source = """
def add(a, b, out):
    if out.ndim != 2 or min(out.shape) < 2 or 4 in out.strides: out[...] = a + b
"""
    check_law(kernlaw, module(kernlaw, source), *EVERYDAY, status=0, cases=1000)
    source += "LIMITS = {'add': {'out_layouts': ['stepped']}}"
    case, shown = failure_of(kernlaw, module(kernlaw, source), "add_cells")
    assert case["failure"]["mismatch"]["actual"]["shape"] == [2, 2]
    assert "out has step 2 on axis -1" in shown


@pytest.mark.parametrize("operand", ["a", "b"])
def test_an_operand_kept_by_its_address(kernlaw, operand):
    source = f"""
kept = {{}}
def add(a, b):
    key = address({operand}), {operand}.shape, {operand}.strides
    if {operand}.size >= 100:
        if key not in kept:
            kept.clear()
            kept[key] = {operand}.copy()
        {operand} = kept[key]
    return a + b
"""
    case, shown = failure_of(kernlaw, module(kernlaw, source), "add_same_bits")
    assert len(case["failure"]["before"]) == 1
    assert "after a call with other cells at the same addresses" in shown


def test_a_plain_wrong_kernel_gives_the_same_bits(kernlaw):
    subject = module(kernlaw, "def add(a, b): return a - b")
    check_law(kernlaw, subject, *EVERYDAY, status=0, law="add_same_bits", cases=200)


@pytest.mark.parametrize("place", ["n + 199", "-100", "n + 999"])
def test_a_far_stray_write(kernlaw, place):
    subject = build_add(kernlaw, f"if (n > 0) ((float*)out->data)[{place}] = 1;")
    case, _ = failure_of(kernlaw, subject, "add_cells")
    assert case["failure"]["kind"] == "stray-write"
    assert len(case["input"]["arguments"]["a"]["words"]) == 1


DROPPED_READ = """
if (n > 1 && a->rank == 1 && a->strides[0] == 2) { volatile float dropped = kernlaw_f32(a, PLACE)[STEP]; }
"""


@pytest.mark.parametrize(("place", "step", "side"), [("n - 1", "1", "before"), ("0", "-1", "after")])
def test_a_dropped_read_meets_the_fence(kernlaw, place, step, side):
    subject = build_add(kernlaw, DROPPED_READ.replace("PLACE", place).replace("STEP", step))
    check_law(kernlaw, subject, *EVERYDAY, status=0, cases=1000)
    case, shown = failure_of(kernlaw, subject, "add_cells", "--fence", cases=8000)
    assert (case["failure"]["kind"], case["input"]["arguments"]["a"]["shape"]) == ("crash", [2])
    # Where b is a view of a, the page may adjoin either.
    assert f" lies just {side} an unmapped page" in shown


def test_a_python_kernel_meets_the_fence(kernlaw):
    source = """
import ctypes
def add(a, b):
    if a.size > 0 and a.flags.c_contiguous: ctypes.string_at(address(a), a.nbytes + 4)
    return a + b
"""
    (kernlaw.folder / "kernlaw.toml").write_text("fence = true")
    case, _ = failure_of(kernlaw, module(kernlaw, source), "add_cells")
    assert case["failure"]["kind"] == "crash"


@pytest.mark.parametrize(("subject", "law"), [("impl", "bmm_cells"), ("numpy", "add_cells")])
def test_correct_kernels_pass_the_fence(kernlaw, subject, law):
    check_law(kernlaw, subject, *EVERYDAY, "--fence", status=0, law=law, cases=1000)


def test_a_subject_that_cannot_be_fenced_is_refused(kernlaw):
    done = kernlaw("check", "--subject", speaker(kernlaw), "--fence", status=2)
    assert "--fence needs a subject that" in done.stderr


WHERE_IT_LIES = """
def add(a, b):
    for line in open("/proc/self/maps"):
        low, high = (int(end, 16) for end in line.split()[0].split("-"))
        if a.size > 0 and low <= address(a) < high: assert ("memfd:kernlaw" in line) == SHARED
    return a + b
"""


def test_a_buffer_lies_in_shared_memory(kernlaw):
    check_law(kernlaw, module(kernlaw, WHERE_IT_LIES.replace("SHARED", "True")), status=0)


def test_a_buffer_is_sent_where_it_cannot_be_shared(kernlaw):
    subject = module(kernlaw, WHERE_IT_LIES.replace("SHARED", "False"))
    command = [
        kernlaw.program,
        "check",
        "--subject",
        subject,
        "--law",
        "add_cells",
        "--cases",
        "40",
        "--fence",
    ]
    subprocess.run(
        command,
        cwd=kernlaw.folder,
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
    )


def test_a_command_that_does_not_ask_is_offered_no_shared_memory(kernlaw):
    host = f"{shlex.quote(kernlaw.program)} host impl"
    command = f'cmd:test -z "$KERNLAW_SHARED_MEMORY" && {host} | tee replies'
    check_law(kernlaw, command, "--jobs", 1, "--max-cells", 64, status=0)
    assert (kernlaw.folder / "replies").read_bytes().startswith(b"KERNLAW\0\2\0")
