"""A kernel whose `out` has a default is called both ways."""

import subprocess
import sys

import kernlaw as package
import numpy as np
import pytest

SOURCE = """
import numpy as np

VALIDATES = False

def add(a, b, out=None):
    if out is None:
        WITHOUT
    else:
        WITH
"""
RIGHT = {"WITHOUT": "return a + b", "WITH": "np.add(a, b, out=out)"}


def check(kernlaw, status, *options, **bodies):
    bodies = RIGHT | bodies
    source = SOURCE.replace("WITHOUT", bodies["WITHOUT"]).replace("WITH", bodies["WITH"])
    (kernlaw.folder / "k.py").write_text(source)
    few = ("--cases", 60, "--max-cells", 256, "--jobs", 1)
    return kernlaw.check("--subject", "k.py", "--law", "add_cells", *few, *options, status=status)[
        "add_cells"
    ]


def exported(kernlaw, law):
    kernlaw("export", kernlaw.case(law), "--as", "python", "--out", "again.py", status=0)
    return lambda: subprocess.run(
        [sys.executable, "again.py"], cwd=kernlaw.folder, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("bodies", "way"),
    [
        ({"WITHOUT": "return a - b"}, "without"),
        ({"WITH": "np.subtract(a, b, out=out)"}, "with"),
        ({"WITHOUT": "return a.missing"}, "without"),
        ({"WITH": "out.missing"}, "with"),
        ({"WITHOUT": "return a - b", "WITH": "raise NotImplementedError"}, "without"),
    ],
)
def test_the_wrong_way_is_shrunk_named_replayed_and_exported(kernlaw, bodies, way):
    law, words = check(kernlaw, 1, **bodies), f"the kernel was called {way} out"
    assert law["counterexample"]["cells"] <= 1 and words in kernlaw.last.stdout
    assert words in kernlaw("replay", kernlaw.case(law), status=1).stdout
    done = exported(kernlaw, law)()
    assert done.returncode == 1 and words in done.stdout


def test_a_way_that_a_freedom_explains_does_not_hide_one_that_is_wrong(kernlaw):
    law = check(kernlaw, 1, WITH="out[...] = a + b + np.float32(0)", WITHOUT="return np.full_like(a + b, 7)")
    assert law["explained_by"] == [] and "without out" in kernlaw.last.stdout


def test_right_ways_pass_and_a_result_may_be_a_tuple_of_one(kernlaw):
    again = exported(kernlaw, check(kernlaw, 1, WITHOUT="return (a - b,)"))
    assert again().returncode == 1
    assert check(kernlaw, 0, WITHOUT="return (a + b,)")["cases"] == 60
    assert again().returncode == 0
    check(kernlaw, 1, WITHOUT="return a + b, a")
    assert "a tuple of 2, and should be one tensor" in kernlaw.last.stdout


@pytest.mark.parametrize("unsteady", [None, "with", "without"])
def test_each_way_is_held_to_its_own_bits(unsteady):
    calls = {"with": 0, "without": 0}

    def exp(x, out=None):
        way = "without" if out is None else "with"
        calls[way] += 1
        y = np.exp(x.astype("f8")).astype("f4")
        is_nudged = calls[way] % 2 if way == unsteady else way == "with"
        y = np.where((y > 1) & (y < 2), np.nextafter(y, np.float32(0)), y) if is_nudged else y
        if out is not None:
            out[...] = y
        return y

    options = {"cases": 100, "max_cells": 256, "deterministic": True}
    if unsteady:
        with pytest.raises(package.Nonconformance, match="exp_same_bits"):
            package.check("exp", exp, **options)
    else:
        assert package.check("exp", exp, **options).conforms and calls["with"] == calls["without"]
