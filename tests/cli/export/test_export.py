"""Reproducers are run as a user would run them: on the kernel with the bug, and on the mended one."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ADD = "def add(a, b):\n    return a + b\n"
STEP = """
def sgd_step(tape, lr, params):
    if any(node >= len(tape) or tape[node].operands for node in params) or lr < 0:
        raise ValueError("bad step")
    for entry in (tape[node] for node in params):
        if entry.grad is not None:
            entry.value = entry.value - lr * entry.grad
"""
C_ADD = """
#include <fenv.h>
#include <stdlib.h>
#include <kernlaw/subject.h>
static int add(kernlaw_call* call) {
  const kernlaw_tensor *a = kernlaw_get_tensor(call, "a"), *b = kernlaw_get_tensor(call, "b");
  const kernlaw_tensor* out = kernlaw_get_tensor(call, "out");
  for (int64_t i = 0; i < out->cells; ++i) *kernlaw_f32(out, i) = *kernlaw_f32(a, i) + *kernlaw_f32(b, i);
  /* BUG */
  return KERNLAW_DONE;
}
KERNLAW_SUBJECT(subject) {
  kernlaw_limits* limits = kernlaw_offer(subject, "add", add);
  limits->same_shape = 1;
  kernlaw_axis(limits, "0", 0, 1 << 20, 1);
}
"""
C_STEP = """
#include <kernlaw/subject.h>
static int step(kernlaw_call* call) {
  const kernlaw_tape tape = kernlaw_get_tape(call, "tape");
  const kernlaw_list params = kernlaw_get_list(call, "params");
  const float lr = kernlaw_get_scalar(call, "lr");
  if (lr < 0) return KERNLAW_INVALID_LEARNING_RATE;
  for (int64_t k = 0; k < params.count; ++k) {
    const kernlaw_entry* entry = &tape.entries[params.items[k]];
    for (int64_t i = 0; entry->grad && i < entry->value->cells; ++i)
      *kernlaw_f32(entry->value, i) -= lr * *kernlaw_f32(entry->grad, i);
  }
  return KERNLAW_DONE;
}
KERNLAW_SUBJECT(subject) { kernlaw_offer(subject, "sgd_step", step); }
"""


def run(kernlaw, *command, status):
    path = f"{Path(kernlaw.program).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command,
        cwd=kernlaw.folder,
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def find_case(kernlaw, subject, law):
    laws = kernlaw.check(
        "--subject", subject, "--python", sys.executable, "--law", law, "--cases", 100, status=1
    )
    return kernlaw.case(laws[law])


def tensor(values, **more):
    array = np.array(values, np.float32)
    words = [f"0x{word:08x}" for word in array.ravel().view(np.uint32)]
    return {"dtype": "float32", "shape": array.shape, "words": words, **more}


def call(operation, **arguments):
    return {"operation": operation, "arguments": arguments}


@pytest.fixture
def write_case(kernlaw, root):
    def write(failing, subject="kernels.py", before=(), **failure):
        case = json.loads((root / "tests/fixtures/case-format-1.json").read_text())
        del case["failure"]["mismatch"]
        case.update(subject=subject, before=before)
        case["failure"].update(call=failing, **failure)
        (kernlaw.folder / "case.json").write_text(json.dumps(case))
        return "case.json"

    return write


@pytest.fixture
def python(kernlaw):
    def reproduce(case, source, status):
        kernlaw("export", case, "--as", "python", "--out", "again.py", status=0)
        (kernlaw.folder / "kernels.py").write_text(source)
        return run(kernlaw, sys.executable, "again.py", status=status)

    return reproduce


@pytest.fixture
def c(kernlaw, root):
    class Compiler:
        def library(self, source):
            (kernlaw.folder / "subject.c").write_text(source)
            flags = (f"-I{root}/subjects/include", "-ffp-contract=off", "-shared", "-fPIC")
            run(kernlaw, "cc", *flags, "subject.c", "-o", "subject.so", "-lm", status=0)

        def __call__(self, case, source, status):
            self.library(source)
            (kernlaw.folder / "again.c").write_text(kernlaw("export", case, "--as", "c", status=0).stdout)
            run(kernlaw, "cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "again.c", status=0)
            return run(kernlaw, "./a.out", status=status)

    return Compiler()


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("return a - b", ", and should be "),
        ("return (a + b).astype('f8')", "float64"),
        ("return (a + b)[None]", "has shape [1"),
        ("c = a + b; a[...] = 7; return c", "the input was changed"),
        ("raise KeyError('lost')", "KeyError"),
        ("raise ValueError('no')", "should be accepted"),
        ("import os; os._exit(0)", "ended the process"),
        ("return a + (b if b.flags.c_contiguous else b * 2)", ", and should be "),
    ],
)
def test_python_fails_until_the_bug_is_fixed(kernlaw, python, body, complaint):
    buggy = ADD.replace("return a + b", body)
    (kernlaw.folder / "kernels.py").write_text(buggy)
    case = find_case(kernlaw, "kernels.py", "add_cells")
    assert complaint in python(case, buggy, 1)
    python(case, ADD, 0)
    python(case, "def sub(a, b): ...", 2)


@pytest.mark.parametrize(
    ("bug", "complaint"),
    [
        ("if (out->cells > 2) *kernlaw_f32(out, 2) = 7;", "is 7 (0x40e00000), and should be "),
        ("((float*)out->data)[out->cells] = 0;", "a guard was overwritten"),
        ("if (a->cells) *kernlaw_f32(a, 0) = 7;", "the input was changed"),
        ("if (a->cells > 1 && a->strides[0] < 0) return KERNLAW_REFUSED;", "should be accepted"),
        ("abort();", "ended the process"),
        ("fesetround(FE_UPWARD);", "floating-point mode"),
    ],
)
def test_c_fails_until_the_bug_is_fixed(kernlaw, c, root, bug, complaint):
    buggy = C_ADD.replace("/* BUG */", bug)
    c.library(buggy)
    case = find_case(kernlaw, "subject.so", "add_cells")
    assert complaint in c(case, buggy, 1)
    (kernlaw.folder / "mended.c").write_text(C_ADD)
    run(kernlaw, "cc", f"-I{root}/subjects/include", "again.c", "mended.c", status=0)
    run(kernlaw, "./a.out", status=0)


def test_layout_poison_and_earlier_calls(write_case, python):
    layout = {"offset": 3, "axes": [{"depth": 0, "step": -2, "gap": 0}]}
    case = write_case(
        call("add", a=tensor([1, 2], layout=layout), b=tensor(1)),
        before=[call("add", a=tensor(5), b=tensor(6))],
    )
    source = """
