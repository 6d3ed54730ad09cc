"""Takes the place of examples/cuda/launcher.py without a GPU. It runs a kernel's threads one by one."""

import ctypes
import functools
import subprocess
from pathlib import Path

import torch

DEVICE = "cpu:0"
PROGRAM = """
#include <math.h>
#define __device__
#define __global__
struct float4 {{ float x, y, z, w; }};
static struct {{ unsigned x; }} blockIdx, blockDim, threadIdx;
#include "{source.name}"
extern "C" void launch(unsigned blocks, unsigned threads, float* a, float* b, float* out, long long cells) {{
  blockDim.x = threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x)
    for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) {source.stem}(a, b, out, cells);
}}
"""


@functools.cache
def loaded(source: Path) -> ctypes.CDLL:
    library = source.with_suffix(".so")
    command = ["c++", "-O1", "-shared", "-fPIC", f"-I{source.parent}", "-xc++", "-", "-o", str(library)]
    subprocess.run(command, input=PROGRAM.format(source=source), text=True, check=True)
    return ctypes.CDLL(str(library))


def launch(source: Path, blocks: int, threads: int, *arguments: torch.Tensor | int) -> None:
    values = [ctypes.c_int64(one if isinstance(one, int) else one.data_ptr()) for one in arguments]
    loaded(source).launch(blocks, threads, *values)
