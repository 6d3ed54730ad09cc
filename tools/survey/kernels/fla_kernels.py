"""flash-linear-attention, against its naive implementations. Where its tests call PyTorch, so do we."""

import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any

import torch
import torch.nn.functional as F
from checks import Check, surveyed
from fla import ops
from kernlaw import indices, tensor

ROWS, VECTOR, TOKENS = tensor("rows n"), tensor("n"), tensor("batch steps n")


def part(path: str) -> Any:
    return import_module(f"fla.{path}")


def naive(operation: str) -> Any:
    return part(f"ops.{operation}.naive")


def qkv(time: str, heads: str = "heads") -> list[Any]:
    return [tensor(f"batch {time} {heads} {axis}") for axis in "dde"]


def decays(axes: str) -> Any:
    """The logarithm of a forget gate."""
    return tensor(axes, range=(-5, 0))


def shares(axes: str) -> Any:
    return tensor(axes, range=(0, 1))


def first(function: Callable[..., Any]) -> Callable[..., Any]:
    """Many of them also return a state, or None in its place."""

    @functools.wraps(function)
    def output(*arguments: Any) -> Any:
        results = function(*arguments)
        return results[0] if isinstance(results, tuple) else results

    return output


def heads_first(function: Callable[..., Any]) -> Callable[..., Any]:
    """Some references take the heads before the time."""

    @functools.wraps(function)
    def output(*arguments: Any) -> Any:
        return first(function)(
            *(one.transpose(1, 2) if one.ndim > 2 else one for one in arguments)
        ).transpose(1, 2)

    return output


def with_unit_keys(q: Any, k: Any, *others: Any) -> tuple[Any, ...]:
    """The delta rule diverges on longer keys."""
    return q, F.normalize(k, dim=-1), *others


norms, gated_norms = part("modules.norm.layernorm"), part("modules.norm.layernorm_gated")
activations = part("modules.activations")


@surveyed
def layer_norm() -> Check:
    return Check(norms.layer_norm_ref, norms.layer_norm, ROWS, VECTOR, VECTOR)


@surveyed
def rms_norm_with_residual() -> Check:
    return Check(norms.rms_norm_ref, norms.rms_norm, ROWS, VECTOR, VECTOR, ROWS, kwargs={"prenorm": True})


@surveyed
def group_norm() -> Check:
    x, each = tensor("rows 3*n"), tensor("3*n")
    return Check(norms.group_norm_ref, norms.group_norm, x, each, each, kwargs={"num_groups": 3})


@surveyed
def gated_rms_norm() -> Check:
    return Check(gated_norms.rms_norm_ref, gated_norms.rmsnorm_fn, ROWS, VECTOR, VECTOR, ROWS)


@surveyed
def l2_norm() -> Check:
    kernel = part("modules.norm.l2norm").l2norm
    return Check(lambda x: F.normalize(x, dim=-1), kernel, ROWS)


@surveyed
def sigmoid() -> Check:
    return Check(torch.sigmoid, activations.sigmoid, ROWS)


@surveyed
def log_sigmoid() -> Check:
    return Check(lambda x: F.logsigmoid(x), activations.logsigmoid, ROWS)


@surveyed
def swish() -> Check:
    return Check(lambda x: F.silu(x), activations.swish, ROWS)


@surveyed
def swiglu() -> Check:
    return Check(lambda x, y: F.silu(x) * y, activations.swiglu, ROWS, ROWS)


@surveyed
def swiglu_linear() -> Check:
    arguments = ROWS, ROWS, tensor("e n"), tensor("e")
    return Check(lambda x, y, w, b: F.linear(F.silu(x) * y, w, b), activations.swiglu_linear, *arguments)


@surveyed
def rotary() -> Check:
    module, turn = part("modules.rotary.ops"), tensor("steps half", range=(-1, 1))
    x = tensor("batch steps heads 2*half", requires_grad=True)
    return Check(
        module.rotary_embedding_ref,
        module.rotary_embedding,
        x,
        turn,
        turn,
        backward=None,
        axes={"half": "1..40"},
    )


@surveyed
def token_shift() -> Check:
    return Check(
        part("modules.token_shift.naive").naive_token_shift, part("modules.token_shift").token_shift, TOKENS
    )


@surveyed
def causal_convolution() -> Check:
    def reference(x: Any, weight: Any, bias: Any) -> Any:
        return F.conv1d(x.mT, weight[:, None], bias, padding=3, groups=len(bias))[..., : x.shape[1]].mT

    kernel = first(part("modules.causal_conv1d").causal_conv1d)
    return Check(reference, kernel, tensor("batch time d"), tensor("d 4"), tensor("d"))


