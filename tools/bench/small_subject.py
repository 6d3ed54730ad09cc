"""The Python subject of the checker table."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]
VALIDATES = False


def sgd_update(p: Array, g: Array, lr: np.float32) -> None:
    p -= lr * g


def slice(x: Array, dim: int, start: int, stop: int, step: int) -> Array:
    return x[(np.s_[:],) * dim + (np.s_[start:stop:step],)]
