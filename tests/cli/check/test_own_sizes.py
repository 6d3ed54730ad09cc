"""--op, --axis, --set and --shape, and the limits of subjects that say the same."""

import json
import shlex
import subprocess

import pytest
from c_subject import build_add

# Each kernel notes its call's shapes and other arguments in calls.txt.
KERNELS = """
import json
import numpy as np

VALIDATES = False
notes = open("calls.txt", "a", buffering=1)

def note(*arguments):
    print(json.dumps([getattr(a, "shape", a) for a in arguments]), file=notes)

def my_gemm(x, y):
    note(x, y)
    out = np.zeros((x.shape[0], x.shape[1], y.shape[2]), np.float32)
    for t in range(x.shape[2] if out.size else 0):
        out += x[:, :, t, None] * y[:, None, t, :]
    return out

def my_slice(x, dim, start, stop, step):
    note(x, dim, start, stop, step)
    return x[(np.s_[:],) * dim + (np.s_[start:stop:step],)]

def my_narrow(x, dim, start, length):
    note(x, dim, start, length)
    return x[(slice(None),) * dim + (slice(start, start + length),)]

def bad_add(a, b):
    note(a, b)
    return a - b
"""


def module(kernlaw, settings=""):
    (kernlaw.folder / "k.py").write_text(KERNELS + settings)
    return "--subject", "k.py", "--jobs", 1


def calls(kernlaw):
    return [json.loads(line) for line in (kernlaw.folder / "calls.txt").read_text().splitlines()]


@pytest.mark.parametrize(
    "options, settings",
    [
        (("--op", "bmm=my_gemm", "--axis", "n=8", "--axis", "k=32..64/4"), ""),
        (
            ("--op", "all"),
            "OPERATIONS = {'bmm': my_gemm}\n"
            "LIMITS = {'bmm': {'axes': {'n': 8, 'k': {'min': 30, 'max': 64, 'multiple_of': 4}}}}",
        ),
    ],
)
def test_cases_spread_over_the_axes_taken(kernlaw, options, settings):
    laws = kernlaw.check(*module(kernlaw, settings), *options, "--law", "bmm*", "--cases", 60, status=0)
    assert laws["bmm_cells"]["cases"] >= 60 and laws["bmm_row_alone"]["cases"] >= 60
    shapes = [x for x, _ in calls(kernlaw)]
    assert {n for _, n, _ in shapes} == {8}
    assert {k for _, _, k in shapes} == set(range(32, 65, 4))
    assert sum(k == 32 for _, _, k in shapes) < len(shapes) / 2
    assert kernlaw.report()["settings"]["require"] == ["bmm"]


def test_fixed_arguments_and_places(kernlaw):
    options = ("--op", "slice=my_slice,narrow=my_narrow", "--axis", "-1=40..48", "--law", "*_cells")
    fixed = ("--set", "dim=-1", "--set", "step=2", "--set", "length=30")
    limits = "LIMITS = {'slice': {'max_index': 1000}}"
    laws = kernlaw.check(*module(kernlaw, limits), *options, *fixed, "--cases", 100, status=0)
    assert laws["slice_cells"]["cases"] >= 100 and laws["narrow_cells"]["cases"] >= 100
    for x, dim, *numbers in calls(kernlaw):
        assert dim == len(x) - 1 and 40 <= x[-1] <= 48 and max(numbers) <= 1000
        assert numbers[-1] == (2 if len(numbers) == 3 else 30)
    assert len({len(call[0]) for call in calls(kernlaw)}) >= 4


