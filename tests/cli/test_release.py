"""What release 0.1.0 wrote or accepted, kept in tests/release/0.1.0, still works.

Drawn cases, buffer sizes and wording may change, and reports may gain keys, so nothing here pins them.
"""

import json
import shlex
import shutil
import sys

import pytest
import recorded_subject
from pinned import (
    QUICK,
    RELEASES,
    assert_keeps,
    assert_shards_merge,
    assert_unedited,
    compile_c,
    load,
    statuses,
)

RELEASE = RELEASES / "0.1.0"
CASES = sorted(
    str(file.relative_to(RELEASE))
    for glob in ("cases/*", "shards/1/cases/*/*")
    for file in RELEASE.glob(glob)
)


@pytest.fixture
def kernlaw(kernlaw):
    """Runs in a copy of the files, which name each other by relative paths."""
    shutil.copytree(RELEASE, kernlaw.folder, dirs_exist_ok=True)
    return kernlaw


def test_no_file_was_edited():
    assert_unedited(RELEASE, "353ec3ccfbf924f419836b4eb3ce86e9d7589129acd59742df83c4e12a491f4e")


@pytest.mark.parametrize("case", CASES)
def test_a_case_fails_as_it_did_on_the_subject_that_it_names(kernlaw, case):
    kind = load(RELEASE / case)["failure"]["kind"]
    timeout = ("--timeout", "100ms") if kind == "hang" else ()
    assert kind in kernlaw("replay", case, *timeout, status=1).stdout


def test_every_case_passes_on_impl(kernlaw):
    kernlaw("replay", *CASES, "--subject", "impl", status=0)


def test_an_explained_case_passes_under_its_freedoms(kernlaw):
    case = "cases/explained.json"
    kernlaw("replay", case, "--allow", ",".join(load(RELEASE / case)["failure"]["explained_by"]), status=0)


def test_a_case_exports_with_its_earlier_calls(kernlaw):
    program = kernlaw("export", "cases/history.json", "--as", "python", status=0).stdout
    assert "Fraction(999, 1000)" in program and "strides=(-2,)" in program


def test_a_case_shrinks(kernlaw):
    kernlaw("shrink", "known/reshape_cells.json", "--out", "small.json", status=1)
    kernlaw("replay", "small.json", status=1)


def test_arguments_of_eval(kernlaw):
    arguments = (RELEASE / "eval/arguments-sgd-step.txt").read_text().splitlines()
    text = kernlaw("eval", *arguments, status=0).stdout
    assert "0x41500000" in text and "0xbfa00000" in text


def test_known_failures_absorb_their_own_bugs_and_no_other(kernlaw):
    run = ("--subject", "kernels.py", "--known", "known", *QUICK)
    laws = kernlaw.check(*run, "--law", "flatten_cells", "--law", "reshape_cells", status=0)
    assert statuses(laws) == {"flatten_cells": "known", "reshape_cells": "known"}
    for law in laws.values():
        (known,) = law["known"]
        assert known["state"] == "still-fails" and known["absorbed"] > 0

    # The same wrong value, but now outside the class that the file lists too.
    with (kernlaw.folder / "kernels.py").open("a") as module:
        module.write("def reshape(x, shape):\n    return np.full_like(x.reshape(shape), WRONG)\n")
    laws = kernlaw.check(*run, "--law", "reshape_cells", status=1)
    assert statuses(laws) == {"reshape_cells": "failed"}


def test_shards_merge_to_the_same_report_and_whole_cases(kernlaw):
    assert_shards_merge(kernlaw, RELEASE)


def test_a_report_folder_is_replaced_and_its_case_tried_first(kernlaw):
    laws = kernlaw.check("--subject", "kernels.py", "--law", "flatten_cells", *QUICK, out="report", status=1)
    assert_keeps(laws["flatten_cells"], {"status": "failed", "stored": 1, "stored_failures": 1})
    assert not list(kernlaw.folder.glob("report/*.stale"))


def test_an_audit_is_replaced_by_one_with_all_its_keys(kernlaw):
    released = load(RELEASE / "audit/audit.json")
    kernlaw("audit", "--only", "fault:sgd-tail-skipped", *QUICK, "--out", "audit", status=0)
    audit = load(kernlaw.folder / "audit/audit.json")
    assert audit != released
    assert_keeps(
        audit, released, but=("kernlaw", "format", "seconds", "summary", "says", "caught_by", "laws")
    )
    assert audit["laws"].keys() >= released["laws"].keys()
    assert audit["faults"][0]["caught_by"][0].keys() >= released["faults"][0]["caught_by"][0].keys()


