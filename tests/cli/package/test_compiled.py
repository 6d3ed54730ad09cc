"""A `torch.compile` function stays compiled throughout a check."""

import importlib
import inspect
import os
import subprocess
import sys

import kernlaw as package
import pytest
from conftest import PACKAGE_PATH

torch = pytest.importorskip("torch")

# The compiled code is wrong from the tenth compilation on, and the eager code is right.
MODULE = """
import functools, torch

ARRAYS = "torch"
graphs = []

def backend(graph, inputs):
    graphs.append(graph)
    return graph if len(graphs) < 10 else lambda *arguments: [2 * y + 1 for y in graph(*arguments)]

@functools.cache
def compiled(**options):
    return torch.compile(lambda x: torch.tanh(x), backend=backend, dynamic=False, **options)

def tanh(x):
    return compiled()(x)
"""
FEW = {"dtype": torch.float32, "cases": 30, "max_cells": 64, "law": ["tanh_cells"]}


def limits():
    dynamo = torch._dynamo
    config = dynamo.config
    return (
        config.recompile_limit,
        config.accumulated_recompile_limit,
        dynamo.convert_frame.exceeds_recompile_limit,
    )


@pytest.mark.parametrize("limit", ["usual", "accumulated", "already met", "its own"])
def test_the_limit_is_lifted_and_restored(limit):
    if limit == "its own" and "recompile_limit" not in inspect.signature(torch.compile).parameters:
        pytest.skip("this PyTorch has no limit for one function")
    torch.compiler.reset()
    module = {}
    exec(MODULE, module)
    kernel = module["compiled"](**({"recompile_limit": 2} if limit == "its own" else {}))
    with torch._dynamo.config.patch(accumulated_recompile_limit=4 if limit == "accumulated" else 256):
        for n in range(12 if limit == "already met" else 0):
            kernel(torch.ones(n + 1))
        before = limits()
        with pytest.raises(package.Nonconformance, match="wrong-value"):
            package.check("tanh", kernel, **FEW)
        assert limits() == before


def test_the_limit_is_restored_where_the_first_call_imports_the_compiler(tmp_path):
    script = f"""{MODULE}
import kernlaw, pytest, sys
assert "torch._dynamo" not in sys.modules
with pytest.raises(kernlaw.Nonconformance, match="wrong-value"):
    kernlaw.check("tanh", tanh, **{FEW})
assert torch._dynamo.config.recompile_limit == 8
assert not [finder for finder in sys.meta_path if "kernlaw" in type(finder).__module__]
"""
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": PACKAGE_PATH}, check=True)


# The other way round, since a failure would be confirmed in many new processes.
RIGHT_ONLY_IF_COMPILED = """
import torch

ARRAYS = "torch"

@torch.compile(backend="eager", dynamic=False)
def compiled(x):
    return torch.tanh(x) if torch.compiler.is_compiling() else x + 1

def tanh(x):
    return compiled(x)
"""


def test_it_is_lifted_for_the_command_and_in_isolation(kernlaw, monkeypatch):
    (kernlaw.folder / "compiled_tanh.py").write_text(RIGHT_ONLY_IF_COMPILED)
    few = ("--law", "tanh_cells", "--cases", 30, "--max-cells", 64, "--jobs", 1)
    kernlaw.check("--subject", "compiled_tanh.py", "--python", sys.executable, *few, status=0)
    monkeypatch.syspath_prepend(kernlaw.folder)
    assert package.check("tanh", importlib.import_module("compiled_tanh").tanh, isolate=True, **FEW).conforms
