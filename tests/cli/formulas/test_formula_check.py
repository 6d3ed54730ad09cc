"""Formulas under check, replay, shrink and merge."""

import json
import re
import subprocess
import sys

import pytest
from c_subject import build
from formula_subjects import PICK, PICK_C, PICK_PY, SOFTMAX_PY, WRONG_PICK_PY, check_pick, write

FEW = ("--cases", 60)


def test_real_sizes_are_reached_and_the_error_used_is_shown(kernlaw):
    write(kernlaw, k_py=SOFTMAX_PY)
    laws = kernlaw.check("--subject", "k.py", "--op", "softmax", "--max-cells", 2**17, status=0)
    assert "n of 5120" in laws["softmax_cells"]["sizes"]["reached"]
    assert laws["softmax_same_bits"]["sizes"]["not_tried"] == []
    accuracy = laws["softmax_cells"]["accuracy"]
    assert 0 < accuracy["most_used"] <= 1000 and accuracy["sharp"] > 5 * accuracy["not_judged"]
    assert "of the permitted error" in (kernlaw.folder / "out/index.html").read_text()


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (" - x.max(-1, keepdims=True)", ""),
        ("e.sum(-1,", "e[:, : max(1, e.shape[1] // 2 * 2)].sum(-1,"),
        (".astype(x.dtype)", ".astype(np.float64)"),
        ("    return", "    x[0, 0] = 7\n    return"),
    ],
)
def test_a_wrong_softmax_is_shrunk(kernlaw, right, wrong):
    write(kernlaw, k_py=SOFTMAX_PY.replace(right, wrong))
    options = ("--op", "softmax", "--law", "*_cells", "--cases", 200, "--allow", "gpu")
    law = kernlaw.check("--subject", "k.py", *options, status=1)["softmax_cells"]
    assert law["counterexample"]["cells"] <= 3 and law["explained_by"] == []


def test_a_users_formula_in_python_and_in_c(kernlaw):
    write(kernlaw, pick_kl=PICK, k_py=PICK_PY)
    check_pick(
        kernlaw, "k.py", "--dtype", "float32,float16", "--deterministic", "--batch-invariant", status=0
    )
    check_pick(kernlaw, build(kernlaw, PICK_C), "--fence", status=0)
    assert {law["dtype"] for law in kernlaw.report()["laws"]} == {"float32", "bfloat16", "float16"}


def test_a_case_carries_its_formula(kernlaw):
    write(kernlaw, pick_kl=PICK, k_py=WRONG_PICK_PY, right_py=PICK_PY)
    case = kernlaw.case(check_pick(kernlaw, "k.py", "--set", "gain=1.1", status=1)["pick_cells"])
    stored = json.loads(case.read_text())
    assert stored["format"] == 2 and stored["input"]["arguments"]["gain"] == 1.1
    assert stored["input"]["arguments"]["at"]["words"] == ["-1"]
    printed = re.search(r"replay: +kernlaw (.*)", kernlaw.last.stdout).group(1)
    kernlaw(*printed.split(), status=1)

    write(kernlaw, other_kl=PICK.replace("at[rows] == -1, 0", "at[rows] == -1, gain * x[rows, size(n) - 1]"))
    kernlaw("replay", case, "--formulas", "other.kl", status=0)
    (kernlaw.folder / "pick.kl").unlink()
    kernlaw("replay", case, status=1)
    kernlaw("shrink", case, status=1)
    kernlaw("replay", case, "--subject", "right.py", "--op", "pick=pick", status=0)


def test_a_stored_case_of_an_edited_formula_is_passed_over(kernlaw):
    write(kernlaw, pick_kl=PICK, k_py=WRONG_PICK_PY)
    check_pick(kernlaw, "k.py", status=1)
    write(kernlaw, pick_kl=PICK.replace("gain", "factor"))
    assert check_pick(kernlaw, "k.py", status=1)["pick_cells"]["stored"] == 0
    assert check_pick(kernlaw, "k.py", status=1)["pick_cells"]["stored"] == 1


def test_shards_merge_without_the_file(kernlaw):
    write(kernlaw, pick_kl=PICK, k_py=PICK_PY)
    whole = check_pick(kernlaw, "k.py", status=0)["pick_cells"]
    for shard in (1, 2):
        options = ("--formulas", "pick.kl", "--op", "pick", "--cases", 100, "--shard", f"{shard}/2")
        kernlaw.check("--subject", "k.py", *options, out=f"s{shard}", status=0)
    (kernlaw.folder / "pick.kl").unlink()
    kernlaw("merge", "s1", "s2", "--out", "merged", status=0)
    assert kernlaw.report("merged")["laws"][0]["accuracy"] == whole["accuracy"]


