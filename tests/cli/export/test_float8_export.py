"""Reproducers of a formula that mixes a 1-byte type with others. No code of export names that type."""

import subprocess

import pytest
import test_export
from conftest import TORCH_PYTHON, needs_torch
from float8_subjects import SCALE, SCALE_C

c = test_export.c
RIGHT = "kernlaw_store(out, i, y)"
OPTIONS = ("--formulas", "f.kl", "--law", "scale_cells", "--cases", 200, "--max-cells", 256)
SCALE_PY = """
import torch
ARRAYS = "torch"
DTYPES = ["bfloat16"]
LAYOUTS = ["contiguous"]
def scale(x, w):
    return (x.float() * w.float()).to(x.dtype), x.double().sum(1).float()
"""


def c_scale(store=RIGHT, epilogue=""):
    source = SCALE_C.replace("STORE", store).replace("EPILOGUE", epilogue)
    return "#include <kernlaw/subject.h>\n" + source


@pytest.mark.parametrize(
    ("dtype", "store", "epilogue", "complaint"),
    [
        ("float32", "kernlaw_store(out, i, y == 0 ? 1.25f : y)", "", "is 1.25 (0x3d)"),
        ("float8_e5m2", f"if (y == y) {RIGHT}", "", "was never written"),
        ("bfloat16", RIGHT, "((uint8_t*)out->data)[out->cells] = 0x7e", "a guard was overwritten"),
        # A copy of the guard past an input.
        ("float8_e5m2", RIGHT, "((uint8_t*)out->data)[out->cells] = 0x7d", "a guard was overwritten"),
        # Only a guard of w's own type makes this NaN.
        ("bfloat16", f"{RIGHT}; sum += 0 * kernlaw_load(&PAST_W, 0)", "", "is nan"),
    ],
)
def test_c(kernlaw, c, dtype, store, epilogue, complaint):
    past_w = "(kernlaw_tensor){(uint16_t*)w->data - 40, KERNLAW_BFLOAT16, .rank = 0}"
    buggy = c_scale(store.replace("PAST_W", past_w), epilogue)
    (kernlaw.folder / "f.kl").write_text(SCALE)
    c.library(buggy)
    laws = kernlaw.check("--subject", "subject.so", *OPTIONS, "--dtype", dtype, status=1)
    case = kernlaw.case(laws["scale_cells"])
    assert complaint in c(case, buggy, 1).replace("-nan", "nan")
    c(case, c_scale(), 0)


@needs_torch
def test_python(kernlaw):
    (kernlaw.folder / "f.kl").write_text(SCALE)
    (kernlaw.folder / "right.py").write_text(SCALE_PY)
    (kernlaw.folder / "k.py").write_text(SCALE_PY.replace("x.float() * w.float()", "x.float() * 0 + 1.25"))
    laws = kernlaw.check("--subject", "k.py", "--python", TORCH_PYTHON, *OPTIONS, status=1)
    kernlaw("export", kernlaw.case(laws["scale_cells"]), "--as", "python", "--out", "again.py", status=0)
    for module, status, said in (("k.py", 1, "is 1.25 (0x3d)"), ("right.py", 0, "is right")):
        done = subprocess.run([TORCH_PYTHON, "again.py", module], cwd=kernlaw.folder, capture_output=True)
        assert done.returncode == status and said.encode() in done.stdout, done.stderr
