"""Stands between a kernel and `torch.empty` and its kin, so that what they make can be guarded.

Compilers know these functions by identity, in tables that they fill once. So the functions stay where they
are, and only an expression such as `torch.empty` in the kernel's own code gives a wrapper. A dispatch mode
would see more, but under one `torch.compile` runs eagerly.
"""

from __future__ import annotations

import functools
import importlib
import opcode
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from types import FrameType, MethodType, ModuleType
from typing import Any

from .allocations import Allocations

Function = Callable[..., Any]

FILLS = ("empty", "zeros", "ones", "full")
NUMPY_FUNCTIONS = (*FILLS, *(f"{fill}_like" for fill in FILLS))
TORCH_FUNCTIONS = (*NUMPY_FUNCTIONS, "empty_strided", "empty_permuted")
TENSOR_METHODS = (*(f"new_{fill}" for fill in FILLS), "new_empty_strided")
#: What these allocate is their own affair.
LIBRARIES = frozenset({"torch", "functorch", "numpy", "triton", "jax", "kernlaw", "_kernlaw"})
#: These fill tables with the functions, or compare with them.
NAMING_CODE = ("<module>", "__torch_function__")
#: At any other instruction it is `getattr` or C code that asks, as for a compiled function's guard.
ATTRIBUTE_LOADS = frozenset(opcode.opmap.get(name) for name in ("LOAD_ATTR", "LOAD_METHOD"))


class Allocators:
    """A context, which checks in several threads may share."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.checks = 0
        self.undo = ExitStack()
        self.has_torch = False
        #: By the thread that makes the call.
        self.calls: dict[int, Allocations] = {}

    def __enter__(self) -> None:
        with self.lock:
            self.checks += 1
            if self.checks == 1:
                self.take_module(sys.modules["numpy"], NUMPY_FUNCTIONS)

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.checks -= 1
            if self.checks == 0:
                self.has_torch = False
                self.undo.close()

    def take_module(self, module: ModuleType, names: tuple[str, ...]) -> None:
        members: dict[str, object] = {name: InModule(name) for name in names if name in vars(module)}
        # Picklers know a module by its exact type.
        members["__reduce__"] = lambda module: (importlib.import_module, (module.__name__,))
        self.undo.callback(setattr, module, "__class__", type(module))
        module.__class__ = type("module", (type(module),), members)

    def take_torch(self, torch: Any) -> None:
        with self.lock:
            if self.has_torch:
                return
            self.has_torch = True
            self.take_module(torch, TORCH_FUNCTIONS)
            for name in set(TENSOR_METHODS) - vars(torch.Tensor).keys():
                setattr(torch.Tensor, name, InClass(name, getattr(torch.Tensor, name)))
                self.undo.callback(delattr, torch.Tensor, name)
            for function in (InModule.__get__, InClass.__get__, guarding(len, "len")):
                keep_from_compiler(torch, function)

    def begin_call(self, allocations: Allocations) -> None:
        # A kernel may import PyTorch late.
        if not self.has_torch and hasattr(sys.modules.get("torch"), "compiler"):
            self.take_torch(sys.modules["torch"])
        self.calls[threading.get_ident()] = allocations

    def end_call(self) -> None:
        self.calls.pop(threading.get_ident(), None)

    def current(self) -> Allocations | None:
        """Another thread, such as autograd's, works for the kernel unless it may be another check's."""
        own = self.calls.get(threading.get_ident())
        return own if own or self.checks != 1 else next(iter(self.calls.copy().values()), None)


allocators = Allocators()


def keep_from_compiler(torch: Any, function: Function) -> None:
    """Where a compiled function falls back to Python, PyTorch would compile each function that it calls."""
    frames = getattr(getattr(torch._C, "_dynamo", None), "eval_frame", None)
    if frames is not None and hasattr(frames, "_FrameExecStrategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))


def wants_guards(frame: FrameType | None) -> bool:
    """A thread of C code may have no frame."""
    if frame is None or not allocators.calls:
        return False
    if str(frame.f_globals.get("__name__")).partition(".")[0] in LIBRARIES:
        return False
    code = frame.f_code
    return code.co_code[frame.f_lasti] in ATTRIBUTE_LOADS and code.co_name not in NAMING_CODE


@functools.cache
def guarding(function: Function, name: str) -> Function:
    is_filled = "empty" not in name

    def allocate(*arguments: Any, **keywords: Any) -> Any:
        made = function(*arguments, **keywords)
        if allocators.has_torch and sys.modules["torch"].compiler.is_compiling():
            return made
        allocations = allocators.current()
        if allocations is None or keywords.get("out") is not None:
            return made
        return allocations.guarded(made, name, is_filled, sys._getframe(1))

    return allocate


class InModule:
    """In the class of a module, it takes precedence over the module's own variable."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, module: ModuleType | None, kind: type) -> object:
        if module is None:
            return self
        if self.name not in vars(module):
            raise AttributeError(self.name)
        function = vars(module)[self.name]
        if not wants_guards(sys._getframe().f_back):
            return function
        return guarding(function, f"{module.__name__}.{self.name}")

    def __set__(self, module: ModuleType, value: object) -> None:
        vars(module)[self.name] = value

    def __delete__(self, module: ModuleType) -> None:
        del vars(module)[self.name]


class InClass:
    def __init__(self, name: str, method: Any) -> None:
        self.name = name
        self.method = method

    def __get__(self, tensor: object, kind: type) -> object:
        if tensor is None:
            return self.method
        if not wants_guards(sys._getframe().f_back):
            return self.method.__get__(tensor, kind)
        return MethodType(guarding(self.method, self.name), tensor)
