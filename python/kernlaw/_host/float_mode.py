"""Notices a kernel that leaves the processor's floating-point mode changed."""

from __future__ import annotations

import ctypes
import sys


def observe(one: float = 1.0, small: float = 2.0**-60, least: float = sys.float_info.min) -> str:
    """The mode, told from arithmetic. The operands are parameters so that the compiler cannot fold them."""
    if one + small > one:
        rounding = "rounding upward"
    elif -one - small < -one:
        rounding = "rounding downward"
    else:
        rounding = "rounding toward zero" if one - small < one else "rounding to nearest"
    return rounding if least * 0.5 * 2.0 == least else f"{rounding}, subnormals flushed to zero"


class FloatMode:
    """The mode at construction. One that a module sets as it loads is its own, and shows in its answers."""

    def __init__(self) -> None:
        self.expected = observe()
        self.libm = ctypes.CDLL(None)
        if not hasattr(self.libm, "fegetenv"):
            self.libm = ctypes.CDLL("libm.so.6")
        self.saved = ctypes.create_string_buffer(1024)
        self.libm.fegetenv(self.saved)

    def undo_change(self) -> str:
        """Says what had changed, if anything."""
        found = observe()
        if found == self.expected:
            return ""
        self.libm.fesetenv(self.saved)
        return f"the floating-point mode was left at {found}; it was {self.expected}"
