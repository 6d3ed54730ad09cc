"""--dtype: laws, reports, case files and advice in bfloat16 and float16."""

import json
import shutil
import sys
import xml.etree.ElementTree as ET

import numpy as np
import pytest

QUICK = ("--cases", 200)


def by_type(kernlaw, name, out="out"):
    return {law["dtype"]: law for law in kernlaw.report(out)["laws"] if law["name"] == name}


def test_a_law_is_reported_for_each_type(kernlaw):
    laws = ("--law", "mean_all_*", "--law", "adam_scalars_cells")
    kernlaw.check(
        "--subject", "impl", *laws, *QUICK, "--dtype", "float32,torch.bfloat16", "--dtype", "half", status=0
    )
    assert {t: law["status"] for t, law in by_type(kernlaw, "mean_all_cells").items()} == {
        "float32": "passed",
        "bfloat16": "passed",
        "float16": "passed",
    }
    for name in ("mean_all_is_sum_divided", "adam_scalars_cells"):
        assert [law["status"] for law in by_type(kernlaw, name).values()] == [
            "passed",
            *["not-applicable"] * 2,
        ]
    assert "in float32, bfloat16 and float16" in kernlaw.last.stdout
    names = [case.get("name") for case in ET.parse(kernlaw.folder / "out/junit.xml").iter("testcase")]
    assert len(set(names)) == len(names) and "mean_all_cells[float16]" in names
    assert "mean_all_cells[bfloat16]" in (kernlaw.folder / "out/index.html").read_text()


def test_float32_stays_the_default(kernlaw):
    kernlaw.check("--op", "add", *QUICK, status=0)
    assert {law["dtype"] for law in kernlaw.report()["laws"]} == {"float32"}


def test_an_unknown_type_lists_the_known_ones(kernlaw):
    assert "float32, bfloat16, float16" in kernlaw("check", "--dtype", "fp12", status=2).stderr


def test_the_settings_file_names_types(kernlaw):
    (kernlaw.folder / "kernlaw.toml").write_text('dtype = ["bf16", "fp16"]\nallow = "gpu"\n')
    kernlaw.check("--subject", "impl", "--op", "add", *QUICK, status=0)
    assert set(by_type(kernlaw, "add_cells")) == {"bfloat16", "float16"}


def test_a_type_that_the_subject_does_not_take_is_not_offered(kernlaw):
    subject = ("--subject", "fault:add-result-cut-bfloat16", *QUICK)
    kernlaw.check(*subject, "--law", "mul_cells", "--dtype", "bf16,fp16", status=2)
    assert by_type(kernlaw, "mul_cells")["float16"]["status"] == "not-offered"
    assert "Not checked: float16, which the subject does not offer" in kernlaw.last.stdout
    (entry,) = (item for item in kernlaw.report()["not_checked"] if item["operation"] == "mul")
    assert (entry["dtype"], entry["reason"]) == ("float16", "the subject does not offer float16")

    kernlaw.check(*subject, "--op", "mul", "--dtype", "bf16,fp16", status=2)
    assert kernlaw.report()["verdict"] == "No verdict"
    kernlaw.check(*subject, "--dtype", "float32", status=2)


def test_a_failure_is_shrunk_stored_replayed_and_known_in_its_type(kernlaw):
    subject = ("--subject", "fault:add-result-cut-float16", "--law", "add_cells", *QUICK)
    law = kernlaw.check(*subject, "--allow", "gpu", status=1)["add_cells"]
    assert (law["dtype"], law["counterexample"]["cells"], law["explained_by"]) == ("float16", 1, [])
    file = kernlaw.case(law)
    assert file.name == "add_cells.float16.json"
    case = json.loads(file.read_text())
    assert (case["format"], case["dtype"]) == (2, "float16")
    assert len(case["input"]["arguments"]["a"]["words"][0]) == len("0x3c00")

    assert "add_cells[float16]" in kernlaw("replay", file, status=1).stdout
    kernlaw("replay", file, "--subject", "impl", status=0)
    kernlaw("replay", file, "--subject", "fault:add-result-cut-bfloat16", status=2)
    kernlaw("shrink", file, "--out", "smaller.json", status=1)

    (kernlaw.folder / "known").mkdir()
    shutil.copy(file, kernlaw.folder / "known")
    assert (
        kernlaw.check(*subject, "--allow", "gpu", "--known", "known", status=0)["add_cells"]["status"]
        == "known"
    )
    other = ("--subject", "fault:add-result-cut-bfloat16", "--law", "add_cells", *QUICK)
    kernlaw.check(*other, "--known", "known", status=1, out="other")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda case: case.update(dtype="bfloat16"), "its dtype is bfloat16, and its input is float16"),
        (lambda case: case["input"]["arguments"]["a"].update(words=["0x3f800000"]), "not a float16's bits"),
    ],
)
def test_a_case_file_that_contradicts_its_type_says_so(kernlaw, spoil, cause):
    law = kernlaw.check("--subject", "fault:add-result-cut-float16", "--law", "add_cells", *QUICK, status=1)
    case = json.loads(kernlaw.case(law["add_cells"]).read_text())
    spoil(case)
    (kernlaw.folder / "spoilt.json").write_text(json.dumps(case))
    assert cause in kernlaw("replay", "spoilt.json", status=2).stderr


