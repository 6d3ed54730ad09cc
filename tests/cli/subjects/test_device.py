"""The path to a device, on stand-ins. PyTorch's "cpu:0" takes that path, and is given a GPU's habits."""

import sys

import pytest
from conftest import TORCH_PYTHON, needs_torch
from test_far_strides import replay, write_case

# Work is queued, as on a side stream, and only a wait for the whole device runs it.
DEVICE = """
import os, torch

ARRAYS, DEVICE, VALIDATES = "torch", "cpu:0", False
queued = []

def synchronize(device):
    while queued:
        queued.pop(0)()

torch.cpu.synchronize = synchronize

def raise_(error):
    raise error

def mul(a, b):
    return a * b
"""
BOTH = ("--law", "add_cells", "--law", "mul_cells")


def check(kernlaw, source, *arguments, status, python=TORCH_PYTHON, cases=30):
    (kernlaw.folder / "kernels.py").write_text(source)
    options = ("--python", python, "--cases", cases, "--jobs", 1)
    return kernlaw.check("--subject", "kernels.py", *options, *arguments, status=status)


@needs_torch
def test_the_whole_device_is_waited_for_before_and_after_a_call(kernlaw):
    source = """
copy = torch.Tensor.copy_

def copy_later(target, source):
    if target.untyped_storage().resizable():  # It is on the device, and no view of NumPy's memory.
        queued.append(lambda: copy(target, source))
    else:
        copy(target, source)

torch.Tensor.copy_ = copy_later

def add(a, b, out):
    total = a + b
    queued.append(lambda: copy(out, total))
"""
    check(kernlaw, DEVICE + source, "--law", "add_cells", status=0)
    assert kernlaw.report()["subjects"][0]["details"]["device"].startswith("cpu")


@needs_torch
def test_a_late_fault_is_no_refusal_and_blames_no_other_call(kernlaw):
    source = """
VALIDATES = True
LIMITS = {"add": {"ranks": [1], "layouts": ["contiguous"]}}  # Each step of shrinking starts PyTorch again.

def fault():
    queued.append(fault)
    raise RuntimeError("the device is lost")

def add(a, b):
    try:
        return a + b
    except RuntimeError:
        queued.append(fault)
        raise
"""
    names = ("--law", "add_refusals", "--law", "mul_cells")
    laws = check(kernlaw, DEVICE + source, *names, "--max-cells", 2, status=1, cases=1)
    assert laws["add_refusals"]["counterexample"]["kind"] == "crash"
    assert "while it finished this call's work: RuntimeError: the device is lost" in kernlaw.last.stdout
    assert laws["mul_cells"]["status"] == "passed"


@needs_torch
def test_a_rejected_launch_is_blamed_on_its_own_call(kernlaw):
    source = """
LIMITS = {"add": {"ranks": [0], "layouts": ["contiguous"]}}  # Each step of shrinking starts PyTorch again.
rejected = []
launch = torch.Tensor.add_

def checked_launch(tensor, other):
    if rejected:
        raise RuntimeError(rejected.pop())
    return launch(tensor, other)

torch.Tensor.add_ = checked_launch

def add(a, b):
    rejected.append("CUDA error: invalid configuration argument")
    return a + b
"""
    check(kernlaw, DEVICE + source, "--law", "add_cells", "--max-cells", 1, status=1, cases=1)
    assert "invalid configuration argument" in kernlaw.last.stdout


@needs_torch
def test_no_room_for_the_inputs_is_no_verdict(kernlaw):
    source = DEVICE + "torch.empty = lambda *_, **__: raise_(torch.OutOfMemoryError('2 GiB'))\n"
    laws = check(kernlaw, source, "--law", "mul_cells", status=2)
    assert not any(law["status"] == "failed" for law in laws.values())
    assert "while the inputs were copied" in kernlaw.last.stderr


