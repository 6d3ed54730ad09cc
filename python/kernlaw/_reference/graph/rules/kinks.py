"""Comparisons, and the gradients that have a kink or a tie. There the derivative of either side is right."""

import math
from typing import Any

import torch

from ..call import Call, rule
from ..values import NoRule, Origin, Ref, Shape, constant, position_among

COMPARISONS = {"gt": ">", "ge": ">=", "lt": "<", "le": "<=", "eq": "==", "ne": "!="}
LOGIC = {
    **dict.fromkeys(("logical_and", "bitwise_and"), "minimum({0}, {1})"),
    **dict.fromkeys(("logical_or", "bitwise_or"), "maximum({0}, {1})"),
    **dict.fromkeys(("logical_xor", "bitwise_xor"), "abs({0} - {1})"),
    **dict.fromkeys(("logical_not", "bitwise_not"), "1 - {0}"),
}
#: The nodes of autograd that find a maximum's cells with ==, and divide by their count.
TIE_COUNTERS = frozenset(
    ("AmaxBackward0", "AminBackward0", "AminmaxBackward0", "MaxBackward1", "MinBackward1",
     "LinalgVectorNormBackward0")
)  # fmt: skip

PRODUCT_NODES = frozenset(("CumprodBackward0", "ProdBackward0", "ProdBackward1"))


def loose(operand: str) -> str:
    """A comparison with this is undecided at equality, and nowhere else."""
    return f"within({operand}, 1e-9, 1e-45)"


def counts_ties(call: Call) -> bool:
    return call.node in TIE_COUNTERS


def weighted(call: Call, x: Ref, dims: Shape, chosen: Any, is_largest: bool, grad: Any = 1) -> Ref:
    """`grad` at the largest or the least cell along `dims`, 0 at the others, and either at a tie.

    `chosen` is the reference's own position, with those dimensions kept. That cell is compared with the
    others, so that its weight is decided wherever it is clearly the largest.
    """
    place, own = position_among(x.shape, dims), constant(chosen.to("cpu", torch.int64, copy=True))
    signed = "{0}" if is_largest else "-{0}"
    top = call.select(f"max(@ {signed})", x, over=dims)
    others = call.select(f"max(@ where({{1}} == {{2}}, -inf, {signed}))", x, place, own, over=dims)
    cell = loose(signed)
    template = f"where({{1}} == {{2}}, where({cell} >= {{3}}, {{5}}, 0), where({cell} > {{4}}, {{5}}, 0))"
    weights = call.step(template, x, place, own, others, top, grad)
    weights.value.fits = call.read(grad).value.fits
    return weights


def ties_of(call: Call, a: Any, b: Any) -> Ref:
    x, extreme = (a, b) if a.shape == call.out.shape else (b, a)
    shape = extreme.expand(x.shape).stride()
    dims = tuple(dim for dim, stride in enumerate(shape) if stride == 0 or x.shape[dim] == 1)
    kept = [1 if dim in dims else n for dim, n in enumerate(x.shape)]
    rows = call.out.movedim(dims, tuple(range(len(dims)))).reshape(-1, math.prod(kept))
    chosen = rows.to(torch.uint8).argmax(0).view(kept)
    return weighted(call, call.read(x).expand(tuple(call.out.shape)), dims, chosen, not (x > extreme).any())


@rule(" ".join(COMPARISONS))
def compare(call: Call, a: Any, b: Any) -> Ref | Origin:
    sign = COMPARISONS[call.op.overloadpacket.__name__]
    if sign == "==" and isinstance(b, torch.Tensor) and counts_ties(call):
        return ties_of(call, a, b)
    # Autograd looks for zeros among a product's factors only so as not to divide by one.
    if sign == "==" and call.node in PRODUCT_NODES and (call.storages.is_exact(a) or not call.out.any()):
        return Origin.NUMBERS
    x, y = call.read(a), call.read(b if isinstance(b, torch.Tensor) else call.narrowed(b, a.dtype))
    if x == y and sign in ("==", "!="):
        return is_nan(call, x) if sign == "!=" else call.truth("{0} <= inf", x)
    strict, undecided = f"{{0}} {sign} {{1}}", f"{loose('{0}')} {sign} {{1}}"
    has_kinks = a.is_floating_point() and call.has_kinks(x, y)
    # A single point at which the reference differs is no kink.
    if not has_kinks or (sign in ("==", "!=") and not call.is_backward):
        return call.truth(strict, x, y)
    loose_mask = call.truth(undecided, x, y)
    loose_mask.value.is_exact = False
    if call.is_backward:
        return loose_mask
    mask = call.truth(strict, x, y)
    mask.value.loose = loose_mask.value
    return mask


