"""scripts/gpu-trial without a GPU, and what can be tried of the examples' way to one."""

import ctypes.util
import os
import shutil
import subprocess

import pytest
from conftest import PACKAGE_PATH, ROOT, TORCH_PYTHON, needs_torch

pytestmark = needs_torch
ENVIRONMENT = os.environ | {"PYTHONPATH": PACKAGE_PATH, "CUDA_VISIBLE_DEVICES": ""}


def python(*arguments, status=0, **variables):
    done = subprocess.run(
        [TORCH_PYTHON, "-B", *arguments], env=ENVIRONMENT | variables, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def table(printed):
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines() if "|" in line]
    return {f"{group} {name}": (verdict, judged) for group, name, _, verdict, judged, _ in rows[2:]}


def test_some_rows_of_each_group():
    printed = python(ROOT / "scripts/gpu-trial", "--cases=40", "* softmax*", "CUDA*")
    assert table(printed) == {
        "PyTorch softmax": ("passed", "yes"),
        "PyTorch softmax, no maximum": ("failed: wrong-value", "yes"),
        "PyTorch softmax, default stream": ("not run: it needs a GPU", ""),
        "CUDA C++ silu_mul": ("passed", "yes"),
        "CUDA C++ silu_mul, no tail": ("failed: wrong-value", "yes"),
        "CUDA C++ silu_mul, overrun": ("failed: stray-write", "yes"),
        "CUDA C++ silu_mul, any alignment": ("not run: it needs a GPU", ""),
        "CUDA C++ silu_mul, default stream": ("not run: it needs a GPU", ""),
        "Triton softmax": ("passed", "yes"),
        "Triton softmax, padded with 0": ("failed: wrong-value", "yes"),
        "Triton softmax, store with no mask": ("failed: stray-write", "yes"),
    }


def test_a_failure_for_another_reason_is_not_as_expected(tmp_path):
    for folder in ("scripts", "tools/gpu_trial", "examples/cuda"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    with open(tmp_path / "examples/cuda/silu_mul.cu", "a") as source:
        source.write("#error spoilt\n")
    printed = python(tmp_path / "scripts/gpu-trial", "--cases=4", "CUDA*mul", "CUDA*overrun", status=1)
    assert set(table(printed).values()) == {("failed: error", "NO")} and "CalledProcessError" in printed


# It prints what the driver is given.
DRIVER = r"""
#include <stdio.h>
#include <string.h>
int cuModuleLoadData(void** module, const char* image) {
  *module = (void*)(1L << 40);
  return memcmp(image, "\177ELF", 4);
}
int cuModuleGetFunction(void** function, void* module, const char* name) {
  *function = (char*)module + 1;
  return strcmp(name, "silu_mul");
}
int cuLaunchKernel(void* function, unsigned x, unsigned y, unsigned z, unsigned i, unsigned j, unsigned k,
                   unsigned shared, void* stream, void** arguments, void** extra) {
  printf("%p %u %u %u %u %u %u %u %p %g %g %lld %d\n", function, x, y, z, i, j, k, shared, stream,
         **(float**)arguments[0], **(float**)arguments[1], *(long long*)arguments[3], extra == NULL);
  return 0;
}
"""
LAUNCH = """
import types, torch, test_silu_mul
torch.cuda.current_device = lambda: 0
torch.cuda.get_device_capability = lambda device: (9, 0)
torch.cuda.current_stream = lambda: types.SimpleNamespace(cuda_stream=1 << 41)
test_silu_mul.silu_mul(torch.full((5, 205), 2.0), torch.full((5, 205), 3.0))
"""


@pytest.mark.skipif(not ctypes.util.find_library("nvrtc"), reason="there is no NVRTC")
def test_the_cuda_example_compiles_and_reaches_the_driver(tmp_path):
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(command, input=DRIVER, text=True, check=True)
    paths = {"PYTHONPATH": f"{PACKAGE_PATH}:{ROOT}/examples/cuda", "LD_LIBRARY_PATH": str(tmp_path)}
    assert python("-c", LAUNCH, **paths) == "0x10000000001 2 1 1 256 1 1 0 0x20000000000 2 3 1025 1\n"