seen = []
def add(a, b, out):
    seen.append((a.tolist(), a.strides, a.ctypes.data % 256))
    if seen == [(5, (), 0), ([1, 2], (-8,), 20)]:
        out[:2] = a[:2] + b
"""
    python(case, source, 0)
    assert "out[1] was never written" in python(case, source.replace(":2", ":1"), 1)


def test_any_nan_stands_for_a_computed_one_only(write_case, python, c):
    negated = "def add(a, b): return -(a + b)\ndef flatten(x): return -x"
    python(write_case(call("flatten", x=tensor([np.nan]))), negated, 1)
    adding = call("add", a=tensor([np.nan]), b=tensor([1]))
    python(write_case(adding), negated, 0)
    python(write_case(adding), "def add(a, b, out): pass", 1)
    c(write_case(adding, "subject.so"), C_ADD.replace("/* BUG */", "*(uint32_t*)out->data = 0xffc00001;"), 0)
    c(write_case(adding, "subject.so"), C_ADD.replace("i < out->cells", "0"), 1)


def test_allowed_freedoms_pass(write_case, python):
    summing = call("sum_all", x=tensor([2**24, 1, 1]))
    backwards = "import numpy\ndef sum_all(x): return x[2] + x[1] + x[0]"
    python(write_case(summing), backwards, 1)
    python(write_case(summing, allowed=["reorder"]), backwards, 0)
    python(write_case(summing, allowed=["reorder"]), backwards + " + numpy.float32(64)", 1)


def test_tapes_and_refusals(kernlaw, write_case, python, c):
    entry = {"operands": [], "recorded_shape": [2], "value": tensor([1, 2]), "grad": tensor([1, 1])}
    tape = [{**entry, "saved": [tensor([3])]}, {**entry, "saved": []}]
    for subject, reproduce, source in (("kernels.py", python, STEP), ("subject.so", c, C_STEP)):
        case = write_case(call("sgd_step", tape=tape, lr="0x3f800000", params=[1]), subject)
        reproduce(case, source, 0)
        assert "tape[1].value[0] is 2" in reproduce(case, source.replace("lr *", "-lr *"), 1)
        case = write_case(call("sgd_step", tape=tape, lr="0xbf800000", params=[1]), subject)
        reproduce(case, source, 0)
        assert "refused with invalid-learning-rate" in reproduce(case, source.replace("lr < 0", "0"), 1)
    c(case, C_STEP.replace("INVALID_LEARNING_RATE", "NOT_LEAF"), 1)
    case = write_case(call("sgd_step", tape=tape, lr="0x3f800000", params=[1]))
    kernlaw("export", case, "--as", "npy", "--out", "arrays", status=0)
    for i, value in enumerate(([1, 2], [0, 1])):
        np.save(kernlaw.folder / f"arrays/result.tape{i}.value.npy", np.float32(value))
    run(kernlaw, "sh", "arrays/verify.sh", status=0)


def test_rationals(write_case, python, c):
    adam = call("adam_scalars", lr="1/10", beta1="0", beta2="0", eps="3/2", t=1)
    source = "from numpy import float32 as f\ndef adam_scalars(lr, b1, b2, eps, t): return f(lr), f(eps)"
    python(write_case(adam), source, 0)
    c_source = """#include <kernlaw/subject.h>
