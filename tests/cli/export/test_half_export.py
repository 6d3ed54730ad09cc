"""Reproducers of 16-bit cases. NumPy alone has no bfloat16, so in Python that takes PyTorch."""

import subprocess
import sys

import numpy as np
import pytest
import test_export
from c_subject import check_law
from conftest import TORCH_PYTHON, needs_torch
from half_c_subject import ADD, BOTH, RIGHT, build_half_add
from test_export import call, run

c, python, write_case = test_export.c, test_export.python, test_export.write_case
POISON = {"bfloat16": 0x7F9B, "float16": 0x7CDD}
each_type = pytest.mark.parametrize("dtype", list(POISON))


def tensor(dtype, values=None, bits=None):
    if bits is None:
        bits = np.float16(values).view("u2") if dtype == "float16" else np.float32(values).view("u4") >> 16
    return {"dtype": dtype, "shape": np.shape(bits), "words": [f"0x{word:04x}" for word in np.ravel(bits)]}


def c_add(body=RIGHT, dtypes=BOTH):
    return "#include <kernlaw/subject.h>\n" + ADD.replace("BODY", body).replace("DTYPES", dtypes)


@each_type
def test_a_found_case_in_c_and_as_arrays(kernlaw, root, c, dtype):
    body = "kernlaw_store(out, i, i == 2 ? x - y : x + y)"
    case = kernlaw.case(check_law(kernlaw, build_half_add(kernlaw, body), "--dtype", dtype, status=1))
    complaint = c(case, c_add(body), 1).splitlines()[0]
    assert complaint in kernlaw("replay", case, status=1).stdout
    c(case, c_add(), 0)
    run(kernlaw, "cc", f"-I{root}/subjects/include", "again.c", "subject.c", "-o", "linked", status=0)
    (kernlaw.folder / "subject.so").unlink()
    run(kernlaw, "./linked", status=0)
    c(case, c_add(dtypes="KERNLAW_FLOAT32"), 2)

    assert f"--dtype {dtype}" in kernlaw("export", case, "--as", "npy", "--out", ".", status=0).stdout
    right = np.load(kernlaw.folder / "expected.out.npy")
    assert right.dtype == ("u2" if dtype == "bfloat16" else "f2")
    for result, status in ((right, 0), (np.full_like(right, 77), 1), (right.astype("f4"), 1)):
        np.save(kernlaw.folder / "result.out.npy", result)
        run(kernlaw, "sh", "verify.sh", status=status)


@each_type
def test_guards_and_poison_in_c(write_case, c, dtype):
    case = write_case(call("add", a=tensor(dtype, [1, np.inf]), b=tensor(dtype, [2, -np.inf])), "subject.so")
    c(case, c_add(), 0)
    assert "out[1] was never written" in c(case, c_add(f"if (!i) {RIGHT}"), 1)
    stray = f"{RIGHT}; ((uint16_t*)out->data)[2] = 0"
    assert "+2 cells from out is 0 (0x0000), and was nan" in c(case, c_add(stray), 1)


def test_guards_poison_and_types_in_python(write_case, python):
    case = write_case(call("add", a=tensor("float16", [1, np.inf]), b=tensor("float16", [2, -np.inf])))
    python(case, "def add(a, b): return a + b", 0)
    for source, complaint in (
        ("def add(a, b): return a - b", "out[0] is -1.0 (0xbc00), and should be 3.0 (0x4200)"),
        ("def add(a, b): return a.astype('f4') + b", "has dtype float32, and should have float16"),
        ("def add(a, b, out): out[0] = 3", "out[1] was never written"),
        ("def add(a, b): c = a + b; b[1] = 0; return c", "the input was changed: +1 cells from b"),
    ):
        assert complaint in python(case, source, 1)


def test_the_poison_of_an_input_may_be_passed_on(write_case, python, c):
    adding = call("add", a=tensor("float16", bits=[POISON["float16"]]), b=tensor("float16", [1]))
    python(write_case(adding), "def add(a, b): return a", 0)
    c(write_case(adding, "subject.so"), c_add("kernlaw_store(out, i, x)"), 0)


def test_a_large_case_is_packed(write_case, python, c):
    every = np.arange(2**16)
    adding = call("add", a=tensor("float16", bits=every), b=tensor("float16", bits=every[::-1] ^ 0x8123))
    python(write_case(adding), "def add(a, b): return a + b", 0)
    wrong = "def add(a, b): c = a + b; c[40000] = 1; return c"
    assert "out[40000] is 1" in python(write_case(adding), wrong, 1)
    case = write_case(adding, "subject.so")
    c(case, c_add(), 0)
    assert "out[40000] is 1" in c(case, c_add("kernlaw_store(out, i, i == 40000 ? 1 : x + y)"), 1)


def test_freedoms_give_ranges_of_the_type(write_case, python):
    summing = call("sum_all", x=tensor("float16", [2048, 1, 1]))
    source = "def sum_all(x): return x[0] + x[1] + x[2]"
    assert "2048.0 (0x6800), and should be 2050.0" in python(write_case(summing, allowed=["gpu"]), source, 1)
    python(write_case(summing, allowed=["half-sums"]), source, 0)
    python(write_case(summing, allowed=["half-sums"]), source + " - x[0] - x[0]", 1)


def test_an_earlier_call_may_be_of_another_type(write_case, python):
    update = call("sgd_update", p=tensor("float16", [3]), g=tensor("float16", [1]), lr="0x3f800000")
    case = write_case(update, before=[call("flatten", x=test_export.tensor([1.5]))])
    source = "seen = []\ndef flatten(x): seen.extend(x)\ndef sgd_update(p, g, lr): p -= g * (seen == [{}])"
    python(case, source.format(1.5), 0)
    assert "p[0] is 3.0" in python(case, source.format(0), 1)


def test_bfloat16_without_ml_dtypes_blames_no_kernel(kernlaw, write_case):
    case = write_case(call("flatten", x=tensor("bfloat16", [1])), "numpy")
    kernlaw("export", case, "--as", "python", "--out", "again.py", status=0)
    (kernlaw.folder / "ml_dtypes.py").write_text("raise ModuleNotFoundError(name='ml_dtypes')")
    done = subprocess.run([sys.executable, "again.py"], cwd=kernlaw.folder, capture_output=True, text=True)
    assert done.returncode == 2 and done.stderr.startswith("this program needs ml_dtypes")


@needs_torch
def test_torch_tensors(kernlaw, write_case):
    dtype = "bfloat16"
    update = call("sgd_update", p=tensor(dtype, [3, 5]), g=tensor(dtype, [1, 2]), lr="0x3f800000")
    kernlaw("export", write_case(update, "torch"), "--as", "python", "--out", "again.py", status=0)
    run(kernlaw, TORCH_PYTHON, "again.py", status=0)
    (kernlaw.folder / "k.py").write_text("ARRAYS = 'torch'\ndef sgd_update(p, g, lr): p[0] -= g[0]")
    assert "p[1] is 5.0 (0x40a0), and should be 3.0" in run(
        kernlaw, TORCH_PYTHON, "again.py", "k.py", status=1
    )
