"""A pass rests on enough judged calls, and every report says what it does not cover."""

import html
from xml.etree import ElementTree

import pytest

QUICK = ("--max-cells", 4096)
RIGHT_MUL = "def mul(a, b):\n    return a * b\n"
DECLINING = """
calls = 0
def {operation}(a, b):
    global calls
    calls += 1
    if not ({answers}):
        raise NotImplementedError
    return a {sign} b
VALIDATES = False
"""
DODGES = {
    "scalars": ("add", "+", "a.ndim == b.ndim == 0"),
    "empty": ("add", "+", "a.size == 0 or b.size == 0"),
    "k of 1": ("bmm", "@", "a.shape[2] == 1"),
    "zeros": ("add", "+", "not (a.any() and b.any())"),
    "first call": ("add", "+", "calls == 1"),
}
DECLINING_INVALID = """
def add(a, b):
    try:
        return a + b
    except ValueError:
        raise NotImplementedError
"""
# Each call adds the terms in another order.
SHUFFLING_SUM = """
import numpy as np
VALIDATES = False
rng = np.random.default_rng(0)
def sum_all(x):
    return rng.permutation(x.ravel()).sum()
"""
# A row alone is added up backwards.
LONELY_ROW_SUM = """
import numpy as np
LIMITS = {"sum_axis": {"validates": False, "ranks": [2], "min_extent": 1}}
def sum_axis(x, axis, keepdim):
    if axis > 1:
        raise NotImplementedError
    rows = np.flip(x, axis) if x.shape[1 - axis] == 1 else x
    sums = np.cumsum(rows, axis).take(-1, axis) + np.float32(0)
    return np.expand_dims(sums, axis) if keepdim else sums
"""


def subject(kernlaw, text):
    (kernlaw.folder / "kernels.py").write_text(text)
    return "--subject", "kernels.py", *QUICK


def declining(name):
    operation, sign, answers = DODGES[name]
    return operation, DECLINING.format(operation=operation, sign=sign, answers=answers)


def last_lines(kernlaw):
    return "\n".join(kernlaw.last.stdout.splitlines()[-10:])


@pytest.mark.parametrize("name", DODGES)
def test_a_subject_that_dodges_is_not_checked(kernlaw, name):
    operation, text = declining(name)
    options = (*subject(kernlaw, text), "--allow", "common")
    kernlaw.check(*options, status=2)
    assert "Conforms" not in kernlaw.last.stdout
    assert f"Not checked: {operation} (it declined" in last_lines(kernlaw)
    assert [item["operation"] for item in kernlaw.report()["not_checked"]] == [operation]


def test_every_report_names_what_was_not_checked(kernlaw):
    kernlaw.check(*subject(kernlaw, declining("scalars")[1] + RIGHT_MUL), status=2)
    [item] = kernlaw.report()["not_checked"]
    assert (item["operation"], item["subject"]) == ("add", "kernels.py")
    line = f"Not checked: add ({item['reason']})"
    assert line in last_lines(kernlaw)
    assert "Checked: mul, in float32, against the specification's bits; largest: mul [" in last_lines(kernlaw)
    assert kernlaw.last.stdout.endswith("No verdict.\n")
    for name in ("summary.md", "index.html", "junit.xml"):
        assert line in html.unescape((kernlaw.folder / "out" / name).read_text())
    skipped = ElementTree.parse(kernlaw.folder / "out/junit.xml").find(".//testcase[@name='add']/skipped")
    assert skipped.get("message") == "not checked: " + item["reason"]


def test_operations_that_the_options_leave_out_are_named(kernlaw):
    options = subject(kernlaw, RIGHT_MUL + "def sub(a, b):\n    return a - b\n")
    for option, reason in [(("--op", "mul"), "--op leaves"), (("--law", "mul_cells"), "none of the chosen")]:
        kernlaw.check(*options, *option, "--cases", 50, status=0)
        [item] = kernlaw.report()["not_checked"]
        assert item["operation"] == "sub"
        assert item["reason"].startswith(reason)


def test_a_run_without_the_cell_law_says_so(kernlaw):
    options = subject(kernlaw, "def add(a, b):\n    return a - b\n")
    kernlaw.check(*options, "--law", "add_same_bits", status=0)
    assert "Checked: add in part (without add_cells)" in last_lines(kernlaw)
    assert "Next: run add_cells too" in last_lines(kernlaw)


def test_a_law_that_was_wholly_declined_is_named(kernlaw):
    kernlaw.check(*subject(kernlaw, DECLINING_INVALID), "--cases", 100, status=0)
    assert "among them all of add_refusals" in last_lines(kernlaw)


