# kernels.py
import numpy as np


def add_norm(x, residual, w, eps):
    residual += x
    h = residual.astype(np.float32)
    scale = 1 / (np.sqrt(np.mean(h * h, axis=1, keepdims=True)) + np.float32(eps))
    return (h * scale * (1 + w.astype(np.float32))).astype(x.dtype)
