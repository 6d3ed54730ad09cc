"""Failures that stay large: how they are stored, described and exported."""

import base64
import json
import sys
import zlib

import numpy as np
import pytest
from test_export import C_ADD, call, run

FAR_TILES = """
def bmm(x, y):
    z = x @ y
    if x.shape[2] > 32:
        z[:, 128:, 128:] = 0
    return z
"""


def pack(words):
    return base64.b64encode(zlib.compress(words.tobytes())).decode()


def unpack(stored):
    return np.frombuffer(zlib.decompress(base64.b64decode(stored["packed"])), "<f4").reshape(stored["shape"])


def packed(array, **more):
    return {"dtype": "float32", "shape": array.shape, "packed": pack(array.astype("<f4")), **more}


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)


def write_case(kernlaw, failing, **failure):
    failure = {
        "kind": "wrong-value",
        "message": "",
        "allowed": [],
        "explained_by": [],
        "classes": [],
        **failure,
    }
    law = failing["operation"] + "_cells"
    case = {
        "format": 2,
        "law": law,
        "subject": "kernels.py",
        "input": failing,
        "before": [],
        "failure": failure,
    }
    (kernlaw.folder / "case.json").write_text(json.dumps(case))


def run_python(kernlaw, source, status):
    kernlaw("export", "case.json", "--as", "python", "--out", "again.py", status=0)
    (kernlaw.folder / "kernels.py").write_text(source)
    return run(kernlaw, sys.executable, "again.py", status=status)


def run_c(kernlaw, root, source, status):
    kernlaw("export", "case.json", "--as", "c", "--out", "again.c", status=0)
    (kernlaw.folder / "subject.c").write_text(source)
    flags = ("-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{root}/subjects/include")
    run(kernlaw, "cc", *flags, "again.c", "subject.c", status=0)
    return run(kernlaw, "./a.out", status=status)


def test_a_large_failure_shrinks_to_a_small_file_that_replays(kernlaw):
    (kernlaw.folder / "kernels.py").write_text(FAR_TILES)
    product = call("bmm", x=packed(normal(2, 150, 40)), y=packed(normal(2, 40, 160)))
    write_case(kernlaw, product, allowed=["fma", "reorder"])
    replayed = kernlaw("replay", "case.json", "--allow", "common", "--python", sys.executable, status=1)
    assert "rows 128 on, columns 128 on: all of those" in replayed.stdout
    kernlaw("shrink", "case.json", "--python", sys.executable, status=1)
    text = (kernlaw.folder / "case.json").read_text()
    case = json.loads(text)
    assert case["format"] == 2 and len(text) < 4000
    assert np.array_equal(unpack(case["input"]["arguments"]["x"]), np.ones((1, 129, 33)))
    kernlaw("replay", "case.json", "--python", sys.executable, status=1)
    assert "out[0, 128, 128] is 0.0" in run_python(kernlaw, FAR_TILES, 1)
    assert "is right" in run_python(kernlaw, "def bmm(x, y):\n    return x @ y\n", 0)


def test_many_wrong_positions_are_packed_and_a_few_are_listed(kernlaw):
    source = (
        "def add(a, b):\n    z = a + b\n    if z.size > {}:\n        z.reshape(-1)[::2] = -1\n    return z\n"
    )
    for threshold, is_packed in [(20_000, True), (100, False)]:
        (kernlaw.folder / "kernels.py").write_text(source.format(threshold))
        write_case(kernlaw, call("add", a=packed(normal(30_000)), b=packed(normal(30_000))))
        kernlaw("shrink", "case.json", "--python", sys.executable, status=1)
        case = json.loads((kernlaw.folder / "case.json").read_text())
        wrong = case["failure"]["mismatch"]["wrong"]
        if is_packed:
            wrong = np.cumsum(np.frombuffer(zlib.decompress(base64.b64decode(wrong["packed"])), "<u4"))
        assert list(wrong) == list(range(0, threshold + 1, 2))
        kernlaw("replay", "case.json", "--python", sys.executable, status=1)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"shape": [1 << 28]}, "are 5000, and should be 268435456"),
        ({"shape": [4999]}, "are more than 4999"),
        ({"packed": pack(np.ones(5000, "<f4"))[:-8]}, "damaged or cut short"),
        ({"packed": ""}, "damaged or cut short"),
        ({"packed": "a!cd"}, "not base64"),
        ({"packed": "abc"}, "not base64"),
        ({"words": []}, "both 'words' and 'packed'"),
    ],
)
def test_packed_words_that_do_not_fit_are_refused(kernlaw, change, complaint):
    write_case(kernlaw, call("sum_all", x={**packed(np.ones(5000)), **change}))
    assert complaint in kernlaw("export", "case.json", "--as", "c", status=2).stderr


