"""The shipped formulas on NumPy and PyTorch, on small cases."""

import re
import subprocess

from conftest import FORMULAS, ROOT, TORCH_PYTHON, needs_torch

SMALL = ("--law", "*_cells", "--cases", 40, "--max-cells", 1024, "--jobs", 1)


def check_torch(kernlaw, operations, *arguments, subject="torch", status=0):
    options = ("--subject", subject, "--python", TORCH_PYTHON, "--op", ",".join(sorted(operations)))
    return kernlaw.check(*options, *SMALL, *arguments, status=status)


def test_numpy_needs_no_freedom(kernlaw):
    operations = "matmul,exp,log,tanh,cumsum,embedding_backward"
    kernlaw.check("--subject", "numpy", "--op", operations, *SMALL, status=0)


@needs_torch
def test_torch_needs_only_the_listed_freedoms(kernlaw):
    # Without the layout that attention departs on.
    adapter = (ROOT / "python/kernlaw/_host/libraries/torch_formulas.py").read_text()
    (kernlaw.folder / "k.py").write_text(adapter + "ARRAYS = 'torch'\nLAYOUTS = ['permuted', 'stepped']\n")
    # With AVX-512, gelu departs on the largest inputs.
    operations = {name for name in FORMULAS if re.search(rf"^(def )?{name}\b", adapter, re.M)} - {"gelu"}
    laws = check_torch(kernlaw, operations, subject="k.py")
    assert [(law["status"], law["declined"]) for law in laws.values()] == [("passed", 0)] * 27
    needs = {"log_softmax", "cross_entropy", "cross_entropy_backward", "rope"}
    needs |= {"embedding_backward", "layer_norm_backward", "attention_backward"}
    laws = check_torch(kernlaw, operations, "--dtype", "bfloat16", subject="k.py", status=1)
    failing = {name.removesuffix("_cells"): law for name, law in laws.items() if law["failures"]}
    # With AVX-512's bfloat16 products, conv2d flushes.
    assert {name for name, law in failing.items() if law["explained_by"] != ["flush"]} <= needs
    # On so few small cases, another freedom may be the mildest that permits a listed one.
    assert all(
        law["explained_by"] or "would be inconclusive" in law["counterexample"]["text"]
        for law in failing.values()
    )
    assert {"log_softmax", "rope", "embedding_backward", "layer_norm_backward"} <= set(failing)


@needs_torch
def test_fused_adamw_departs_and_its_case_is_exported(kernlaw):
    law = check_torch(kernlaw, ["adamw_step"], subject="torch:fused", status=1)["adamw_step_cells"]
    kernlaw("export", kernlaw.case(law), "--as", "python", "--out", "again.py", status=0)
    assert subprocess.run([TORCH_PYTHON, "again.py"], cwd=kernlaw.folder).returncode == 1