def test_settings_with_every_key(kernlaw):
    python = kernlaw.folder / "settings/python"
    python.write_text(f'#!/bin/sh\ntouch "$0.ran"\nexec {shlex.quote(sys.executable)} "$@"\n')
    python.chmod(0o755)
    kernlaw.folder /= "settings"
    kernlaw("check", status=0)
    assert python.with_suffix(".ran").exists()
    report = kernlaw.report("results")
    assert_keeps(report, {"seed": 7, "allowed": ["fma", "zero-sign"], "shard": {"index": 1, "count": 1}})
    assert_keeps(report["settings"], {"cases": 130, "max_cells": 4096, "require": ["flatten", "transpose"]})
    laws = statuses({law["name"]: law for law in report["laws"]})
    assert_keeps(laws, {"flatten_cells": "known", "transpose_cells": "passed"})
    assert "transpose_refusals" not in laws and "add_cells" not in laws


def test_settings_with_a_time(kernlaw):
    kernlaw("check", "--config", "settings/timed.toml", status=0)
    report = kernlaw.report("settings/results")
    assert_keeps(report, {"allowed": ["fma", "zero-sign"], "settings": {"time_ms": 100, "max_cells": 64}})
    assert_keeps(report["laws"], [{"name": "add_cells", "subject": "impl", "status": "passed"}])


def test_the_python_template_conforms(kernlaw):
    laws = ("--law", "add_*", "--law", "sgd_update_*", "--require", "add,sgd_update")
    kernlaw.check("--subject", "templates/subject.py", *laws, *QUICK, status=0)


def test_the_c_template_conforms_with_the_header_of_the_release(kernlaw):
    compile_c(kernlaw, "templates/subject.c")
    kernlaw.check("--subject", "./subject.so", "--law", "add_*", "--require", "add", *QUICK, status=0)


@pytest.mark.parametrize("flags, status", [([], 0), (["-DSKIP_TAIL"], 1)])
def test_the_downstream_kernel_builds_with_todays_header(kernlaw, flags, status):
    kernlaw("init", "c", "kernlaw", status=0)
    (kernlaw.folder / "kernlaw/kernlaw_subject.h").rename(kernlaw.folder / "kernlaw/subject.h")
    compile_c(kernlaw, "-I.", *flags, "downstream/add.c")
    kernlaw.check("--subject", "./subject.so", "--law", "add_cells", *QUICK, status=status)


PLAYBACK = "cmd:" + shlex.join([sys.executable, "-BS", recorded_subject.__file__, "protocol", "heard"])


def heard(kernlaw):
    return [json.loads(line) for line in (kernlaw.folder / "heard").read_text().splitlines()]


def test_a_recorded_subject_hears_the_same_calls_and_is_understood(kernlaw):
    # The recorded subject skips the tail of sgd_update, and is otherwise right.
    wrong = [case for case in CASES if load(RELEASE / case)["law"] == "sgd_update_cells"]
    kernlaw("replay", *(case for case in CASES if case not in wrong), "--subject", PLAYBACK, status=0)
    for case in wrong:
        assert "wrong-value" in kernlaw("replay", case, "--subject", PLAYBACK, status=1).stdout
    matches = [request["recorded_as"] for request in heard(kernlaw)]
    assert all(matches)
    assert set().union(*matches) == set(range(len(recorded_subject.exchange(RELEASE / "protocol"))))


def test_a_recorded_subject_is_sent_no_new_form_of_request(kernlaw):
    recorded = [list(request.form()) for request, _ in recorded_subject.exchange(RELEASE / "protocol")]
    assert {tag for _, tags in recorded for tag in tags} == set(range(1, 9))
    operations = ("add", "reshape", "sum_axis", "transpose", "sgd_update", "sgd_step", "adam_scalars")
    chosen = [word for operation in operations for word in ("--law", f"{operation}_cells")]
    chosen += ["--law", "add_refusals"]
    kernlaw("check", "--subject", PLAYBACK, *chosen, "--cases", 64, "--max-cells", 256, "--out", "out")
    assert {law["status"] for law in kernlaw.report()["laws"]} <= {"declined", "passed"}
    forms = [request["form"] for request in heard(kernlaw)]
    assert all(form in recorded for form in forms)
    assert len({operation for operation, _ in forms}) == len(operations)
