"""References, and kernels for them that use other algebra. A kernel takes its fault as a keyword."""

import torch
import torch.nn.functional as F


def rms_norm(x, weight, eps=1e-6):
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype)


class RmsNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, eps, fault):
        scale = 1 / (x.float().square().sum(-1, keepdim=True) / x.shape[-1] + eps).sqrt()
        ctx.save_for_backward(x, weight, scale)
        ctx.fault = fault
        return (x.float() * scale * weight.float()).to(x.dtype)

    @staticmethod
    def backward(ctx, grad):
        x, weight, scale = ctx.saved_tensors
        normed, weighted = x.float() * scale, grad.float() * weight.float()
        along = (weighted * normed).mean(-1, keepdim=True)
        rows = (grad.float() * normed).reshape(-1, x.shape[-1])
        of_weight = rows[:64].sum(0) if ctx.fault == "64 rows" else rows.sum(0)
        return ((weighted - normed * along) * scale).to(x.dtype), of_weight.to(x.dtype), None, None


def fused_rms_norm(x, weight, eps=1e-6, fault=None):
    return RmsNorm.apply(x, weight, eps, fault)


def swiglu(x, gate, up, down):
    return (F.silu(x @ gate.T) * (x @ up.T)) @ down.T


def fused_swiglu(x, gate, up, down):
    a, b = (x.float() @ torch.cat([gate, up]).float().T).chunk(2, -1)
    hidden = a * b / (1 + torch.exp(-a.clamp(min=-80)))
    return (hidden @ down.float().T).to(x.dtype)


def attention(q, k, v):
    scores = q @ k.transpose(-1, -2) * q.shape[-1] ** -0.5
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    return scores.masked_fill(future, -torch.inf).float().softmax(-1).to(q.dtype) @ v


def causal_scores(q, k, first):
    scores = q @ k.transpose(-1, -2) * q.shape[-1] ** -0.5
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1 - first)
    return scores.masked_fill(future, -torch.inf)


class FlashAttention(torch.autograd.Function):
    """One pass over blocks of keys. The backward pass has only the result, and each row's maximum and total."""

    BLOCK = 256

    @staticmethod
    def forward(ctx, q, k, v):
        top = torch.full((*q.shape[:-1], 1), -torch.inf)
        total, out = 0, 0
        for first in range(0, k.shape[-2], FlashAttention.BLOCK):
            keys, values = (one[..., first : first + FlashAttention.BLOCK, :].float() for one in (k, v))
            scores = causal_scores(q.float(), keys, first)
            earlier, top = top, torch.maximum(top, scores.amax(-1, keepdim=True))
            weights, decay = (scores - top).exp(), (earlier - top).exp()
            total = total * decay + weights.sum(-1, keepdim=True)
            out = out * decay + weights.to(v.dtype).float() @ values
        out = (out / total).to(q.dtype)
        ctx.save_for_backward(q, k, v, out, top, total)
        return out

    @staticmethod
    def backward(ctx, grad):
        q, k, v, out, top, total = (one.float() for one in ctx.saved_tensors)
        dtype, grad = grad.dtype, grad.float()
        blocks = [
            (first, k[..., first : first + FlashAttention.BLOCK, :])
            for first in range(0, k.shape[-2], FlashAttention.BLOCK)
        ]
        weights = (
            torch.cat([causal_scores(q, keys, first) for first, keys in blocks], -1) - top
        ).exp() / total
        delta = (grad * out).sum(-1, keepdim=True)
        of_scores = (weights * (grad @ v.transpose(-1, -2) - delta)).to(dtype).float() * q.shape[-1] ** -0.5
        of_v = weights.to(dtype).float().transpose(-1, -2) @ grad
        return (of_scores @ k).to(dtype), (of_scores.transpose(-1, -2) @ q).to(dtype), of_v.to(dtype)


def recurrence(q, k, v):
    """Linear attention, a step at a time."""
    state = torch.zeros(k.shape[-1], v.shape[-1])
    out = torch.empty_like(v)
    for step in range(len(q)):
        state = 0.875 * state + k[step, :, None].float() * v[step].float()
        out[step] = q[step].float() @ state
    return out


def chunked_scan(q, k, v, chunk=16):
    state = torch.zeros(k.shape[-1], v.shape[-1])
    parts = []
    for a, b, c in zip(*(one.float().split(chunk) for one in (q, k, v)), strict=True):
        steps = torch.arange(len(a), dtype=torch.float32)[:, None]
        scores = ((a @ b.T) * 0.875 ** (steps - steps.T)).tril()
        parts.append(scores @ c + (a * 0.875 ** (steps + 1)) @ state)
        state = 0.875 ** len(a) * state + (b * 0.875 ** (len(a) - 1 - steps)).T @ c
    return torch.cat(parts).to(v.dtype)


def two_products(x, a, b):
    return x @ a @ b


def regrouped_products(x, a, b):
    return x @ (a @ b)


def norm_then_product(x, weight, matrix):
    return rms_norm(x, weight) @ matrix


def norm_folded_into_product(x, weight, matrix):
    scale = torch.rsqrt(x.float().square().mean(-1, keepdim=True) + 1e-6)
    return (x.float() @ (weight.float()[:, None] * matrix.float()) * scale).to(x.dtype)


def four_layers(x, w1, w2, w3, w4, gain=1.0):
    hidden = ((x.float() @ w1.float()) * gain).to(x.dtype).relu()
    return ((hidden @ w2).relu() @ w3).relu() @ w4
