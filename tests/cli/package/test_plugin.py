"""The pytest plug-in, in runs of pytest of its own."""

import json
import os
import re
import subprocess
import sys

import pytest
from conftest import PACKAGE_PATH, ROOT

TESTS = """
import ctypes, kernlaw, numpy as np, pytest

def test_right():
    assert kernlaw.check("tanh", lambda x: np.tanh(x)).data["laws"][0]["cases"] == 20

@pytest.mark.parametrize("name", ["<b>"])
def test_wrong(name):
    kernlaw.check("tanh", lambda x: x)
"""


def run_pytest(folder, *arguments, status, source=None):
    if source:
        (folder / "test_k.py").write_text(source)
    env = {**os.environ, "PYTHONPATH": PACKAGE_PATH, "TMPDIR": str(folder), "TRITON_INTERPRET": "1"}
    command = [sys.executable, "-B", "-m", "pytest", "-p", "kernlaw._pytest_plugin", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_a_failure_is_short_and_runs_first_next_time(tmp_path):
    printed = run_pytest(tmp_path, "--kernlaw-cases=20", source=TESTS, status=1)
    assert "1 failed, 1 passed" in printed and "_check.py" not in printed
    assert len(re.findall("^E ", printed, re.MULTILINE)) < 12
    case = re.search(r"case: +(\S+)", printed).group(1)
    assert "tanh_cells" in case and ".pytest_cache" in case
    run_pytest(tmp_path, "--kernlaw-cases=20", "--kernlaw-seed=9", "-k", "wrong", status=1)
    (report,) = tmp_path.glob(".pytest_cache/d/kernlaw/test_wrong*/1/report.json")
    report = json.loads(report.read_text())
    assert (report["seed"], report["laws"][0]["stored_failures"]) == (9, 1)


def test_the_summary_says_what_a_pass_leaves_out_and_a_long_check_shows_progress(tmp_path):
    source = TESTS + 'def test_long():\n    kernlaw.check("tanh", lambda x: np.tanh(x), time=4, max_cells=64)'
    printed = run_pytest(tmp_path, "-k", "long", source=source, status=0)
    assert re.search(r"^kernlaw: (checking|real sizes): \d+%", printed, re.MULTILINE)
    printed = run_pytest(tmp_path, "--kernlaw-cases=20", "-k", "not long", status=1)
    (line,) = re.findall("^test_k.py::.*Not tried.*", printed, re.MULTILINE)
    assert line.startswith("test_k.py::test_right: tanh on lambda. Not tried: most sizes of real models")


def test_progress_is_shown_while_one_call_takes_long(tmp_path):
    source = """
import time, kernlaw, pytest

def test_compiling():
    def kernel(x):
        time.sleep(3.6)
        pytest.skip("this call is the only one")

    kernlaw.check("tanh", kernel)
"""
    assert "kernlaw: checking: 0%; on tanh_" in run_pytest(tmp_path, source=source, status=0)


@pytest.mark.parametrize("trouble", ["cannot be made", "is full", "is damaged"])
def test_trouble_with_the_cache_changes_no_verdict(tmp_path, trouble):
    source = TESTS
    if trouble == "cannot be made":  # Permissions would not stop root.
        (tmp_path / ".pytest_cache").mkdir()
        (tmp_path / ".pytest_cache/d").touch()
    elif trouble == "is full":
        source += "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    else:
        run_pytest(tmp_path, "--kernlaw-cases=20", source=source, status=1)
        for file in tmp_path.glob(".pytest_cache/d/**/*.json"):
            file.write_text("{")
    printed = run_pytest(tmp_path, "--kernlaw-cases=20", source=source, status=1)
    assert "1 failed, 1 passed" in printed and re.search("^E +wrong: +out", printed, re.MULTILINE)
    assert ("not saved" in printed) == (trouble != "is damaged")


def test_the_report_folder_is_not_taken_for_tests_and_a_listing_keeps_its_page(tmp_path):
    project, pages = tmp_path / "project", tmp_path / "the pages"
    project.mkdir()
    pages.mkdir()
    (project / "pytest.ini").write_text("[pytest]\naddopts = -k right --kernlaw-cases=20")
    printed = run_pytest(project, "--kernlaw-report", pages, source=TESTS, status=0)
    assert f"rootdir: {project}" in printed and printed.count("1 passed") == 1
    for listing in ("--collect-only", "--help"):
        run_pytest(project, f"--kernlaw-report={pages}", listing, status=0)
    assert "Conforms: 1" in (pages / "index.html").read_text()


def test_a_kernel_that_exits_fails_the_run(tmp_path):
    source = TESTS.replace("lambda x: x)", "lambda x: ctypes.CDLL(None).exit(0))")
    assert "FAILED tanh_cells on lambda: crash" in run_pytest(
        tmp_path, "-k", "wrong", source=source, status=1
    )


def test_one_page_for_a_run_on_several_workers(tmp_path):
    pytest.importorskip("xdist")
    options = ("-n", 2, "--kernlaw-cases=20", "--kernlaw-seed=random", "--kernlaw-report=pages")
    printed = run_pytest(tmp_path, *options, source=TESTS, status=1)
    assert f"The seed was {re.search('kernlaw: seed (.*)', printed).group(1)}." in printed
    page = (tmp_path / "pages/index.html").read_text()
    assert "Does not conform: 1; Conforms: 1" in page and "test_wrong[&lt;b&gt;]" in page


def test_it_does_nothing_in_another_project_and_replaces_no_page(tmp_path):
    printed = run_pytest(tmp_path, source="def test_other(): pass", status=0)
    assert not list(tmp_path.rglob("*kernlaw*")) and "kernlaw:" not in printed
    (tmp_path / "index.html").write_text("mine")
    assert "not written by kernlaw" in run_pytest(tmp_path, "--kernlaw-report=.", status=4)


def test_a_segfault_leaves_its_case_on_disk_and_on_the_terminal(tmp_path):
    source = TESTS.replace("lambda x: x)", "lambda x: ctypes.string_at(0) if x.size > 3 else np.tanh(x))")
    printed = run_pytest(tmp_path, "-k", "wrong", source=source, status=-11)
    assert "FAILED tanh_cells on lambda: crash" in printed and "x = shape [" in printed
    (case,) = tmp_path.glob(".pytest_cache/**/tanh_cells.json")
    assert str(case) in printed and json.loads(case.read_text())["failure"]["kind"] == "crash"


def test_the_triton_example_passes_and_its_copy_with_a_wrong_mask_fails(tmp_path):
    pytest.importorskip("triton")
    source = (ROOT / "examples/triton/test_softmax.py").read_text()
    wrong = source.replace('other=-float("inf")', "other=0")
    assert wrong != source
    (tmp_path / "test_wrong.py").write_text(wrong)
    printed = run_pytest(tmp_path, "--kernlaw-cases=8", source=source, status=1)
    assert "1 failed, 1 passed" in printed and "test_wrong.py::" in printed
    failure = re.findall("^E .*", printed, re.MULTILINE)
    assert len(failure) < 12 and re.search(r"x = shape \[1, [1-3]\]", printed)