static int adam(kernlaw_call* call) {
  const kernlaw_rational eps = kernlaw_get_rational(call, "eps");
  *(float*)kernlaw_get_tensor(call, "step_size")->data = kernlaw_get_rational(call, "lr").nearest;
  *(float*)kernlaw_get_tensor(call, "epsilon")->data = 1.0 * *eps.numerator.items / *eps.denominator.items;
  return 0;
}
KERNLAW_SUBJECT(subject) { kernlaw_offer(subject, "adam_scalars", adam); }"""
    c(write_case(adam, "subject.so"), c_source, 0)


def test_numpy_needs_no_module(kernlaw, write_case):
    for failing, status in (
        (call("select", x=tensor([[1, 2]]), dim=1, index=1), 0),
        (call("sum_axis", x=tensor([2**24] + [1] * 15), axis=0, keepdim=1), 1),
    ):
        kernlaw("export", write_case(failing, "numpy"), "--as", "python", "--out", "again.py", status=0)
        run(kernlaw, sys.executable, "again.py", status=status)


@pytest.mark.parametrize(
    "library", ["numpy", "torch:compile", "jax", "mlx", "onnxruntime", "openvino", "paddle", "tinygrad"]
)
def test_a_program_holds_the_hosts_modules_as_they_are(kernlaw, root, write_case, library):
    case = write_case(call("add", a=tensor(1), b=tensor(2)), library)
    program = ast.parse(kernlaw("export", case, "--as", "python", status=0).stdout)
    held = {
        line.targets[0].slice.value: line.value.value
        for line in program.body
        if isinstance(line, ast.Assign) and isinstance(line.targets[0], ast.Subscript)
    }
    assert f"libraries/{library.replace(':', '_')}_adapter" in held
    for path, source in held.items():
        assert source == (root / f"python/kernlaw/_host/{path}.py").read_text()


def test_arrays_and_their_command(kernlaw, root):
    case = root / "tests/fixtures/case-format-1.json"
    text = kernlaw("export", case, "--as", "npy", "--out", "arrays", status=0).stdout
    assert "kernlaw verify sgd_update p=p.npy g=g.npy lr=0x3f800000 --result result.p.npy" in text
    folder = kernlaw.folder / "arrays"
    assert np.load(folder / "expected.p.npy").tolist() == [-1] * 9
    np.save(folder / "result.p.npy", np.load(folder / "p.npy"))
    run(kernlaw, "sh", "arrays/verify.sh", status=1)
    np.save(folder / "result.p.npy", np.load(folder / "p.npy") - np.load(folder / "g.npy"))
    run(kernlaw, "sh", "arrays/verify.sh", status=0)


def test_program_loads_a_library_with_a_version_in_its_name(kernlaw, write_case, c):
    c.library(C_ADD)
    (kernlaw.folder / "subject.so").rename(kernlaw.folder / "subject.so.1.2")
    c(write_case(call("add", a=tensor(1), b=tensor(2)), "subject.so.1.2"), C_STEP, 0)


@pytest.mark.parametrize(
    ("subject", "library", "error", "said"),
    [
        ("kernels.py", "numpy", "ModuleNotFoundError(name='numpy')", "needs numpy"),
        ("kernels.py", "numpy", "OSError('a broken install')", "was not judged"),
        ("torch", "torch", "ModuleNotFoundError(name='torch')", "needs torch"),
    ],
)
def test_program_without_its_library_blames_no_kernel(kernlaw, write_case, subject, library, error, said):
    case = write_case(call("add", a=tensor(1), b=tensor(2)), subject)
    kernlaw("export", case, "--as", "python", "--out", "again.py", status=0)
    (kernlaw.folder / f"{library}.py").write_text(f"raise {error}")
    done = subprocess.run([sys.executable, "again.py"], cwd=kernlaw.folder, capture_output=True, text=True)
    assert done.returncode == 2 and said in done.stderr
    assert ("Traceback" in done.stderr) == error.startswith("OSError")


def test_a_users_text_stays_text(kernlaw, write_case, python, c):
    text = '"\'\'\'""" */ é ??/\nexit 3\rraise SystemExit(3)\n#error coding: utf-7 \\'
    adding = call("add", a=tensor(1), b=tensor(2))
    name = text.replace("/", "")
    (kernlaw.folder / f"{name}.py").write_text(ADD)
    python(write_case(adding, f"{name}.py", message=text), "", 0)
    c.library(C_ADD)
    (kernlaw.folder / "subject.so").rename(kernlaw.folder / f"{name}.so")
    c(write_case(adding, f"{name}.so", message=text), C_STEP, 0)
    kernlaw("export", write_case(adding, text, message=text), "--as", "npy", "--out", "arrays", status=0)
    np.save(kernlaw.folder / "arrays/result.out.npy", np.float32(3))
    run(kernlaw, "sh", "arrays/verify.sh", status=0)


