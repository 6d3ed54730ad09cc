"""What the adapters share: NumPy's arrays into a library and back, and calls that differ there."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

Array = Any
Function = Callable[..., Any]

#: The places of the arguments that an operation updates. An adapter's function returns their new values.
UPDATED = {
    **dict.fromkeys(("add_backward", "sub_backward", "mul_backward", "div_backward"), (3, 4)),
    "sum_to": (1,),
    "sgd_update": (0,),
    "gemm": (4,),
    "embedding_backward": (2,),
    "adamw_step": (0, 2, 3),
}
#: Forward functions that are there only for their gradients.
HELPERS = ("broadcast", "embedding")


def on_arrays(
    functions: dict[str, Function], to_library: Function, to_numpy: Function, refusals: tuple[type, ...] = ()
) -> dict[str, Function]:
    """The functions, taking and giving NumPy's arrays. `refusals` are the library's own errors."""

    def translated(name: str) -> Function:
        def call(*arguments: Any) -> Any:
            try:
                given = functions[name](
                    *(to_library(x) if isinstance(x, np.ndarray) else x for x in arguments)
                )
                results = [to_numpy(x) for x in (given if isinstance(given, (tuple, list)) else (given,))]
            except refusals as error:  # type: ignore[misc]
                raise ValueError(f"{type(error).__name__}: {error}") from None
            for place, value in zip(UPDATED.get(name, ()), results):
                update(arguments[place], value)
            return results[0] if len(results) == 1 else tuple(results)

        return call

    return {name: translated(name) for name in functions if name not in HELPERS}


def update(argument: Array, value: Array) -> None:
    if (value.dtype, value.shape) != (argument.dtype, argument.shape):
        raise TypeError(f"the new value is {value.dtype} of shape {value.shape}, unlike the old one")
    argument[...] = value


def limits_of(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """A gradient or an update takes several calls, so an invalid one would test only the adapter."""
    composed = ("bmm_dx", "bmm_dy", *UPDATED)
    return {name: {"validates": not (name.endswith("_backward") or name in composed)} for name in names}


class Strided(NamedTuple):
    """An array's layout, for a library that has views of its own memory."""

    storage: Array
    offset: int
    #: In cells, and not negative.
    strides: list[int]
    #: The index that then reverses the axes whose strides were.
    flip: tuple[slice, ...]


def strided(x: Array) -> Strided:
    flip = tuple(np.s_[:: -1 if stride < 0 else 1] for stride in x.strides)
    forwards = x[(*flip, ...)]
    strides = [stride // x.itemsize for stride in forwards.strides]
    offset = forwards.ctypes.data % 256 // x.itemsize
    last = offset + sum((extent - 1) * stride for extent, stride in zip(x.shape, strides))
    # All ones is NaN in every type, so a cell that is read by mistake shows.
    storage = np.full(last + 1, -1, f"i{x.itemsize}").view(x.dtype)
    np.ndarray(x.shape, x.dtype, storage, offset * x.itemsize, forwards.strides)[...] = forwards
    return Strided(storage, offset, strides, flip)


def index_along(x: Array, dim: int, index: object) -> Array:
    # Every axis past the rank is one index too many, so the tuple need not be billions long.
    return x[(np.s_[:],) * min(dim, x.ndim) + (index,)]


def batched(matmul: Function) -> Function:
    """`bmm`, from a product that takes any rank."""

    def bmm(x: Array, y: Array) -> Array:
        if x.ndim != 3 or y.ndim != 3 or (x.shape[0] != y.shape[0] and 1 in (x.shape[0], y.shape[0])):
            raise NotImplementedError("matmul is another operation at other ranks, and where it broadcasts")
        return matmul(x, y)

    return bmm
