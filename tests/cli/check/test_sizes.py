"""Real sizes, --shape and --max-shapes, as a user meets them."""

import pytest

LOGGING = """
import numpy as np
def note(name, *arrays):
    with open("calls.log", "a") as file:
        layouts = [(x.shape, x.strides, x.ctypes.data % 256) for x in arrays if x.size]
        print(name, layouts, [x.shape for x in arrays], file=file)
def add(a, b):
    note("add", a, b)
    return a + b
def bmm(x, y):
    note("bmm", x, y)
    if x.ndim != 3 or y.ndim != 3 or len(x) != len(y):
        raise ValueError("not two batches of matrices")
    return x @ y
"""


def subject(kernlaw, text):
    (kernlaw.folder / "kernels.py").write_text(text)
    return "--subject", "kernels.py"


def test_a_fault_between_the_drawn_sizes_is_caught_and_shrunk(kernlaw):
    wrong = "def add(a, b):\n    z = a + b\n    return z * 0 if 9_000 < z.size < 30_000 else z\n"
    law = kernlaw.check(*subject(kernlaw, wrong), "--law", "add_cells", "--max-cells", 65536, status=1)[
        "add_cells"
    ]
    assert law["sizes"]["failures"] > 0
    assert 9_000 < law["counterexample"]["cells"] < 12_000


def test_the_report_says_what_was_reached(kernlaw):
    run = ("--subject", "impl", "--law", "bmm_cells", "--cases", 1000, "--max-cells", 600_000)
    sizes = kernlaw.check(*run, status=0)["bmm_cells"]["sizes"]
    assert sizes["axes"] == ["batch", "n", "k", "m"]
    assert {"three unequal, ragged sides past 512", "k of 14336", "2^17 cells"} <= set(sizes["reached"])
    assert "2^22 cells" in sizes["outside_limits"] and not sizes["not_tried"]
    assert "n (up) with m (across)" in (kernlaw.folder / "out/index.html").read_text()


@pytest.mark.parametrize(
    "operation, shape, condition",
    [
        ("bmm(x, y):\n    z = x @ y", "n=37,k=301", "x.shape[1:] == (37, 301)"),
        ("add(a, b):\n    z = a + b", "-1=1001", "z.shape[-1:] == (1001,)"),
        ("add(a, b):\n    z = a + b", "0=77,1=13,2=19", "z.shape == (77, 13, 19)"),
    ],
)
def test_a_users_shape_is_tried_even_in_a_short_run(kernlaw, operation, shape, condition):
    wrong = f"def {operation}\n    return z * 0 if {condition} else z\n"
    run = (*subject(kernlaw, wrong), "--law", "???_cells", "--cases", 20, "--allow", "common")
    kernlaw.check(*run, status=0)
    kernlaw.check(*run, f"--shape={shape}", status=1)


def test_max_shapes_holds_across_every_law(kernlaw):
    run = (*subject(kernlaw, LOGGING), "--allow", "common", "--max-shapes", 20, "--max-cells", 300_000)
    laws = kernlaw.check(*run, "--shape", "n=37,k=301", status=0)
    calls = (kernlaw.folder / "calls.log").read_text().splitlines()
    for name in "add", "bmm":
        assert 15 <= len({call for call in calls if call.startswith(name)}) <= 20
        assert laws[f"{name}_cells"]["cases"] > 900 and laws[f"{name}_cells"]["sizes"]["cases"] > 20
        assert laws[f"{name}_refusals"]["status"] == laws[f"{name}_same_bits"]["status"] == "passed"
    assert any("37, 301)" in call for call in calls)


def test_a_formula_gets_long_strided_axes(kernlaw):
    # A row of one block and a tail has a path of its own, which takes the row to be dense.
    wrong = """
import numpy as np
def double(x):
    if 4096 < x.shape[1] < 8192 and x.strides[1] > 4:
        x = np.lib.stride_tricks.as_strided(x, strides=(x.strides[0], 4))
    return 2 * x
"""
    formula = "operation double(x[rows, n]) -> out[rows, n]:\n  out[rows, n] = 2 * x[rows, n]"
    (kernlaw.folder / "double.kl").write_text(formula)
    run = ("--formulas", "double.kl", "--law", "double_cells", "--max-cells", 2**17)
    law = kernlaw.check(*subject(kernlaw, wrong), *run, status=1)["double_cells"]
    assert law["failures"] == 0 < law["sizes"]["failures"]
    assert law["counterexample"]["cells"] >= 4097


@pytest.mark.parametrize("count", [9, 20])
def test_every_axis_of_a_formula_gets_real_sizes(kernlaw, count):
    axes = [f"a{number}" for number in range(1, count + 1)]
    x, y, z = (f"[{', '.join(axes[first::3])}]" for first in (0, 1, 2))
    (kernlaw.folder / "f.kl").write_text(
        f"operation f(x{x}, y{y}, z{z}) -> u{x}, v{y}, w{z}:\n  u{x} = -x{x}\n  v{y} = -y{y}\n  w{z} = -z{z}"
    )
    right = "def f(x, y, z):\n    return -x, -y, -z\n"
    run = ("--formulas", "f.kl", "--law", "f_cells", "--max-cells", 2**17)
    sizes = kernlaw.check(*subject(kernlaw, right), *run, status=0)["f_cells"]["sizes"]
    assert sizes["axes"] == [axis for first in (0, 1, 2) for axis in axes[first::3]]
    assert {f"{axis} past 2^16" for axis in axes} <= set(sizes["reached"])
    assert len(sizes["largest"]) == count

    # The signature's last axis is that of z.
    wrong = right.replace("-z", "z if z.shape[-1] == 5120 else -z")
    law = kernlaw.check(*subject(kernlaw, wrong), *run, status=1)["f_cells"]
    assert law["failures"] == 0 < law["sizes"]["failures"]
