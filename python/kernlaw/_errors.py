"""The two ways in which a check does not pass."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._report import Report


class Nonconformance(AssertionError):
    """The kernel is wrong.

    `arguments` are those of the smallest failing call that was found, in the kernel's library and in their
    layouts, so `kernel(*error.arguments)` repeats it. `report` is that of `check`.
    """

    __module__ = "kernlaw"
    arguments: tuple[Any, ...] = ()
    report: Report | None = None


class NotChecked(Exception):
    """No verdict could be given, for the reason in the message. That is neither a pass nor a failure."""

    __module__ = "kernlaw"
    report: Report | None = None
    #: Whether the cause is that the kernel's own process could not load it.
    _did_not_start = False
