"""A reference's stored case is exported, and then judges a kernel without the reference."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path

import kernlaw
import numpy as np
import pytest
import torch

KERNEL = """
import torch

class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight):
        ctx.save_for_backward(x, weight)
        return x * weight

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensors
        return grad * weight, FAULT * (grad * x).sum(0)

def scale(x, weight):
    return Scale.apply(x, weight)
"""


def scale(x, weight):
    return x * weight


def run(folder, *command):
    path = f"{Path(os.environ['KERNLAW']).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "PYTHONPATH": ""}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def export(folder, law, form):
    case = next(folder.glob(f"out/cases/*/{law}.json"))
    return run(folder, os.environ["KERNLAW"], "export", case, "--as", form, "--out", f"{law}-{form}")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    for name, fault in (("wrong", "1.1"), ("right", "1")):
        (folder / f"{name}.py").write_text(KERNEL.replace("FAULT", fault))
    kernel = runpy.run_path(str(folder / "wrong.py"))["scale"]
    examples = torch.randn(3, 4, generator=torch.Generator().manual_seed(1)), torch.arange(4.0)
    with pytest.raises(kernlaw.Nonconformance):
        kernlaw.check(scale, kernel, args=examples, backward=True, cases=4, out=folder / "out")
    return folder


@pytest.mark.parametrize("law", ["scale_cells", "scale_accuracy"])
def test_the_python_program_calls_the_kernel_and_takes_its_gradients(folder, law):
    assert export(folder, law, "python")[0] == 0
    status, text = run(folder, sys.executable, f"{law}-python", "wrong.py")
    assert status == 1 and "grad of weight" in text, text
    assert run(folder, sys.executable, f"{law}-python", "right.py")[0] == 0
    status, text = run(folder, sys.executable, f"{law}-python")
    assert status == 2 and "the kernel as `scale`" in text


@pytest.mark.parametrize("law", ["scale_cells", "scale_accuracy"])
def test_arrays_are_verified_by_the_recording(folder, law):
    assert export(folder, law, "npy")[0] == 0
    arrays = folder / f"{law}-npy"
    x, weight, grad = (np.load(arrays / f"{name}.npy") for name in ("x", "weight", "grad"))
    np.save(arrays / "result.out.npy", x * weight)
    np.save(arrays / "result.grad_of_x.npy", grad * weight)
    for fault, status in ((1, 0), (1.1, 1)):
        np.save(arrays / "result.grad_of_weight.npy", np.float32(fault) * (grad * x).sum(0))
        assert run(arrays, "sh", "verify.sh")[0] == status


def test_what_cannot_be_exported_says_why(folder):
    status, text = export(folder, "scale_cells", "c")
    assert status == 2 and "use --as python" in text
    case = json.loads(next(folder.glob("out/cases/*/scale_cells.json")).read_text())
    (folder / "bare.json").write_text(json.dumps({**case, "recordings": []}))
    for form in ("python", "npy"):
        status, text = run(folder, os.environ["KERNLAW"], "export", "bare.json", "--as", form)
        assert status == 2 and "lacks a recording" in text