# As a module that reaches a GPU through CuPy: it takes NumPy's arrays, and has the driver loaded.
DRIVER = """
import mmap

with open("libcuda.so.1", "rb") as file:
    driver = mmap.mmap(file.fileno(), 1, access=mmap.ACCESS_READ)

class OutOfMemoryError(MemoryError):
    pass

VALIDATES = False
errors = []
kept = []

def mul(a, b):
    if errors:
        raise errors[0]
    return a * b
"""


@pytest.fixture
def check_with_driver(kernlaw):
    (kernlaw.folder / "libcuda.so.1").write_text("a stand-in")
    return lambda source, *arguments, status: check(
        kernlaw, DRIVER + source, *arguments, status=status, python=sys.executable, cases=100
    )


def test_a_dead_context_blames_no_later_call(kernlaw, check_with_driver):
    source = """
def add(a, b):
    if a.size > 2:
        errors.append(RuntimeError("cudaErrorIllegalAddress: an illegal memory access was encountered"))
    if errors:
        raise errors[0]
    return a + b
"""
    laws = check_with_driver(source, *BOTH, status=1)
    assert (laws["add_cells"]["counterexample"]["kind"], laws["mul_cells"]["status"]) == ("crash", "passed")
    assert 'kernels.py", line' in kernlaw.last.stdout


def test_a_wrappers_own_words_are_no_dead_context(check_with_driver):
    source = """
def add(a, b):
    raise RuntimeError("launch failed: too many blocks")
"""
    law = check_with_driver(source, "--law", "add_cells", status=1)["add_cells"]
    assert law["counterexample"]["kind"] == "error"


@needs_torch
@pytest.mark.parametrize(
    ("pitch_log2", "habit", "status"),
    [
        (30, "", 2),
        (21, "torch.cpu.mem_get_info = lambda device: (1 << 24, 1 << 40)", 2),
        (21, "torch.cpu.mem_get_info = lambda device: (1 << 27, 1 << 40)", 0),
        (21, "torch.empty = lambda *_, **__: raise_(torch.OutOfMemoryError('16 MiB'))", 2),
    ],
)
def test_a_far_stride_is_declined_where_the_device_cannot_spare_its_memory(
    kernlaw, pitch_log2, habit, status
):
    (kernlaw.folder / "kernel.py").write_text(f"{DEVICE}\nadd = torch.add\n{habit}")
    write_case(kernlaw, "kernel.py", pitch_log2)
    shown = replay(kernlaw, status, TORCH_PYTHON, most_mebibytes=1000)
    assert ("the subject declined it" in shown) == (status == 2)


def test_memory_that_earlier_calls_kept_blames_no_case(check_with_driver):
    source = """
def add(a, b):
    kept.append(a)
    if len(kept) > 40:
        raise OutOfMemoryError("allocating 512 bytes")
    return a + b
"""
    law = check_with_driver(source, "--law", "add_cells", status=0)["add_cells"]
    assert law["incidents"]["memory_restarts"] >= 2


def test_a_full_device_gives_no_pass_and_no_blame(kernlaw, check_with_driver):
    source = """
def add(a, b):
    if a.size > 100:
        raise OutOfMemoryError("allocating 512 bytes")
    return a + b
"""
    laws = check_with_driver(source, *BOTH, status=2)
    assert not any(law["status"] == "failed" for law in laws.values())
    assert "device ran out of memory in a call of add" in kernlaw.last.stderr
    assert "allocating 512 bytes" in kernlaw.last.stderr


@pytest.mark.parametrize(("options", "processes"), [([], 1), (["--jobs", 2], 2)])
def test_a_device_gets_one_process_unless_more_are_asked_for(kernlaw, options, processes):
    source = """
DETAILS = {"device": "mine"}
with open("starts", "a") as file:
    file.write("x")

def add(a, b):
    return a + b
"""
    (kernlaw.folder / "kernels.py").write_text(source)
    kernlaw.check("--subject", "kernels.py", "--python", sys.executable, "--cases", 100, *options, status=0)
    assert len((kernlaw.folder / "starts").read_text()) == processes
