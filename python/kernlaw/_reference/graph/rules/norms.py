"""Layer, group and batch norms and their gradients, in the form of the shipped layer_norm."""

import math
from collections.abc import Sequence
from typing import Any

from ..call import Call, rule
from ..values import Ref, Shape
from .reductions import corrected, moments


def scaled_and_shifted(call: Call, centred: Ref, scale: Ref, weight: Any, bias: Any) -> Ref:
    template = "{0} * {1}" + ("" if weight is None else " * {2}") + ("" if bias is None else " + {3}")
    return call.step(template, centred, scale, *(0 if one is None else one for one in (weight, bias)))


def normalised(
    call: Call, x: Any, dims: Shape, weight: Any, bias: Any, eps: float
) -> tuple[Ref, Ref, Ref, Ref]:
    """The result, the mean, the scale and the variance."""
    centre, centred, spread = moments(call, x, dims)
    scale = call.step("rsqrt({0} + {1})", spread, eps)
    return scaled_and_shifted(call, centred, scale, weight, bias), centre, scale, spread


def gradients(
    call: Call, grad: Any, normed: Ref, scale: Any, weight: Any, dims: Shape | None, shared: Shape
) -> tuple[Ref, Ref, Ref]:
    """The statistics were taken over `dims`, unless they were given. A weight is `shared` along those."""
    g = grad if weight is None else call.step("{0} * {1}", grad, weight)
    if dims is None:
        dx = call.step("{0} * {1}", g, scale)
    else:
        level = call.step("mean(@ {0})", g, over=dims)
        along = call.step("mean(@ {0} * {1})", g, normed, over=dims)
        # Kernels multiply in other orders, with the cube of the scale, and may underflow by this much.
        dx = call.step("within(({0} - {1} - {2} * {3}) * {4}, 0, 1e-24)", g, level, normed, along, scale)
    dw = call.step("sum(@ {0} * {1})", grad, normed, over=shared)
    return dx, dw, call.step("sum(@ {0})", grad, over=shared)


def reshaped(call: Call, shape: Sequence[int], *tensors: Any) -> list[Any]:
    return [None if tensor is None else call.shaped(tensor, shape) for tensor in tensors]


@rule("native_layer_norm")
def layer_norm(call: Call, x: Any, shape: Any, weight: Any, bias: Any, eps: float) -> tuple[Ref, ...]:
    return normalised(call, x, tuple(range(x.ndim - len(shape), x.ndim)), weight, bias, eps)[:3]


@rule("native_layer_norm_backward")
def layer_norm_backward(
    call: Call, grad: Any, x: Any, shape: Any, centre: Any, scale: Any, weight: Any, bias: Any, wanted: Any
) -> tuple[Ref, ...]:
    rows = x.ndim - len(shape)
    centre, scale = reshaped(call, (*x.shape[:rows], *[1] * len(shape)), centre, scale)
    normed = call.step("({0} - {1}) * {2}", x, centre, scale)
    return gradients(call, grad, normed, scale, weight, tuple(range(rows, x.ndim)), tuple(range(rows)))


@rule("native_group_norm")
def group_norm(
    call: Call, x: Any, weight: Any, bias: Any, batch: int, channels: int, size: int, groups: int, eps: float
) -> tuple[Ref, ...]:
    weight, bias = reshaped(call, (groups, channels // groups, 1), weight, bias)
    cells = call.shaped(x, (batch, groups, channels // groups, size))
    return normalised(call, cells, (2, 3), weight, bias, eps)[:3]


@rule("native_group_norm_backward")
def group_norm_backward(
    call: Call, grad: Any, x: Any, centre: Any, scale: Any, weight: Any, *sizes: Any
) -> tuple[Ref, ...]:
    batch, channels, size, groups, _ = sizes
    grad, x = reshaped(call, (batch, groups, channels // groups, size), grad, x)
    centre, scale = reshaped(call, (batch, groups, 1, 1), centre, scale)
    (weight,) = reshaped(call, (groups, channels // groups, 1), weight)
    return gradients(
        call, grad, call.step("({0} - {1}) * {2}", x, centre, scale), scale, weight, (2, 3), (0, 3)
    )


def by_channel(call: Call, x: Any, *tensors: Any) -> list[Any]:
    return reshaped(call, (x.shape[1], *[1] * (x.ndim - 2)), *tensors)


def less_running_mean(call: Call, x: Any, centre: Ref) -> Ref:
    """Kernels fold the mean into the bias, and so round x and the mean apart."""
    return call.step("within({0} - {1}, 0, 3e-7 * abs({1}))", x, centre)


@rule("native_batch_norm _native_batch_norm_legit.default cudnn_batch_norm miopen_batch_norm")
def batch_norm(call: Call, x: Any, *args: Any) -> list[Any]:
    """Gives the op's results, and then the new running statistics."""
    *tensors, is_training, momentum, eps = args
    weight, bias, old_mean, old_variance = by_channel(call, x, *tensors)
    dims = (0, *range(2, x.ndim))
    spare = [None] * (len(call.op._schema.returns) - 3)
    if not is_training:
        scale = call.step("rsqrt({0} + {1})", old_variance, eps)
        out = scaled_and_shifted(call, less_running_mean(call, x, old_mean), scale, weight, bias)
        return [out, old_mean, scale, *spare, None, None]
    out, centre, scale, spread = normalised(call, x, dims, weight, bias, eps)
    unbiased = corrected(call, spread, math.prod(x.shape[dim] for dim in dims), 1)
    updated = [
        call.step("{2} * {0} + (1 - {2}) * {1}", new, old, momentum)
        for new, old in ((centre, old_mean), (unbiased, old_variance))
        if old is not None
    ]
    return [out, centre, scale, *spare, *updated]


@rule("_native_batch_norm_legit.no_stats")
def batch_norm_with_no_statistics(call: Call, x: Any, weight: Any, bias: Any, *options: Any) -> list[Any]:
    return batch_norm(call, x, weight, bias, None, None, *options)


@rule("native_batch_norm_backward")
def batch_norm_backward(call: Call, grad: Any, x: Any, weight: Any, *args: Any) -> tuple[Ref, ...]:
    old_mean, old_variance, centre, scale, is_training, eps, _ = args
    dims = (0, *range(2, x.ndim))
    if is_training:
        weight, centre, scale = by_channel(call, x, weight, centre, scale)
        return gradients(
            call, grad, call.step("({0} - {1}) * {2}", x, centre, scale), scale, weight, dims, dims
        )
    weight, centre, spread = by_channel(call, x, weight, old_mean, old_variance)
    scale = call.step("rsqrt({0} + {1})", spread, eps)
    normed = call.step("{0} * {1}", less_running_mean(call, x, centre), scale)
    return gradients(call, grad, normed, scale, weight, None, dims)


@rule("cudnn_batch_norm_backward miopen_batch_norm_backward")
def library_batch_norm_backward(call: Call, x: Any, grad: Any, weight: Any, *args: Any) -> tuple[Ref, ...]:
    return batch_norm_backward(call, grad, x, weight, *args[:4], True, args[4], None)
