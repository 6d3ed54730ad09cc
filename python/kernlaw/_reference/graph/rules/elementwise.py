"""Ops that work cell by cell. Those that compare are in kinks.py."""

import math
from typing import Any

import torch

from ..call import Call, rule
from ..values import ZERO, NoRule, Origin, Ref, Step, literal, position_among
from .scatter import sparse_sum

#: Toward zero, in a form that never falls, so that an interval's ends give its ends.
TRUNCATED = "(floor(maximum({0}, 0)) - floor(maximum(-{0}, 0)))"
SOFTPLUS = "log(1 + exp({0}))"
LN_2, LN_10 = (f"within({math.log(base)!r}, 1.2e-7, 0)" for base in (2, 10))
LOG2 = f"log({{0}}) / {LN_2}"
#: The slack of erf is as in the language's gelu.
NORMAL_CDF = "0.5 * (1 + within(erf({0} * sqrt(0.5)), 0, 5e-7))"

#: Each takes the op's first arguments, as many as it names.
TEMPLATES = {
    **{name: f"{name}({{0}})" for name in ("exp", "log", "sqrt", "rsqrt", "tanh", "erf", "sin", "cos")},
    "sigmoid": "sigmoid({0})",
    "silu": "silu({0})",
    "reciprocal": "1 / {0}",
    "log1p": "log(1 + {0})",
    "expm1": "exp({0}) - 1",
    "log2": LOG2,
    "log10": f"log({{0}}) / {LN_10}",
    "erfc": "1 - erf({0})",
    "tan": "sin({0}) / cos({0})",
    "sinh": "0.5 * (exp({0}) - exp(-{0}))",
    "cosh": "0.5 * (exp({0}) + exp(-{0}))",
    "asinh": "where({0} < 0, -1, 1) * log(abs({0}) + sqrt(square({0}) + 1))",
    "acosh": "log({0} + sqrt({0} - 1) * sqrt({0} + 1))",
    "atanh": "0.5 * (log(1 + {0}) - log(1 - {0}))",
    "hypot": "sqrt(square({0}) + square({1}))",
    "frac": f"{{0}} - {TRUNCATED}",
    "mish": f"{{0}} * tanh({SOFTPLUS})",
    "hardsigmoid": "minimum(maximum({0} + 3, 0), 6) / 6",
    "hardswish": "{0} * minimum(maximum({0} + 3, 0), 6) / 6",
    "sigmoid_backward": "{0} * (1 - {1}) * {1}",
    "tanh_backward": "{0} * (1 - square({1}))",
    "log_sigmoid_backward": "{0} * sigmoid(-{1})",
}
#: These round nothing.
SELECTING_TEMPLATES = {
    "neg": "-{0}",
    "abs": "abs({0})",
    "maximum": "maximum({0}, {1})",
    "minimum": "minimum({0}, {1})",
    "fmax": "where({0} <= inf, where({1} <= inf, maximum({0}, {1}), {0}), {1})",
    "fmin": "where({0} <= inf, where({1} <= inf, minimum({0}, {1}), {0}), {1})",
}


def add_template(name: str, template: str, only_selects: bool) -> None:
    count = 2 if "{1}" in template else 1

    @rule(name)
    def lower(call: Call, *args: Any) -> Ref:
        return call.step(template, *args[:count], only_selects=only_selects)


for table in (TEMPLATES, SELECTING_TEMPLATES):
    for op_name, op_template in table.items():
        add_template(op_name, op_template, table is SELECTING_TEMPLATES)


ROUNDINGS = {"floor": "floor({0})", "ceil": "-floor(-{0})", "round": "round({0})", "trunc": TRUNCATED}


@rule("floor ceil round.default trunc")
def to_whole(call: Call, x: Any) -> Ref:
    operand = call.read(x).value
    # A kernel may take log2 as a multiple of log, but not where it looks for an exponent.
    if isinstance(operand, Step) and operand.body == LOG2:
        operand.body = "log2({0})"
    whole = call.select(ROUNDINGS[call.op.overloadpacket.__name__], x)
    whole.value.is_whole = True
    return whole


@rule("exp2")
def exp2(call: Call, x: Any) -> Ref:
    return call.step("exp2({0})" if call.read(x).value.is_whole else f"exp({{0}} * {LN_2})", x)


@rule("frexp")
def frexp(call: Call, x: Any) -> tuple[Origin, Origin]:
    if not call.storages.is_exact(x):
        raise NoRule("on rounded values")
    return Origin.NUMBERS, Origin.NUMBERS


def require_no_wrapping(call: Call) -> None:
    if not call.out.is_floating_point() and call.out.element_size() < 4:
        raise NoRule(f"in {call.out.dtype} on values that depend on rounding")