def test_verify_says_where(kernlaw):
    a = normal(100, 64)
    result = a + a
    result[:, 7::8] = 0
    np.save(kernlaw.folder / "a.npy", a)
    np.save(kernlaw.folder / "z.npy", result)
    done = kernlaw("verify", "add", "a=a.npy", "b=a.npy", "--result", "z.npy", status=1)
    assert "where: column 7 of every 8: all of those" in done.stdout


def test_the_page_maps_the_wrong_cells(kernlaw):
    source = "def add(a, b):\n    z = a + b\n    if z.size > 300:\n        z[...] = -77\n    return z\n"
    (kernlaw.folder / "kernels.py").write_text(source)
    kernlaw.check(
        "--subject", "kernels.py", "--python", sys.executable, "--law", "add_cells", "--cases", 200, status=1
    )
    page = (kernlaw.folder / "out/index.html").read_text()
    assert 'aria-label="the wrong cells of out [301]"' in page
    assert '<path class="all" d="M0 0h76v1h-76z"/>' in page


def test_large_programs_judge_every_cell_of_an_add(kernlaw, root):
    a, b = normal(20_000), normal(20_000) * 3
    a[5], b[5], a[6] = 0, 0, np.nan
    write_case(kernlaw, call("add", a=packed(a), b=packed(b)), allowed=["fma", "reorder", "zero-sign"])
    for cell, value, status in [(5, "-0.0", 0), (6, "-(1e999 - 1e999)", 0), (7, "-0.0", 1), (19_999, "1", 1)]:
        source = f"def add(a, b):\n    z = a + b\n    z[{cell}] = {value}\n    return z\n"
        said = "is right" if status == 0 else f"out[{cell}] is"
        assert said in run_python(kernlaw, source, status)
        bug = f"*kernlaw_f32(out, {cell}) = {value.replace('1e999', '__builtin_inff()')};"
        assert said in run_c(kernlaw, root, C_ADD.replace("/* BUG */", bug), status)


def test_large_programs_count_the_cells_that_they_cannot_judge(kernlaw, root):
    a = normal(20_000)
    actual = a + a
    actual[10_000:] = 7
    wrong = {"count": 10_000, "packed": pack(np.array([10_000] + [1] * 9_999, "<u4"))}
    mismatch = {
        "tensor": "out",
        "wrong": wrong,
        "expected": packed(a + a),
        "actual": packed(actual),
        "permitted": "",
    }
    write_case(kernlaw, call("add", a=packed(a), b=packed(a)), allowed=["flush"], mismatch=mismatch)
    for first, end, status, said in [
        (10_000, 20_000, 1, "wrong cells: 10000 of 20000"),
        (0, 0, 0, "the kernel is right"),
        (1, 2, 0, "1 were not judged"),
    ]:
        source = f"def add(a, b):\n    z = a + b\n    z[{first}:{end}] = 7\n    return z\n"
        assert said in run_python(kernlaw, source, status)
        bug = f"for (int i = {first}; i < {end}; ++i) *kernlaw_f32(out, i) = 7;"
        assert said in run_c(kernlaw, root, C_ADD.replace("/* BUG */", bug), status)


def test_a_failures_own_calls_come_first_at_the_same_address(kernlaw, root):
    first, then = (call("add", a=packed(np.full(9, value)), b=packed(np.ones(9))) for value in (1, 2))
    write_case(kernlaw, then, before=[first])
    stale = "seen = {}\ndef add(a, b):\n    return seen.setdefault(a.ctypes.data, a.copy()) + b\n"
    assert "out[0] is 2.0" in run_python(kernlaw, stale, 1)
    bug = "static void* seen; if (seen == a->data) *kernlaw_f32(out, 0) = 2; seen = a->data;"
    assert "out[0] is 2 " in run_c(kernlaw, root, C_ADD.replace("/* BUG */", bug), 1)
    kernlaw("export", "case.json", "--as", "npy", "--out", "arrays", status=0)
    assert np.array_equal(np.load(kernlaw.folder / "arrays/before1.a.npy"), np.ones(9))
