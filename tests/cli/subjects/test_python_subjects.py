import os
import signal
import subprocess
import sys
from textwrap import dedent

import pytest

ADD = "def add(a, b):\n    return a + b\n"

STEP = """
import numpy as np

def sgd_step(tape, lr, params):
    if any(node >= len(tape) or tape[node].operands for node in params) or lr < 0:
        raise ValueError("bad step")
    for node in params:
        entry = tape[node]
        if entry.grad is not None:
            entry.value = entry.value - lr * entry.grad
"""

FUSED = """
import numpy as np
from fractions import Fraction

VALIDATES = False
LIMITS = {"sgd_update": {"ranks": [1], "max_extent": 40, "same_shape": True}}

def fused(p, lr, g):
    wide = np.float64(p) - np.float64(lr) * np.float64(g)
    if np.isfinite(wide):
        # Rounding to odd first makes the second rounding harmless.
        lost = Fraction(float(p)) - Fraction(float(lr)) * Fraction(float(g)) - Fraction(wide)
        if lost and not wide.view(np.int64) & 1:
            wide = np.nextafter(wide, np.inf if lost > 0 else -np.inf)
    return np.float32(wide)

def sgd_update(p, g, lr):
    for i in range(len(p)):
        p[i] = fused(p[i], lr, g[i])
"""


@pytest.fixture
def check(kernlaw):
    def run(source, *arguments, status, cases=100, file="kernels.py"):
        path = kernlaw.folder / file
        path.parent.mkdir(exist_ok=True)
        path.write_text(dedent(source))
        laws = kernlaw.check(
            "--subject", file, "--python", sys.executable, "--cases", cases, *arguments, status=status
        )
        return {name: law for name, law in laws.items() if law["status"] != "not-offered"}

    return run


def test_two_line_add_passes_and_fails_on_one_cell_as_sub(check):
    assert check(ADD, status=0)["add_cells"]["status"] == "passed"
    assert check(ADD.replace("+", "-"), status=1)["add_cells"]["counterexample"]["cells"] == 1


def test_template_passes(check, root):
    laws = check((root / "subjects/templates/subject.py").read_text(), status=0)
    assert {"add_cells", "sgd_update_cells"} <= set(laws)


def test_slice_alone_is_held_to_the_clamping_and_length_laws(check):
    source = """
    import numpy as np

    def slice(x, dim, start, stop, step):
        return x[(np.s_[:],) * min(dim, x.ndim) + (np.s_[start:stop:step],)]
    """
    laws = check(source, status=0)
    for name in ("slice_start_clamped", "slice_stop_clamped", "slice_length_reaches", "slice_cells"):
        assert laws[name]["status"] == "passed"
    short = source.replace("start:stop:", "start:max(stop, 1) - 1:")
    check(short, "--law", "slice_length_reaches", status=1)


def test_sgd_update_alone_is_held_to_the_cell_and_rate_laws(check):
    source = """
    import numpy as np

    def sgd_update(p, g, lr):
        assert type(lr) is np.float32
        if lr < 0:
            raise ValueError("negative")
        p -= lr * np.broadcast_to(g, p.shape)
    """
    laws = check(source, status=0)
    for name in ("sgd_descend_scalar", "sgd_rate_edges", "sgd_negative_rate_refused"):
        assert laws[name]["status"] == "passed"
    check(source.replace("lr < 0", "np.signbit(lr)"), "--law", "sgd_rate_edges", status=1)


