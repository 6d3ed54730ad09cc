"""One run's files absorb that run's bug, and no other."""

import json

import pytest

RUN = ("--subject", "kernels.py", "--cases", 300, "--max-cells", 4096)
UNSHIFTED = """
import numpy as np
def softmax(x):
    e = np.exp(x)
    out = e / e.sum(-1, keepdims=True)
    {also}
    return out
"""
ADD = """
import numpy as np
VALIDATES = False
def add(a, b):
    out = np.array(a + b, order="C")
    {also}
    return out
"""
LAST_CELL = "out.reshape(-1)[-1:] *= out.size < 20"
KNOWN = ("--known", "first/cases")


def write(kernlaw, source, also=""):
    (kernlaw.folder / "kernels.py").write_text(source.format(also=also))


def record(kernlaw, source, also="", without=()):
    """Stores the kernel's failures, as a release would that wrote none of the keys in `without`."""
    write(kernlaw, source, also)
    kernlaw.check(*RUN, status=1, out="first")
    for file in kernlaw.folder.glob("first/cases/*/*.json"):
        case = json.loads(file.read_text())
        for key in without:
            del case["failure"][key]
        file.write_text(json.dumps(case))


@pytest.mark.parametrize("without", [(), ("input_marks",)])
def test_an_overflowing_softmax_absorbs_itself_alone(kernlaw, without):
    record(kernlaw, UNSHIFTED, without=without)
    assert kernlaw.check(*RUN, *KNOWN, status=0)["softmax_cells"]["status"] == "known"
    kernlaw.check(*RUN, *KNOWN, "--law", "softmax_cells", "--seed", 2, status=0)
    for number, other in enumerate(
        [
            "out[...] = 42",
            "out[...] = np.nan",
            "out[~np.isfinite(out)] = 0",
            "out[:, 8:] *= 1.1",
            "if np.abs(x).max() > 1e6: out[...] = 42",
        ]
    ):
        write(kernlaw, UNSHIFTED, other)
        kernlaw.check(*RUN, *KNOWN, "--law", "softmax_cells", status=1, out=f"other{number}")


def test_a_file_that_cannot_tell_its_bug_absorbs_only_its_own_case(kernlaw):
    record(kernlaw, ADD, "out = a - b")
    law = kernlaw.check(*RUN, *KNOWN, "--law", "add_cells", status=1)["add_cells"]
    [known] = law["known"]
    assert known["state"] == "still-fails" and not known["tells_its_bug"] and known["absorbed"] <= 1
    assert "cannot tell its bug from others" in kernlaw.last.stdout


def test_a_condition_that_every_case_meets_tells_nothing(kernlaw):
    record(kernlaw, ADD, "if out.size > 100: out[...] = 7")
    law = ("--law", "add_cells")
    kernlaw.check(*RUN, *KNOWN, *law, status=0)
    write(
        kernlaw,
        ADD + "LIMITS = {{'add': {{'min_extent': 200, 'ranks': [1], 'same_shape': True}}}}",
        "out[...] = 7",
    )
    kernlaw.check(*RUN, *law, status=1, out="second")
    kernlaw.check(*RUN, "--known", "second/cases", *law, status=1)


def test_a_file_with_no_marks_gets_them_from_its_case(kernlaw):
    record(kernlaw, ADD, LAST_CELL, without=("footprint", "input_marks"))
    kernlaw.check(*RUN, *KNOWN, "--law", "add_cells", status=0)
    for number, other in enumerate(
        ["out[...] = 42", LAST_CELL + "\n    if out.size > 100: out.reshape(-1)[0] += 1"]
    ):
        write(kernlaw, ADD, other)
        kernlaw.check(*RUN, *KNOWN, "--law", "add_cells", status=1, out=f"other{number}")


def test_a_known_exception_absorbs_none_from_another_line(kernlaw):
    tile_bug = "if a.size > 40: raise KeyError(1)"
    record(kernlaw, ADD, tile_bug)
    kernlaw.check(*RUN, *KNOWN, status=0)
    write(kernlaw, ADD, "if a.size > 200: raise KeyError(2)\n    " + tile_bug)
    kernlaw.check(*RUN, *KNOWN, status=1)


def test_a_stored_case_that_is_absorbed_is_not_said_to_pass(kernlaw):
    record(kernlaw, UNSHIFTED)
    kernlaw.check(*RUN, "--law", "softmax_cells", status=1)
    # Beside a known file, a run stores its case under the next name.
    stored = kernlaw.folder / "out/cases/kernels.py/softmax_cells.json"
    stored.rename(stored.with_name("softmax_cells-2.json"))
    law = kernlaw.check(*RUN, *KNOWN, "--law", "softmax_cells", status=0)["softmax_cells"]
    assert law["status"] == "known" and law["stored"] == 0
    assert "stored case passes" not in kernlaw.last.stdout