def test_settings_name_formulas_from_their_own_folder(kernlaw):
    (kernlaw.folder / "ci").mkdir()
    (kernlaw.folder / "ci/pick.kl").write_text(PICK)
    (kernlaw.folder / "ci/k.toml").write_text('op = "pick"\nrequire = "pick"\nformulas = ["pick.kl"]\n')
    write(kernlaw, k_py=PICK_PY)
    assert kernlaw.check("--subject", "k.py", "--config", "ci/k.toml", *FEW, status=0)["pick_cells"]["cases"]


def test_a_replaced_formula_and_a_type_apart_are_reported(kernlaw):
    write(kernlaw, k_py=SOFTMAX_PY.replace(".astype(x.dtype)", ""))
    options = ("--subject", "k.py", "--op", "softmax", "--dtype", "float16", *FEW)
    kernlaw.check(*options, status=1)
    kernlaw.check(*options, "--dtype-of", "out=float32", status=0)
    assert "--dtype-of out=float32" in kernlaw.last.stdout
    assert "did you mean 'out'" in kernlaw("check", *options, "--dtype-of", "outt=float32", status=2).stderr

    write(kernlaw, k_py="def exp(x): return -x", mine_kl="operation exp(x[n]) -> out[n]:\n  out[n] = -x[n]")
    kernlaw.check("--subject", "k.py", "--formulas", "mine.kl", "--op", "exp", *FEW, status=0)
    assert kernlaw.report()["replaced_formulas"] == ["exp"]
    assert "your own formula for exp" in kernlaw.last.stdout


@pytest.mark.parametrize(
    ("value", "answer"), [("sqrt(-1 - square(x[n]))", "x * float('nan')"), ("within(x[n], 4, 1)", "x")]
)
def test_a_formula_that_tells_nothing_is_no_pass(kernlaw, value, answer):
    write(
        kernlaw, k_py=f"def f(x): return {answer}", f_kl=f"operation f(x[n]) -> out[n]:\n  out[n] = {value}"
    )
    laws = kernlaw.check("--subject", "k.py", "--formulas", "f.kl", "--op", "f", *FEW, status=2)
    assert laws["f_cells"]["status"] == "inconclusive" and "Inconclusive" in kernlaw.last.stdout
    assert "<error" in (kernlaw.folder / "out/junit.xml").read_text()


def test_a_row_that_depends_on_its_batch_fails_only_on_demand(kernlaw):
    nudged = "e = np.nextafter(e, np.float32(0)) if len(x) == 1 and x.shape[1] > 8 else e\n    return"
    source = SOFTMAX_PY.replace("return", "total = e.sum(-1, keepdims=True); " + nudged)
    write(kernlaw, k_py=source.replace("/ e.sum(-1, keepdims=True)", "/ total"))
    options = ("--subject", "k.py", "--op", "softmax", "--cases", 200)
    assert kernlaw.check(*options, status=0)["softmax_same_bits"]["status"] == "excused"
    kernlaw.check(*options, "--batch-invariant", status=1)
    assert " alone" in kernlaw.last.stdout


def test_a_formulas_text_stays_text_in_the_page(kernlaw):
    formula = "operation f(x[n], b: scalar in [0, 1]) -> out[n]:\n  out[n] = where(x[n]<b, b, x[n])"
    write(kernlaw, k_py="def f(x, b): return x", f_kl=formula)
    kernlaw.check("--subject", "k.py", "--formulas", "f.kl", "--op", "f", *FEW, status=1)
    assert "where(x[n] &#60; b, b, x[n])" in (kernlaw.folder / "out/index.html").read_text()


def test_starters_load_even_with_keywords_for_names(kernlaw):
    formula = "operation f(x[n], lambda: scalar in [0, 1], int: flag) -> out[n]:\n  out[n] = lambda * x[n]"
    write(kernlaw, f_kl=formula)
    for language in ("python", "c"):
        assert (
            "--formulas f.kl" in kernlaw("init", language, "--formulas", "f.kl", "--op", "f", status=0).stdout
        )
    subprocess.run([sys.executable, "subject.py"], cwd=kernlaw.folder, check=True)
    subprocess.run(["cc", "-fsyntax-only", "subject.c"], cwd=kernlaw.folder, check=True)
