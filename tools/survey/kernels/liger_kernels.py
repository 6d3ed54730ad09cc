"""Liger-Kernel, against its own tests' references. Where those call PyTorch or Transformers, so do we."""

from functools import partial
from importlib import import_module
from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F
from checks import Check, surveyed
from kernlaw import indices, one_of, tensor
from liger_kernel import transformers as liger
from liger_kernel.ops import grpo_loss
from liger_kernel.transformers import functional as ours
from liger_kernel.transformers.experimental.embedding import LigerEmbedding
from liger_kernel.transformers.group_norm import LigerGroupNorm
from liger_kernel.transformers.grpo_loss import triton_grpo_loss
from transformers.models.llama import modeling_llama as llama

ROWS, VECTOR, HIDDEN = tensor("rows n"), tensor("n"), tensor("batch steps 24")
TARGETS = indices("rows", into="n", also=-100)
REDUCTION = one_of("mean", "sum", "none")


def tests(name: str) -> Any:
    return import_module(f"test.transformers.test_{name}")


def as_log_shares(*logits: Any) -> tuple[Any, ...]:
    return tuple(one.log_softmax(-1) for one in logits)


@surveyed
def rms_norm() -> Check:
    return Check(tests("rms_norm").LlamaRMSNorm(24), liger.LigerRMSNorm(24), HIDDEN, may_overwrite="grad")


@surveyed
def gemma_rms_norm() -> Check:
    kernel = liger.LigerRMSNorm(24, offset=1.0, casting_mode="gemma", in_place=False)
    return Check(tests("rms_norm").GemmaRMSNorm(24), kernel, HIDDEN)


@surveyed
def fused_add_rms_norm() -> Check:
    reference = tests("fused_add_rms_norm").LlamaAddRMSNorm(24)
    return Check(reference, liger.LigerFusedAddRMSNorm(24), HIDDEN, HIDDEN)


@surveyed
def modulated_rms_norm() -> Check:
    reference, each = tests("modulated_rms_norm").ModulatedRMSNormReference(24), tensor("24")
    return Check(reference, liger.LigerModulatedRMSNorm(24, in_place=False), HIDDEN, each, each)


@surveyed
def layer_norm() -> Check:
    return Check(
        lambda x, w, b, eps: F.layer_norm(x, w.shape, w, b, eps),
        ours.liger_layer_norm,
        ROWS,
        VECTOR,
        VECTOR,
        1e-5,
    )


@surveyed
def group_norm() -> Check:
    return Check(torch.nn.GroupNorm(2, 6, eps=1e-6), LigerGroupNorm(6, 2, bias=True), tensor("batch 6 n"))


@surveyed
def poly_norm() -> Check:
    return Check(tests("poly_norm").NaivePolyNorm(), liger.LigerPolyNorm(in_place=False), ROWS)


@surveyed
def dynamic_tanh() -> Check:
    return Check(
        tests("dyt").torch_dyt_with_beta, ours.liger_dyt, ROWS, tensor("1"), VECTOR, VECTOR, backward=False
    )


@surveyed
def swiglu() -> Check:
    return Check(lambda a, b: F.silu(a) * b, ours.liger_swiglu, ROWS, ROWS, may_overwrite=True)


@surveyed
def geglu() -> Check:
    return Check(
        lambda a, b: F.gelu(a, approximate="tanh") * b, ours.liger_geglu, ROWS, ROWS, may_overwrite=True
    )


@surveyed
def relu_squared() -> Check:
    return Check(tests("relu_squared").TorchReLUSquared(), ours.liger_relu_squared, ROWS)


@surveyed
def softmax() -> Check:
    return Check(lambda x: x.softmax(-1), ours.liger_softmax, ROWS)


@surveyed
def sparsemax() -> Check:
    return Check(tests("sparsemax").torch_sparsemax, ours.liger_sparsemax, ROWS)


@surveyed
def rope() -> Check:
    q, k, angles = tensor("batch heads steps 2*half"), tensor("batch kv steps 2*half"), tensor("1 steps half")

    def turned(q: Any, k: Any, angles: Any) -> tuple[Any, ...]:
        return q, k, *(torch.cat([one, one], -1) for one in (angles.cos(), angles.sin()))

    def detached(rotate: Any) -> Any:
        return lambda q, k, cos, sin: rotate(q, k, cos.detach(), sin.detach())

    rotations = map(detached, (llama.apply_rotary_pos_emb, ours.liger_rope))
    return Check(
        *rotations, q, k, angles, prepare=turned, may_overwrite=True, axes={"kv": "1..3", "half": "1..40"}
    )


@surveyed
def embedding() -> Check:
    return Check(torch.nn.Embedding(11, 24), LigerEmbedding(11, 24), indices("batch steps", into="11"))


@surveyed
def cross_entropy() -> Check:
    return Check(
        F.cross_entropy,
        ours.liger_cross_entropy,
        ROWS,
        TARGETS,
        kwargs={"reduction": REDUCTION},
        may_overwrite="input",
    )


@surveyed
def smoothed_cross_entropy() -> Check:
    return Check(
        F.cross_entropy,
        ours.liger_cross_entropy,
        ROWS,
        TARGETS,
        kwargs={"label_smoothing": 0.1},
        may_overwrite="input",
    )


