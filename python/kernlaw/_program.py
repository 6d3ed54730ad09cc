"""The executable, which does all the judging."""

import os
from pathlib import Path

from ._errors import NotChecked


def executable() -> str:
    """The one in the package, or in a source tree the one that the variable KERNLAW names."""
    shipped = Path(__file__).with_name("_bin") / "kernlaw"
    if shipped.exists():
        return str(shipped)
    if named := os.environ.get("KERNLAW"):
        return named
    raise NotChecked("this copy of the package has no executable: install it with pip, or set KERNLAW to one")