@rule("isnan")
def is_nan(call: Call, x: Any) -> Ref:
    return call.truth("not {0} <= inf", x)


@rule("isinf")
def is_inf(call: Call, x: Any) -> Ref:
    return call.truth("abs({0}) == inf", x)


@rule("signbit")
def signbit(call: Call, x: Any) -> Ref:
    """The language does not follow the sign of a zero."""
    return call.truth(f"{loose('{0}')} < 0", x)


def as_mask(call: Call, operand: Any) -> Ref:
    if not isinstance(operand, torch.Tensor):
        return call.read(bool(operand))
    return call.read(operand) if operand.dtype == torch.bool else call.truth("{0} != 0", operand)


@rule(" ".join(LOGIC))
def logic(call: Call, *operands: Any) -> Ref:
    name = call.op.overloadpacket.__name__
    if name.startswith("bitwise") and call.out.dtype != torch.bool:
        raise NoRule("on integers that depend on rounding")
    masks = [as_mask(call, operand) for operand in operands]
    result = call.select(LOGIC[name], *masks)
    if any(mask.value.loose for mask in masks):
        loose_masks = [mask.of(mask.value.loose or mask.value) for mask in masks]
        # Only a step with the same indices has its cells in the same order.
        twin = call.select(LOGIC[name], *loose_masks)
        result.value.loose = twin.value if twin.strides == result.strides else None
    return result


@rule("sign sgn")
def sign_of(call: Call, x: Any) -> Ref:
    if call.is_backward and call.has_kinks(x):
        return call.select(f"where({loose('{0}')} > 0, 1, -1)", x)
    return call.select("where({0} > 0, 1, where({0} < 0, -1, 0))", x)


@rule("threshold_backward")
def threshold_backward(call: Call, grad: Any, x: Any, threshold: Any) -> Ref:
    cells = call.read(x)
    tested = loose("{1}")
    if call.node == "ReluBackward0":
        # This is the ReLU's result, which is at the threshold wherever its operand is below.
        tested = tested if cells.value.unclamped else "{1}"
        cells = cells.of(cells.value.unclamped or cells.value)
    return call.select(f"where({tested} <= {{2}}, 0, {{0}})", grad, cells, call.narrowed(threshold, x.dtype))


@rule("hardtanh_backward")
def hardtanh_backward(call: Call, grad: Any, x: Any, low: Any, high: Any) -> Ref:
    template = f"where({loose('{1}')} <= {{2}} or {loose('{1}')} >= {{3}}, 0, {{0}})"
    return call.select(template, grad, x, call.narrowed(low, x.dtype), call.narrowed(high, x.dtype))


@rule("leaky_relu_backward")
def leaky_relu_backward(call: Call, grad: Any, x: Any, slope: Any, is_result: bool) -> Ref:
    return call.step(f"where({loose('{1}')} > 0, {{0}}, {{0}} * {{2}})", grad, x, slope)


@rule("elu_backward")
def elu_backward(
    call: Call, grad: Any, alpha: Any, scale: Any, input_scale: Any, is_result: bool, x: Any
) -> Ref:
    # Kernels take the slope from the result as often as from the operand, and then 1 has been taken off it.
    below = "({1} + {2} * {3})" if is_result else "within(exp({1} * {4}), 0, 1.8e-7) * ({2} * {3})"
    template = f"{{0}} * where({loose('{1}')} > 0, {{3}}, {{4}} * {below})"
    return call.step(template, grad, x, alpha, scale, input_scale)


@rule("hardshrink_backward softshrink_backward")
def shrink_backward(call: Call, grad: Any, x: Any, limit: Any) -> Ref:
    return call.select(
        f"where({loose('abs({1})')} <= {{2}}, 0, {{0}})", grad, x, call.narrowed(limit, x.dtype)
    )


@rule("hardsigmoid_backward")
def hardsigmoid_backward(call: Call, grad: Any, x: Any) -> Ref:
    return call.step(f"where({loose('abs({1})')} < 3, {{0}} / 6, 0)", grad, x)


@rule("hardswish_backward")
def hardswish_backward(call: Call, grad: Any, x: Any) -> Ref:
    cell = loose("{1}")
    return call.step(f"{{0}} * where({cell} < -3, 0, where({cell} > 3, 1, {{1}} / 3 + 0.5))", grad, x)
