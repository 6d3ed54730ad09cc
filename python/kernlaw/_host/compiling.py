"""Keeps a `torch.compile` function compiled, however many shapes it gets.

After 8 recompilations PyTorch runs it eagerly, and the compiled kernel is no longer what is checked.
"""

from __future__ import annotations

import sys
import threading
from contextlib import ExitStack
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

DYNAMO = "torch._dynamo"


class RecompileLimitLifted:
    """A context, which checks in several threads may share. It imports nothing of PyTorch's itself."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.checks = 0
        self.undo = ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            self.checks += 1
            if self.checks > 1:
                return
            if DYNAMO in sys.modules:
                self.lift(sys.modules[DYNAMO])
            else:
                sys.meta_path.insert(0, self)
                self.undo.callback(sys.meta_path.remove, self)

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.checks -= 1
            if self.checks == 0:
                self.undo.close()

    def replace(self, owner: object, name: str, value: object) -> None:
        if hasattr(owner, name):
            self.undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

    def lift(self, dynamo: Any) -> None:
        # A function that has met the limit stays eager until a reset. It has been compiled more than once.
        attempts = getattr(dynamo.convert_frame, "FRAME_COMPILE_COUNTER", None)
        if attempts is None or any(count > 1 for count in attempts.values()):
            dynamo.reset()
        for limit in ("recompile_limit", "accumulated_recompile_limit"):
            self.replace(dynamo.config, limit, sys.maxsize)
        # Those settings may hold in this thread alone, and a function may have a limit of its own.
        self.replace(dynamo.convert_frame, "exceeds_recompile_limit", lambda *_, **__: (False, ""))

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        """For a kernel that first calls `torch.compile` during the check."""
        spec = PathFinder.find_spec(name, path) if name == DYNAMO else None
        if spec is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_lift(module: ModuleType) -> None:
            execute(module)
            with self.lock:
                if self.checks:
                    self.lift(module)

        loader.exec_module = execute_and_lift
        return spec


recompile_limit_lifted = RecompileLimitLifted()
