"""References in which sums feed sums, where worst-case intervals are blunt."""

from typing import Any

import torch
import torch.nn.functional as F

from ..entry import Entry, matrices, normal
from ..fused import Launch, fused
from .activations import swiglu_backward, swiglu_forward
from .norms import RMS_EPS, mean_square, rms_norm

WIDTH = 128


def cut(cells: Any, bits: int) -> Any:
    """The float32 cells without their last bits."""
    return (cells.view(torch.int32) & -(1 << bits)).view(torch.float32)


def split_product(a: Any, b: Any) -> Any:
    half = len(b) // 2
    return a[:, half:] @ b[half:] + a[:, :half] @ b[:half]


def four_layers(x: Any, w1: Any, w2: Any, w3: Any, w4: Any, b1: Any, b2: Any, b3: Any, b4: Any) -> Any:
    for weight, bias in ((w1, b1), (w2, b2), (w3, b3)):
        x = torch.addmm(bias, x, weight).relu()
    return torch.addmm(b4, x, w4)


def fused_layers(x: Any, *parameters: Any, fault: str = "") -> Any:
    hidden = x.float()
    for layer, (weight, bias) in enumerate(zip(parameters[:4], parameters[4:], strict=True), 1):
        weight = weight.float()
        if fault == "tf32-operands":
            hidden, weight = cut(hidden, 13), cut(weight, 13)
        terms = -1 if fault == f"lost-column-in-layer-{layer}" else None
        hidden = split_product(hidden[:, :terms], weight[:terms])
        if fault == f"gain-in-layer-{layer}":
            hidden = hidden * 1.01
        if fault != f"lost-bias-in-layer-{layer}":
            hidden = hidden + bias.float()
        hidden = hidden.relu() if layer < 4 else hidden
        hidden = cut(hidden, 16) if fault == "truncation" else hidden.to(x.dtype).float()
    return hidden.to(x.dtype)


def layers_examples() -> tuple[Any, ...]:
    biases = (bias * WIDTH**-0.5 for bias in normal(*[(WIDTH,)] * 4))
    return torch.randn(32, WIDTH), *matrices(*[(WIDTH, WIDTH)] * 4), *biases


def residual_blocks(x: Any, gain: Any, up1: Any, down1: Any, up2: Any, down2: Any) -> Any:
    for up, down in ((up1, down1), (up2, down2)):
        x = x + F.silu(rms_norm(x, gain) @ up) @ down
    return x


def folded_norm(x: Any, gain: Any, matrix: Any, eps: float = RMS_EPS) -> Any:
    """The gain goes into the matrix, and each row's scale onto the product."""
    return x.float() @ (gain.float()[:, None] * matrix.float()) * (mean_square(x.float()) + eps).rsqrt()


def fused_blocks(x: Any, gain: Any, *weights: Any, fault: str = "") -> Any:
    stream = x.float()
    for block, (up, down) in enumerate((weights[:2], weights[2:]), 1):
        hidden = folded_norm(stream, gain, up, 1e-5 if fault == "default-eps" else RMS_EPS)
        branch = (hidden * hidden.sigmoid()).to(x.dtype).float() @ down.float()
        residual = x.float() if fault == "stale-residual" else stream
        stream = branch if fault == f"lost-residual-in-block-{block}" else residual + branch
    return stream.to(x.dtype)


def mlp(x: Any, gate: Any, up: Any, down: Any) -> Any:
    return (F.silu(x @ gate) * (x @ up)) @ down


def mlp_forward(launch: Launch, x: Any, gate: Any, up: Any, down: Any) -> Any:
    launch.saved = x @ gate, x @ up
    return launch.rounded(swiglu_forward(launch, *launch.saved)) @ down


def mlp_backward(launch: Launch, grad: Any, x: Any, gate: Any, up: Any, down: Any) -> tuple[Any, ...]:
    of_gated, of_upped = map(launch.rounded, swiglu_backward(launch, grad @ down.T, *launch.saved))
    of_x = of_gated @ gate.T
    if launch.fault != "lost-branch":
        of_x = of_x + of_upped @ up.T
    rows = -1 if launch.fault == "last-row-lost" else None
    of_down = swiglu_forward(launch, *launch.saved)[:rows].T @ grad[:rows]
    return of_x, x.T @ of_gated, x.T @ of_upped, of_down


def two_products(x: Any, a: Any, b: Any) -> Any:
    return x @ a @ b


def regrouped_products(x: Any, a: Any, b: Any) -> Any:
    return x @ (a @ b)


def norm_then_product(x: Any, gain: Any, matrix: Any) -> Any:
    return rms_norm(x, gain) @ matrix


def norm_in_product(x: Any, gain: Any, matrix: Any) -> Any:
    return folded_norm(x, gain, matrix).to(x.dtype)


ENTRIES = [
    Entry(
        "four-layers",
        four_layers,
        fused_layers,
        layers_examples,
        faults=("gain-in-layer-1", "gain-in-layer-3", "lost-bias-in-layer-2", "lost-column-in-layer-2"),
        faults_in={"float32": ("tf32-operands",), "bfloat16": ("truncation",)},
    ),
    Entry(
        "residual-blocks",
        residual_blocks,
        fused_blocks,
        lambda: (*normal((32, 64), (64,)), *matrices(*[(64, WIDTH), (WIDTH, 64)] * 2)),
        faults=("lost-residual-in-block-2", "stale-residual", "default-eps"),
    ),
    Entry(
        "mlp",
        mlp,
        fused(mlp_forward, mlp_backward),
        lambda: (torch.randn(32, 64), *matrices((64, WIDTH), (64, WIDTH), (WIDTH, 64))),
        faults=("lost-branch", "last-row-lost"),
        gradients=(0, 1, 2, 3),
    ),
    Entry(
        "regrouped-products",
        two_products,
        regrouped_products,
        lambda: (torch.randn(32, WIDTH), *matrices((WIDTH, 16), (16, 64))),
    ),
    Entry(
        "folded-norm",
        norm_then_product,
        norm_in_product,
        lambda: (*normal((32, WIDTH), (WIDTH,)), *matrices((WIDTH, 64))),
    ),
]
