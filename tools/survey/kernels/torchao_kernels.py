"""torchao's Triton kernels, against its own PyTorch versions of them."""

from typing import Any

import torch
from checks import Check, surveyed
from kernlaw import tensor
from torchao.kernel import intmm
from torchao.prototype.blockwise_fp8_training import kernels as blockwise
from torchao.prototype.quantized_training import int8_mm

SCALES = (1e-4, 4)


def blocks(**axes: Any) -> dict[str, Any]:
    """The quantisers take only contiguous tensors of whole blocks."""
    return {"axes": axes, "layouts": ["contiguous"], "backward": False, "max_cells": 2**16}


def launched(operation: Any) -> Any:
    """An operator is registered for CUDA alone, and this is its Python function."""
    return operation._init_fn


@surveyed
def activation_quantiser() -> Check:
    kernel = launched(blockwise.triton_fp8_blockwise_act_quant_lhs)
    return Check(
        blockwise.torch_blockwise_scale_act_quant_lhs,
        kernel,
        tensor("time 128*k"),
        **blocks(k="1..3"),
    )


@surveyed
def column_quantiser() -> Check:
    kernel = launched(blockwise.triton_fp8_blockwise_act_quant_rhs)
    return Check(
        blockwise.torch_blockwise_scale_act_quant_rhs,
        kernel,
        tensor("128*m 128*k"),
        cases=16,
        **blocks(m="1..2", k=1),
    )


@surveyed
def transposing_quantiser() -> Check:
    kernel = launched(blockwise.triton_fp8_blockwise_act_quant_transposed_lhs)
    return Check(
        lambda x: blockwise.torch_blockwise_scale_act_quant_lhs(x.t().contiguous()),
        kernel,
        tensor("128*m e"),
        **blocks(m="1..3"),
    )


@surveyed
def weight_quantiser() -> Check:
    kernel = launched(blockwise.triton_fp8_blockwise_weight_quant_rhs)
    return Check(
        blockwise.torch_blockwise_scale_weight_quant,
        kernel,
        tensor("128*m 128*k"),
        **blocks(m="1..2", k="1..2"),
    )


@surveyed
def scaled_int8_product() -> Check:
    a, b = tensor("time d", torch.int8), tensor("d e", torch.int8)
    scales = tensor("time", range=SCALES), tensor("e", range=SCALES)
    return Check(
        lambda a, b, rows, columns: intmm.safe_int_mm(a, b) * rows[:, None] * columns,
        int8_mm.scaled_int8_mm_cuda,
        a,
        b,
        *scales,
        backward=False,
        layouts=["contiguous"],
    )