@pytest.mark.parametrize(
    "options",
    [
        "--op sum_axis,mean_axis,sum_axis_backward --set axis=-1 --set keepdim=true --axis 0=20",
        "--op cat,cat_backward --set dim=2 --axis -1=70",
        "--op select,select_backward,slice_backward,narrow_backward --set index=90 --set start=5 --axis 0=7",
        "--op permute,transpose --set perm=[2,0,1] --set i=-1 --set j=0",
        "--op reshape,mean_axis_backward --set shape=[6,35]",
        "--op add,div_backward,sum_to,sgd_update --axis -1=96 --axis 0=3 --set lr=0.125",
        "--op bmm_dx,bmm_dy --axis batch=1,m=24..48/8",
        "--op conv_bias_backward --axis channels=33 --set group=7",
        "--op adam_scalars --set eps=1e-5 --set t=1000",
    ],
)
def test_every_family_gives_a_full_run(kernlaw, options):
    laws = kernlaw.check("--subject", "impl", *options.split(), "--law", "*_cells", "--cases", 28, status=0)
    for operation in options.split()[1].split(","):
        assert laws[f"{operation}_cells"]["cases"] >= 28, operation


def test_failure_shrinks_inside_and_replays(kernlaw):
    options = ("--op", "add=bad_add", "--axis", "-1=16..64/16", "--law", "add_cells", "--cases", 20)
    laws = kernlaw.check(*module(kernlaw), *options, status=1)
    command = kernlaw.last.stdout.split("replay:  kernlaw ")[1].splitlines()[0]
    assert "FAILED" in kernlaw(*shlex.split(command), status=1).stdout
    assert calls(kernlaw)[-1][0] == [16]
    kernlaw("shrink", kernlaw.case(laws["add_cells"]), *options[:4], status=1)
    assert {a[-1] for a, _ in calls(kernlaw)} <= {16, 32, 48, 64}


@pytest.mark.parametrize(
    "options, message",
    [
        ("--op bmm --axis bacth=2", "unknown axis 'bacth'; did you mean 'batch'?"),
        ("--op bmm --axis 0=2", "the choices are batch, n, k, m"),
        ("--law bmm_cells --shape q=2", "unknown axis 'q'"),
        ("--op bmm,softmax --shape k=7,rows=3", "no one operation has all these axes"),
        ("--op bmm --axis n=9..8", "the range is empty"),
        ("--op bmm --axis n=17..31/16", "no multiple of 16"),
        ("--op bmm --axis n=8 --axis n=9", "no extent of n"),
        ("--op bmm --axis n", "is not of the form"),
        ("--op bmm --shape n=1,n=2", "n is both 1 and 2"),
        ("--op bmm --axis n=16..64/16 --shape n=17", "no extent of n"),
        ("--op bmm --shape k=100", "k from 0 to 64"),
        ("--op bmm --shape n=70000,m=70000", "out is past the limit of 2^32 cells"),
        ("--op bmm --shape n=4294967296", "from 0 to 4294967295"),
        ("--op bmm --shape n=100,k=2 --max-cells 150", "past --max-cells"),
        ("--op bmm --set x=1", "x is a tensor"),
        ("--op bmm,slice --set stpe=1", "did you mean 'step'?"),
    ],
)
def test_bad_input_shows_the_signature(kernlaw, options, message):
    settings = "bmm, slice = my_gemm, my_slice\nLIMITS = {'bmm': {'axes': {'k': {'max': 64}}}}"
    said = kernlaw("check", *module(kernlaw, settings), *options.split(), status=2).stderr
    assert message in said and "bmm(x[batch, n, k], y[batch, k, m])" in said
    assert not (kernlaw.folder / "calls.txt").exists() or calls(kernlaw) == []


