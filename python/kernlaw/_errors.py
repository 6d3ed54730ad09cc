"""The two ways in which a check does not pass."""

from __future__ import annotations

import re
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


def in_keywords(text: str) -> str:
    """The program's advice, with the options that it names as the package spells them."""
    text = re.sub(r"--allow ([a-z0-9,-]*[a-z0-9])", r'allow="\1"', text)
    text = re.sub(r"--(worst-case|deterministic|batch-invariant|fence)\b", r"--\1=True", text)
    plurals = {"axis": "axes", "shape": "shapes"}
    options = (
        "worst-case|deterministic|batch-invariant|fence|max-cells|dtype-of|dtype|axis|shape|set|cases|timeout"
    )
    return re.sub(rf"--({options})\b", lambda found: plurals.get(found[1], found[1].replace("-", "_")), text)