def added(call: Call, sign: str, a: Any, b: Any, alpha: Any) -> Ref:
    require_no_wrapping(call)
    x, y = (call.read(call.narrowed(operand, call.out.dtype)) for operand in (a, b))
    if alpha != 1:
        return call.step(f"{{0}} {sign} {{2}} * {{1}}", x, y, call.narrowed(alpha, call.out.dtype))
    if y.value is ZERO or (x.value is ZERO and sign == "+"):
        return (x if y.value is ZERO else y).expand(tuple(call.out.shape))
    total = call.step(f"{{0}} {sign} {{1}}", x, y)
    if isinstance(total.value, Step) and sign == "+":
        total.value.adds_gradients = torch._C._current_autograd_node() is not None
    return total


@rule("add")
def add(call: Call, a: Any, b: Any, alpha: Any = 1) -> Any:
    if call.out.dtype == torch.bool:
        return call.select("maximum({0}, {1})", a, b)
    addresses = sparse_sum(call, a, b) if alpha == 1 else None
    return added(call, "+", a, b, alpha) if addresses is None else addresses


@rule("sub")
def sub(call: Call, a: Any, b: Any, alpha: Any = 1) -> Ref:
    return added(call, "-", a, b, alpha)


@rule("rsub")
def rsub(call: Call, a: Any, b: Any, alpha: Any = 1) -> Ref:
    return added(call, "-", b, a, alpha)


@rule("mul")
def mul(call: Call, a: Any, b: Any) -> Ref:
    if call.out.dtype == torch.bool:
        return call.select("minimum({0}, {1})", a, b)
    require_no_wrapping(call)
    x, y = call.read(a), call.read(b)
    if x == y:
        return call.step("square({0})", x)
    # An outer product is a matrix product with one term, as in the state of a linear attention.
    is_outer = call.out.numel() > max(math.prod(x.shape), math.prod(y.shape))
    return call.step(
        "{0} * {1}", x, y, is_product=is_outer and min(x.value.origin, y.value.origin) > Origin.NUMBERS
    )


@rule("div")
def div(call: Call, a: Any, b: Any, rounding_mode: str | None = None) -> Ref:
    quotient = call.step("{0} / {1}", a, b)
    if rounding_mode is None:
        return quotient
    quotient = call.steps.stored(quotient, call.out.dtype)
    return call.step("floor({0})" if rounding_mode == "floor" else TRUNCATED, quotient)


@rule("floor_divide")
def floor_divide(call: Call, a: Any, b: Any) -> Ref:
    return div(call, a, b, "floor")


@rule("remainder fmod")
def remainder(call: Call, a: Any, b: Any) -> Ref:
    whole = "floor({0})" if call.op.overloadpacket.__name__ == "remainder" else TRUNCATED
    return call.step("{0} - {1} * {2}", a, b, call.step(whole, call.step("{0} / {1}", a, b)))


#: The powers that kernels work out with no call of pow. Each may still be such a call.
POWERS = {
    2: "square({0})",
    3: "within(square({0}) * {0}, 3.6e-7, 0)",
    0.5: "sqrt({0})",
    -0.5: "rsqrt({0})",
    -1: "1 / {0}",
    -2: "within(1 / square({0}), 3e-7, 0)",
}


@rule("pow")
def power(call: Call, base: Any, exponent: Any) -> Ref:
    require_no_wrapping(call)
    if not isinstance(exponent, torch.Tensor):
        if exponent in (0, 1):
            return call.read(base if exponent else 1)
        if exponent in POWERS:
            return call.step(POWERS[exponent], base)
    if call.read(base).value is literal(2).value and call.read(exponent).value.is_whole:
        return exp2(call, exponent)
    return call.step("pow({0}, {1})", base, call.narrowed(exponent, call.out.dtype))


@rule("addcmul")
def addcmul(call: Call, x: Any, a: Any, b: Any, value: Any = 1) -> Ref:
    return call.step("{0} + {3} * {1} * {2}", x, a, b, value)


@rule("addcdiv")
def addcdiv(call: Call, x: Any, a: Any, b: Any, value: Any = 1) -> Ref:
    return call.step("{0} + {3} * {1} / {2}", x, a, b, value)


@rule("lerp")
def lerp(call: Call, start: Any, end: Any, weight: Any) -> Ref:
    # Kernels also start from the other end, or weigh the two.
    slack = "1.8e-7 * (abs({0}) + abs({1})) * (1 + abs({2}))"
    return call.step(f"within({{0}} + {{2}} * ({{1}} - {{0}}), 0, {slack})", start, end, weight)


@rule("where.self")
def where(call: Call, condition: Any, a: Any, b: Any) -> Ref:
    a, b = (call.narrowed(operand, call.out.dtype) for operand in (a, b))
    return call.select("where({0} > 0.5, {1}, {2})", condition, a, b)