def test_shards_merge_to_the_same_standing(kernlaw):
    options = (*subject(kernlaw, declining("scalars")[1] + RIGHT_MUL), "--require", "add")
    kernlaw.check(*options, status=1, out="whole")
    for index in (1, 2):
        kernlaw.check(*options, "--shard", f"{index}/2", status=0, out=f"shard{index}")
    kernlaw("merge", "shard1", "shard2", "--out", "merged", status=1)
    assert kernlaw.report("merged")["not_checked"] == kernlaw.report("whole")["not_checked"]


def test_declining_some_layouts_is_no_dodge(kernlaw):
    text = DECLINING.format(
        operation="add", sign="+", answers="a.flags.c_contiguous and b.flags.c_contiguous"
    )
    kernlaw.check(*subject(kernlaw, text), "--require", "add", status=0)
    assert "cases that the subject declined" in last_lines(kernlaw)


@pytest.mark.parametrize(
    ("limits", "named"),
    [
        ('"ranks": [2]', "change ranks"),
        ('"min_extent": 1, "max_extent": 7, "multiple_of": 8', "max_extent or multiple_of"),
    ],
)
def test_limits_that_admit_no_call_are_a_usage_error(kernlaw, limits, named):
    text = f'{RIGHT_MUL}def bmm(x, y):\n    return x @ y\nLIMITS = {{"bmm": {{{limits}}}}}'
    error = kernlaw("check", *subject(kernlaw, text), status=2).stderr
    assert "no call of bmm" in error
    assert named in error
    assert "bmm(x[batch, n, k]" in error


def test_limits_that_admit_only_scalars_earn_no_pass(kernlaw):
    options = subject(kernlaw, RIGHT_MUL + 'LIMITS = {"mul": {"max_extent": 1}}')
    kernlaw.check(*options, "--require", "mul", "--cases", 100, status=1)
    assert "mul (its limits admit only" in last_lines(kernlaw)


@pytest.mark.parametrize(
    ("raised", "status"),
    [
        ("OutOfMemoryError('tried to allocate 2 GiB')", 1),
        ("RuntimeError('CUDA error: an illegal memory access was encountered')", 1),
        ('RuntimeError("DefaultCPUAllocator: can\'t allocate memory")', 1),
        ("RuntimeError('the sizes do not match')", 0),
    ],
)
def test_only_a_deliberate_refusal_counts(kernlaw, raised, status):
    text = f"class OutOfMemoryError(RuntimeError):\n    pass\ndef add(a, b):\n    raise {raised}\n"
    laws = kernlaw.check(*subject(kernlaw, text), "--law", "add_refusals", "--cases", 20, status=status)
    if status == 1:
        assert laws["add_refusals"]["counterexample"]["kind"] == "error"
        assert raised.split("(")[0] in laws["add_refusals"]["counterexample"]["message"]


@pytest.mark.parametrize(
    ("text", "name", "flag", "other_flag"),
    [
        (SHUFFLING_SUM, "sum_all_same_bits", "--deterministic", "--batch-invariant"),
        (LONELY_ROW_SUM, "sum_axis_row_alone", "--batch-invariant", "--deterministic"),
    ],
)
def test_other_bits_are_counted_and_can_be_forbidden(kernlaw, text, name, flag, other_flag):
    options = (*subject(kernlaw, text), "--law", name, "--allow", "common", "--cases", 300)
    law = kernlaw.check(*options, other_flag, status=0)[name]
    assert law["status"] == "excused"
    assert 0 < law["incidents"]["other_bits"] < law["cases"]
    assert f"other bits in {law['incidents']['other_bits']}," in kernlaw.last.stdout
    assert f"{flag} makes that a failure" in last_lines(kernlaw)
    law = kernlaw.check(*options, flag, status=1)[name]
    assert law["explained_by"] == []
    assert flag in next(line for line in kernlaw.last.stdout.splitlines() if "replay:" in line)


def test_the_printed_replay_keeps_the_demand(kernlaw):
    options = (*subject(kernlaw, LONELY_ROW_SUM), "--law", "sum_axis_row_alone", "--allow", "common")
    case = kernlaw.case(kernlaw.check(*options, "--batch-invariant", status=1)["sum_axis_row_alone"])
    kernlaw("replay", case, "--allow", "common", "--batch-invariant", status=1)
    kernlaw("replay", case, "--allow", "common", status=0)


def test_a_kernel_with_the_same_bits_meets_both_demands(kernlaw):
    demands = ("--deterministic", "--batch-invariant", "--allow", "common")
    laws = kernlaw.check(*subject(kernlaw, RIGHT_MUL), *demands, "--cases", 200, status=0)
    assert laws["mul_same_bits"]["status"] == laws["mul_row_alone"]["status"] == "passed"
