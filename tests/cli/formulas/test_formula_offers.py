"""Which formulas a run checks, and on what."""

import shlex

import pytest
from c_subject import build
from conftest import TORCH_PYTHON, needs_torch
from formula_subjects import PICK, SOFTMAX_PY, WRONG_PICK_C, WRONG_PICK_PY, write

FEW = ("--cases", 30, "--max-cells", 256, "--jobs", 1)
ADD = "VALIDATES = False\ndef add(a, b): return a + b\n"


def offered(kernlaw):
    return set(kernlaw.report()["subjects"][0]["operations"])


@pytest.mark.parametrize(("subtracted", "status"), [("x.max(-1, keepdims=True)", 0), ("0", 1)])
def test_a_function_named_after_a_formula_is_checked(kernlaw, subtracted, status):
    write(kernlaw, k_py=ADD + SOFTMAX_PY.replace("x.max(-1, keepdims=True)", subtracted))
    laws = kernlaw.check("--subject", "k.py", *FEW, status=status)
    assert laws["add_cells"]["status"] == "passed"
    assert laws["softmax_cells"]["status"] == ("failed" if status else "passed")


def test_a_users_formula_is_checked_in_every_kind_of_subject(kernlaw):
    write(kernlaw, pick_kl=PICK, k_py=ADD + WRONG_PICK_PY)
    library = build(kernlaw, WRONG_PICK_C)
    for subject in ("k.py", library, "cmd:" + shlex.join([kernlaw.program, "host", str(library), PICK])):
        laws = kernlaw.check("--subject", subject, "--formulas", "pick.kl", "--dtype", "f32", *FEW, status=1)
        assert laws["pick_cells"]["status"] == "failed"


def test_a_librarys_formulas_are_checked(kernlaw):
    laws = kernlaw.check("--subject", "numpy", "--law", "[ae][dx]*_cells", *FEW, status=0)
    assert laws["exp_cells"]["cases"] == 30


def test_a_signature_that_does_not_fit_is_no_verdict(kernlaw):
    write(kernlaw, k_py=ADD + "def softmax(x, axis): return x")
    error = kernlaw("check", "--subject", "k.py", *FEW, status=2).stderr
    assert "kernlaw calls softmax(x), but the subject's function takes (x, axis)" in error
    kernlaw.check("--subject", "k.py", "--op", "add", *FEW, status=0)


@pytest.mark.parametrize(
    ("source", "options", "is_offered"),
    [
        ("from math import exp, log", (), False),
        ("from numpy import exp, cumsum, matmul", (), False),
        ("from numpy import exp", ("--require", "exp"), True),
        ("from numpy import exp\nLIMITS = {'exp': {}}", (), True),
        ("import numpy\nexp = numpy.exp", (), True),
    ],
)
def test_a_function_that_is_merely_imported_is_not_offered(kernlaw, source, options, is_offered):
    write(kernlaw, k_py=ADD + source)
    kernlaw.check("--subject", "k.py", *options, *FEW, status=0)
    assert offered(kernlaw) == ({"add", "exp"} if is_offered else {"add"})


@pytest.mark.parametrize("source", ["from numpy import exp2 as exp", "from mine import exp"])
def test_any_other_import_is_checked(kernlaw, source):
    mine = "import numpy\ndef exp(x): return numpy.exp2(x)\nexp.__module__ = 'numpy'"
    write(kernlaw, k_py=ADD + source, mine_py=mine)
    assert kernlaw.check("--subject", "k.py", *FEW, status=1)["exp_cells"]["status"] == "failed"


@needs_torch
def test_what_is_imported_from_pytorch_is_not_offered(kernlaw):
    imports = (
        "from torch import exp, softmax, tanh as sigmoid\nfrom torch.nn.functional import gelu, linear, silu"
    )
    write(kernlaw, k_py=ADD + imports)
    kernlaw.check("--subject", "k.py", "--python", TORCH_PYTHON, "--law", "add_cells", *FEW, status=0)
    assert offered(kernlaw) == {"add", "sigmoid"}


@pytest.mark.parametrize(
    "options",
    [
        "--op softmax",
        "--op add,softmax",
        "--op all",
        "--require softmax",
        "--law add_cells --law softmax_cells",
        "--formulas pick.kl",
        "--config named.toml",
    ],
)
def test_a_formula_with_no_subject_is_no_verdict(kernlaw, options):
    write(kernlaw, pick_kl=PICK, named_toml='op = "softmax"')
    assert "name yours with --subject" in kernlaw("check", *options.split(), *FEW, status=2).stderr


def test_the_oracle_is_held_to_a_formula_only_if_both_are_named(kernlaw):
    assert kernlaw.check("--subject", "oracle", "--op", "softmax", *FEW, status=0)["softmax_cells"]["cases"]
    assert "softmax_cells" not in kernlaw.check("--law", "s*_cells", *FEW, status=0)
