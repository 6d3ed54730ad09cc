"""Quantised products: with scales by row or by block, on 8-bit matrix units, and with packed weights."""

import functools
from typing import Any, NamedTuple

import kernlaw
import torch

from ..entry import Entry

E4M3 = torch.float8_e4m3fn
BLOCK = 128
SCALES = (2.0**-12, 4.0)


class Unit(NamedTuple):
    """A row of the table of 8-bit matrix units in docs/verdicts.md."""

    block: int
    kept_bits: int
    sum_bits: int


UNITS = {"h100": Unit(32, 13, 13), "ada": Unit(16, 13, 13), "b200": Unit(32, 25, 23)}


def binade(cells: Any, least: float = 0) -> Any:
    """2 to the power of each cell's exponent field, in which a subnormal is not normalised."""
    powers = (cells.view(torch.int64) & (0x7FF << 52)).view(torch.float64)
    return powers.clamp_min(least) * (cells != 0)


def cut(cells: Any, step: Any) -> Any:
    step = step.clamp_min(2.0**-500)
    return (cells / step).trunc() * step


def on_unit(unit: Unit, a: Any, b: Any) -> Any:
    """a @ b.T, kept in the unit throughout."""
    a, b = a.double(), b.double()
    of_a, of_b = binade(a, 2.0**-6), binade(b, 2.0**-6)
    total = a.new_zeros(len(a), len(b))
    rows = max(2**14 // len(b), 1)
    for top in range(0, len(a), rows):
        sums = total[top : top + rows]
        for first in range(0, a.shape[1], unit.block):
            ours, terms = slice(top, top + rows), slice(first, first + unit.block)
            largest = (of_a[ours, None, terms] * of_b[:, terms]).amax(-1).maximum(binade(sums))
            step = largest * 2.0**-unit.kept_bits
            exact = cut(sums, step) + cut(a[ours, None, terms] * b[:, terms], step[..., None]).sum(-1)
            sums[:] = cut(exact, binade(exact) * 2.0**-unit.sum_bits)
    return total.float()


def block_scaled(a: Any, b: Any, a_scales: Any, b_scales: Any, dtype: Any) -> Any:
    left = a.float() * a_scales.repeat_interleave(BLOCK, 1)
    right = b.float() * b_scales.repeat_interleave(BLOCK, 0)[: len(b)].repeat_interleave(BLOCK, 1)
    return (left @ right.T).to(dtype)


def block_scaled_kernel(
    a: Any, b: Any, a_scales: Any, b_scales: Any, dtype: Any, fault: str = "", unit: Unit | None = None
) -> Any:
    """The reference scales the codes, and this each block's sum."""
    b_scales = b_scales.T.reshape(b_scales.shape) if fault == "scales-transposed" else b_scales
    b_scales = b_scales.repeat_interleave(BLOCK, 0)[: len(b)]
    a = a.view(torch.float8_e4m3fnuz) if fault == "codes-read-as-fnuz" else a
    total = torch.zeros(len(a), len(b))
    for group, first in enumerate(range(0, a.shape[1], BLOCK)):
        left, right = (one[:, first : first + BLOCK].float() for one in (a, b))
        sums = on_unit(unit, left, right) if unit else left @ right.T
        scales = (
            a_scales[:, max(group - 1, 0) if fault == "neighbours-scale" else group, None]
            * b_scales[:, group]
        )
        total += sums * (scales.half() if fault == "scales-in-16-bits" else scales)
        total = total.bfloat16().float() if fault == "bfloat16-sum" else total
    return total.to(dtype)


def row_scaled(a: Any, b: Any, a_scales: Any, b_scales: Any, dtype: Any) -> Any:
    return ((a.float() @ b.float().T) * a_scales[:, None] * b_scales).to(dtype)


def scaled_inside(a: Any, b: Any, a_scales: Any, b_scales: Any, dtype: Any, fault: str = "") -> Any:
    a = a.view(torch.uint8) if fault == "codes-read-as-unsigned" else a
    b_scales = b_scales[:1] if fault == "one-scale-for-all" else b_scales
    return ((a.float() * a_scales[:, None]) @ (b.float() * b_scales[:, None]).T).to(dtype)


def unit_kernel(
    a: Any, b: Any, a_scales: Any, b_scales: Any, dtype: Any, fault: str = "", run: int = BLOCK
) -> Any:
    """It moves the sum to float32 after each `run` of terms."""
    run = a.shape[1] if fault == "never-promoted" or not run else run
    sums = sum(
        on_unit(UNITS["h100"], a[:, at : at + run], b[:, at : at + run]) for at in range(0, a.shape[1], run)
    )
    return (sums * (a_scales[:, None] * b_scales)).to(dtype)


def integer_product(a: Any, b: Any) -> Any:
    return a.int() @ b.int().T


def integer_product_kernel(a: Any, b: Any, fault: str = "") -> Any:
    if fault == "sum-in-float32":
        return (a.float() @ b.float().T).int()
    a = a.clamp_min(-127) if fault == "minus-128-clamped" else a
    return (a.double() @ b.double().T).int()


def gptq(x: Any, packed: Any, zeros: Any, scales: Any) -> Any:
    codes = (packed[:, None, :] >> torch.arange(0, 32, 4, dtype=torch.int32)[:, None]) & 15
    weight = (codes.view(len(scales), 32, -1) - zeros[:, None]) * scales[:, None]
    return x @ weight.view(x.shape[1], -1)


def gptq_kernel(x: Any, packed: Any, zeros: Any, scales: Any, fault: str = "") -> Any:
    shifts = [4 * (i ^ 1 if fault == "halves-swapped" else i) for i in range(8)]
    # The top field of a negative word keeps its sign unless it is masked.
    fields = [
        packed >> shift if fault == "sign-extended" and shift == 28 else packed >> shift & 15
        for shift in shifts
    ]
    codes = (
        torch.stack(fields, 1).view(len(scales), 32, -1)
        - zeros[:, None]
        - int(fault == "zero-point-off-by-one")
    )
    scales = scales.roll(1, 0) if fault == "neighbours-scale" else scales
    sums = x.float().reshape(len(x), -1, 32).transpose(0, 1) @ codes.float()
    return (sums * scales.float()[:, None]).sum(0).to(x.dtype)


def q4_0(x: Any, packed: Any, scales: Any) -> Any:
    codes = torch.cat([packed & 15, packed >> 4], -1).to(torch.int8) - 8
    return (x.float() @ (codes.float() * scales.float()[..., None]).flatten(1).T).to(x.dtype)


def q4_0_kernel(x: Any, packed: Any, scales: Any, fault: str = "") -> Any:
    halves = [packed % 16, packed // 16]
    codes = torch.stack(halves, -1).flatten(-2) if fault == "halves-interleaved" else torch.cat(halves, -1)
    weight = (codes.float() - (7 if fault == "zero-point-off-by-one" else 8)) * scales.float()[..., None]
    return (x.float() @ weight.flatten(1).T).to(x.dtype)


def scales_like(*shapes: tuple[int, ...]) -> tuple[Any, ...]:
    return tuple(torch.rand(shape) / 64 + 2.0**-8 for shape in shapes)


def fp8_codes(*shapes: tuple[int, ...]) -> tuple[Any, ...]:
    return tuple((torch.randn(shape) * 64).to(E4M3) for shape in shapes)


def int8_codes(*shapes: tuple[int, ...]) -> tuple[Any, ...]:
    return tuple(torch.randint(-128, 128, shape, dtype=torch.int8) for shape in shapes)


def described_blocks(dtype: Any) -> tuple[Any, ...]:
    codes = (kernlaw.tensor(f"{rows} 128*groups", E4M3) for rows in ("n", "m"))
    scales = (kernlaw.tensor(f"{rows} groups", torch.float32, range=SCALES) for rows in ("n", "(m+127)//128"))
    return *codes, *scales


def described_rows(codes: Any) -> Any:
    return lambda dtype: (
        *(kernlaw.tensor(f"{rows} k", codes) for rows in ("n", "m")),
        *(kernlaw.tensor(rows, torch.float32, range=SCALES) for rows in ("n", "m")),
    )


def product_entries(
    name: str, reference: Any, kernel: Any, faults: dict[str, tuple[str, ...]], **fields: Any
) -> list[Entry]:
    """One for each type of result in `faults`."""
    return [
        Entry(
            name,
            functools.partial(reference, dtype=getattr(torch, dtype)),
            functools.partial(kernel, dtype=getattr(torch, dtype)),
            faults=faults[dtype],
            types=(dtype,),
            kept=(2, 3),
            **fields,
        )
        for dtype in faults
    ]


BLOCKS = {
    "examples": lambda: (*fp8_codes((32, 512), (256, 512)), *scales_like((32, 4), (2, 4))),
    "descriptions": described_blocks,
}
FP8_ROWS = {
    "examples": lambda: (*fp8_codes((16, 1024), (16, 1024)), *scales_like((16,), (16,))),
    "descriptions": described_rows(E4M3),
}
#: The models of the units are slow.
SMALL = {"max_cells": 2**16}

ENTRIES = [
    *product_entries(
        "block-scaled",
        block_scaled,
        block_scaled_kernel,
        {
            "bfloat16": ("scales-transposed", "neighbours-scale", "codes-read-as-fnuz", "bfloat16-sum"),
            "float32": ("scales-in-16-bits",),
        },
        **BLOCKS,
    ),
    *(
        entry
        for name, unit in UNITS.items()
        for entry in product_entries(
            f"block-scaled-on-{name}",
            block_scaled,
            functools.partial(block_scaled_kernel, unit=unit),
            {"bfloat16": ("neighbours-scale",) if name == "h100" else (), "float32": ()},
            options={"allow": "gpu", **SMALL},
            **BLOCKS,
        )
    ),
    *product_entries(
        "promoted-sums",
        row_scaled,
        unit_kernel,
        {"bfloat16": ("never-promoted",)},
        options={"allow": "gpu", **SMALL},
        **FP8_ROWS,
    ),
    *product_entries(
        "fast-sums",
        row_scaled,
        functools.partial(unit_kernel, run=0),
        {"bfloat16": ()},
        options={"allow": "gpu,fp8-sums", **SMALL},
        **FP8_ROWS,
    ),
    *product_entries(
        "row-scaled-int8",
        row_scaled,
        scaled_inside,
        {"bfloat16": ("codes-read-as-unsigned", "one-scale-for-all"), "float32": ()},
        examples=lambda: (*int8_codes((32, 512), (64, 512)), *scales_like((32,), (64,))),
        descriptions=described_rows(torch.int8),
    ),
    Entry(
        "integer-product",
        integer_product,
        integer_product_kernel,
        lambda: int8_codes((32, 512), (64, 512)),
        faults=("sum-in-float32", "minus-128-clamped"),
        descriptions=lambda dtype: (kernlaw.tensor("n k", torch.int8), kernlaw.tensor("m k", torch.int8)),
        types=("float32",),
    ),
    Entry(
        "gptq",
        gptq,
        gptq_kernel,
        lambda: (
            torch.randn(16, 256),
            torch.randint(-(2**31), 2**31, (32, 64), dtype=torch.int32),
            torch.randint(16, (8, 64), dtype=torch.int32),
            *scales_like((8, 64)),
        ),
        faults=("halves-swapped", "zero-point-off-by-one", "neighbours-scale", "sign-extended"),
        descriptions=lambda dtype: (
            kernlaw.tensor("rows 32*groups", dtype),
            kernlaw.tensor("4*groups m", torch.int32),
            kernlaw.tensor("groups m", torch.int32, range=(0, 15)),
            kernlaw.tensor("groups m", dtype, range=SCALES),
        ),
        types=("bfloat16",),
    ),
    Entry(
        "q4-0",
        q4_0,
        q4_0_kernel,
        lambda: (
            torch.randn(16, 256),
            torch.randint(256, (64, 8, 16), dtype=torch.uint8),
            *scales_like((64, 8)),
        ),
        faults=("halves-interleaved", "zero-point-off-by-one"),
        descriptions=lambda dtype: (
            kernlaw.tensor("rows 32*blocks", dtype),
            kernlaw.tensor("m blocks 16", torch.uint8),
            kernlaw.tensor("m blocks", torch.float16, range=SCALES),
        ),
        types=("float32",),
    ),
]