def test_an_unwritten_cell_is_called_that(kernlaw):
    kernlaw.check("--subject", "fault:add-odd-cell-lost-bfloat16", "--law", "add_cells", *QUICK, status=1)
    assert "was never written" in kernlaw.last.stdout


@pytest.mark.parametrize(
    ("fault", "law", "freedom"),
    [
        ("sum-all-half-accumulator-bfloat16", "sum_all_cells", "half-sums"),
        ("sgd-update-half-product-float16", "sgd_update_cells", "half-steps"),
    ],
)
def test_a_loss_of_accuracy_is_named_with_a_warning(kernlaw, fault, law, freedom):
    arguments = ("--subject", f"fault:{fault}", "--law", law, *QUICK)
    assert kernlaw.check(*arguments, "--allow", "gpu", status=1)[law]["explained_by"] == [freedom]
    closing = kernlaw.last.stdout.split("Does not conform.")[1]
    assert f"--allow gpu,{freedom}" in closing and "Warning: this loses accuracy" in closing
    assert "Warning: this loses accuracy" in (kernlaw.folder / "out/summary.md").read_text()
    kernlaw.check(*arguments, "--allow", f"gpu,{freedom}", status=0)


def test_an_operation_that_is_declined_in_one_type_is_checked_in_the_other_alone(kernlaw):
    (kernlaw.folder / "kernels.py").write_text("""
import numpy as np

def add(a, b):
    if a.dtype == np.float16:
        raise NotImplementedError
    return a + b

def mul(a, b):
    return a * b

def sub(a, b):
    return a - b
""")
    arguments = (
        "--subject",
        "kernels.py",
        "--python",
        sys.executable,
        "--law",
        "add_cells",
        "--law",
        "mul_cells",
    )
    kernlaw.check(*arguments, *QUICK, "--dtype", "float32,float16", status=2)
    assert "Checked: add (in float32 alone), mul, in float32 and float16" in kernlaw.last.stdout
    assert "; sub (none of the chosen laws calls it)" in kernlaw.last.stdout
    assert "have add in float16 answer more of its calls" in kernlaw.last.stdout


def test_an_overflow_that_only_an_unlucky_order_gives_is_inconclusive(kernlaw):
    np.save(kernlaw.folder / "x.npy", np.random.default_rng(1).standard_normal(1 << 21).astype(np.float16))
    for result in ("inf", "-inf"):
        done = kernlaw("verify", "sum_all", "x=x.npy", f"--result={result}", "--allow", "gpu", status=2)
        assert "inconclusive" in done.stdout
    np.save(kernlaw.folder / "x.npy", np.random.default_rng(1).standard_normal(1 << 14).astype(np.float16))
    kernlaw("verify", "sum_all", "x=x.npy", "--result", "nan", "--allow", "gpu,half-sums", status=1)
    np.save(kernlaw.folder / "x.npy", np.full(100, 1000, np.float16))
    kernlaw("verify", "sum_all", "x=x.npy", "--result", "inf", "--allow", "gpu", status=0)


def test_shards_merge_type_by_type(kernlaw):
    arguments = ("--subject", "impl", "--op", "add", "--cases", 300, "--dtype", "bf16,float32")
    kernlaw.check(*arguments, status=0)
    for index in (1, 2):
        kernlaw.check(*arguments, "--shard", f"{index}/2", status=0, out=f"shard{index}")
    kernlaw("merge", "shard1", "shard2", "--out", "merged", status=0)
    whole, merged = (
        [(law["name"], law["dtype"], law["cases"]) for law in kernlaw.report(out)["laws"]]
        for out in ("out", "merged")
    )
    assert whole == merged
