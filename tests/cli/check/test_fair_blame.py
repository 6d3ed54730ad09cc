"""A subject is blamed only for what it did, and a known failure hides nothing else."""

import json
import shutil

import pytest

QUICK = ("--subject", "kernels.py", "--max-cells", 4096, "--law", "add_cells")
SPOILED_ADD = """
import numpy as np
def add(a, b):
    out = np.array(a + b, order="C")
    cells = out.reshape(-1)
    cells[-1:] = 0
    {also}
    return out
"""
COUNTING_ADD = """
import os, time
kept = []
def add(a, b):
    kept.append(None)
    {step}
    return a + b
"""


def write(kernlaw, text):
    (kernlaw.folder / "kernels.py").write_text(text)


@pytest.fixture
def known(kernlaw):
    """The case of a kernel that zeroes its last cell."""
    write(kernlaw, SPOILED_ADD.format(also=""))
    case = kernlaw.case(kernlaw.check(*QUICK, status=1, out="first")["add_cells"], "first")
    (kernlaw.folder / "known").mkdir()
    return kernlaw.folder / shutil.copy(case, kernlaw.folder / "known")


def test_one_file_absorbs_the_whole_of_its_bug(kernlaw, known):
    assert {"in the last cell", "gives zero"} <= set(json.loads(known.read_text())["failure"]["footprint"])
    for seed in (1, 2, 3):
        law = kernlaw.check(*QUICK, "--known", "known", "--seed", seed, status=0)["add_cells"]
        assert law["status"] == "known"
        assert "--allow" not in kernlaw.last.stdout


@pytest.mark.parametrize(
    "also", ["cells[:50] = 0", "if cells.size > 100: cells[:50] += 1", "if cells.size > 9: cells[-1] = 7"]
)
def test_a_new_bug_is_not_absorbed(kernlaw, known, also):
    write(kernlaw, SPOILED_ADD.format(also=also))
    law = kernlaw.check(*QUICK, "--known", known.parent, status=1)["add_cells"]
    assert law["known"][0]["state"] == "still-fails"
    assert law["counterexample"]["cells"] > 1
    assert law["explained_by"] == []


def test_a_misspelt_mark_is_an_error(kernlaw, known):
    known.write_text(known.read_text().replace("gives zero", "gives zeros"))
    assert "'gives zero'" in kernlaw("check", *QUICK, "--known", "known", status=2).stderr


def test_a_known_exception_absorbs_no_other_type(kernlaw):
    tile_bug = "if a.size > 8: raise KeyError(a.size)"
    write(kernlaw, COUNTING_ADD.format(step=tile_bug))
    kernlaw.check(*QUICK, status=1, out="first")
    kernlaw.check(*QUICK, "--known", "first/cases", status=0)
    write(kernlaw, COUNTING_ADD.format(step="if a.size > 20: raise TypeError\n    " + tile_bug))
    law = kernlaw.check(*QUICK, "--known", "first/cases", status=1)["add_cells"]
    assert "TypeError" in law["counterexample"]["message"]


def test_a_known_bug_in_one_output_does_not_hide_one_in_the_other(kernlaw):
    text = """
LIMITS = {{"add_backward": {{"same_shape": True, "validates": False, "layouts": ["contiguous"]}}}}
def add_backward(dz, a, b, ga, gb):
    ga[...] = 5
    gb[...] = {gb}
"""
    options = ("--subject", "kernels.py", "--law", "add_backward_cells", "--cases", 200)
    write(kernlaw, text.format(gb="gb + dz"))
    kernlaw.check(*options, status=1, out="first")
    write(kernlaw, text.format(gb="5"))
    kernlaw.check(*options, "--known", "first/cases", status=1)


@pytest.mark.parametrize(
    "step",
    [
        # As a compiler is, for some new shapes.
        "if a.ndim == 3 and a.ndim not in kept: kept.append(a.ndim); time.sleep(0.8)",
        "if len(kept) == 30 and not os.path.exists('stuck'): open('stuck', 'w').close(); time.sleep(1000)",
    ],
)
def test_a_call_that_is_slow_once_is_tried_again(kernlaw, step):
    write(kernlaw, COUNTING_ADD.format(step=step))
    law = kernlaw.check(*QUICK, "--cases", 100, "--timeout", "100ms", "--jobs", 1, status=0)["add_cells"]
    assert law["incidents"]["slow_calls"] == 1
    assert "1 call ran past --timeout" in kernlaw.last.stdout


def test_memory_that_grew_over_many_calls_blames_no_case(kernlaw):
    write(kernlaw, COUNTING_ADD.format(step="kept.append(b'x' * 2**20)"))
    law = kernlaw.check(*QUICK, "--max-memory", "200M", "--jobs", 1, status=0)["add_cells"]
    assert law["incidents"]["memory_restarts"] > 1
    assert "No case is to blame" in kernlaw.last.stdout


def test_pages_that_a_pool_shares_count_once(kernlaw):
    pool = "table = b'x' * (80 << 20)\nfor _ in range(4):\n    if os.fork() == 0:\n        time.sleep(1000)\n"
    write(kernlaw, COUNTING_ADD.format(step="time.sleep(0.002)") + pool)
    law = kernlaw.check(*QUICK, "--max-memory", "250M", "--jobs", 1, "--cases", 200, status=0)["add_cells"]
    assert law["incidents"]["memory_restarts"] == 0
