"""Imports the host from its sources, which the program passes as arguments and a reproducer holds."""

import sys

PACKAGE = "_kernlaw"


def start(entry: str, files: dict[str, str]) -> object:
    """`files` has each module's source by its path, such as "libraries/__init__"."""
    # -c puts the working directory first, where any file could stand in for a module that we import.
    if sys.path[:1] == [""]:
        del sys.path[0]
    import os
    from importlib import import_module
    from importlib.machinery import ModuleSpec
    from types import ModuleType

    # Idle threads would spin while the checker needs the cores. The libraries read these as they load.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

    paths = {f"{PACKAGE}.{path.removesuffix('/__init__').replace('/', '.')}": path for path in files}

    class Importer:
        def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
            if name not in paths:
                return None
            return ModuleSpec(name, self, is_package=paths[name].endswith("__init__"))  # type: ignore[arg-type]

        def create_module(self, spec: ModuleSpec) -> None:
            return None

        def exec_module(self, module: ModuleType) -> None:
            exec(compile(files[paths[module.__name__]], f"<{module.__name__}>", "exec"), vars(module))

    sys.modules[PACKAGE] = ModuleType(PACKAGE)
    sys.modules[PACKAGE].__path__ = []
    sys.meta_path.insert(0, Importer())
    return import_module(f"{PACKAGE}.{entry}")
