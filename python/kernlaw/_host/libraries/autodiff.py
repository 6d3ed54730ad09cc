"""Every gradient that follows from a library's forward functions and its reverse mode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

Tensor = Any
Shape = Sequence[int]
Function = Callable[..., Any]


def gradients_of(forward: dict[str, Function], vjp: Function, zeros: Function) -> dict[str, Function]:
    """`vjp(dy, function, *inputs)` gives each input's gradient, and `zeros(shape, like)` a new tensor.

    An operation that accumulates returns the new values of its buffers.
    """

    def of_shape(dy: Tensor, shape: Shape, name: str, *arguments: object) -> Tensor:
        """For a function whose gradient does not depend on the cells of its input."""
        return vjp(dy, lambda x: forward[name](x, *arguments), zeros(tuple(shape), dy))[0]

    def permute_backward(dy: Tensor, perm: Shape) -> Tensor:
        return of_shape(dy, [dy.shape[perm.index(axis)] for axis in range(len(perm))], "permute", perm)

    def cat_backward(dz: Tensor, dim: int, a_extent: int) -> Tensor:
        extents = a_extent, dz.shape[dim] - a_extent
        a, b = (zeros((*dz.shape[:dim], extent, *dz.shape[dim + 1 :]), dz) for extent in extents)
        return vjp(dz, lambda a, b: forward["cat"](a, b, dim), a, b)

    def bmm_dy(x: Tensor, dz: Tensor) -> Tensor:
        return vjp(dz, lambda y: forward["bmm"](x, y), zeros((x.shape[0], x.shape[2], dz.shape[2]), dz))[0]

    def accumulating(name: str) -> Function:
        def backward(dz: Tensor, a: Tensor, b: Tensor, ga: Tensor, gb: Tensor) -> Tensor:
            da, db = vjp(dz, forward[name], a, b)
            return ga + da, gb + db

        return backward

    def layer_norm_backward(dy: Tensor, x: Tensor, w: Tensor, eps: float) -> Tensor:
        return vjp(dy, lambda x, w, b: forward["layer_norm"](x, w, b, eps), x, w, zeros(tuple(w.shape), w))

    def attention_backward(dy: Tensor, q: Tensor, k: Tensor, v: Tensor, scale: float, causal: bool) -> Tensor:
        return vjp(dy, lambda q, k, v: forward["attention"](q, k, v, scale, causal), q, k, v)

    by_forward_name: dict[str, Function] = {
        "slice": lambda dy, shape, *where: of_shape(dy, shape, "slice", *where),
        "narrow": lambda dy, shape, dim, start: of_shape(dy, shape, "narrow", dim, start, dy.shape[dim]),
        "select": lambda dy, shape, dim, index: of_shape(dy, shape, "select", dim, index),
        "sum_axis": lambda dy, shape, axis: of_shape(dy, shape, "sum_axis", axis, False),
        "mean_axis": lambda dy, shape, axis: of_shape(dy, shape, "mean_axis", axis),
        "sum_all": lambda dy, shape: of_shape(dy, shape, "sum_all"),
        "mean_all": lambda dy, shape: of_shape(dy, shape, "mean_all"),
        "permute": permute_backward,
        "cat": cat_backward,
        **{name: accumulating(name) for name in ("add", "sub", "mul", "div")},
        "rms_norm": lambda dy, x, w, eps: vjp(dy, lambda x, w: forward["rms_norm"](x, w, eps), x, w),
        "layer_norm": layer_norm_backward,
        "silu_mul": lambda dy, gate, up: vjp(dy, forward["silu_mul"], gate, up),
        "attention": attention_backward,
        "cross_entropy": lambda dy, x, target: vjp(dy, lambda x: forward["cross_entropy"](x, target), x)[0],
        "embedding": lambda dy, ids, g: g + of_shape(dy, g.shape, "embedding", ids),
    }
    found = {f"{name}_backward": function for name, function in by_forward_name.items() if name in forward}
    return found | {
        "bmm_dx": lambda dz, y: of_shape(dz, (*dz.shape[:2], y.shape[1]), "bmm", y),
        "bmm_dy": bmm_dy,
        "sum_to": lambda dz, g: g + of_shape(dz, g.shape, "broadcast", tuple(dz.shape)),
    }
