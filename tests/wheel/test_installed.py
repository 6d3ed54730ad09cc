"""What a user does first with an installed kernlaw. scripts/test-packaging runs these."""

import importlib.metadata
import subprocess
import sys
from pathlib import Path

import kernlaw
import pytest
import torch

# The wheel under test is unoptimised.
FEW = {"cases": 20, "max_cells": 16384, "seed": 1}
COMMAND = Path(sys.prefix) / "bin" / "kernlaw"

CXX_SUBJECT = """
#include <sstream>
#include <stdexcept>

#include "kernlaw_subject.h"

KERNLAW_SUBJECT(subject) {
  std::ostringstream text;
  text << "needs " << 2.5 << " devices";
  throw std::runtime_error(text.str());
}
"""


def my_rms_norm(x, w, eps):
    y = x.double()
    return (y * torch.rsqrt(y.pow(2).mean(-1, keepdim=True) + eps) * w.double()).to(x.dtype)


def my_gemma_norm(x, w, eps):
    y = x.double()
    normed = (y * torch.rsqrt(y.pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype)
    return (normed * (1 + w.double())).to(x.dtype)  # A traced 1 + w is not rounded to 16 bits.


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_rms_norm(dtype):
    kernlaw.check(
        "rms_norm", my_rms_norm, dtype=dtype, device="cpu", allow="gpu", shapes=[{"n": 5120}], **FEW
    )


def test_on_my_own_data():
    torch.manual_seed(1)
    a, b = torch.randn(17, 33), torch.randn(33, 9)
    kernlaw.assert_conforms("matmul", a @ b, a, b, allow="gpu")
    with pytest.raises(kernlaw.Nonconformance):
        kernlaw.assert_conforms("matmul", a @ b + 1, a, b, allow="gpu")


def test_the_readmes_example(tmp_path):
    readme = Path(__file__).with_name("README.md").read_text()
    (tmp_path / "test_softmax.py").write_text(readme.partition("```python\n")[2].partition("```")[0])
    command = [sys.executable, "-m", "pytest", "test_softmax.py", "--kernlaw-cases", "20"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "kernlaw.Nonconformance: reference_cells[bfloat16] on my_softmax: wrong-value" in done.stdout


def test_against_my_traced_reference():
    def reference(x, w, eps):
        y = x.float()
        return (y * torch.rsqrt(y.pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype) * (1 + w)

    gemma_norm = kernlaw.trace(reference, x="rows n", w="n", eps=(1e-8, 1e-3))
    kernlaw.check(gemma_norm, my_gemma_norm, dtype=torch.bfloat16, **FEW)


def test_the_command_checks_a_module(tmp_path):
    (tmp_path / "kernels.py").write_text("def add(a, b):\n    return a + b\n")
    arguments = ["check", "--subject", "kernels.py", "--law", "add_cells", "--cases", "20", "--seed", "1"]
    subprocess.run([COMMAND, *arguments], cwd=tmp_path, check=True)


def test_a_cxx_subject_shares_the_runtime(tmp_path):
    """Streams and exceptions break if the subject and the program each have a libstdc++."""
    subprocess.run([COMMAND, "init", "c"], cwd=tmp_path, check=True)
    (tmp_path / "throws.cpp").write_text(CXX_SUBJECT)
    subprocess.run(["c++", "-shared", "-fPIC", "throws.cpp", "-o", "throws.so"], cwd=tmp_path, check=True)
    run = subprocess.run([COMMAND, "check", "--subject", "throws.so"], cwd=tmp_path, capture_output=True)
    assert run.returncode == 2
    assert b"needs 2.5 devices" in run.stderr


def test_the_package_and_the_program_have_one_version():
    assert importlib.metadata.version("kernlaw") in subprocess.check_output([COMMAND, "--version"], text=True)


def test_pytest_finds_the_plugin(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("kernlaw")


def test_nothing_else_is_installed():
    assert Path(kernlaw.__file__).is_relative_to(sys.prefix)
    assert importlib.metadata.requires("kernlaw") == ["cloudpickle", "numpy", 'distributed; extra == "dask"']
    files = {str(file) for file in importlib.metadata.files("kernlaw") if ".dist-info" not in str(file)}
    code = {file for file in files if file.endswith((".py", ".pyc")) or file.startswith("kernlaw/_lib/")}
    assert files - code == {"../../../bin/kernlaw", "kernlaw/_bin/kernlaw", "kernlaw/py.typed"}
