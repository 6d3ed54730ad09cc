"""The ops that a kernel may work out from the hardware's tanh, each in terms of one that it is given."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.functional import softplus

from .tape import Step, facts_of

Tanh = Callable[[Any], Any]

GELU_SCALE = math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715


def sigmoid(tanh: Tanh, x: Any) -> Any:
    return 0.5 + 0.5 * tanh(x / 2)


def silu_backward(tanh: Tanh, grad: Any, x: Any) -> Any:
    s = sigmoid(tanh, x)
    return grad * s * (1 + x * (1 - s))


def gelu_curve(tanh: Tanh, x: Any) -> Any:
    return tanh(GELU_SCALE * (x + GELU_CUBIC * x**3))


def gelu_backward(tanh: Tanh, grad: Any, x: Any) -> Any:
    t = gelu_curve(tanh, x)
    return 0.5 * grad * (1 + t + x * (1 - t * t) * GELU_SCALE * (1 + 3 * GELU_CUBIC * x * x))


def mish_backward(tanh: Tanh, grad: Any, x: Any) -> Any:
    t = tanh(softplus(x))
    return grad * (t + x * sigmoid(tanh, x) * (1 - t * t))


def glu(tanh: Tanh, x: Any, dim: int = -1) -> Any:
    values, gates = x.chunk(2, dim)
    return values * sigmoid(tanh, gates)


def glu_backward(tanh: Tanh, grad: Any, x: Any, dim: int) -> Any:
    values, gates = x.chunk(2, dim)
    s = sigmoid(tanh, gates)
    return torch.cat([grad * s, grad * values * s * (1 - s)], dim)


def softplus_backward(tanh: Tanh, grad: Any, x: Any, beta: float, threshold: float) -> Any:
    return torch.where(x * beta > threshold, grad, grad * sigmoid(tanh, x * beta))


#: Each takes a tanh, and then the op's positional arguments.
FORMS: dict[str, Callable[..., Any]] = {
    "tanh": lambda tanh, x: tanh(x),
    "sigmoid": sigmoid,
    "silu": lambda tanh, x: x * sigmoid(tanh, x),
    "silu_backward": silu_backward,
    "gelu": lambda tanh, x: 0.5 * x * (1 + gelu_curve(tanh, x)),
    "gelu_backward": gelu_backward,
    "mish": lambda tanh, x: x * tanh(softplus(x)),
    "mish_backward": mish_backward,
    "glu": glu,
    "glu_backward": glu_backward,
    "softplus_backward": softplus_backward,
    "log_sigmoid_backward": lambda tanh, grad, x, buffer: grad * sigmoid(tanh, -x),
}


def has_tanh_form(step: Step) -> bool:
    name = facts_of(step.op).name
    is_erf = name.startswith("gelu") and step.kwargs.get("approximate") != "tanh"
    return name in FORMS and not is_erf and step.args[0].dtype.is_floating_point
