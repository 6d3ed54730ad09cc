"""An RMS norm, and a kernel for it in other algebra, which takes its fault as a keyword."""

import torch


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
