"""Loads a problem's or a solution's file, and builds its model as KernelBench does."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import random
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import torch

from .._host.errors import summary


def loaded(path: Path, role: str, names: Sequence[str]) -> ModuleType:
    """The module must define `names`. Its folder comes last on the import path, to hide no library."""
    loader = importlib.machinery.SourceFileLoader(f"kernlaw_{role}", str(path))
    spec = importlib.util.spec_from_file_location(loader.name, path, loader=loader)
    assert spec is not None
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    # Cached bytecode outlives an edit of the same length in the same second.
    exec(loader.source_to_code(path.read_bytes(), str(path)), vars(module))
    if missing := [name for name in names if not hasattr(module, name)]:
        raise ImportError(f"{path} defines no {', '.join(missing)}")
    return module


def error_in(path: Path, error: BaseException) -> str:
    """With the file's last line that led to it."""
    lines = [
        f"line {one.lineno}: "
        for one in traceback.extract_tb(error.__traceback__)
        if one.filename == str(path)
    ]
    return "".join(lines[-1:]) + summary(error)


def seed_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed)


@dataclass(frozen=True)
class Recipe:
    """Both models are built from one recipe, so that they start with the same weights."""

    arguments: Sequence[Any]
    seed: int
    device: str
    dtype: Any

    def built(self, model_class: Any) -> Any:
        seed_generators(self.seed)
        with torch.no_grad():
            model = model_class(*self.arguments).to(device=self.device, dtype=self.dtype)
        model.requires_grad_(False)
        return model