@surveyed
def weighted_cross_entropy() -> Check:
    options = {"weight": torch.rand(24) + 0.1, "label_smoothing": 0.1}
    losses = (partial(one, **options) for one in (F.cross_entropy, ours.liger_cross_entropy))
    return Check(*losses, tensor("rows 24"), indices("rows", into="24", also=-100), may_overwrite=True)


@surveyed
def cross_entropy_with_z_loss() -> Check:
    reference = tests("cross_entropy").CrossEntropyWithZLoss(lse_square_scale=1e-2)
    return Check(
        reference, liger.LigerCrossEntropyLoss(lse_square_scale=1e-2), ROWS, TARGETS, may_overwrite="logits"
    )


@surveyed
def fused_linear_cross_entropy() -> Check:
    module = tests("fused_linear_cross_entropy")
    heads = (head(16, 24, torch.float32, bias=True) for head in (module.TorchLMHeadCE, module.LigerLMHeadCE))
    return Check(*heads, tensor("rows 16"), indices("rows", into="24", also=-100))


@surveyed
def kl_divergence() -> Check:
    def logs_and_shares(x: Any, target: Any) -> tuple[Any, Any]:
        return x.log_softmax(-1), target.softmax(-1)

    def batch_mean(loss: Any) -> Any:
        return lambda x, target: loss(x, target.detach(), reduction="batchmean")

    return Check(batch_mean(F.kl_div), batch_mean(ours.liger_kl_div), ROWS, ROWS, prepare=logs_and_shares)


@surveyed
def jensen_shannon_divergence() -> Check:
    reference = tests("jsd").JSD()
    return Check(
        lambda q, p: reference(q, p.detach()),
        lambda q, p: ours.liger_jsd(q, p.detach()),
        ROWS,
        ROWS,
        prepare=as_log_shares,
    )


@surveyed
def fused_linear_jsd() -> Check:
    module = tests("fused_linear_jsd")
    heads = [head(16, 24, torch.float32, "cpu") for head in (module.TorchLMHeadJSD, module.LigerLMHeadJSD)]
    heads[0].teacher_lin.requires_grad_(False)
    return Check(*heads, tensor("rows 8", requires_grad=True), tensor("rows 16"), backward=None)


@surveyed
def fused_linear_kl_divergence() -> Check:
    module = tests("fused_linear_kl_div")
    heads = [
        head(16, 24, torch.float32, "cpu") for head in (module.TorchLMHeadKLDiv, module.LigerLMHeadKLDiv)
    ]
    x = tensor("rows 16", requires_grad=True)
    return Check(*heads, x, tensor("rows 24", range=(1e-6, 1)), backward=None)


@surveyed
def total_variation_distance() -> Check:
    p, q = tensor("rows n", range=(0, 1), requires_grad=True), tensor("rows n", range=(0, 1))
    # Its tests ask every device for its memory as they are imported.
    with mock.patch("torch.cpu.is_available", return_value=False):
        reference = tests("tvd").TorchTVDLoss()
    return Check(reference, liger.LigerTVDLoss(), p, q, backward=None)


@surveyed
def selective_log_softmax() -> Check:
    logits, ids = tensor("batch 5 n"), indices("batch 4", into="n")
    return Check(
        tests("grpo_loss").selective_log_softmax,
        grpo_loss.fused_selective_log_softmax,
        logits,
        ids,
        backward=False,
        layouts=["contiguous"],
    )


@surveyed
def grpo() -> Check:
    logits, logs = tensor("batch 5 n", requires_grad=True), tensor("batch 4", range=(-8, 0))
    arguments = logits, logs, logs, indices("batch 4", into="n"), tensor("batch"), None, 0.9, 0.04, 0.2, 0.4
    return Check(
        lambda *all: tests("grpo_loss").torch_grpo_loss(*all)[0],
        lambda *all: triton_grpo_loss(*all, inplace=False)[0],
        *arguments,
        backward=None,
        layouts=["contiguous"],
    )


@surveyed
def attention_residuals() -> Check:
    return Check(
        tests("attn_res").pytorch_attn_res, ours.liger_attn_res, tensor("heads batch 3 n"), VECTOR, VECTOR
    )


@surveyed
def multi_token_attention() -> Check:
    reference = tests("multi_token_attention").TorchMultiTokenAttention(
        2, 2, 3, 1, True, torch.float32, "cpu"
    )
    for parameter in reference.parameters():
        torch.nn.init.normal_(parameter)
    return Check(reference, liger.LigerMultiTokenAttention(2, 2, 3, padding=1), tensor("batch 2 steps steps"))


@surveyed
def neighborhood_attention() -> Check:
    reference = tests("fused_neighborhood_attention").torch_fused_neighborhood_attention
    return Check(reference, ours.liger_fused_neighborhood_attention, *[tensor("batch heads steps d")] * 3)


@surveyed
def hyper_connection_coefficients() -> Check:
    options = {"tmax": 4, "rms_eps": 1e-6, "pre_eps": 1e-4, "sinkhorn_eps": 1e-6, "post_mult": 2.0}
    arguments = tensor("batch 2 2 d"), tensor("2*d 8"), tensor("8"), *[tensor("")] * 3
    return Check(
        tests("mhc").mhc_coeffs_ref,
        partial(ours.liger_mhc_coeffs, allow_fp32=True),
        *arguments,
        kwargs=options,
    )
