"""Python subjects in bfloat16 and float16."""

import os
import sys

import pytest
from conftest import TORCH_PYTHON, needs_torch

ADD = "def add(a, b):\n    return a + b\n"
HALVES = ["bfloat16", "float16"]


def check(kernlaw, source, *arguments, status, python=sys.executable):
    """The status of each law that was offered, by its name and type."""
    (kernlaw.folder / "kernels.py").write_text(source)
    options = ("--python", python, "--cases", 100, "--jobs", 1)
    kernlaw.check("--subject", "kernels.py", *options, *arguments, status=status)
    laws = kernlaw.report()["laws"]
    return {(law["name"], law["dtype"]): law["status"] for law in laws if law["status"] != "not-offered"}


@pytest.mark.parametrize(
    ("setting", "option", "checked"),
    [
        ("", [], ["float32"]),
        ("", ["--dtype", "half"], ["float16"]),
        ("DTYPES = ['FP16']", [], ["float16"]),
        ("DTYPES = {np.float16, np.dtype('f4')}", [], ["float32", "float16"]),
        ("DTYPES = ['torch.half']", ["--dtype", "float32,float16"], ["float16"]),
        # It needs no ml_dtypes until bfloat16 is sent.
        ("DTYPES = ['bf16', 'f16']; sys.modules['ml_dtypes'] = None", ["--dtype", "f16"], ["float16"]),
    ],
)
def test_which_types_a_module_gets(kernlaw, setting, option, checked):
    source = f"""
import sys, numpy as np
{setting}

def add(a, b):
    if a.dtype.name not in {checked} or a.dtype != b.dtype:
        raise TypeError(a.dtype)
    return a + b
"""
    laws = check(
        kernlaw, source, "--law", "add_cells", *option, status=2 if "float32,float16" in option else 0
    )
    assert laws == {("add_cells", dtype): "passed" for dtype in checked}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("DTYPES = 'float16'", "DTYPES must be a list"),
        ("DTYPES = []", "a list with something in it"),
        ("DTYPES = ['float64']", "float8_e5m2fnuz, not 'float64'"),
        ("DTYPES = [float]", "not <class 'float'>"),
        ("DTYPES = [16]", "not 16"),
        ("DTYPES = ['bf16']; import sys; sys.modules['ml_dtypes'] = None", "pip install ml_dtypes"),
    ],
)
def test_bad_dtypes(kernlaw, setting, cause):
    (kernlaw.folder / "bad.py").write_text(ADD + setting)
    error = kernlaw("check", "--subject", "bad.py", "--python", sys.executable, status=2).stderr
    assert cause in error and "_kernlaw" not in error


@pytest.mark.parametrize("wrong", ["float32", "int16"])
def test_result_of_another_type(kernlaw, wrong):
    source = f"def add(a, b):\n    return (a + b).astype('{wrong}')\n"
    check(kernlaw, source, "--law", "add_cells", "--dtype", "float16", status=1)
    assert f"has dtype {wrong}, and should have float16" in kernlaw.last.stdout


def test_assigned_tape_values_in_half(kernlaw):
    source = """
import numpy as np

VALIDATES = False

def sgd_step(tape, lr, params):
    assert type(lr) is np.float32
    for entry in (tape[node] for node in params):
        if entry.grad is not None:
            entry.value = (np.float32(entry.value) - lr * np.float32(entry.grad)).astype(np.float16)
"""
    check(kernlaw, source, "--law", "sgd_step_values", "--dtype", "float16", status=0)


@needs_torch
@pytest.mark.parametrize(
    "arrays",
    [
        "import ml_dtypes, numpy; DTYPES = [ml_dtypes.bfloat16, numpy.float16]",
        "import torch; ARRAYS, DTYPES = 'torch', [torch.bfloat16, torch.float16]",
        "import torch; ARRAYS, DTYPES, DEVICE = 'torch', ['bf16', 'fp16'], 'cpu:0'",
    ],
    ids=["numpy", "torch", "device"],
)
def test_every_bit_and_guard_survives_the_trip(kernlaw, arrays):
    source = f"""
import sys
{arrays}
sys.modules.setdefault("ml_dtypes", None)  # PyTorch's tensors must do without it.
VALIDATES = False

def transpose(x, i, j):
    return x.swapaxes(i, j)

def select(x, dim, index):
    return x[(slice(None),) * dim + (index,)]

def sub(a, b):
    return (a - b).float() if hasattr(a, "float") else (a - b).astype("f4")

def mul(a, b):
    product = a * b
    a[...] = 7
    return product
"""
    expected = {
        "transpose_cells": "passed",
        "select_cells": "passed",
        "sub_cells": "failed",
        "mul_cells": "failed",
    }
    names = [word for name in expected for word in ("--law", name)]
    laws = check(kernlaw, source, *names, status=1, python=TORCH_PYTHON)
    assert laws == {(name, dtype): status for name, status in expected.items() for dtype in HALVES}
    assert "float32, and should have bfloat16" in kernlaw.last.stdout
    assert "the input a was changed" in kernlaw.last.stdout


@needs_torch
def test_interpreter_with_ml_dtypes_is_preferred(kernlaw):
    lacking = kernlaw.folder / "python3"
    (kernlaw.folder / "sitecustomize.py").write_text("import sys\nsys.modules['ml_dtypes'] = None\n")
    lacking.write_text(f'#!/bin/sh\nPYTHONPATH="{kernlaw.folder}" exec "{sys.executable}" "$@"\n')
    lacking.chmod(0o755)
    arguments = ("--subject", "numpy", "--law", "add_cells", "--cases", 10, "--dtype", "bf16")
    kernlaw("check", *arguments, status=2, env={"PATH": str(kernlaw.folder)})
    kernlaw("check", *arguments, status=0, env={"PATH": f"{kernlaw.folder}:{os.path.dirname(TORCH_PYTHON)}"})
