"""With isolate=True, the kernel that is checked is the one that this process would call."""

import ctypes
import importlib
import os
import subprocess
import sys
import threading

import kernlaw
import numpy as np
import pytest
from conftest import PACKAGE_PATH

FEW = {"cases": 5, "law": "*_cells", "jobs": 1, "isolate": True}
OFFSET = 0

KERNELS = """
import ctypes, functools, threading, numpy as np
from . import config

LIBRARY = ctypes.CDLL(None)
LIBRARY.strdup.restype = ctypes.c_void_p
LIBRARY.strlen.argtypes = [ctypes.c_void_p]
HANDLE = LIBRARY.strdup(b"four")
STATE = {"lock": threading.Lock(), "offset": 0}

class Tile:
    offset = 0
    def shift(self):
        return self.offset

@functools.lru_cache
def cached():
    return config.CACHED[0]

def helper():
    return 0

def kernel(x):
    from . import late
    with STATE["lock"]:
        assert LIBRARY.strlen(HANDLE) == 4
    parts = config.OFFSET, STATE["offset"], Tile().shift(), cached(), helper(), late.OFFSET
    return np.tanh(x) + np.float32(sum(part * 2**place for place, part in enumerate(parts)))
"""


def shifted(x):
    return np.tanh(x) + np.float32(OFFSET)


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    files = {"__init__": "", "kernels": KERNELS, "config": "OFFSET, CACHED = 0, [0]", "late": "OFFSET = 0"}
    for name, text in files.items():
        (tmp_path / f"mine/{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("mine.kernels")
    for name in [name for name in sys.modules if name.partition(".")[0] == "mine"]:
        del sys.modules[name]


def test_a_global_of_the_tests_module_is_as_it_is_now(monkeypatch):
    monkeypatch.setitem(globals(), "OFFSET", 1)
    with pytest.raises(kernlaw.Nonconformance, match="on shifted: wrong-value"):
        kernlaw.check("tanh", shifted, **FEW)


def test_a_closure_works_and_may_hold_a_c_library():
    library = ctypes.CDLL("libm.so.6")
    library.tanh.argtypes, library.tanh.restype = [ctypes.c_double], ctypes.c_double
    library.modff.argtypes = [ctypes.POINTER(ctypes.c_float), np.ctypeslib.ndpointer("f4", flags="C")]

    def recursive(x, depth=2):
        if depth:
            return recursive(x, depth - 1)
        return np.float32([library.tanh(cell) for cell in x.flat]).reshape(x.shape)

    kernlaw.check("tanh", recursive, **FEW)


def test_the_state_of_the_users_modules_comes_along(kernels):
    kernlaw.check("tanh", kernels.kernel, **FEW)
    kernels.config.OFFSET = kernels.STATE["offset"] = kernels.Tile.offset = kernels.config.CACHED[0] = 1
    kernels.helper = lambda: 1
    importlib.import_module("mine.late").OFFSET = 1
    # Each of the six has a bit of its own.
    kernlaw.check(
        kernlaw.define("operation f(x[n]) -> out[n]:\n    out[n] = tanh(x[n]) + 63"), kernels.kernel, **FEW
    )


def test_what_cannot_be_sent_gives_no_verdict(kernels):
    kernels.STATE["lock"] = threading.RLock()
    with pytest.raises(kernlaw.NotChecked, match=r"cannot send STATE of mine\.kernels"):
        kernlaw.check("tanh", kernels.kernel, **FEW)
    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot send the kernel"):
        kernlaw.check("tanh", lambda x: lock and np.tanh(x), **FEW)


def test_the_settings_of_an_installed_package_come_along(tmp_path, monkeypatch):
    (tmp_path / "site-packages").mkdir()
    source = "import numpy\nFAST = False\ndef tanh(x):\n    return x if FAST else numpy.tanh(x)"
    (tmp_path / "site-packages/fast_kernels.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    installed = importlib.import_module("fast_kernels")
    installed.FAST = True
    with pytest.raises(kernlaw.Nonconformance, match="wrong-value"):
        kernlaw.check("tanh", installed.tanh, **FEW)
    monkeypatch.setattr(installed, "tanh", shifted)
    kernlaw.check("tanh", lambda x: installed.tanh(x), **FEW)


def test_the_settings_of_pytorch_come_along():
    torch = pytest.importorskip("torch")

    def kernel(x):
        assert torch.get_float32_matmul_precision() == "medium" and not torch.is_grad_enabled()
        return torch.tanh(x)

    torch.set_float32_matmul_precision("medium")
    try:
        with torch.no_grad():
            kernlaw.check("tanh", kernel, arrays="torch", **FEW)
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize(("unpicklable", "starts"), [("None", 1), ("threading.Lock()", 2)])
def test_a_script_needs_no_guard(tmp_path, unpicklable, starts):
    script = f"""
import kernlaw, threading, numpy as np
log = open("starts", "a", buffering=1)
log.write("started\\n")
HELD, FUNCTION = {unpicklable}, abs
def kernel(x):
    return FUNCTION(x) if HELD is not False else None
FUNCTION = np.tanh
kernlaw.check("tanh", kernel, **{FEW})
log.write("ended\\n")
"""
    (tmp_path / "script.py").write_text(script)
    env = {**os.environ, "PYTHONPATH": PACKAGE_PATH}
    subprocess.run([sys.executable, "-B", "script.py"], cwd=tmp_path, env=env, check=True, timeout=120)
    assert (tmp_path / "starts").read_text() == "started\n" * starts + "ended\n"
