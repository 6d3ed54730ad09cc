"""Matrix products."""

from typing import Any

from ..call import Call, rule
from ..values import HALF_TYPES, NoRule, Ref, Shape


def contracted(call: Call, a: Ref, b: Ref, over: Shape, start: Any = None) -> Ref:
    """The sum of a * b over those dimensions, which a kernel may begin from `start`."""
    if not call.out.is_floating_point() and call.out.element_size() < 4:
        raise NoRule(f"in {call.out.dtype} on values that depend on rounding")
    if start is None or call.out.dtype in HALF_TYPES:
        product = call.step("sum(@ {0} * {1})", a, b, over=over, is_product=True)
        if start is None:
            return product
        # Many kernels store the product, and then add the bias.
        return call.step("{0} + {1}", call.steps.stored(product, call.out.dtype), start)
    return call.step("sum(@ {0} * {1}) + {2}", a, b, start, over=over, is_product=True)


def product(call: Call, a: Ref, b: Ref, start: Ref | None = None, sums_batches: bool = False) -> Ref:
    """Its space is the batches, the rows, the terms and the columns."""
    if len(b.shape) == 1:
        return contracted(call, a, b, (len(a.shape) - 1,), start and start.unsqueeze(-1))
    over = (*((0,) if sums_batches else ()), len(a.shape) - 1)
    start = start.unsqueeze(-2) if start and start.shape else start
    return contracted(call, a.unsqueeze(-1), b.unsqueeze(-3), over, start)


@rule("mm bmm mv dot vdot")
def multiply(call: Call, a: Any, b: Any, dtype: Any = None) -> Ref:
    return product(call, call.factor(a), call.factor(b))


@rule("addmm baddbmm addbmm addmv")
def multiply_and_add(
    call: Call, c: Any, a: Any, b: Any, dtype: Any = None, beta: Any = 1, alpha: Any = 1
) -> Ref:
    first = call.factor(a)
    if alpha != 1:
        # BLAS scales each panel, and other kernels an operand or the finished sum.
        first = call.step("within({0} * {1}, 6e-8, 0)", first, call.narrowed(alpha, call.out.dtype))
    start = None if beta == 0 else call.read(c)
    if start and beta != 1:
        start = call.steps.stored(call.step("{0} * {1}", c, call.narrowed(beta, c.dtype)), call.out.dtype)
    return product(call, first, call.factor(b), start, call.op.overloadpacket.__name__ == "addbmm")
