"""vLLM's Triton kernels, against its own PyTorch versions, or the PyTorch operators that they replace."""

import contextlib
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from checks import Check, surveyed
from kernlaw import indices, one_of, size, tensor
from vllm.config import DeviceConfig, VllmConfig, set_current_vllm_config
from vllm.model_executor.determinism import batch_invariant
from vllm.model_executor.layers import activation
from vllm.model_executor.layers.mamba.ops import layernorm_gated
from vllm.model_executor.layers.quantization.utils import mxfp8_utils
from vllm.model_executor.layers.quantization.utils import nvfp4_emulation_utils as nvfp4
from vllm.model_executor.models import gemma4, qwen3_vl
from vllm.third_party.flash_linear_attention.ops import layernorm_guard
from vllm.v1.worker.gpu.sample import logprob

# The launchers ask the GPU for its number of processors, and make it current.
batch_invariant.num_compute_units = layernorm_guard.num_compute_units = lambda device: 2
torch.accelerator.device_index = contextlib.nullcontext

ROWS, VECTOR = tensor("rows n"), tensor("n")
GLOBAL_SCALE = tensor("", range=(0.25, 64))
Forward = partial(Check, backward=False)
BELOW_2_31, WIDER = {"max_index": 2**31 - 1}, {"axes": {"rows": "1..9", "n": "2..8192"}}
Strided = partial(Forward, loosened=[BELOW_2_31])
Gated = partial(Forward, layernorm_guard.rms_norm_ref, loosened=[WIDER, BELOW_2_31])


def layer(kind: Any) -> Any:
    with set_current_vllm_config(VllmConfig(device_config=DeviceConfig("cpu"))):
        return kind()


@surveyed
def clamped_swiglu() -> Check:
    both = layer(activation.SwigluStepAndMul)
    return Forward(
        both.forward_native, both.forward_cuda, tensor("rows 2*n"), layouts=["contiguous", "padded"]
    )


@surveyed
def matmul() -> Check:
    return Strided(torch.mm, batch_invariant.matmul_persistent, tensor("time d"), tensor("d e"))


@surveyed
def batched_matmul() -> Check:
    return Strided(
        torch.bmm, batch_invariant.bmm_batch_invariant, tensor("batch time d"), tensor("batch d e")
    )


@surveyed
def matmul_with_bias() -> Check:
    return Strided(
        torch.addmm, batch_invariant.addmm_batch_invariant, tensor("e"), tensor("time d"), tensor("d e")
    )


@surveyed
def softmax() -> Check:
    return Strided(lambda x: x.softmax(-1), batch_invariant.softmax, ROWS)


@surveyed
def log_softmax() -> Check:
    return Strided(lambda x: x.log_softmax(-1), batch_invariant.log_softmax, ROWS)


@surveyed
def mean() -> Check:
    return Strided(torch.mean, batch_invariant.mean_dim, tensor("batch time rows"), one_of(0, 1))


@surveyed
def rms_norm() -> Check:
    return Forward(
        lambda x, w: F.rms_norm(x, w.shape, w, 1e-6), batch_invariant.rms_norm_batch_invariant, ROWS, VECTOR
    )


@surveyed
def layer_norm() -> Check:
    def by(norm: Any) -> Any:
        return lambda x, w, b: norm(x, w.shape, w, b, 1e-5)

    kernel = batch_invariant.native_layer_norm_batch_invariant
    return Forward(by(torch.native_layer_norm), by(kernel), ROWS, VECTOR, VECTOR)


@surveyed
def gated_rms_norm() -> Check:
    return Gated(layernorm_guard.rmsnorm_fn, ROWS, VECTOR, VECTOR, ROWS)


@surveyed
def mamba_gated_rms_norm() -> Check:
    arguments = ROWS, VECTOR, VECTOR, ROWS, 1e-6, None, one_of(True, False)
    return Gated(layernorm_gated.rms_norm_gated, *arguments)


@surveyed
def mxfp8_quantiser() -> Check:
    pair = mxfp8_utils._mxfp8_e4m3_quantize_torch, mxfp8_utils._mxfp8_e4m3_quantize_triton
    return Forward(*pair, tensor("rows 32*k"))


@surveyed
def nvfp4_round_trip() -> Check:
    pair = nvfp4.ref_nvfp4_quant_dequant, nvfp4._triton_nvfp4_quant_dequant
    return Forward(*pair, tensor("rows 16*k"), GLOBAL_SCALE, 16, layouts=["contiguous"])


@surveyed
def nvfp4_dequantiser() -> Check:
    pair = partial(nvfp4.dequantize_to_dtype, swizzle=False), nvfp4._triton_dequantize_nvfp4
    codes, scales = tensor("rows 8*k", torch.uint8), tensor("rows k", torch.float8_e4m3fn)
    return Forward(*pair, codes, scales, GLOBAL_SCALE, torch.float32, layouts=["contiguous"])


@surveyed
def gemma_router() -> Check:
    pair = gemma4.gemma4_routing_function_torch, gemma4.gemma4_fused_routing_kernel_triton
    return Forward(*pair, tensor("rows experts"), 2, tensor("experts"), axes={"experts": "2..130"})


@surveyed
def position_embedding() -> Check:
    pair = qwen3_vl.pos_embed_interpolate_native, qwen3_vl.triton_pos_embed_interpolate
    arguments = tensor("16 d"), size("batch"), size("heads"), size("rows"), 4, 1, torch.float32
    return Forward(
        *pair, *arguments, layouts=["contiguous"], axes={"batch": "1..2", "heads": "1..5", "rows": "1..5"}
    )


@surveyed
def token_log_probabilities() -> Check:
    return Forward(
        lambda logits, tokens: logits.log_softmax(-1).gather(-1, tokens),
        logprob.compute_token_logprobs,
        ROWS,
        indices("rows steps", into="n"),
        layouts=["contiguous", "padded"],
    )
