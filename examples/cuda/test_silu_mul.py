"""A vectorised CUDA C++ kernel, checked from pytest. It needs an NVIDIA GPU."""

from pathlib import Path

import kernlaw
import torch
from launcher import DEVICE, launch

SOURCE = Path(__file__).with_name("silu_mul.cu")
THREADS = 256


def silu_mul(gate: torch.Tensor, up: torch.Tensor) -> torch.Tensor:
    gate, up = gate.contiguous(), up.contiguous()
    out = torch.empty_like(gate)
    if cells := out.numel():
        launch(SOURCE, -(-cells // (4 * THREADS)), THREADS, gate, up, out, cells)
    return out


def test_silu_mul() -> None:
    # A tensor that is contiguous already keeps its address, and a float4 must be aligned.
    kernlaw.check("silu_mul", silu_mul, device=DEVICE, allow="gpu", alignment=16)
