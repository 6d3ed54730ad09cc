"""A 3 x 8 view with a stride of 2^30 is stored, replayed, shrunk and exported, touching only what is live."""

import json
import os
import resource
import subprocess
import sys

import numpy as np
import pytest
from c_subject import ADD, build
from conftest import ROOT, TORCH_PYTHON, needs_torch
from test_isolation import speaker

OFFSET = "i / a->shape[1] * a->strides[0] + i % a->shape[1] * a->strides[1]"
WRAPPED_LOAD = f"""
if (a->rank == 2) {{
  for (int64_t i = 0; i < n; ++i)
    *kernlaw_f32(out, i) = ((float*)a->data)[WRAP({OFFSET})] + *kernlaw_f32(b, i);
  return KERNLAW_DONE;
}}
"""
FAR = "if (a->rank == 2 && a->strides[0] > 1 << 20) "
C_KERNELS = {
    "signed cells": (WRAPPED_LOAD.replace("WRAP", "(int32_t)"), "out[2, 0] is nan", "out[2, 0] is nan"),
    "unsigned bytes": (WRAPPED_LOAD.replace("WRAP", "0x3fffffff & "), "out[1, 0] is 8", "out[1, 0] is 8"),
    "wrapped store": (FAR + "((float*)a->data)[INT32_MIN] = 0;", "2147483648 cells before a", "a guard was"),
    "zero in a hole": (FAR + "((float*)a->data)[1 << 29] = 0;", "between the cells of a", "far from every"),
}
NUMPY = """
import ctypes
import numpy as np
def add(a, b):
    if a.strides[0] > 1 << 20:
        BUG
    return a + b
"""
PYTHON_KERNELS = {
    "signed cells": (
        "a = np.lib.stride_tricks.as_strided(a, (3, 8), (-(2**33) // 2, 4))[[0, 0, 2]]",
        "out[1, 0]",
    ),
    "wrapped store": ("ctypes.memset(a.ctypes.data - 2**33, 0, 4)", "2147483648 cells"),
    "zero in a hole": ("ctypes.memset(a.ctypes.data + 2**31, 0, 4)", "in the page that starts"),
}


def write_case(kernlaw, subject, pitch_log2=30, out=False):
    words = [f"0x{word:08x}" for word in np.arange(24, dtype=np.float32).view(np.uint32)]
    dense = {"dtype": "float32", "shape": [3, 8], "words": words}
    axis = {"depth": 0, "step": 1, "gap": 0}
    axes = [{**axis, "pitch_log2": pitch_log2}, axis]
    call = {
        "operation": "add",
        "arguments": {"a": {**dense, "layout": {"offset": 0, "axes": axes}}, "b": dense},
    }
    if out:
        call["arrangement"] = {"results": [{"offset": 0, "axes": axes[::-1]}]}
    failure = {"kind": "wrong-value", "message": "", "allowed": [], "explained_by": [], "classes": []}
    case = {
        "format": 3,
        "law": "add_cells",
        "subject": subject,
        "input": call,
        "before": [],
        "failure": failure,
    }
    (kernlaw.folder / "case.json").write_text(json.dumps(case))


def run(kernlaw, *command, status, most_mebibytes=100, **options):
    """The peak of resident memory includes that of the program's children."""
    with subprocess.Popen(
        command, cwd=kernlaw.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    ) as process:
        shown = process.stdout.read()
        _, ending, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ending)
    assert process.returncode == status, shown
    # A child starts with its parent's peak.
    assert usage.ru_maxrss < resource.getrusage(resource.RUSAGE_SELF).ru_maxrss + 1024 * most_mebibytes
    return shown


def replay(kernlaw, status, python=sys.executable, **options):
    return run(kernlaw, kernlaw.program, "replay", "case.json", "--python", python, status=status, **options)


def c_subject(kernlaw, bug, entry="limits->out_layouts = KERNLAW_STEPPED;"):
    source = "#include <sys/resource.h>\n" + ADD.replace("PROLOGUE", bug).replace("ENTRY", entry)
    return build(kernlaw, source)


@pytest.mark.parametrize("subject", ["impl", "oracle", "numpy"])
def test_a_right_subject_passes(kernlaw, subject):
    write_case(kernlaw, subject)
    assert "passed" in replay(kernlaw, 0)


@pytest.mark.parametrize("kernel", C_KERNELS)
def test_a_c_kernel_fails_in_replay_and_in_its_reproducer(kernlaw, kernel):
    bug, replayed, exported = C_KERNELS[kernel]
    write_case(kernlaw, c_subject(kernlaw, bug), out=True)
    assert replayed in replay(kernlaw, 1)
    run(kernlaw, kernlaw.program, "export", "case.json", "--as", "c", "--out", "case.c", status=0)
    assert (kernlaw.folder / "case.c").stat().st_size < 50_000
    subprocess.run(["cc", "case.c", "-lm"], cwd=kernlaw.folder, check=True)
    assert exported in run(kernlaw, "./a.out", status=1)
    c_subject(kernlaw, "")
    replay(kernlaw, 0)
    run(kernlaw, "./a.out", status=0)


