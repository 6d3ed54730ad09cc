"""The rules, by subject. Importing a file enters its rules in the table."""

from . import (
    convolution,
    elementwise,
    kinks,
    moves,
    norms,
    pooling,
    products,
    reductions,
    scatter,
    selections,
)

__all__ = [
    "convolution", "elementwise", "kinks", "moves", "norms", "pooling", "products", "reductions", "scatter",
    "selections",
]  # fmt: skip
