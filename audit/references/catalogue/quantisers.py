"""Quantisers, alone and after a norm or an activation. Each kernel multiplies by a reciprocal."""

from collections.abc import Callable
from typing import Any

import kernlaw
import torch
import torch.nn.functional as F

from ..entry import Entry, normal

E4M3, E5M2, E8M0 = torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e8m0fnu
FLOOR = 1e-10
GROUP = 128
E2M1_VALUES = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])


def to_codes(y: Any, dtype: Any, fault: str) -> Any:
    """Rounds values that are in the type's range."""
    if dtype.is_floating_point:
        info = torch.finfo(dtype)
        step = torch.ldexp(torch.full_like(y, info.eps), y.abs().clamp_min(info.tiny).frexp().exponent - 1)
        y = y.where(y.abs() >= info.tiny, 0) if fault == "flushes-small-codes" else y
    else:
        step = torch.tensor(1.0)
    units = y / step
    roundings = {"cuts": units.trunc(), "ties-away": (units.abs() + 0.5).floor().copysign(units)}
    return (roundings.get(fault, units.round()) * step).to(dtype)


def scale_of(groups: Any, limit: float, fault: str) -> Any:
    top = (
        groups.amax(-1, keepdim=True).abs()
        if fault == "maximum-keeps-sign"
        else groups.abs().amax(-1, keepdim=True)
    )
    scale = top.clamp_min({"scale-of-zero": 0, "floor-too-high": 1e-4}.get(fault, FLOOR)) * (1 / limit)
    return scale.bfloat16().float() if fault == "scale-in-16-bits" else scale


def by_token(x: Any) -> tuple[Any, Any]:
    scale = x.float().abs().amax(-1, keepdim=True).clamp(min=FLOOR) / 127
    return (x.float() / scale).round().clamp(-128, 127).to(torch.int8), scale


def by_token_kernel(x: Any, fault: str = "") -> tuple[Any, Any]:
    scale = scale_of(x.float(), 127, fault)
    return to_codes((x.float() * (1 / scale)).nan_to_num().clamp(-127, 127), torch.int8, fault), scale


def by_group(x: Any) -> tuple[Any, Any]:
    groups = x.float().view(len(x), -1, GROUP)
    scales = groups.abs().amax(-1, keepdim=True).clamp(min=FLOOR) / 448
    return (groups / scales).clamp(-448, 448).to(E4M3).view(x.shape), scales.squeeze(-1)


def by_group_kernel(x: Any, fault: str = "") -> tuple[Any, Any]:
    groups = x.float().reshape(len(x), -1, GROUP)
    scales = scale_of(groups, 448, fault)
    used = scales.roll(1, 1) if fault == "neighbours-scale" else scales
    codes = to_codes((groups * (1 / used)).clamp(-448, 448), E4M3, fault).view(x.shape)
    scales = scales.squeeze(-1)
    return codes, scales.T.reshape(scales.shape) if fault == "scales-transposed" else scales


def by_tensor(x: Any) -> tuple[Any, Any]:
    scale = x.float().abs().max().clamp(min=FLOOR) / 448
    return (x.float() / scale).clamp(-448, 448).to(E4M3), scale


def by_tensor_kernel(x: Any, fault: str = "") -> tuple[Any, Any]:
    cells = x.float().reshape(-1)
    scale = scale_of(cells[:4096] if fault == "maximum-of-first-block" else cells, 448, fault)[0]
    return to_codes((x.float() * (1 / scale)).clamp(-448, 448), E4M3, fault), scale


