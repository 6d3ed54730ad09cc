"""Every call that is followed, under the names that NumPy and PyTorch give it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from . import functions, layout
from .conversions import convert, to
from .graph import recording
from .refusal import Refusal
from .values import Value, arithmetic, condition, pointwise, value, where


def _unary(op: str) -> Callable[..., Value]:
    return lambda x: arithmetic(op, x)


def _binary(op: str) -> Callable[..., Value]:
    return lambda x, other: arithmetic(op, x, other)


def _logical(op: str) -> Callable[..., Value]:
    return lambda *tests: pointwise(op, *map(condition, tests))


def _linalg_norm(x: Value, ord: object = None, axis: object = None, keepdims: bool = False) -> Value:
    if ord == 2 and (x.rank > 1 if axis is None else isinstance(axis, tuple | list)):
        raise Refusal("the spectral norm is not followed")
    return functions.norm(x, ord, axis, keepdims)


_BY_NAMES: dict[str, Callable[..., object]] = {
    **{op: _unary(op) for op in ("exp", "log", "sqrt", "rsqrt", "tanh", "erf", "sin", "cos", "square")},
    "abs absolute fabs": _unary("abs"),
    "neg negative": _unary("neg"),
    "add": _binary("+"),
    "sub subtract": _binary("-"),
    "mul multiply": _binary("*"),
    "div divide truediv true_divide": _binary("/"),
    "maximum": _binary("maximum"),
    "minimum": _binary("minimum"),
    "lt less": _binary("<"),
    "le less_equal": _binary("<="),
    "gt greater": _binary(">"),
    "ge greater_equal": _binary(">="),
    "eq": _binary("=="),
    "ne not_equal": _binary("!="),
    "and logical_and bitwise_and": _logical("and"),
    "or logical_or bitwise_or": _logical("or"),
    "invert logical_not bitwise_not": _logical("not"),
    "pow power": functions.power,
    "reciprocal": lambda x: value(1) / x,
    "log1p": lambda x: arithmetic("log", value(1) + x),
    "expm1": lambda x: arithmetic("exp", x) - 1,
    "xlogy": functions.xlogy,
    "sigmoid expit": _unary("sigmoid"),
    "silu": _unary("silu"),
    "gelu": functions.gelu,
    "relu": lambda x: functions.clamp(x, 0),
    "leaky_relu": functions.leaky_relu,
    "clamp clip": functions.clamp,
    "clamp_min": lambda x, min: functions.clamp(x, min),
    "clamp_max": lambda x, max: functions.clamp(x, None, max),
    "where": where,
    "masked_fill": lambda x, mask, value: where(mask, value, x),
    "zeros_like": lambda x: functions.filled_like(x, 0),
    "ones_like": lambda x: functions.filled_like(x, 1),
    "full_like": functions.filled_like,
    "sum": partial(functions.total, "sum"),
    "mean": partial(functions.total, "mean"),
    "amax": partial(functions.total, "max"),
    "amin": partial(functions.total, "min"),
    "max": partial(functions.extreme, "max"),
    "min": partial(functions.extreme, "min"),
    "var": functions.var,
    "std": lambda *given, **named: arithmetic("sqrt", functions.var(*given, **named)),
    "linalg_norm": _linalg_norm,
    "linalg_vector_norm": lambda x, ord=2, axis=None, keepdims=False: functions.norm(x, ord, axis, keepdims),
    "norm": functions.norm,
    "normalize": functions.normalize,
    "softmax": functions.softmax,
    "log_softmax": functions.log_softmax,
    "logsumexp": functions.logsumexp,
    "matmul linalg_matmul mm bmm mv": functions.matmul,
    "dot": functions.dot,
    "outer": functions.outer,
    "einsum": functions.einsum,
    "linear": functions.linear,
    "rms_norm": functions.rms_norm,
    "layer_norm": functions.layer_norm,
    "scaled_dot_product_attention": functions.attention,
    "kl_div": functions.kl_div,
    "dropout": functions.dropout,
    "numel": functions.count,
    "transpose": layout.transpose,
    "permute permute_dims": layout.permute,
    "swapaxes swapdims matrix_transpose": layout.swap,
    "t": layout.reverse,
    "moveaxis movedim": layout.move,
    "unsqueeze expand_dims": layout.unsqueeze,
    "squeeze": layout.squeeze,
    "reshape view": layout.reshape,
    "getitem": layout.index,
    "float": lambda x: convert(x, "float32"),
    "double": lambda x: convert(x, "float64"),
    "to": to,
    "type type_as": convert,
    "astype": lambda x, dtype, copy=True: convert(x, dtype),
    "clone copy contiguous detach cpu": lambda x: x,
}
CALLS = {name: function for names, function in _BY_NAMES.items() for name in names.split()}

_SPELLINGS = {"dim": "axis", "keepdim": "keepdims", "a_min": "min", "a_max": "max", "input": "x"}
# torch.nn.functional passes these on even when they are not given.
_DEFAULTS = {"out": None, "dtype": None, "inplace": False, "size_average": None, "reduce": None}


def follow(name: str, arguments: Sequence[object], keywords: Mapping[str, object]) -> object:
    """The call's result, on arguments in which values have taken the place of stand-ins."""
    function = CALLS.get(name)
    if function is None:
        raise Refusal("a formula has no such step")
    named = {
        _SPELLINGS.get(key, key): given
        for key, given in keywords.items()
        if key != "_stacklevel" and not (key in _DEFAULTS and given is _DEFAULTS[key])
    }
    signature = inspect.signature(function)
    try:
        signature.bind(*arguments, **named)
    except TypeError as error:
        raise Refusal(f"this form of the call is not followed ({error})") from None
    if name == "astype":
        recording().calls_numpy = True
    return function(*arguments, **named)
