"""Sums, maxima, scans and softmaxes, in the forms of the shipped formulas."""

import math
from typing import Any

import torch

from ..call import Call, dims_of, rule
from ..values import Origin, Ref, Shape, position_among
from .elementwise import require_no_wrapping
from .kinks import as_mask, counts_ties
from .moves import converted


def terms_of(call: Call, x: Any) -> Ref:
    """With a `dtype`, PyTorch converts the terms first."""
    cells = converted(call, x, call.out.dtype) if x.dtype != call.out.dtype else None
    return cells if isinstance(cells, Ref) else call.read(x)


@rule("sum")
def total(call: Call, x: Any, dims: Any = None, keepdim: bool = False, dtype: Any = None) -> Ref:
    if x.dtype == torch.bool and counts_ties(call):
        # A tied cell's weight is already anything from 0 to 1. It is a step, since the real count differs.
        return call.step("{0}", 1)
    require_no_wrapping(call)
    return call.step("sum(@ {0})", terms_of(call, x), over=dims_of(dims, x.ndim))


@rule("mean")
def mean(call: Call, x: Any, dims: Any = None, keepdim: bool = False, dtype: Any = None) -> Ref:
    return call.step("mean(@ {0})", terms_of(call, x), over=dims_of(dims, x.ndim))


@rule("amax amin max.default min.default")
def extreme(call: Call, x: Any, dims: Any = None, keepdim: bool = False) -> Ref:
    return call.select(f"{call.op.overloadpacket.__name__[-3:]}(@ {{0}})", x, over=dims_of(dims, x.ndim))


@rule("any all")
def any_or_all(call: Call, x: Any, dims: Any = None, keepdim: bool = False) -> Ref:
    reduction = "max" if call.op.overloadpacket.__name__ == "any" else "min"
    return call.select(
        f"{reduction}(@ {{0}})", as_mask(call, x), over=() if dims == [] else dims_of(dims, x.ndim)
    )


def moments(call: Call, x: Any, dims: Shape) -> tuple[Ref, Ref, Ref]:
    """The mean, the cells less the mean, and the mean of their squares."""
    centre = call.step("mean(@ {0})", x, over=dims)
    centred = call.step("{0} - {1}", x, centre)
    return centre, centred, call.step("mean(@ square({0}))", centred, over=dims)


def corrected(call: Call, variance: Ref, count: int, correction: float) -> Ref:
    return (
        call.step("{0} * {1} / {2}", variance, count, max(count - correction, 0)) if correction else variance
    )


@rule("var.correction std.correction var_mean.correction std_mean.correction")
def variance(call: Call, x: Any, dims: Any = None, correction: Any = None, keepdim: bool = False) -> Any:
    name, over = call.op.overloadpacket.__name__, dims_of(dims, x.ndim)
    centre, _, spread = moments(call, x, over)
    count = math.prod(x.shape[dim] for dim in over)
    spread = corrected(call, spread, count, 1 if correction is None else correction)
    if name.startswith("std"):
        spread = call.step("sqrt({0})", spread)
    return (spread, centre) if name.endswith("mean") else spread


@rule("cumsum")
def cumsum(call: Call, x: Any, dim: int, dtype: Any = None) -> Ref:
    require_no_wrapping(call)
    terms = terms_of(call, x)
    if not x.ndim:
        return terms
    dim %= x.ndim
    terms = terms.unsqueeze(dim)
    space = (*x.shape[: dim + 1], *x.shape[dim:])
    operands = [terms, position_among(space, [dim + 1]), position_among(space, [dim])]
    return call.steps.define("sum(@ where({1} <= {2}, {0}, 0))", operands, (dim + 1,), uncut=(dim, dim + 1))


#: In another order a partial product may underflow, and then meet large factors.
PRODUCT = "within({0}, 0, 1e-24)"


