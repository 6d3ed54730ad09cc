"""Holds NumPy and PyTorch to what docs/findings.md says. PyTorch's tests need KERNLAW_TORCH_PYTHON."""

import re
import subprocess
import sys

import numpy
import pytest
from conftest import FORMULAS, ROOT, TORCH_PYTHON, needs_torch
from survey_library import libraries

TRITON_SNIPPET, NUMPY_SNIPPET = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/findings.md").read_text(), re.S
)
TORCH = libraries()["torch"]
#: test_formula_libraries.py has the formulas.
BIT_EXACT = [word for name in FORMULAS for word in ("--skip", f"{name}_[cs]*")]


def failures(kernlaw, subject, python, *arguments, allow="common"):
    kernlaw(
        "check",
        "--subject",
        subject,
        "--python",
        python,
        "--allow",
        allow,
        "--out",
        "out",
        *BIT_EXACT,
        *arguments,
    )
    return [law for law in kernlaw.report()["laws"] if law["status"] in ("failed", "flaky", "vacuous")]


def listed_departures(kernlaw, subject, *arguments, allow="common"):
    """The laws that fail, each of which must be among the findings."""
    laws = failures(kernlaw, subject, TORCH_PYTHON, "--cases", 150, "--jobs", 1, *arguments, allow=allow)
    assert [law["name"] for law in laws if TORCH.finding_of(law) is None] == []
    return {law["name"] for law in laws}


def check_module(kernlaw, source, *arguments, status):
    (kernlaw.folder / "kernels.py").write_text(source)
    options = ("--python", TORCH_PYTHON, "--cases", 200, "--jobs", 1)
    return kernlaw.check("--subject", "kernels.py", *options, *arguments, status=status)


def test_numpy_departs_as_listed(kernlaw):
    names = {law["name"] for law in failures(kernlaw, "numpy", sys.executable, "--cases", 300)}
    if numpy.__version__.startswith("1."):
        assert names == {
            "cat_refusals",
            "bmm_cells",
            "bmm_same_bits",
            "bmm_row_alone",
            "bmm_offsets_in_bounds",
        }
        subprocess.run([sys.executable, "-c", NUMPY_SNIPPET], check=True)
    else:
        assert names == set()


@needs_torch
def test_torch_departs_as_listed(kernlaw):
    names = listed_departures(kernlaw, "torch", "--max-cells", 2**16)
    assert names >= {"cat_refusals", "transpose_refusals"} and "sgd_update_cells" not in names


@needs_torch
def test_torch_in_16_bits_departs_as_listed(kernlaw):
    # Each failure is confirmed in a process of its own, so laws that repeat a departure are left out. Both
    # types fail the same laws.
    repeats = ["sgd_*_same_bits", "sgd_*_accepted", "sgd_step_values", "sgd_descend_scalar"]
    repeats += ["cat_refusals", "transpose_refusals"]
    options = ("--dtype", "float16", "--max-cells", 1024, *(f"--skip={law}" for law in repeats))
    freedoms = "gpu,half-steps,half-sums,half-overflow"
    assert "sgd_update_cells" in listed_departures(kernlaw, "torch", *options, allow=freedoms)


@needs_torch
def test_numpy_in_16_bits_needs_only_half_sums(kernlaw):
    options = ("--python", TORCH_PYTHON, "--dtype", "bfloat16,float16", "--cases", 30, "--max-cells", 4096)
    kernlaw(
        "check",
        "--subject",
        "numpy",
        *options,
        *BIT_EXACT,
        "--allow",
        "gpu,half-sums,half-overflow",
        status=0,
    )


@needs_torch
def test_the_confirmations_hold(tmp_path):
    # Triton reads a kernel's source from its file.
    programs = [TRITON_SNIPPET, *(finding.confirm for finding in TORCH.findings)]
    (tmp_path / "confirm.py").write_text("\n".join(programs))
    subprocess.run([TORCH_PYTHON, tmp_path / "confirm.py"], check=True)


@needs_torch
def test_foreach_sgd_departs_as_listed(kernlaw):
    assert "sgd_update_cells" not in listed_departures(kernlaw, "torch:foreach", "--law", "sgd_*")


@needs_torch
def test_fused_sgd_departs_as_listed(kernlaw):
    # Strides fail most of its laws alike. The next test has them all, on contiguous tensors.
    assert listed_departures(kernlaw, "torch:fused", "--law", "sgd_update_cells") == {"sgd_update_cells"}


@needs_torch
def test_fused_sgd_passes_on_contiguous_tensors(kernlaw, root):
    adapter = (root / "python/kernlaw/_host/libraries/torch_adapter.py").read_text()
    source = adapter + "choose_sgd('fused')\nLAYOUTS = ['contiguous']\n"
    check_module(kernlaw, source, "--law", "sgd_*", "--allow", "common", status=0)


@needs_torch
def test_torch_sgd_is_fused_unless_its_vector_kernels_are_off(kernlaw):
    name = "sgd_descend_scalar"
    arguments = ("--subject", "torch", "--python", TORCH_PYTHON, "--law", name, "--cases", 200, "--jobs", 1)
    law = kernlaw.check(*arguments, status=1)[name]
    assert (law["explained_by"], law["counterexample"]["cells"]) == (["fma"], 1)
    assert {"torch", "cpu capability", "threads"} <= set(kernlaw.report()["subjects"][0]["details"])
    kernlaw.check(*arguments, status=0, env={"ATEN_CPU_CAPABILITY": "default"})


# "cpu:0" takes the route of any other device: a copy of the buffer there and back.
@needs_torch
@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
def test_torch_tensors_keep_their_bits_and_their_guards(kernlaw, device):
    source = f"""
import torch

ARRAYS, DEVICE = "torch", "{device}"
flatten = torch.flatten

def add(a, b):
    return (a + b).double()

def mul(a, b):
    product = a * b
    a.zero_()
    return product
"""
    names = ("--law", "flatten_cells", "--law", "add_cells", "--law", "mul_cells")
    law = check_module(kernlaw, source, *names, status=1)["flatten_cells"]
    assert law["status"] == "passed" and law["declined"] == 0
    assert "dtype torch.float64" in kernlaw.last.stdout and "the input a was changed" in kernlaw.last.stdout


@needs_torch
def test_unknown_device(kernlaw):
    (kernlaw.folder / "bad.py").write_text("from torch import add\nARRAYS, DEVICE = 'torch', 'abacus'\n")
    assert "abacus" in kernlaw("check", "--subject", "bad.py", "--python", TORCH_PYTHON, status=2).stderr
