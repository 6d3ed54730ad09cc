"""The flags by which PyTorch lets a GPU's libraries trade precision for speed."""

from __future__ import annotations

import contextlib
from operator import attrgetter
from typing import Any

FLAGS = (
    "cuda.matmul.allow_tf32",
    "cudnn.allow_tf32",
    "cuda.matmul.allow_bf16_reduced_precision_reduction",
    "cuda.matmul.allow_fp16_reduced_precision_reduction",
    "cuda.matmul.allow_fp16_accumulation",
)
#: Once one of these settings is used, PyTorch may refuse to read the flag.
SETTINGS = {"cuda.matmul.allow_tf32": "cuda.matmul", "cudnn.allow_tf32": "cudnn.conv"}


def is_on(backends: Any, flag: str) -> bool:
    try:
        return bool(attrgetter(flag)(backends))
    except RuntimeError:
        return bool(attrgetter(SETTINGS[flag])(backends).fp32_precision == "tf32")


def precision_flags(torch: Any) -> dict[str, str]:
    """Those that this version has."""
    found = {}
    for flag in FLAGS:
        with contextlib.suppress(AttributeError):
            found[f"torch.backends.{flag}"] = str(is_on(torch.backends, flag))
    return found
