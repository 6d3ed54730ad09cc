"""What release 0.2.0 wrote or accepted, kept in tests/release/0.2.0, still works.

`guides` has the programs of its manual. Each line of a `commands.txt` is an exit status and a command.
"""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from conftest import PACKAGE_PATH, TORCH_PYTHON, needs_torch, shell
from pinned import QUICK, RELEASES, assert_keeps, assert_shards_merge, assert_unedited, compile_c

RELEASE = RELEASES / "0.2.0"
CASES = sorted(str(file.relative_to(RELEASE)) for file in RELEASE.glob("cases/*"))


@pytest.fixture
def kernlaw(kernlaw):
    """Runs in a copy of the files, which name each other by relative paths."""
    shutil.copytree(RELEASE, kernlaw.folder, dirs_exist_ok=True)
    return kernlaw


def test_no_file_was_edited():
    assert_unedited(RELEASE, "a32b48381d834a7e4ef8ba1870d0a86854d4c7f88863c3df8948d8a2d23b7d5f")


@pytest.mark.parametrize("case", CASES)
def test_a_case_fails_on_its_subject_and_passes_on_the_oracle(kernlaw, case):
    assert "wrong-value" in kernlaw("replay", case, status=1).stdout
    kernlaw("replay", case, "--subject", "oracle", status=0)


@pytest.mark.parametrize("case", CASES)
def test_a_case_exports_to_a_program_that_fails(kernlaw, case):
    kernlaw("export", case, "--as", "python", "--out", "again.py", status=0)
    done = subprocess.run([sys.executable, "again.py"], cwd=kernlaw.folder, capture_output=True, text=True)
    assert done.returncode == 1 and "should be" in done.stdout


def test_a_file_of_formulas_tells_right_from_wrong(kernlaw):
    run = ("--subject", "kernels.py", "--formulas", "pick.kl", *QUICK)
    kernlaw.check(*run, "--op", "block_norm", "--dtype", "float16", status=0)
    assert kernlaw.check(*run, "--op", "pick", status=1)["pick_cells"]["status"] == "failed"


def test_a_known_failure_absorbs_its_own_bug(kernlaw):
    run = ("--subject", "kernels.py", "--law", "add_cells", "--known", "known/add", *QUICK)
    (known,) = kernlaw.check(*run, status=0)["add_cells"]["known"]
    assert known["state"] == "still-fails" and known["absorbed"] > 0


def test_shards_merge_to_the_same_report_and_whole_cases(kernlaw):
    assert_shards_merge(kernlaw, RELEASE, but=("summary", "text", "outcome"))


def test_a_report_folder_is_replaced_and_its_case_tried_first(kernlaw):
    run = ("--subject", "kernels.py", "--law", "mul_cells", "--dtype", "float16", *QUICK)
    laws = kernlaw.check(*run, out="report", status=1)
    assert_keeps(laws["mul_cells"], {"status": "failed", "stored": 1, "stored_failures": 1})
    assert not list(kernlaw.folder.glob("report/*.stale"))


def test_the_templates_conform(kernlaw):
    compile_c(kernlaw, "templates/subject.c")
    for subject in ("./subject.so", "templates/subject.py"):
        kernlaw.check("--subject", subject, "--law", "add_*", "--require", "add", *QUICK, status=0)


def test_a_library_with_the_header_of_the_release_keeps_its_types_and_limits(kernlaw):
    limits = 'limits->validates = 0; kernlaw_axis(limits, "-1", 8, 64, 8); kernlaw_out_layouts(limits, 2);'
    source = (RELEASE / "guides/subjects/add.c").read_text().replace("limits->validates = 0;", limits)
    (kernlaw.folder / "add.c").write_text(source)
    compile_c(kernlaw, "-Itemplates", "add.c")
    kernlaw.check("--subject", "./subject.so", "--law", "add_cells", *QUICK, status=0)
    (subject,) = kernlaw.report()["subjects"]
    assert subject["dtypes"] == ["float32", "bfloat16"]
    wanted = {"axis -1 from 8 to 64 in multiples of 8", "results' layouts: contiguous, permuted"}
    assert wanted <= set(subject["operations"]["add"])


@pytest.mark.parametrize("guide", sorted(file.parent.name for file in RELEASE.glob("guides/*/commands.txt")))
def test_the_commands_of_a_guide_end_as_they_did(kernlaw, guide):
    folder = kernlaw.folder / "guides" / guide
    for line in (folder / "commands.txt").read_text().splitlines():
        status, command = line.split(" ", 1)
        done = shell(command, folder)
        assert done.returncode == int(status), f"$ {command}\n{done.stdout}"


KNOWN_SOFTMAX = """

def test_known():
    report = kernlaw.check("softmax", my_softmax, dtype=torch.bfloat16, known="../known/softmax")
    (known,) = [known for law in report.data["laws"] for known in law["known"]]
    assert known["state"] == "still-fails" and known["absorbed"] > 0
"""


@needs_torch
def test_the_tests_of_the_guides_end_as_they_did_and_the_readmes_bug_can_be_known(kernlaw):
    # One run for all, since PyTorch is slow to import.
    guides = kernlaw.folder / "guides"
    with (guides / "readme/test_softmax.py").open("a") as file:
        file.write(KNOWN_SOFTMAX)
    options = ["-p", "kernlaw._pytest_plugin", "--import-mode=importlib", "--junitxml=outcomes.xml"]
    done = subprocess.run(
        [TORCH_PYTHON, "-m", "pytest", *options, "--kernlaw-cases=50"],
        cwd=guides,
        env=os.environ | {"PYTHONPATH": PACKAGE_PATH, "OMP_WAIT_POLICY": "passive"},
        capture_output=True,
        text=True,
    )
    outcomes = {
        f"{test.get('classname').split('.')[0]}:{test.get('name')}": "".join(
            ending.get("message").split(":")[0] for ending in test.iterfind("*[@message]")
        )
        for test in ElementTree.parse(guides / "outcomes.xml").iter("testcase")
    }
    fails = ["readme:test_softmax", "failures:test_online", "failures:test_eager"]
    passes = ["readme:test_known", "start:test_softmax", "check:test_attention", "check:test_matmul"]
    passes += ["failures:test_mended", "own-operation:test_norm"]
    assert outcomes == dict.fromkeys(fails, "kernlaw.Nonconformance") | dict.fromkeys(passes, ""), done.stdout
