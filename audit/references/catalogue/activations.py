"""The gradients of gated activations."""

import math
from typing import Any

import torch
import torch.nn.functional as F

from ..entry import Entry, normal
from ..fused import Launch, fused

ROOT_2_OVER_PI = math.sqrt(2 / math.pi)
CUBIC = 0.044715


def swiglu(gate: Any, up: Any) -> Any:
    return F.silu(gate) * up


def swiglu_forward(_: Launch, gate: Any, up: Any) -> Any:
    return gate * gate.sigmoid() * up


def swiglu_backward(launch: Launch, grad: Any, gate: Any, up: Any) -> tuple[Any, ...]:
    if launch.fault == "stale-gate":  # The forward pass left its activation in the saved buffer.
        gate = launch.rounded(gate * gate.sigmoid())
    sigmoid = gate.sigmoid()
    silu = gate * sigmoid
    slope = sigmoid if launch.fault == "lost-term" else sigmoid + silu * (1 - sigmoid)
    of_up = grad * silu
    if launch.fault == "ragged-columns-lost" and gate.shape[-1] > 128:
        of_up[..., gate.shape[-1] // 128 * 128 :] = 0
    return grad * up * slope, of_up


def geglu(gate: Any, up: Any) -> Any:
    return F.gelu(gate, approximate="tanh") * up


def tanh_in_gelu(x: Any) -> Any:
    return torch.tanh(ROOT_2_OVER_PI * x * (1 + CUBIC * x * x))


def geglu_forward(_: Launch, gate: Any, up: Any) -> Any:
    return 0.5 * gate * (1 + tanh_in_gelu(gate)) * up


def gelu_slope(x: Any, fault: str) -> Any:
    if fault == "erf-derivative":
        return 0.5 * (1 + torch.erf(x / math.sqrt(2))) + x * torch.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    if fault == "sigmoid-derivative":
        sigmoid = torch.sigmoid(1.702 * x)
        return sigmoid * (1 + 1.702 * x * (1 - sigmoid))
    tanh = tanh_in_gelu(x)
    inner = ROOT_2_OVER_PI * (1 + (1 if fault == "lost-factor-3" else 3) * CUBIC * x * x)
    return 0.5 * (1 + tanh) + 0.5 * x * (1 - tanh * tanh) * inner


def geglu_backward(launch: Launch, grad: Any, gate: Any, up: Any) -> tuple[Any, ...]:
    return grad * up * gelu_slope(gate, launch.fault), geglu_forward(launch, gate, grad)


ENTRIES = [
    Entry(
        "swiglu",
        swiglu,
        fused(swiglu_forward, swiglu_backward),
        lambda: normal((64, 512), (64, 512)),
        faults=("lost-term", "stale-gate", "ragged-columns-lost", "grad-strides"),
        gradients=(0, 1),
    ),
    Entry(
        "geglu",
        geglu,
        fused(geglu_forward, geglu_backward),
        lambda: normal((64, 512), (64, 512)),
        faults=("erf-derivative", "sigmoid-derivative", "lost-factor-3"),
        gradients=(0, 1),
    ),
]