def test_a_later_export_replaces_only_the_arrays_of_earlier_ones(kernlaw, write_case):
    def export(failing, status):
        return kernlaw("export", write_case(failing), "--as", "npy", "--out", ".", status=status)

    export(call("flatten", x=tensor(1)), 0)
    np.save(kernlaw.folder / "a.npy", np.float32(7))
    assert "a.npy exists" in export(call("add", a=tensor(1), b=tensor(2)), 2).stderr
    assert np.load(kernlaw.folder / "a.npy") == 7
    export(call("sgd_update", p=tensor(1), g=tensor(1), lr="0x3f800000"), 0)
    export(call("flatten", x=tensor(3)), 0)
    assert np.load(kernlaw.folder / "x.npy") == 3


def test_what_export_refuses(kernlaw, write_case):
    inner = write_case(call("bounds", extent="1", start="0", stop="1"))
    for form in ("c", "python", "npy"):
        assert "inner definition" in kernlaw("export", inner, "--as", form, status=2).stderr
    case = write_case(call("flatten", x=tensor(1)))
    assert "did you mean 'python'" in kernlaw("export", case, "--as", "pyton", status=2).stderr
    for name, form, out in (("mine.py", "python", "mine.py"), ("x.npy", "npy", ".")):
        (kernlaw.folder / name).write_text("mine")
        assert name in kernlaw("export", case, "--as", form, "--out", out, status=2).stderr
        assert (kernlaw.folder / name).read_text() == "mine"