@surveyed
def cross_entropy() -> Check:
    kernel, targets = (
        part("modules.fused_cross_entropy.ops").cross_entropy_loss,
        indices("rows", into="n", also=-100),
    )
    return Check(torch.nn.CrossEntropyLoss(reduction="none"), first(kernel), ROWS, targets)


@surveyed
def fused_linear_cross_entropy() -> Check:
    arguments = tensor("batch 3 d"), indices("batch 3", into="n", also=-100), tensor("n d"), VECTOR
    kernel = part("modules").FusedLinearCrossEntropyLoss()
    return Check(
        lambda x, y, w, b: F.cross_entropy(F.linear(x, w, b).flatten(0, 1), y.flatten()), kernel, *arguments
    )


@surveyed
def cumulative_sum() -> Check:
    kernel = part("ops.utils").chunk_global_cumsum
    return Check(lambda x: x.cumsum(1), kernel, tensor("batch time heads d"), backward=False)


@surveyed
def log_sum_exp() -> Check:
    return Check(lambda x: x.logsumexp(-1), part("ops.utils").logsumexp_fwd, ROWS, backward=False)


@surveyed
def softmax() -> Check:
    return Check(lambda x: x.softmax(-1), part("ops.utils").softmax_fwd, ROWS, backward=False)


@surveyed
def mean_pooling() -> Check:
    def reference(x: Any, size: int) -> Any:
        return torch.stack([chunk.mean(1) for chunk in x.split(size, 1)], 1)

    return Check(reference, part("ops.utils").mean_pooling, tensor("batch 37 heads d"), 16)


@surveyed
def matmul() -> Check:
    return Check(torch.matmul, part("ops.utils").matmul, tensor("time d"), tensor("d e"), backward=False)


@surveyed
def kda_gate() -> Check:
    module = part("ops.kda.gate")
    return Check(
        module.naive_kda_gate,
        module.fused_kda_gate,
        tensor("batch steps heads d"),
        tensor("heads", range=(-5, 3)),
        tensor("heads*d"),
    )


@surveyed
def gated_delta_gate() -> Check:
    module = part("ops.gated_delta_rule.gate")
    return Check(
        module.naive_gdn_gate,
        module.fused_gdn_gate,
        tensor("batch steps heads"),
        tensor("heads", range=(-5, 3)),
        tensor("heads"),
    )


@surveyed
def rwkv7_key_update() -> Check:
    module = part("ops.rwkv7.fused_k_update")
    return Check(module.k_update_ref, module.fused_k_rwkv7, TOKENS, TOKENS, VECTOR)


@surveyed
def rwkv7_mixing() -> Check:
    module = part("ops.rwkv7.fused_addcmul")
    return Check(
        module.naive_addcmul_rwkv7, module.fused_addcmul_rwkv7, TOKENS, TOKENS, *[tensor("1 1 n")] * 6
    )


@surveyed
def rwkv7_output_correction() -> Check:
    kernel = part("ops.rwkv7.gate_output_correction").gate_output_correction
    flat, split = tensor("batch steps heads*d"), tensor("batch steps heads d")
    return Check(
        naive("rwkv7").naive_gate_output_correction,
        kernel,
        flat,
        split,
        split,
        tensor("heads d"),
        split,
        flat,
    )


@surveyed
def attention() -> Check:
    return Check(first(naive("attn").naive_parallel_attn), ops.parallel_attn, *qkv("time"))


@surveyed
def forgetting_attention() -> Check:
    reference = naive("forgetting_attn").naive_forgetting_attn
    return Check(reference, ops.parallel_forgetting_attn, *qkv("time"), decays("batch time heads"))


@surveyed
def based_attention() -> Check:
    return Check(heads_first(naive("based").naive_parallel_based), ops.parallel_based, *qkv("time"))


@surveyed
def recurrent_hgrn() -> Check:
    reference = first(naive("hgrn").naive_recurrent_hgrn)
    return Check(reference, first(ops.fused_recurrent_hgrn), tensor("batch steps d"), decays("batch steps d"))


@surveyed
def chunked_hgrn() -> Check:
    reference = first(naive("hgrn").naive_recurrent_hgrn)
    return Check(
        reference, first(part("ops.hgrn").chunk_hgrn), tensor("batch steps d"), decays("batch steps d")
    )


@surveyed
def recurrent_linear_attention() -> Check:
    reference = first(naive("linear_attn").naive_recurrent_linear_attn)
    return Check(reference, first(ops.fused_recurrent_linear_attn), *qkv("steps"))