@pytest.mark.parametrize(
    "options, settings, message",
    [
        ("--op bmm=my_gem", "", "did you mean 'my_gemm'?"),
        ("--op slice=my_slice --set step=0", "", "found no valid call"),
        ("--op slice=my_slice --set dim=-9", "", "from -8 to 7"),
        ("--op add=bad_add --shape 0=3,-1=4", "LIMITS = {'add': {'ranks': [1]}}", "no shape of a"),
        ("--op add=bad_add --law bmm_cells", "", "leave no law"),
        ("", "OPERATIONS = {'slise': my_slice}", "did you mean 'slice'?"),
        ("", "OPERATIONS = {'slice': 'my_slice'}", "must be a function"),
        ("--op add=bad_add", "LIMITS = {'add': {'axes': {'n': 3}}}", "unknown axis 'n'"),
        ("--op add=bad_add", "LIMITS = {'add': {'out_layouts': ['broadcast']}}", "must be one of"),
    ],
)
def test_other_bad_input(kernlaw, options, settings, message):
    assert message in kernlaw("check", *module(kernlaw, settings), *options.split(), status=2).stderr


def test_module_may_mean_something_else_by_operations(kernlaw):
    subject = module(kernlaw, "slice = my_slice\nOPERATIONS = ['slice', 'mine']")
    kernlaw.check(*subject, "--law", "slice_cells", "--cases", 8, status=0)


def test_settings_file_and_shards(kernlaw):
    (kernlaw.folder / "kernlaw.toml").write_text(
        "subject = 'impl'\nop = 'sum_axis'\nlaw = '*_cells'\ncases = 16\nexhaustive = false\n"
        "axis = {-1 = '8..32/8'}\nset = {keepdim = true}\nshape = [{0 = 3, -1 = 16}]\nmax_shapes = 50"
    )
    for shard in (1, 2):
        kernlaw.check("--shard", f"{shard}/2", status=0, out=f"s{shard}")
    kernlaw("merge", "s1", "s2", "--out", "out", status=0)
    recorded = [kernlaw.report()["settings"][key] for key in ("op", "axis", "set", "shape", "max_shapes")]
    assert recorded == [["sum_axis"], ["-1=8..32/8"], ["keepdim=true"], ["-1=16,0=3"], 50]
    kernlaw.check("--shard", "2/2", "--shape", "0=4", status=0, out="s2")
    assert "they differ in shape" in kernlaw("merge", "s1", "s2", "--out", "out", status=2).stderr


def test_c_subject_declares_the_same(kernlaw):
    entry = """kernlaw_axis(limits, "-1", 16, 64, 16);
               kernlaw_max_index(limits, 99);
               kernlaw_out_layouts(limits, KERNLAW_STEPPED);"""
    subject = build_add(kernlaw, "if (!a->rank || a->shape[a->rank - 1] % 16) abort();", entry)
    kernlaw.check("--subject", subject, "--law", "add_cells", "--cases", 40, status=0)
    assert {
        "axis -1 from 16 to 64 in multiples of 16",
        "positions, steps and counts up to 99",
        "results' layouts: contiguous, stepped",
    } <= set(kernlaw.report()["subjects"][0]["operations"]["add"])
    assert "Python module" in kernlaw("check", "--subject", subject, "--op", "add=f", status=2).stderr


@pytest.mark.parametrize("language", ["python", "c"])
def test_init_starts_every_operation(kernlaw, language):
    names = ",".join(line.split("(")[0] for line in kernlaw("ops", status=0).stdout.splitlines())
    assert "declines every case" in kernlaw("init", language, "--op", names, status=0).stdout
    if language == "c":
        build = "cc -std=c99 -Wall -Wextra -pedantic -Werror -shared -fPIC subject.c -o subject.so"
        subprocess.run(build.split(), cwd=kernlaw.folder, check=True)
    subject = "subject.so" if language == "c" else "subject.py"
    laws = kernlaw.check("--subject", subject, "--op", "bmm,sgd_step,cat", "--cases", 4, status=2)
    assert laws["bmm_cells"]["status"] == "declined"


def test_ops_shows_one(kernlaw):
    shown = kernlaw("ops", "bmm", status=0).stdout
    assert "batch, n, k, m" in shown and "bmm_row_alone" in shown and "bmm_dx_cells" not in shown
    assert "did you mean 'matmul'" in kernlaw("ops", "mm", status=2).stderr