@rule("cumprod")
def cumprod(call: Call, x: Any, dim: int, dtype: Any = None) -> Ref:
    """Each cell has as many roundings as in any other order, though there are only log n steps."""
    require_no_wrapping(call)
    products, one = terms_of(call, x), call.address(1, torch.float32)
    length = x.shape[dim] if x.ndim else 1
    for distance in (1 << level for level in range((length - 1).bit_length())):
        earlier = call.addresses(products).roll(distance, dim)
        earlier.narrow(dim, 0, distance).fill_(one)
        place = position_among(products.shape, [dim % x.ndim])
        products = call.step("where({2} < {3}, {0}, {0} * {1})", products, call.at(earlier), place, distance)
    return call.step(PRODUCT, products)


@rule("prod")
def prod(call: Call, x: Any, dim: int | None = None, keepdim: bool = False, dtype: Any = None) -> Ref:
    require_no_wrapping(call)
    if not x.numel():
        return call.read(1)
    factors = call.addresses(terms_of(call, x))
    factors = factors.reshape(-1) if dim is None or not x.ndim else factors.movedim(dim, 0)
    while len(factors) > 1:
        half = len(factors) // 2
        pairs = call.steps.define("{0} * {1}", [call.at(factors[:half]), call.at(factors[half : 2 * half])])
        factors = torch.cat([call.addresses(pairs), factors[2 * half :]])
    return call.steps.define(PRODUCT, [call.at(factors)])


def softmax_parts(call: Call, x: Any, dims: Shape) -> tuple[Ref, Ref, Ref]:
    """The maximum, the exponentials and their total."""
    top = call.select("max(@ {0})", x, over=dims)
    exponentials = call.step("exp({0} - {1})", x, top)
    return top, exponentials, call.step("sum(@ {0})", exponentials, over=dims)


def shares(call: Call, x: Any, dim: int, template: str = "{share}") -> Ref:
    """A softmax. In the template, {0} is the maximum."""
    top, exponentials, row_total = softmax_parts(call, x, dims_of(dim, len(x.shape)))
    scores = call.read(x).value
    if scores.is_exact or scores.origin != Origin.DIFFERENTIABLE_TENSORS:
        return call.step(template.format("{0}", share="{1} / {2}"), top, exponentials, row_total)
    # Flash attention's gradient works the scores out again, and takes the old logsumexp off them. From about
    # 2^20 on, float32 may round the two so far apart that a share is well over 1.
    share = "where({0} - {0} > 4194304 * roundoff, exp({3} - {4}), {1} / {2})"
    log_total = call.step("{0} + log({1})", top, row_total)
    return call.step(template.format("{0}", share=share), top, exponentials, row_total, x, log_total)


@rule("_softmax")
def softmax(call: Call, x: Any, dim: int, half_to_float: bool) -> Ref:
    return shares(call, x, dim)


@rule("_safe_softmax")
def safe_softmax(call: Call, x: Any, dim: int, dtype: Any = None) -> Ref:
    return shares(call, terms_of(call, x), dim, "where({0} == -inf, 0, {share})")


@rule("_log_softmax")
def log_softmax(call: Call, x: Any, dim: int, half_to_float: bool) -> Ref:
    top, _, row_total = softmax_parts(call, x, dims_of(dim, x.ndim))
    # A kernel that keeps the logsumexp rounds the logarithm beside the maximum.
    log_total = call.step("within(log({0}), 0, 6e-8 * abs({1}))", row_total, top)
    return call.step("{0} - {1} - {2}", x, top, log_total)


@rule("logsumexp")
def logsumexp(call: Call, x: Any, dims: Any, keepdim: bool = False) -> Ref:
    if not x.numel():
        return call.read(-math.inf)
    top, _, row_total = softmax_parts(call, x, dims_of(dims, x.ndim))
    return call.step("where(abs({0}) == inf, {0}, {0} + log({1}))", top, row_total)


@rule("_softmax_backward_data")
def softmax_backward(call: Call, grad: Any, y: Any, dim: int, dtype: Any) -> Ref:
    dot = call.step("sum(@ {0} * {1})", grad, y, over=dims_of(dim, y.ndim))
    return call.step("{1} * ({0} - {2})", grad, y, dot)


@rule("_log_softmax_backward_data")
def log_softmax_backward(call: Call, grad: Any, y: Any, dim: int, dtype: Any) -> Ref:
    return call.step(
        "{0} - exp({1}) * {2}", grad, y, call.step("sum(@ {0})", grad, over=dims_of(dim, y.ndim))
    )
