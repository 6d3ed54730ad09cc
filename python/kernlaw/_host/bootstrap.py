"""Run with -c, on the subject, the operations, the types of --dtype, and each module's path and source."""

import sys

PACKAGE = "_kernlaw"


def start(subject: str, operations: str, dtypes: str, *files: str) -> None:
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

    sources = {
        f"{PACKAGE}.{path.removesuffix('/__init__').replace('/', '.')}": source
        for path, source in zip(files[::2], files[1::2])
    }

    class Importer:
        def find_spec(self, name: str, path: object, target: object = None) -> "ModuleSpec | None":
            if name not in sources:
                return None
            return ModuleSpec(name, self, is_package=name == f"{PACKAGE}.libraries")  # type: ignore[arg-type]

        def create_module(self, spec: ModuleSpec) -> None:
            return None

        def exec_module(self, module: ModuleType) -> None:
            exec(compile(sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))

    sys.modules[PACKAGE] = ModuleType(PACKAGE)
    sys.modules[PACKAGE].__path__ = []
    sys.meta_path.insert(0, Importer())
    import_module(f"{PACKAGE}.host").serve(subject, operations, dtypes.split())


start(*sys.argv[1:])