@pytest.mark.parametrize("kernel", PYTHON_KERNELS)
def test_a_numpy_kernel_fails_in_replay_and_in_its_reproducer(kernlaw, kernel):
    bug, shown = PYTHON_KERNELS[kernel]
    (kernlaw.folder / "kernel.py").write_text(NUMPY.replace("BUG", bug))
    write_case(kernlaw, "kernel.py")
    assert shown in replay(kernlaw, 1)
    kernlaw("export", "case.json", "--as", "python", "--out", "case.py", status=0)
    assert shown in run(kernlaw, sys.executable, "case.py", status=1)
    (kernlaw.folder / "kernel.py").write_text(NUMPY.replace("BUG", "pass"))
    replay(kernlaw, 0)
    run(kernlaw, sys.executable, "case.py", status=0)


# "cpu:0" takes the path to a device, whose holes are real memory.
@needs_torch
@pytest.mark.parametrize(("device", "pitch_log2"), [("cpu", 30), ("cpu:0", 21)])
@pytest.mark.parametrize("status", [0, 1])
def test_a_torch_kernel(kernlaw, device, pitch_log2, status):
    (kernlaw.folder / "kernel.py").write_text(f"""
ARRAYS, DEVICE = "torch", "{device}"
def add(a, b):
    assert a.stride() == (2**{pitch_log2}, 1)
    if {status}:
        a.as_strided((1,), (1,), a.storage_offset() + 2**20).zero_()
    return a + b
""")
    write_case(kernlaw, "kernel.py", pitch_log2)
    shown = replay(kernlaw, status, TORCH_PYTHON, most_mebibytes=1500)
    assert ("between the cells of a" in shown) == bool(status)
    kernlaw("export", "case.json", "--as", "python", "--out", "case.py", status=0)
    shown = run(kernlaw, TORCH_PYTHON, "case.py", status=status, most_mebibytes=1500)
    assert ("a hole was read or written" in shown) == bool(status)


def test_a_kernel_in_the_callers_process_meets_a_known_case(kernlaw):
    (kernlaw.folder / "known").mkdir()
    (kernlaw.folder / "kernel.py").write_text(NUMPY.replace("BUG", PYTHON_KERNELS["zero in a hole"][0]))
    write_case(kernlaw, "kernel.py")
    kernlaw("shrink", "case.json", "--python", sys.executable, "--out", "known/far.json", status=1)
    script = """
import kernel, kernlaw
kernlaw.check("add", kernel.add, law="add_cells", cases=30, max_cells=64, known="known", out="out", ranks=[2])
"""
    run(
        kernlaw,
        sys.executable,
        "-c",
        script,
        status=0,
        env={**os.environ, "PYTHONPATH": str(ROOT / "python")},
    )
    assert [law["status"] for law in kernlaw.report()["laws"]] == ["known"]


@pytest.mark.parametrize(
    ("bug", "format_"),
    [(C_KERNELS["signed cells"][0], 3), ("return KERNLAW_DONE;", 2)],
    ids=["wraps", "idle"],
)
def test_shrinking_keeps_a_far_stride_only_where_it_is_needed(kernlaw, bug, format_):
    write_case(kernlaw, c_subject(kernlaw, bug))
    shown = kernlaw("shrink", "case.json", status=1).stdout
    assert json.loads((kernlaw.folder / "case.json").read_text())["format"] == format_
    assert ("shape [3, 1], strides [1073741824, 1]" in shown) == (format_ == 3)
    replay(kernlaw, 1)


def test_a_command_that_takes_no_sparse_buffer_is_sent_none(kernlaw):
    write_case(kernlaw, "impl")
    done = kernlaw("replay", "case.json", "--subject", speaker(kernlaw), status=2)
    assert "the subject does not take it" in done.stdout


@pytest.mark.parametrize("subject", ["impl", "numpy"])
@pytest.mark.parametrize("limit", [resource.RLIMIT_AS, resource.RLIMIT_FSIZE])
def test_a_capped_address_space_gives_no_verdict(kernlaw, subject, limit):
    write_case(kernlaw, subject)
    shown = replay(kernlaw, 2, preexec_fn=lambda: resource.setrlimit(limit, (8 << 30,) * 2))
    assert "a far stride cannot be tried" in shown


def test_a_subject_that_cannot_map_the_buffer_declines(kernlaw):
    cap = "import resource\nresource.setrlimit(resource.RLIMIT_AS, (8 << 30,) * 2)"
    (kernlaw.folder / "kernel.py").write_text(cap + NUMPY.replace("BUG", "pass"))
    write_case(kernlaw, "kernel.py")
    assert "the subject declined it" in replay(kernlaw, 2)
    write_case(kernlaw, c_subject(kernlaw, "", "setrlimit(RLIMIT_AS, &(struct rlimit){8L << 30, 8L << 30});"))
    assert "the subject declined it" in replay(kernlaw, 2)


def test_too_far_a_stride_is_a_clear_error(kernlaw):
    write_case(kernlaw, "impl", pitch_log2=33)
    assert "the layout of a spans more than the limit of 2^34 cells" in replay(kernlaw, 2)