@surveyed
def recurrent_retention() -> Check:
    return Check(
        heads_first(naive("retention").naive_retention), first(ops.fused_recurrent_retention), *qkv("steps")
    )


@surveyed
def chunked_retention() -> Check:
    return Check(heads_first(naive("retention").naive_retention), first(ops.chunk_retention), *qkv("time"))


@surveyed
def parallel_retention() -> Check:
    return Check(heads_first(naive("retention").naive_retention), first(ops.parallel_retention), *qkv("time"))


@surveyed
def recurrent_simple_gla() -> Check:
    reference = first(naive("simple_gla").naive_recurrent_simple_gla)
    return Check(reference, first(ops.fused_recurrent_simple_gla), *qkv("steps"), decays("batch steps heads"))


@surveyed
def chunked_simple_gla() -> Check:
    reference = first(naive("simple_gla").naive_recurrent_simple_gla)
    return Check(reference, first(ops.chunk_simple_gla), *qkv("time"), decays("batch time heads"))


@surveyed
def recurrent_gla() -> Check:
    reference = first(naive("gla").naive_recurrent_gla)
    return Check(reference, first(ops.fused_recurrent_gla), *qkv("steps"), decays("batch steps heads d"))


@surveyed
def recurrent_delta_rule() -> Check:
    reference = heads_first(naive("delta_rule").delta_rule_recurrence)
    return Check(
        reference,
        first(ops.fused_recurrent_delta_rule),
        *qkv("steps"),
        shares("batch steps heads"),
        prepare=with_unit_keys,
    )


@surveyed
def recurrent_gated_delta_rule() -> Check:
    def kernel(q: Any, k: Any, v: Any, beta: Any, g: Any) -> Any:
        return ops.fused_recurrent_gated_delta_rule(q, k, v, g=g, beta=beta)[0]

    reference = first(naive("gated_delta_rule").naive_recurrent_gated_delta_rule)
    gates = shares("batch steps heads"), decays("batch steps heads")
    return Check(reference, kernel, *qkv("steps"), *gates, prepare=with_unit_keys, backward=False)


@surveyed
def recurrent_kda() -> Check:
    reference, gates = (
        first(naive("kda").naive_recurrent_kda),
        (decays("batch steps heads d"), shares("batch steps heads")),
    )
    return Check(
        reference,
        first(ops.fused_recurrent_kda),
        *qkv("steps"),
        *gates,
        prepare=with_unit_keys,
        backward=False,
    )


@surveyed
def recurrent_rwkv6() -> Check:
    reference = heads_first(part("ops.rwkv6.recurrent_naive").naive_recurrent_rwkv6)
    return Check(
        reference,
        first(ops.fused_recurrent_rwkv6),
        *qkv("steps"),
        decays("batch steps heads d"),
        tensor("heads d"),
    )


@surveyed
def chunked_linear_attention() -> Check:
    reference = first(naive("linear_attn").naive_recurrent_linear_attn)
    kernel = first(functools.partial(ops.chunk_linear_attn, normalize=False))
    return Check(reference, kernel, *qkv("time"))


@surveyed
def chunked_gated_delta_rule() -> Check:
    def kernel(q: Any, k: Any, v: Any, beta: Any, g: Any) -> Any:
        return ops.chunk_gated_delta_rule(q, k, v, g, beta)[0]

    reference = first(naive("gated_delta_rule").naive_recurrent_gated_delta_rule)
    gates = shares("batch steps heads"), decays("batch steps heads")
    return Check(reference, kernel, *qkv("steps"), *gates, prepare=with_unit_keys, backward=False)


@surveyed
def chunked_gla() -> Check:
    reference = first(naive("gla").naive_recurrent_gla)
    return Check(
        reference, first(ops.chunk_gla), *qkv("steps"), decays("batch steps heads d"), backward=False
    )


@surveyed
def stick_breaking_attention() -> Check:
    kernel = first(part("ops.stickbreaking_attn").parallel_stickbreaking_attn)
    return Check(first(naive("stickbreaking_attn").naive_stickbreaking_attn), kernel, *qkv("steps"), cases=24)


@surveyed
def layer_norm_linear() -> Check:
    def reference(x: Any, w: Any, b: Any, weight: Any, bias: Any) -> Any:
        return F.linear(norms.layer_norm_ref(x, w, b), weight, bias)

    return Check(reference, norms.layer_norm_linear, ROWS, VECTOR, VECTOR, tensor("e n"), tensor("e"))