def by_block(x: Any) -> tuple[Any, Any]:
    blocks = x.float().view(len(x) // GROUP, GROUP, -1, GROUP)
    top = blocks.abs().amax((1, 3), keepdim=True).clamp(min=1e-4)
    scales = torch.pow(2.0, torch.ceil(torch.log2(top / 448)))
    return (blocks / scales).to(E4M3).view(x.shape), scales[:, 0, :, 0]


def by_block_kernel(x: Any, fault: str = "") -> tuple[Any, Any]:
    blocks = x.float().reshape(len(x) // GROUP, GROUP, -1, GROUP)
    bits = (blocks.abs().amax((1, 3), keepdim=True).clamp(min=1e-4) * (1 / 448)).view(torch.int32)
    carry = {"scale-rounded-down": 0, "scale-rounded-to-nearest": 0x400000}.get(fault, 0x7FFFFF)
    scales = ((bits + carry) & 0x7F800000).view(torch.float32)
    codes = to_codes((blocks * (1 / scales)).clamp(-448, 448), E4M3, fault).view(x.shape)
    scales = scales[:, 0, :, 0]
    return codes, scales.T.reshape(scales.shape) if fault == "scales-transposed" else scales


def static_e5m2(x: Any, scale: Any) -> Any:
    return (x.float() / scale).clamp(-57344, 57344).to(E5M2)


def static_e5m2_kernel(x: Any, scale: Any, fault: str = "") -> Any:
    limit = {"clamped-at-448": 448, "not-clamped": 1e30}.get(fault, 57344)
    return to_codes((x.float() * (1 / scale)).clamp(-limit, limit), E5M2, fault)


def with_zero_point(x: Any) -> tuple[Any, Any, Any]:
    low, high = x.float().amin(-1, keepdim=True).clamp(max=0), x.float().amax(-1, keepdim=True).clamp(min=0)
    scale = (high - low).clamp(min=FLOOR) / 255
    zero = (-low / scale).round().clamp(0, 255)
    return ((x.float() / scale).round() + zero).clamp(0, 255).to(torch.uint8), scale, zero.to(torch.int32)


def with_zero_point_kernel(x: Any, fault: str = "") -> tuple[Any, Any, Any]:
    low, high = x.float().aminmax(dim=-1, keepdim=True)
    low = low if fault == "range-lacks-zero" else low.clamp(max=0)
    scale = (high.clamp(min=0) - low).clamp(min=FLOOR) * (1 / 255)
    zero = (-low * (1 / scale)).round().clamp(0, 255)
    codes = (x.float() * (1 / scale)).round() + zero + (fault == "zero-point-off-by-one")
    return codes.clamp(0, 255).to(torch.uint8), scale, zero.int()


def mx(x: Any) -> tuple[Any, Any]:
    blocks = x.float().view(len(x), -1, 32)
    exponent = torch.floor(torch.log2(blocks.abs().amax(-1, keepdim=True).clamp(min=2.0**-100))) - 8
    scales = torch.exp2(exponent)
    return (blocks / scales).clamp(-448, 448).to(E4M3).view(x.shape), scales.squeeze(-1).to(E8M0)


def mx_kernel(x: Any, fault: str = "") -> tuple[Any, Any]:
    blocks = x.float().reshape(len(x), -1, 32)
    bits = blocks.abs().amax(-1, keepdim=True).clamp(min=2.0**-100).view(torch.int32)
    carry = {"scale-rounded-up": 0x7FFFFF, "power-of-two-falls-short": -1}.get(fault, 0)
    field = ((bits + carry) >> 23) - 8
    # Just under a power of two, log2 rounds up to a whole number.
    used = bits.view(torch.float32).log2().floor().int() + 119 if fault == "uses-another-scale" else field
    scaled = blocks * ((254 - used) << 23).view(torch.float32)
    codes = to_codes(scaled.clamp(-448, 448), E4M3, fault).view(x.shape)
    return codes, field.squeeze(-1).to(torch.uint8).view(E8M0)


def nvfp4(x: Any, outer: Any) -> tuple[Any, Any]:
    blocks = x.float().view(len(x), -1, 16)
    scales = (blocks.abs().amax(-1, keepdim=True) / 6 / outer).clamp(2.0**-6, 448).to(E4M3)
    y = (blocks / (scales.float() * outer)).view(x.shape)
    edges = (E2M1_VALUES[:-1] + E2M1_VALUES[1:]) / 2
    below, above = (torch.bucketize(y.abs(), edges, right=right) for right in (False, True))
    codes = (torch.where(below % 2 == 0, below, above) + 8 * (y < 0)).to(torch.uint8)
    return (codes[:, ::2] | codes[:, 1::2] << 4).view(torch.float4_e2m1fn_x2), scales.squeeze(-1)


def nvfp4_kernel(x: Any, outer: Any, fault: str = "") -> tuple[Any, Any]:
    blocks = x.float().reshape(len(x), -1, 16)
    exact = (blocks.abs().amax(-1, keepdim=True) * (1 / 6) * (1 / outer)).clamp(2.0**-6, 448)
    scales = exact.to(E4M3)
    y = (blocks * (1 / ((exact if fault == "unrounded-scale" else scales.float()) * outer))).view(x.shape)
    size = y.abs().clamp(max=6)
    halves = torch.where(size < 2, 2 * size, torch.where(size < 4, size + 2, size / 2 + 4))
    codes = (halves.floor() if fault == "cuts" else halves.round()).to(torch.uint8)
    codes |= ((y < 0) & (codes > 0)).to(torch.uint8) << 3
    first, second = codes[:, ::2], codes[:, 1::2]
    pairs = second + 16 * first if fault == "halves-swapped" else first + 16 * second
    return pairs.view(torch.float4_e2m1fn_x2), scales.squeeze(-1)


def norm_then_tokens(x: Any, weight: Any) -> tuple[Any, Any]:
    normed = x.float() * torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + 1e-6)
    return by_token(normed.to(x.dtype) * weight)


def norm_then_tokens_kernel(x: Any, weight: Any, fault: str = "") -> tuple[Any, Any]:
    normed = x.float() / (x.float().square().mean(-1, keepdim=True) + 1e-6).sqrt()
    if fault == "scale-before-weight":
        scale = scale_of(normed, 127, fault)
        return (normed * weight / scale).round().clamp(-127, 127).to(torch.int8), scale
    return by_token_kernel(normed * weight, fault)


def silu_then_groups(gate: Any, up: Any) -> tuple[Any, Any]:
    return by_group(F.silu(gate) * up)


def silu_then_groups_kernel(gate: Any, up: Any, fault: str = "") -> tuple[Any, Any]:
    return by_group_kernel(gate.float() * torch.sigmoid(gate.float()) * up.float(), fault)


def with_scale(axes: str, low: float, high: float) -> Callable[[Any], tuple[Any, ...]]:
    return lambda dtype: (kernlaw.tensor(axes, dtype), kernlaw.tensor("", torch.float32, range=(low, high)))


def rows() -> tuple[Any, ...]:
    return normal((32, 512))


SCALE_FAULTS = ("scale-of-zero", "floor-too-high", "scale-in-16-bits", "maximum-keeps-sign")
HALF = ("bfloat16",)

ENTRIES = [
    Entry("quantise-tokens", by_token, by_token_kernel, rows, faults=("cuts", *SCALE_FAULTS), types=HALF),
    Entry(
        "quantise-groups",
        by_group,
        by_group_kernel,
        rows,
        faults_in={
            "bfloat16": (
                "cuts",
                *SCALE_FAULTS,
                "scales-transposed",
                "neighbours-scale",
                "flushes-small-codes",
            )
        },
    ),
    Entry(
        "quantise-tensor",
        by_tensor,
        by_tensor_kernel,
        rows,
        faults=("cuts", "maximum-of-first-block"),
        types=HALF,
    ),
    Entry(
        "quantise-blocks",
        by_block,
        by_block_kernel,
        lambda: normal((256, 384)),
        faults=("scale-rounded-down", "scale-rounded-to-nearest", "scales-transposed", "ties-away"),
        types=HALF,
    ),
    Entry(
        "quantise-e5m2",
        static_e5m2,
        static_e5m2_kernel,
        lambda: (*rows(), torch.tensor(0.02)),
        faults=("clamped-at-448", "not-clamped", "cuts", "ties-away"),
        descriptions=with_scale("rows n", 1e-3, 4),
        types=HALF,
        kept=(1,),
    ),
    Entry(
        "quantise-zero-point",
        with_zero_point,
        with_zero_point_kernel,
        rows,
        faults=("zero-point-off-by-one", "range-lacks-zero"),
        types=HALF,
    ),
    Entry(
        "quantise-mx",
        mx,
        mx_kernel,
        rows,
        faults_in={
            "bfloat16": ("scale-rounded-up", "power-of-two-falls-short", "ties-away"),
            "float32": ("uses-another-scale",),
        },
    ),
    Entry(
        "quantise-nvfp4",
        nvfp4,
        nvfp4_kernel,
        lambda: (*rows(), torch.tensor(0.002)),
        faults=("halves-swapped", "unrounded-scale", "cuts"),
        descriptions=with_scale("rows 16*blocks", 1e-3, 4),
        types=HALF,
        kept=(1,),
    ),
    Entry(
        "quantise-after-norm",
        norm_then_tokens,
        norm_then_tokens_kernel,
        lambda: normal((32, 512), (512,)),
        faults_in={"bfloat16": ("cuts", "scale-before-weight"), "float32": ("scale-in-16-bits",)},
    ),
    Entry(
        "quantise-after-silu",
        silu_then_groups,
        silu_then_groups_kernel,
        lambda: normal((32, 512), (32, 512)),
        faults=("cuts", "neighbours-scale"),
        types=HALF,
    ),
]
