"""A subject for kernlaw. Check it with: kernlaw check --subject subject.py

A function that is named after an operation offers it. Replace these with calls of your own kernels.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

# Optional settings:
# ARRAYS = "torch"            torch tensors in place of NumPy arrays
# DEVICE = "cuda"             where those tensors are
# DTYPES = ["bfloat16"]       the types that it takes: any of float32, bfloat16 and float16
# LAYOUTS = ["contiguous"]    no strided, reversed or broadcast operands
# VALIDATES = False           raw kernels, which get only valid calls
# LIMITS = {"add": {"ranks": [1, 2], "multiple_of": 16, "alignment": 64, "same_shape": True}}


def add(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float32]:
    """Returns its result. NumPy's ValueError for shapes that do not broadcast counts as a refusal."""
    return a + b


def sgd_update(p: NDArray[np.float32], g: NDArray[np.float32], lr: np.float32) -> None:
    """Works in place, and changes nothing if it refuses."""
    if lr < 0:
        raise ValueError("the learning rate is negative")
    p -= lr * np.broadcast_to(g, p.shape)