@rule("masked_fill")
def masked_fill(call: Call, x: Any, mask: Any, value: Any) -> Ref:
    return where(call, mask, bool(value) if call.out.dtype == torch.bool else value, x)


@rule("clamp clamp_min hardtanh")
def clamp(call: Call, x: Any, low: Any = None, high: Any = None) -> Ref:
    if call.op.overloadpacket.__name__ == "hardtanh":
        low, high = -1 if low is None else low, 1 if high is None else high
    template = "{0}" if low is None else "maximum({0}, {1})"
    bounds = [0 if bound is None else call.narrowed(bound, call.out.dtype) for bound in (low, high)]
    return call.select(template if high is None else f"minimum({template}, {{2}})", x, *bounds)


@rule("clamp_max")
def clamp_max(call: Call, x: Any, high: Any) -> Ref:
    return clamp(call, x, None, high)


@rule("relu")
def relu(call: Call, x: Any) -> Ref:
    unclamped = call.select("{0}", x)
    result = call.select("maximum({0}, 0)", x)
    result.value.unclamped = unclamped.value
    return result


@rule("leaky_relu")
def leaky_relu(call: Call, x: Any, slope: Any = 0.01) -> Ref:
    return call.step("where({0} > 0, {0}, {0} * {1})", x, slope)


@rule("elu")
def elu(call: Call, x: Any, alpha: Any = 1, scale: Any = 1, input_scale: Any = 1) -> Ref:
    template = "where({0} > 0, {0} * {2}, (exp({0} * {3}) - 1) * ({1} * {2}))"
    return call.step(template, x, alpha, scale, input_scale)


@rule("softplus")
def softplus(call: Call, x: Any, beta: Any = 1, threshold: Any = 20) -> Ref:
    # Past the threshold, a kernel that has none gives x but for the errors of exp and log.
    scaled = x if beta == 1 else call.step("{0} * {1}", x, beta)
    template = f"where({{0}} > {{2}}, within({{0}}, 6e-7, 0), {SOFTPLUS}) / {{1}}"
    return call.step(template, scaled, beta, threshold)


@rule("log_sigmoid_forward")
def log_sigmoid(call: Call, x: Any) -> tuple[Ref, Any]:
    return call.step("minimum({0}, 0) - log(1 + exp(-abs({0})))", x), call.storages.unwritten()


@rule("gelu")
def gelu(call: Call, x: Any, approximate: str = "none") -> Ref:
    return call.step("gelu_tanh({0})" if approximate == "tanh" else "gelu({0})", x)


@rule("gelu_backward")
def gelu_backward(call: Call, grad: Any, x: Any, approximate: str = "none") -> Ref:
    if approximate != "tanh":
        density = "within(exp(-0.5 * square({0})) / sqrt(2 * pi), 2.4e-7, 0)"
        return call.step(f"{{1}} * ({NORMAL_CDF} + {{0}} * {density})", x, grad)
    t = call.step("tanh(sqrt(2 / pi) * ({0} + 0.044715 * (square({0}) * {0})))", x)
    slope = "sqrt(2 / pi) * (1 + 3 * 0.044715 * square({0}))"
    return call.step(
        f"{{1}} * (0.5 * (1 + {{2}}) + 0.5 * {{0}} * (1 - square({{2}})) * ({slope}))", x, grad, t
    )


@rule("silu_backward")
def silu_backward(call: Call, grad: Any, x: Any) -> Ref:
    return call.step("{0} * {2} * (1 + {1} * (1 - {2}))", grad, x, call.step("sigmoid({0})", x))


@rule("mish_backward")
def mish_backward(call: Call, grad: Any, x: Any) -> Ref:
    t = call.step(f"tanh({SOFTPLUS})", x)
    return call.step("{0} * ({2} + {1} * sigmoid({1}) * (1 - square({2})))", grad, x, t)


@rule("softplus_backward")
def softplus_backward(call: Call, grad: Any, x: Any, beta: Any, threshold: Any) -> Ref:
    scaled = x if beta == 1 else call.step("{0} * {1}", x, beta)
    return call.step("{0} * where({1} > {2}, within(1, 2.4e-7, 0), sigmoid({1}))", grad, scaled, threshold)


@rule("arange")
def arange(call: Call, *numbers: Any, **options: Any) -> Any:
    start, step = (numbers[0] if len(numbers) > 1 else 0), (numbers[2] if len(numbers) > 2 else 1)
    count = call.out.numel()
    true = torch.arange(count, dtype=torch.float64, device="cpu") * float(step) + float(start)
    if torch.equal(true, call.out.cpu().double()):
        return Origin.NUMBERS
    return call.step("{0} + {1} * {2}", start, step, position_among((count,), [0]))