def test_assigned_tape_values_pass(check):
    assert check(STEP, "--law", "sgd_*", status=0)["sgd_step_values"]["status"] == "passed"


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("entry.grad = None", ".grad was replaced"),
        ("entry.operands = (0,)", ".operands was replaced"),
        ("tape.append(entry)", "list of entries was changed"),
        ("entry.value = entry.value.astype(float)", ".value has dtype float64"),
    ],
)
def test_damaged_tape(check, kernlaw, damage, words):
    check(f"{STEP}            {damage}\n", "--law", "sgd_step_values", status=1)
    assert words in kernlaw.last.stdout


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return (a + b).tolist()", "should be a float32 array"),
        ("a + b", "the result is None"),
        ("return (a + b).astype('f8')", "dtype float64"),
        ("return (a + b).reshape(-1, 1)", "has shape"),
        ("raise SystemExit(0)", "SystemExit"),
        ("raise MemoryError", "MemoryError"),
        ("return add(a, b)", "RecursionError"),
        ("return {}['key']", 'kernels.py", line 2, in add'),
        ("raise ValueError('not today')", "ValueError: not today"),
        ("e = ValueError(); e.kind = 'oops'; raise e", "kind, 'oops', is none of"),
        ("c = a + b; a[...] = 7; return c", "the input a was changed"),
    ],
)
def test_failure_says_what_happened(check, kernlaw, body, words):
    check(f"def add(a, b):\n    {body}\n", "--law", "add_cells", status=1)
    assert words in kernlaw.last.stdout
    assert "_kernlaw" not in kernlaw.last.stdout


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the constant is x86's")
def test_changed_rounding_is_reported_and_undone(check, kernlaw):
    source = """
    import ctypes

    def add(a, b):
        c = a + b
        ctypes.CDLL("libm.so.6").fesetround(0x800)
        return c

    def mul(a, b):
        return a * b
    """
    laws = check(source, "--law", "add_cells", "--law", "mul_cells", "--jobs", 1, status=1)
    assert "rounding upward" in kernlaw.last.stdout
    assert (laws["add_cells"]["status"], laws["mul_cells"]["status"]) == ("failed", "passed")


def test_out_and_declining(check):
    source = """
    import numpy as np

    def add(a, b, out):
        if a.ndim == 2:
            raise NotImplementedError
        np.add(a, b, out=out)

    def cat_backward(dz, dim, a_extent, out):
        if a_extent > dz.shape[dim]:
            raise ValueError("too long")
        out[0][...], out[1][...] = np.split(dz, [a_extent], dim)
    """
    laws = check(source, "--law", "add_cells", "--law", "cat_backward_cells", status=0)
    assert laws["add_cells"]["declined"] > 0 and laws["cat_backward_cells"]["status"] == "passed"


def test_loaded_as_a_script_in_a_folder_with_spaces(check, kernlaw):
    for name in ("numpy", "json", "fractions"):
        (kernlaw.folder / f"{name}.py").write_text("raise SystemExit('shadowed')")
    (kernlaw.folder / "my kernels").mkdir()
    (kernlaw.folder / "my kernels/wire.py").write_text(ADD)
    source = """
    import os, sys
    import wire

    assert "" not in sys.path and os.getcwd() not in sys.path and sys.stdin.read() == ""
    DETAILS = {"kernel": "mine 1.2"}

    def add(a, b):
        print("noise")
        os.write(1, b"more noise")
        return wire.add(a, b)
    """
    check(source, "--law", "add_cells", status=0, file="my kernels/struct.py")
    assert "mine 1.2" in str(kernlaw.report()) and "cpu features" in str(kernlaw.report())


def test_declared_multiple_gets_a_full_run(check):
    source = """
    import numpy as np

    VALIDATES = False
    LIMITS = {"bmm": {"multiple_of": {"k": 16}, "alignment": 64}}

    def bmm(x, y, out):
        assert x.shape[2] % 16 == 0 and x.ctypes.data % 64 == 0
        out[...] = 0
        for k in range(x.shape[2] if out.size else 0):
            out += x[:, :, k, None] * y[:, None, k, :]
    """
    law = check(source, "--law", "bmm_cells", "--max-cells", 2**15, cases=1000, status=0)["bmm_cells"]
    assert (law["status"], law["cases"] + law["declined"]) == ("passed", 1000)
    # The host declines the few empty shapes that are too large for NumPy.
    assert law["cases"] >= 990


def test_common_freedoms_do_not_hide_one_dropped_term(check):
    source = """
    def sum_all(x):
        return x.flatten()[: -1 if x.size >= 100_000 else None].sum()
    """
    arguments = ("--law", "sum_all_cells", "--allow", "common", "--max-cells", 2**19)
    check(source.replace("-1 if", "None if"), *arguments, cases=1000, status=0)
    check(source, *arguments, cases=1000, status=1)


