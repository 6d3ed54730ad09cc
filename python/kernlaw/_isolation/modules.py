"""Which of the loaded modules are the user's own."""

import functools
import os
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

SCRIPT = "__main__"


def loaded_modules() -> dict[str, ModuleType]:
    # By type, since any use of a lazy module loads it.
    modules = {name: one for name, one in sys.modules.copy().items() if type(one) is ModuleType}
    return {name: module for name, module in modules.items() if vars(module).get("__name__") == name}


def source_of(module: ModuleType) -> str | None:
    file = vars(module).get("__file__")
    return os.path.abspath(file) if isinstance(file, str) and os.path.isfile(file) else None


@functools.cache
def is_installed(folder: str) -> bool:
    path = Path(folder)
    roots = Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1]
    return bool({"site-packages", "dist-packages"} & {*path.parts}) or any(map(path.is_relative_to, roots))


def is_own(module: ModuleType) -> bool:
    """A notebook or a prompt has no file."""
    file = vars(module).get("__file__")
    if not isinstance(file, str):
        return module.__name__ == SCRIPT
    return (module.__name__ == SCRIPT or file.endswith(".py")) and not is_installed(os.path.dirname(file))
