"""What a report should record of the interpreter and its libraries."""

from __future__ import annotations

import ctypes
import platform
import sys
from typing import Any

import numpy as np

from .float_mode import observe

BLAS_THREAD_COUNTS = (
    "openblas_get_num_threads",
    "openblas_get_num_threads64_",
    "scipy_openblas_get_num_threads",
    "scipy_openblas_get_num_threads64_",
    "MKL_Get_Max_Threads",
)


def numpy_threads(core: Any) -> str:
    # A library's handle also finds the symbols of those that it links.
    library = ctypes.CDLL(getattr(core, "__file__", None))
    for name in BLAS_THREAD_COUNTS:
        if hasattr(library, name):
            return f"{getattr(library, name)()} in BLAS, 1 elsewhere"
    return "1 outside BLAS, which does not tell its own"


def gather() -> dict[str, str]:
    found = {"python": platform.python_version(), "numpy": np.__version__, "floating-point mode": observe()}
    for name in ("ml_dtypes", "triton"):
        if version := getattr(sys.modules.get(name), "__version__", None):
            found[name] = str(version)
    torch = sys.modules.get("torch")
    if torch is not None and hasattr(torch, "get_num_threads"):
        capability = getattr(getattr(torch.backends, "cpu", None), "get_cpu_capability", lambda: "unknown")
        threads = str(torch.get_num_threads())
        return found | {"torch": str(torch.__version__), "cpu capability": capability(), "threads": threads}
    core = sys.modules.get("numpy._core._multiarray_umath") or sys.modules.get("numpy.core._multiarray_umath")
    features = " ".join(name for name, present in getattr(core, "__cpu_features__", {}).items() if present)
    return found | {"cpu features": features, "threads": numpy_threads(core)}