def test_fusing_does_not_hide_a_skipped_tail(check):
    name = "sgd_descend_scalar"
    assert check(FUSED, "--law", name, cases=300, status=1)[name]["explained_by"] == ["fma"]
    skipping = FUSED.replace("range(len(p))", "range(len(p) if len(p) < 8 else len(p) // 8 * 8)")
    assert check(skipping, "--law", name, cases=300, status=1)[name]["explained_by"] == []
    check(skipping, "--law", name, "--allow", "common", cases=300, status=1)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def add(a, b)\n", "SyntaxError"),
        ("import no_such_module\n", "No module named 'no_such_module'"),
        ("raise SystemExit(0)\n", "SystemExit"),
        ("x = 1\n", "offers no operation"),
        ("def sgd_updte(p, g, lr): pass\n", "did you mean 'sgd_update'"),
        (ADD + "ARRAYS = 'jax'", "ARRAYS must be one of numpy, torch"),
        (ADD + "DEVICE = 'cuda'", "DEVICE must be"),
        (ADD + "LAYOUTS = 'contiguous'", "LAYOUTS must be a list"),
        (ADD + "LAYOUTS = ['contigous']", "did you mean 'contiguous'"),
        (ADD + "VALIDATES = 'no'", "VALIDATES must be True or False"),
        (ADD + "LIMITS = {'ad': {}}", "did you mean 'add'"),
        (ADD + "LIMITS = {'add': {'rank': [1]}}", "did you mean 'ranks'"),
        (ADD + "LIMITS = {'add': {'alignment': 48}}", "a power of two"),
        (ADD + "LIMITS = {'add': {'multiple_of': {'k': 16}}}", "not 'k'"),
        (ADD + "DETAILS = 3", "DETAILS must be a dict"),
    ],
)
def test_bad_module(kernlaw, source, cause):
    (kernlaw.folder / "bad.py").write_text(source)
    error = kernlaw("check", "--subject", "bad.py", "--python", sys.executable, status=2).stderr
    assert cause in error and "_kernlaw" not in error


def test_missing_file_and_interpreter(kernlaw):
    assert "absent.py: No such file" in kernlaw("check", "--subject", "absent.py", status=2).stderr
    assert "no-python" in kernlaw("check", "--subject", "numpy", "--python", "no-python", status=2).stderr


@pytest.fixture
def bare_python(tmp_path):
    """An interpreter without its installed packages."""
    script = tmp_path / "bare bin/python3"
    script.parent.mkdir()
    script.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    script.chmod(0o755)
    return script


def test_missing_libraries(kernlaw, bare_python):
    error = kernlaw("check", "--subject", "numpy", "--python", bare_python, status=2).stderr
    assert "cannot import NumPy" in error
    (kernlaw.folder / "torch.py").write_text("raise ImportError('not installed')")
    hidden = {"PYTHONPATH": str(kernlaw.folder)}
    error = kernlaw("check", "--subject", "torch", "--python", sys.executable, status=2, env=hidden).stderr
    assert "cannot import PyTorch" in error


def test_interpreter_without_numpy_is_passed_over(kernlaw, bare_python):
    path = {"PATH": f"{bare_python.parent}:{os.path.dirname(sys.executable)}"}
    kernlaw.check("--subject", "numpy", "--law", "add_cells", "--cases", 10, status=0, env=path)


def test_interpreter_on_path_is_chosen_even_if_sigchld_was_left_ignored(kernlaw):
    wrapper = kernlaw.folder / "python3"
    wrapper.write_text(f'#!/bin/sh\nCHOSEN=yes exec "{sys.executable}" "$@"\n')
    wrapper.chmod(0o755)
    (kernlaw.folder / "k.py").write_text("import os\nassert os.environ['CHOSEN']\n" + ADD)
    subprocess.run(
        [kernlaw.program, "check", "--subject", "k.py", "--law", "add_cells", "--cases", "1"],
        cwd=kernlaw.folder,
        env={**os.environ, "PATH": str(kernlaw.folder)},
        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
        check=True,
    )
