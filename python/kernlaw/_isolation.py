"""Takes a kernel to processes of its own, for `isolate=True`."""

from __future__ import annotations

import importlib.util
import io
import pickle
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ._host.loading import load_file


def subject_text(variables: dict[str, Any]) -> str:
    """A module that has these variables."""
    try:
        pickled = pickle.dumps(variables)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise TypeError(
            f"isolate=True needs a kernel that can be imported, at the top of a module: {error}"
        ) from None
    # The main script, and a test that pytest has loaded by its path, have no name to import them by.
    files = {
        name: vars(module).get("__file__")
        for name, module in sys.modules.copy().items()
        if isinstance(module, ModuleType) and name.encode() in pickled
    }
    if b"__main__" in pickled and not files.get("__main__"):
        raise TypeError(
            "isolate=True needs a kernel that can be imported, which one in a notebook or a prompt cannot"
        )
    path = [str(Path(folder).absolute()) for folder in sys.path]
    return (
        f"import sys\nsys.path[:] = {path!a}\n"
        "from kernlaw._isolation import variables_in\n"
        f"globals().update(variables_in({pickled!a}, {files!a}))\n"
    )


def variables_in(pickled: bytes, files: dict[str, str | None]) -> Any:
    loaded: dict[str, str] = {}

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if module not in loaded:
                loaded[module] = module if is_importable(module) else load_file(str(files[module])).__name__
            return super().find_class(loaded[module], name)

    return Unpickler(io.BytesIO(pickled)).load()


def is_importable(module: str) -> bool:
    try:
        return module != "__main__" and importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:
        return False
