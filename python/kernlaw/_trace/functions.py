"""The libraries' functions in the language's terms, in the forms of the shipped formulas."""

import functools
import math
from typing import NamedTuple

from .conversions import convert
from .graph import recording
from .layout import index, swap
from .refusal import Refusal
from .values import (
    Precision,
    Value,
    arithmetic,
    constant,
    contract,
    dimensions,
    numeric,
    reduce,
    shaped,
    size,
    value,
    where,
)


def power(base: object, exponent: object) -> Value:
    x, by = numeric(base), constant(value(exponent))
    if by == 1:
        return x
    if by == -1:
        return value(1) / x
    if by == 3:
        return x * x * x
    if by in (2, 0.5, -0.5):
        return arithmetic({2: "square", 0.5: "sqrt", -0.5: "rsqrt"}[by], x)
    return arithmetic("pow", x, exponent)


def clamp(x: Value, min: object = None, max: object = None) -> Value:
    x = x if min is None else arithmetic("maximum", x, min)
    return x if max is None else arithmetic("minimum", x, max)


def gelu(x: Value, approximate: str = "none") -> Value:
    return arithmetic("gelu" if approximate == "none" else "gelu_tanh", x)


def leaky_relu(x: Value, negative_slope: object = 0.01) -> Value:
    return where(arithmetic(">", x, 0), x, x * negative_slope)


def xlogy(x: object, y: object) -> Value:
    return where(arithmetic("==", x, 0), 0, value(x) * arithmetic("log", y))


def filled_like(x: Value, fill_value: object) -> Value:
    number = value(fill_value)
    if constant(number) is None:
        raise Refusal("it fills with something other than a constant")
    return shaped("number", number.node.text, x.shape, x.precision)


def count(x: Value, axis: object = None) -> Value:
    sizes = [size(x.shape[at]) for at in dimensions(axis, x.rank) if x.shape[at] is not None]
    return functools.reduce(Value.__mul__, sizes) if sizes else value(1)


def total(
    op: str, x: Value, axis: object = None, *rest: object, keepdims: bool = False, dtype: object = None
) -> Value:
    if rest:
        # The next argument is keepdim in PyTorch, and something else in NumPy.
        if len(rest) > 1 or not recording().is_torch:
            raise Refusal("give its arguments after the axis by name")
        keepdims = bool(rest[0])
    return reduce(op, convert(x, dtype), axis, keepdims)


class Extremes(NamedTuple):
    """What PyTorch's max and min give along an axis."""

    values: Value
    indices: Refusal


def extreme(
    op: str, x: Value, axis: object = None, *rest: object, keepdims: bool = False
) -> Value | Extremes:
    if recording().is_torch and (isinstance(axis, Value) or hasattr(axis, "requires_grad")):
        return arithmetic(op + "imum", x, axis)
    found = total(op, x, axis, *rest, keepdims=keepdims)
    if recording().is_torch and axis is not None:
        return Extremes(found, Refusal(f"the indices of {op} are not followed"))
    return found


def _centred(x: Value, axis: object) -> Value:
    centred = (x - reduce("mean", x, axis, True).named("centre")).named("centred")
    recording().variances.add(centred.node)
    return centred


def var(
    x: Value,
    axis: object = None,
    unbiased: bool | None = None,
    keepdims: bool = False,
    *,
    correction: object = None,
    ddof: object = None,
    dtype: object = None,
) -> Value:
    if isinstance(axis, bool):
        axis, unbiased = None, axis
    given = [one for one in (unbiased, correction, ddof) if one is not None]
    lost = value(given[0] if given else recording().is_torch)
    squares = power(_centred(convert(x, dtype), axis), 2)
    if constant(lost) == 0:
        return reduce("mean", squares, axis, keepdims).named("variance")
    # A mean, since a sum may have to be exact where Welford's update is not.
    corrected = reduce("mean", squares, axis, keepdims) * count(x, axis) / (count(x, axis) - lost)
    return corrected.named("variance")


def norm(x: Value, p: object = 2, axis: object = None, keepdims: bool = False) -> Value:
    if p not in (2, "fro", None):
        raise Refusal("only the Euclidean norm is followed")
    return arithmetic("sqrt", reduce("sum", power(x, 2), axis, keepdims)).named("norm")


def normalize(x: Value, p: object = 2, axis: object = 1, eps: object = 1e-12) -> Value:
    return x / clamp(norm(x, p, axis, True), eps)


def _exponentials(x: Value, axis: object) -> tuple[Value, Value, Value]:
    if axis is None:
        raise Refusal("it needs its dim")
    top = reduce("max", x, axis, True).named("top")
    e = arithmetic("exp", x - top).named("e")
    return top, e, reduce("sum", e, axis, True).named("total")


def softmax(x: Value, axis: object = None, dtype: object = None) -> Value:
    _, e, summed = _exponentials(convert(x, dtype), axis)
    return (e / summed).named("p")


