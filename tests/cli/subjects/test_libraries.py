"""Holds docs/findings.md to the libraries. PyTorch is tested if KERNLAW_TORCH_PYTHON names an interpreter."""

import re
import subprocess
import sys

import numpy
import pytest
from conftest import ROOT, TORCH_PYTHON, needs_torch

NUMPY = f"numpy {numpy.__version__.split('.')[0]}"
PAGE = (ROOT / "docs/findings.md").read_text()


def departures(subject):
    """The laws and the Python snippets of each departure that the page lists for the subject."""
    for section in PAGE.split("\n### ")[1:]:
        subjects, laws = re.search(r"Subjects: (.*?)\. Laws: (.*?)\.\n", section, re.DOTALL).groups()
        if f"`{subject}`" in subjects:
            yield re.findall(r"`(\w+)`", laws), re.findall(r"```python\n(.*?)```", section, re.DOTALL)


def assert_as_listed(kernlaw, subject, listed_as, python, *arguments, allow="common"):
    kernlaw("check", "--subject", subject, "--python", python, "--allow", allow, "--out", "out", *arguments)
    laws = kernlaw.report()["laws"]
    listed = {name for names, _ in departures(listed_as) for name in names}
    failing = {law["name"] for law in laws if law["status"] in ("failed", "flaky", "vacuous")}
    assert failing == listed
    for _, snippets in departures(listed_as):
        assert snippets
        subprocess.run([python, "-c", "\n".join(snippets)], check=True)


def check_module(kernlaw, source, *arguments, status):
    (kernlaw.folder / "kernels.py").write_text(source)
    options = ("--python", TORCH_PYTHON, "--cases", 200, "--jobs", 1)
    return kernlaw.check("--subject", "kernels.py", *options, *arguments, status=status)


def test_numpy_departs_as_listed(kernlaw):
    assert_as_listed(kernlaw, "numpy", NUMPY, sys.executable)


@needs_torch
def test_torch_departs_as_listed(kernlaw):
    assert_as_listed(kernlaw, "torch", "torch", TORCH_PYTHON, "--cases", 150)


@needs_torch
def test_torch_in_16_bits_departs_as_listed(kernlaw):
    # Both types fail the same laws, and each failure is confirmed in a process of its own.
    options = ("--dtype", "float16", "--cases", 150, "--max-cells", 1024)
    allow = "gpu,half-steps,half-sums"
    assert_as_listed(kernlaw, "torch", "torch in 16 bits", TORCH_PYTHON, *options, allow=allow)


@needs_torch
def test_numpy_in_16_bits_needs_only_half_sums(kernlaw):
    options = ("--python", TORCH_PYTHON, "--dtype", "bfloat16,float16", "--cases", 30, "--max-cells", 4096)
    kernlaw("check", "--subject", "numpy", *options, "--allow", "gpu,half-sums", status=0)


@needs_torch
@pytest.mark.parametrize("heading", ["In bfloat16 and float16", "Triton's interpreter"])
def test_snippet_holds(tmp_path, heading):
    snippet = re.search(rf"\n## {heading}\n.*?```python\n(.*?)```", PAGE, re.DOTALL).group(1)
    # Triton reads a kernel's source from its file.
    (tmp_path / "snippet.py").write_text(snippet)
    subprocess.run([TORCH_PYTHON, tmp_path / "snippet.py"], check=True)


@needs_torch
@pytest.mark.parametrize("subject", ["torch:foreach", "torch:fused"])
def test_other_forms_of_sgd_depart_as_listed(kernlaw, subject):
    laws = ("--law", "sgd_*", "--law", "cat_refusals", "--law", "transpose_refusals")
    assert_as_listed(kernlaw, subject, subject, TORCH_PYTHON, "--cases", 150, *laws)


@needs_torch
def test_fused_sgd_passes_on_contiguous_tensors(kernlaw, root):
    adapter = (root / "python/kernlaw/_host/libraries/torch_adapter.py").read_text()
    source = adapter + "choose_sgd('fused')\nLAYOUTS = ['contiguous']\n"
    check_module(kernlaw, source, "--law", "sgd_*", "--allow", "common", status=0)


@needs_torch
def test_torch_sgd_is_fused_unless_its_vector_kernels_are_off(kernlaw):
    name = "sgd_descend_scalar"
    arguments = ("--subject", "torch", "--python", TORCH_PYTHON, "--law", name, "--jobs", 1)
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
    assert law["status"] == "passed" and law["declined"] > 0
    assert "dtype torch.float64" in kernlaw.last.stdout and "the input a was changed" in kernlaw.last.stdout


@needs_torch
def test_unknown_device(kernlaw):
    (kernlaw.folder / "bad.py").write_text("from torch import add\nARRAYS, DEVICE = 'torch', 'abacus'\n")
    assert "abacus" in kernlaw("check", "--subject", "bad.py", "--python", TORCH_PYTHON, status=2).stderr
