"""The subjects for JAX, MLX, ONNX Runtime and torch.compile, on a few small cases."""

import subprocess

import pytest
from conftest import TORCH_PYTHON, needs_torch

pytestmark = needs_torch


def check(kernlaw, subject, operations, *arguments, status):
    options = ("--subject", subject, "--python", TORCH_PYTHON, "--op", operations, "--law", "*_cells")
    small = ("--allow", "gpu", "--max-cells", 256, "--jobs", 1)
    return kernlaw.check(*options, *small, *arguments, status=status)


def assert_all_judged(laws):
    assert laws and all(law["status"] == "passed" and law["cases"] > 0 for law in laws.values())


def test_jax_conforms_forwards_backwards_and_in_place(kernlaw):
    operations = "select,bmm_dy,cat_backward,mul_backward,softmax,layer_norm,embedding_backward"
    assert_all_judged(check(kernlaw, "jax", operations, "--cases", 30, "--max-shapes", 4, status=0))
    assert "jax" in kernlaw.report()["subjects"][0]["details"]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_mlx_gets_every_layout(kernlaw, dtype):
    laws = check(
        kernlaw, "mlx", "flatten,permute_backward,sub,rms_norm", "--dtype", dtype, "--cases", 100, status=0
    )
    assert_all_judged(laws)
    assert all(
        laws["flatten_cells"]["classes"][name] for name in ("reversed", "stepped", "stride 0", "offset")
    )


def test_onnxruntime_conforms_and_declines_a_type_that_it_lacks(kernlaw):
    operations = "slice,cat_backward,gemm,layer_norm,rope,attention"
    assert_all_judged(check(kernlaw, "onnxruntime", operations, "--cases", 30, status=0))
    check(kernlaw, "onnxruntime", "bmm_dx,flatten", "--cases", 30, "--dtype", "bfloat16", status=1)
    statuses = {law["name"]: law["status"] for law in kernlaw.report()["laws"]}
    assert statuses == {"bmm_dx_cells": "declined", "flatten_cells": "passed"}


def test_a_librarys_bug_is_found_and_exported_with_its_adapter(kernlaw):
    law = check(kernlaw, "mlx", "exp", "--cases", 200, status=1)["exp_cells"]
    kernlaw("export", kernlaw.case(law), "--as", "python", "--out", "again.py", status=0)
    done = subprocess.run([TORCH_PYTHON, "again.py"], cwd=kernlaw.folder, capture_output=True, text=True)
    assert done.returncode == 1 and "inf" in done.stdout, done.stderr


def test_torch_compile_runs_compiled_code(kernlaw):
    cache = kernlaw.folder / "inductor"
    options = ("--subject", "torch:compile", "--python", TORCH_PYTHON, "--op", "tanh", "--law", "*_cells")
    few = ("--cases", 20, "--max-shapes", 1, "--allow", "gpu", "--jobs", 1)
    env = {"TORCHINDUCTOR_CACHE_DIR": str(cache), "TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS": "0"}
    env["TORCHINDUCTOR_VEC_ISA_OK"] = "0"  # Or it first compiles a test program for each instruction set.
    assert_all_judged(kernlaw.check(*options, *few, status=0, env=env))
    assert any("tanh" in path.read_text() for path in cache.rglob("*.cpp"))


def test_a_missing_library_is_named(kernlaw):
    error = kernlaw("check", "--subject", "paddle", "--python", TORCH_PYTHON, status=2).stderr
    assert "pip install paddlepaddle" in error
    assert "'onnxruntime'" in kernlaw("check", "--subject", "onnxruntim", status=2).stderr