def log_softmax(x: Value, axis: object = None, dtype: object = None) -> Value:
    x = convert(x, dtype)
    top, _, summed = _exponentials(x, axis)
    return x - top - arithmetic("log", summed).named("log_total")


def logsumexp(x: Value, axis: object, keepdims: bool = False) -> Value:
    top, _, summed = _exponentials(x, axis)
    # The axes now have extent 1, so this only drops them.
    return reduce("sum", (top + arithmetic("log", summed)).named("lse"), axis, keepdims)


def matmul(left: object, right: object) -> Value:
    a, b = value(left), value(right)
    batch = [str(at) for at in range(max(a.rank, b.rank) - 2)]
    rows, columns = ["i"] * (a.rank > 1), ["j"] * (b.rank > 1)
    labels = [*batch, *rows, "k"][-a.rank :], [*batch, "k", *columns][-b.rank :]
    return contract([a, b], labels, batch + rows + columns)


def dot(left: object, right: object) -> Value:
    if value(right).rank > 2:
        raise Refusal("its second operand has more than two axes; use @ or einsum")
    return matmul(left, right)


def outer(left: object, right: object) -> Value:
    return index(value(left), (..., None)) * right


def linear(x: Value, weight: object, bias: object = None) -> Value:
    product = matmul(x, swap(value(weight)))
    return product if bias is None else product + bias


def einsum(equation: str, *given: object, optimize: object = None) -> Value:
    if not isinstance(equation, str):
        raise Refusal("its subscripts are not a string")
    operands = [value(x) for x in (given[0] if isinstance(given[0], tuple | list) else given)]
    inputs, arrow, output = equation.replace(" ", "").replace("...", ".").partition("->")
    if not arrow:
        output = "." + "".join(sorted(one for one in inputs if one.isalpha() and inputs.count(one) == 1))

    def labels(term: str, hidden: int) -> list[str]:
        before, dots, after = term.partition(".")
        return [*before, *(str(at) for at in range(-hidden, 0) if dots), *after]

    terms = inputs.split(",")
    hidden = [x.rank - len(term) + 1 if "." in term else 0 for x, term in zip(operands, terms, strict=True)]
    return contract(operands, list(map(labels, terms, hidden)), labels(output, max(hidden)))


def _last_axes(x: Value, normalized_shape: object) -> list[int]:
    extents = list(normalized_shape) if isinstance(normalized_shape, tuple | list) else [normalized_shape]
    if [value(one) for one in extents] != [size(axis) for axis in x.shape[-len(extents) :]]:
        raise Refusal("its normalized_shape is not taken from the input, as x.shape[-1:] is")
    return list(range(-len(extents), 0))


def rms_norm(x: Value, normalized_shape: object, weight: object = None, eps: object = None) -> Value:
    if eps is None:
        raise Refusal("its default eps depends on the dtype; give one")
    mean = reduce("mean", power(x, 2), _last_axes(x, normalized_shape), True)
    normed = x * arithmetic("rsqrt", mean + eps).named("scale")
    return normed if weight is None else normed * weight


def layer_norm(
    x: Value, normalized_shape: object, weight: object = None, bias: object = None, eps: object = 1e-5
) -> Value:
    normed = rms_norm(_centred(x, _last_axes(x, normalized_shape)), normalized_shape, weight, eps)
    return normed if bias is None else normed + bias


def attention(
    query: Value,
    key: object,
    values: object,
    attn_mask: object = None,
    dropout_p: object = 0,
    is_causal: bool = False,
    *,
    scale: object = None,
) -> Value:
    if dropout_p != 0:
        raise Refusal("dropout is random")
    factor = power(count(query, -1), -0.5) if scale is None else value(scale)
    # The `within` and the `cast` are those of the shipped attention.
    scores = matmul(arithmetic("within", factor * query, 3e-7, 0).named("scaled"), swap(value(key)))
    if attn_mask is not None:
        mask = value(attn_mask)
        scores = where(mask, scores, -math.inf) if mask.is_condition else scores + mask
    if is_causal:
        row, column = (
            shaped("position", "", [axis], Precision.NUMBER) if axis else value(0).viewed([None])
            for axis in scores.shape[-2:]
        )
        scores = where(arithmetic(">", column, index(row, (..., None))), -math.inf, scores)
    return matmul(convert(softmax(scores.named("s"), -1), query), values)


def kl_div(x: Value, target: object, *, reduction: str = "mean", log_target: bool = False) -> Value:
    p = value(target)
    terms = arithmetic("exp", p) * (p - x) if log_target else xlogy(p, p) - p * x
    if reduction == "none":
        return terms
    if reduction == "batchmean":
        return reduce("sum", terms, None, False) / count(x, 0)
    return total({"sum": "sum", "mean": "mean"}[reduction], terms)


def dropout(x: Value, p: object = 0.5, training: bool = True) -> Value:
    if training and p != 0:
        raise Refusal("it is random")
    return x
