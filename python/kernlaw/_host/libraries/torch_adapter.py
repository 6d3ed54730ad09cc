"""PyTorch as a subject. Its Adam keeps the two scalars to itself, so adam_scalars is not offered."""

from __future__ import annotations

import builtins
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch

Tensor = Any
Shape = Sequence[int]

ARRAYS = "torch"
LAYOUTS = ["contiguous", "offset", "permuted", "stepped", "broadcast", "aliased"]
DETAILS = {"sgd": "for-loop"}
SGD_OPTIONS = {"foreach": False}

warnings.filterwarnings("ignore", "optimizer contains a parameter group with duplicate parameters")


def choose_sgd(form: str) -> None:
    DETAILS["sgd"] = form
    SGD_OPTIONS[form] = True


def slice(x: Tensor, dim: int, start: int, stop: int, step: int) -> Tensor:
    # Every axis past the rank is one index too many, so the tuple need not be billions long.
    return x[(builtins.slice(None),) * min(dim, x.ndim) + (builtins.slice(start, stop, step),)]


narrow = torch.narrow
select = torch.select
add = torch.add
sub = torch.sub
mul = torch.mul
div = torch.div
sum_axis = torch.sum
mean_axis = torch.mean
sum_all = torch.sum
mean_all = torch.mean
reshape = torch.reshape
flatten = torch.flatten
permute = torch.permute
transpose = torch.transpose
bmm = torch.bmm


def cat(a: Tensor, b: Tensor, dim: int) -> Tensor:
    return torch.cat((a, b), dim)


def leaf(shape: Shape, like: Tensor) -> Tensor:
    """The input of a forward call whose gradient does not depend on that input's cells."""
    try:
        return like.new_empty(shape, requires_grad=True)
    except RuntimeError:
        raise NotImplementedError(f"PyTorch has no tensor of shape {shape}") from None


def gradient(dy: Tensor, shape: Shape, forward: Callable[..., Tensor], *arguments: object) -> Tensor:
    x = leaf(shape, dy)
    return torch.autograd.grad(forward(x, *arguments), x, dy)[0]


def slice_backward(dy: Tensor, shape: Shape, dim: int, start: int, stop: int, step: int) -> Tensor:
    return gradient(dy, shape, slice, dim, start, stop, step)


def narrow_backward(dy: Tensor, shape: Shape, dim: int, start: int) -> Tensor:
    return gradient(dy, shape, narrow, dim, start, dy.size(dim))


def select_backward(dy: Tensor, shape: Shape, dim: int, index: int) -> Tensor:
    return gradient(dy, shape, select, dim, index)


def sum_axis_backward(dy: Tensor, shape: Shape, axis: int) -> Tensor:
    return gradient(dy, shape, torch.sum, axis)


def mean_axis_backward(dy: Tensor, shape: Shape, axis: int) -> Tensor:
    return gradient(dy, shape, torch.mean, axis)


def sum_all_backward(dy: Tensor, shape: Shape) -> Tensor:
    return gradient(dy, shape, torch.sum)


def mean_all_backward(dy: Tensor, shape: Shape) -> Tensor:
    return gradient(dy, shape, torch.mean)


def permute_backward(dy: Tensor, perm: Shape) -> Tensor:
    extents = dict(zip(perm, dy.shape))
    return gradient(dy, [extents.get(axis, 1) for axis in range(dy.ndim)], permute, perm)


def cat_backward(dz: Tensor, dim: int, a_extent: int) -> tuple[Tensor, ...]:
    b_extent = dz.size(dim) - a_extent
    if b_extent < 0:
        raise NotImplementedError("no forward call has an operand longer than its result")
    a, b = (leaf((*dz.shape[:dim], extent, *dz.shape[dim + 1 :]), dz) for extent in (a_extent, b_extent))
    return tuple(torch.autograd.grad(cat(a, b, dim), (a, b), dz))


def bmm_dx(dz: Tensor, y: Tensor) -> Tensor:
    return gradient(dz, dz.shape[:2] + y.shape[1:2], bmm, y)


def bmm_dy(x: Tensor, dz: Tensor) -> Tensor:
    return gradient(dz, x.shape[:1] + x.shape[2:3] + dz.shape[2:3], lambda y: bmm(x, y))


def conv_bias_backward(d: Tensor, group: int) -> Tensor:
    """A group only fixes the order of the additions, which PyTorch chooses for itself."""
    if group == 0 or d.ndim != 4 or 0 in d.shape[1:]:
        raise NotImplementedError("conv2d takes no group size, and gives no output of this shape")
    images, channels, rows, columns = d.shape
    x, weight = d.new_zeros(images, 1, rows, columns), d.new_zeros(channels, 1, 1, 1)
    return gradient(d, (channels,), lambda bias: torch.nn.functional.conv2d(x, weight, bias))


def accumulating(forward: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., None]:
    def backward(dz: Tensor, a: Tensor, b: Tensor, ga: Tensor, gb: Tensor) -> None:
        a.requires_grad_().grad = ga
        b.requires_grad_().grad = gb
        forward(a, b).backward(dz)

    return backward


add_backward = accumulating(add)
sub_backward = accumulating(sub)
mul_backward = accumulating(mul)
div_backward = accumulating(div)


def sum_to(dz: Tensor, g: Tensor) -> None:
    x = leaf(g.shape, g)
    x.grad = g
    x.expand(dz.shape).backward(dz)


def descend(parameters: list[Tensor], gradients: list[Tensor], lr: Any) -> None:
    optimizer = torch.optim.SGD(parameters, lr=float(lr), **SGD_OPTIONS)
    for parameter, grad in zip(parameters, gradients):
        parameter.grad = grad
    optimizer.step()


def sgd_update(p: Tensor, g: Tensor, lr: Any) -> None:
    descend([p.requires_grad_()], [g], lr)


def sgd_step(tape: list[Any], lr: Any, params: Sequence[int]) -> None:
    if any(node >= len(tape) for node in params):
        raise NotImplementedError("the optimiser takes tensors, so it cannot be given an unknown id")
    entries = [tape[node] for node in params]
    values = [entry.value.requires_grad_() for entry in entries]
    # To autograd, an entry with operands is the result of an operation.
    nodes = [value.view_as(value) if entry.operands else value for entry, value in zip(entries, values)]
    descend(nodes, [entry.grad for entry in entries], lr)
