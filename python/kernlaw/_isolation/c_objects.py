"""Pickles ctypes' libraries by name. cloudpickle would send addresses, which hold only in this process."""

import ctypes
import operator
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np

from .modules import SCRIPT

CFunction: Any = ctypes._CFuncPtr  # type: ignore[attr-defined]
CData = ctypes.c_int.__mro__[-2]


def set_attributes(owner: object, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        setattr(owner, name, value)


def function_of(library: ctypes.CDLL, name: str, attributes: dict[str, Any]) -> Any:
    function = library[name]
    set_attributes(function, attributes)
    return function


def reduced_type(kind: Any) -> Any:
    module = sys.modules.get(kind.__module__)
    if kind.__module__ != SCRIPT and getattr(module, kind.__name__, None) is kind:
        return None
    if hasattr(kind, "_dtype_"):
        return np.ctypeslib.ndpointer, (kind._dtype_, kind._ndim_, kind._shape_, kind._flags_)
    if issubclass(kind, ctypes._Pointer):
        return ctypes.POINTER, (kind._type_,)
    if issubclass(kind, ctypes.Array):
        return operator.mul, (kind._type_, kind._length_)
    raise pickle.PicklingError(f"cannot pickle {kind}")


def reduced(value: Any) -> Any:
    """As for `reducer_override`, or None if the usual way will do."""
    if isinstance(value, type):
        return reduced_type(value) if issubclass(value, CData) else None
    if isinstance(value, ctypes.CDLL):
        functions = {name: one for name, one in vars(value).items() if isinstance(one, CFunction)}
        return type(value), (value._name,), functions, None, None, set_attributes
    if isinstance(value, CFunction):
        for library in (value._objects or {}).values():
            if isinstance(library, ctypes.CDLL):
                given = {
                    name: getattr(value, name) for name in ("argtypes", "errcheck") if getattr(value, name)
                }
                return function_of, (library, value.__name__, given | {"restype": value.restype})
    return None


def is_address(value: object) -> bool:
    """Whether it is an integer that points into this process, as a C library's handle does."""
    if type(value) is not int or value < 2**20:
        return False
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        low, high = (int(end, 16) for end in line.split()[0].split(b"-"))
        if low <= value < high:
            # An executable may lie at small round numbers, which are more likely sizes.
            return low >= 2**40 or line.endswith(b"[heap]")
    return False
