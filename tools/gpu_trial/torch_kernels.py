"""PyTorch's own kernels, and wrong ones that are made of them."""

import torch
from torch import Tensor
from torch.nn import functional


def softmax(x: Tensor) -> Tensor:
    return torch.softmax(x, -1)


def softmax_without_max(x: Tensor) -> Tensor:
    e = x.float().exp()
    return (e / e.sum(-1, keepdim=True)).to(x.dtype)


def softmax_on_default(x: Tensor) -> Tensor:
    with torch.cuda.stream(torch.cuda.default_stream()):
        return softmax(x)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


def matmul_without_tail(a: Tensor, b: Tensor) -> Tensor:
    whole = len(b) - len(b) % 32 or len(b)
    return a[:, :whole] @ b[:whole]


def conv2d(x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
    return functional.conv2d(x, weight, stride=stride, padding=padding)


def attention(q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool) -> Tensor:
    return functional.scaled_dot_product_attention(q, k, v, scale=scale, is_causal=causal, enable_gqa=True)


def attention_unmasked(q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool) -> Tensor:
    return attention(q, k, v, scale, causal and q.shape[2] == k.shape[2])


def plain_rms_norm(x: Tensor, w: Tensor) -> Tensor:
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + 1e-5) * w.float()).to(x.dtype)


def rms_norm(x: Tensor, w: Tensor) -> Tensor:
    return functional.rms_norm(x, w.shape, w, 1e-5)


def rms_norm_detached(x: Tensor, w: Tensor) -> Tensor:
    return x * torch.rsqrt(x.detach().square().mean(-1, keepdim=True) + 1e-5) * w
