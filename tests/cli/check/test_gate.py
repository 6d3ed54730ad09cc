"""Shards, known failures, settings, stored cases, and a run that is cut short."""

import json
import resource
import shutil
import signal
import subprocess
import time

import pytest

#: A run still goes on to the real sizes, but only to the cheap ones.
SMALL = ("--max-cells", 2**14)
ANY_TAIL = ("--subject", "fault:sgd-tail-skipped", "--law", "sgd_update_*")
TAIL = (*ANY_TAIL, *SMALL)
FEW = ("--subject", "impl", "--law", "slice_st*", "--cases", 100)
DECLINING_UPDATE = """
def sgd_update(p, g, lr):
    raise NotImplementedError
def sgd_step(tape, lr, params):
    if lr < 0:
        raise ValueError
    for node in params:
        tape[node].value = tape[node].value - lr * tape[node].grad
"""


def shards(kernlaw, *arguments, count=4):
    for index in range(1, count + 1):
        kernlaw("check", *arguments, "--shard", f"{index}/{count}", "--out", f"s{index}")
    return [f"s{index}" for index in range(1, count + 1)]


@pytest.mark.parametrize("fault", ["sgd-tail-skipped", "sgd-tail-fused"])
def test_merged_shards_equal_one_run(kernlaw, fault):
    run = ("--subject", f"fault:{fault}", "--law", "sgd_update_*", "--law", "sgd_rate_edges", *SMALL)
    whole = kernlaw.check(*run, status=1)
    kernlaw("merge", *shards(kernlaw, *run), "--out", "merged", status=1)
    assert {law["name"]: law for law in kernlaw.report("merged")["laws"]} == whole
    law = whole["sgd_update_cells"]
    assert kernlaw.case(law, "merged").read_text() == kernlaw.case(law).read_text()


def test_merge_refuses_what_is_not_one_whole_run(kernlaw):
    folders = shards(kernlaw, *FEW, count=3)
    kernlaw("merge", *folders, "--out", "merged", status=0)
    kernlaw("check", *FEW, "--shard", "3/3", "--seed", 2, "--out", "other", status=0)
    kernlaw("check", *FEW, "--out", "whole", status=0)
    shutil.copytree(kernlaw.folder / "s3", kernlaw.folder / "older")
    older = kernlaw.report("older") | {"kernlaw": "0.1.0"}
    (kernlaw.folder / "older/report.json").write_text(json.dumps(older))
    for given, cause in [
        (["s1", "s2", "older"], "differ in version of kernlaw"),
        (folders[:2], "missing shards: 3/3"),
        ([*folders, "s1"], "repeated"),
        (["s1", "s2", "other"], "differ in seed"),
        (["whole"], "not from a run with --shard"),
    ]:
        assert cause in kernlaw("merge", *given, "--out", "merged", status=2).stderr


def accept(kernlaw, out="out"):
    shutil.copytree(kernlaw.folder / out / "cases", kernlaw.folder / "known", dirs_exist_ok=True)


def test_known_failures_pass_the_gate_and_are_pointed_out_once_fixed(kernlaw):
    failures = kernlaw.check(*TAIL, status=1)["sgd_update_cells"]["failures"]
    accept(kernlaw)
    # The one file also absorbs the cases where the skipped update is only a zero's sign or a subnormal.
    law = kernlaw.check(*TAIL, "--known", "known", status=0)["sgd_update_cells"]
    assert law["status"] == "known"
    # The first run, having failed, was spared the real sizes.
    assert failures < sum(known["absorbed"] for known in law["known"]) <= failures + law["sizes"]["cases"]
    kernlaw.check(
        "--subject", "impl", "--law", "sgd_update_cells", "--cases", 50, "--known", "known", status=0
    )
    assert "sgd_update_cells.json now passes" in kernlaw.last.stdout


def test_known_failure_absorbs_no_other(kernlaw):
    module = kernlaw.folder / "k.py"
    source = "def add(a, b):\n{}    return (a + b).astype('f8' if 0 in a.strides and a.size > 64 else 'f4')\n"
    run = ("--subject", "k.py", "--law", "add_cells", *SMALL)
    module.write_text(source.format(""))
    law = kernlaw.check(*run, status=1)["add_cells"]
    assert "stride 0" in json.loads(kernlaw.case(law).read_text())["failure"]["classes"]
    accept(kernlaw)
    kernlaw.check(*run, "--known", "known", status=0)
    second_bugs = [
        "    if a.size == 3:\n        raise KeyError\n",  # The same kind of failure, in other classes.
        "    if a.size > 64:\n        return a - b\n",
    ]
    for number, second_bug in enumerate(second_bugs):
        module.write_text(source.format(second_bug))
        law = kernlaw.check(*run, "--known", "known", status=1, out=f"second{number}")["add_cells"]
        assert law["counterexample"]["file"].endswith("add_cells-2.json")


def test_explained_known_failure_hides_no_unexplained_one(kernlaw):
    kernlaw.check("--subject", "fault:sgd-tail-fused", "--law", "sgd_update_cells", *SMALL, status=1)
    accept(kernlaw)
    kernlaw.check(*TAIL, "--known", "known", status=1)


def test_stored_failure_is_tried_first_and_counted_apart(kernlaw):
    kernlaw.check(*TAIL, status=1)
    law = kernlaw.check(*ANY_TAIL, "--cases", 1, "--max-cells", 1, status=1)["sgd_update_cells"]
    assert (law["cases"], law["failures"], law["stored_failures"]) == (1, 0, 1)
    kernlaw.check(*ANY_TAIL, "--cases", 1, "--max-cells", 1, "--shard", "1/1", status=0)


def test_shrink_takes_a_stored_case(kernlaw, root):
    case = json.loads((root / "tests/fixtures/case-format-1.json").read_text())
    case["input"]["arguments"]["p"].update(shape=[3, 7], words=["0x40490FDB"] * 21)
    (kernlaw.folder / "big.json").write_text("\ufeff" + json.dumps(case, indent=1).replace("\n", "\r\n"))
    assert "From 21 to 9 cells" in kernlaw("shrink", "big.json", "--out", "small.json", status=1).stdout
    kernlaw("replay", "small.json", status=1)
    assert "Still 9 cells" in kernlaw("shrink", "small.json", status=1).stdout
    kernlaw("shrink", "small.json", "--subject", "impl", status=0)


def test_a_command_in_a_case_file_is_not_run(kernlaw, root):
    text = (root / "tests/fixtures/case-format-1.json").read_text()
    (kernlaw.folder / "case.json").write_text(text.replace("fault:sgd-tail-skipped", "cmd:touch ran"))
    kernlaw("replay", "case.json", status=2)
    assert not (kernlaw.folder / "ran").exists()


def test_replay_under_gdb_stops_at_the_crash(kernlaw):
    (kernlaw.folder / "k.py").write_text("import os\ndef add(a, b):\n    os.abort()\n")
    case = kernlaw.case(
        kernlaw.check("--subject", "k.py", "--law", "add_cells", "--cases", 5, status=1)["add_cells"]
    )
    done = kernlaw("replay", case, "--gdb", "--gdb-arg=-batch", "--gdb-arg=-ex=run", status=1)
    assert "Program received signal SIGABRT" in done.stdout


def test_settings_file_and_flags_over_it(kernlaw):
    text = '\ufeffsubject = "impl"\r\nlaw = ["slice_st*"]\r\ncases = 7\r\n'
    text += 'allow = "fma, reorder"\r\nmax_cells = 99\r\n'
    (kernlaw.folder / "kernlaw.toml").write_text(text)
    assert kernlaw.check(status=0)["slice_start_kept"]["cases"] == 7
    assert kernlaw.report()["allowed"] == ["fma", "reorder"]
    assert kernlaw.check("--cases", 9, "--allow", "none", status=0)["slice_start_kept"]["cases"] == 9
    assert kernlaw.report()["allowed"] == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("seed = 1\nalow = 'fma'", "kernlaw.toml:2: unknown setting 'alow'; did you mean 'allow'"),
        ("law = ['add_*'", "kernlaw.toml:1"),
        ("format = 2", "format 2"),
        ("cases = true", "a string or a number"),
        ("a." * 8000 + "a = 1", "unknown setting"),
    ],
)
def test_bad_settings_file(kernlaw, text, cause):
    (kernlaw.folder / "kernlaw.toml").write_text(text)
    assert cause in kernlaw("check", status=2).stderr


def test_timed_run_gives_every_law_cases(kernlaw):
    laws = kernlaw.check("--subject", "impl", "--law", "slice_st*", "--time", "1ms", status=0)
    assert len(laws) == 6 and all(law["cases"] >= 64 for law in laws.values())


def test_required_operation_that_went_unchecked_fails(kernlaw):
    kernlaw.check(*FEW, "--require", "slice", status=0)
    kernlaw.check(*FEW, "--require", "slice,bmm", status=1)


def test_required_operation_that_declines_everything_fails(kernlaw):
    (kernlaw.folder / "k.py").write_text(DECLINING_UPDATE)
    run = ("--subject", "k.py", "--law", "sgd_update_cells", "--law", "sgd_rate_edges", "--cases", 20)
    assert "sgd_update" in kernlaw.check(*run, "--require", "sgd_step", status=2)["sgd_rate_edges"]["through"]
    kernlaw.check(*run, "--require", "sgd_update", status=1)
    assert "sgd_update is required" in kernlaw.last.stdout


def test_required_operation_gets_no_credit_for_another_route(kernlaw):
    (kernlaw.folder / "k.py").write_text(DECLINING_UPDATE)
    run = ("--subject", "k.py", "--law", "sgd_rate_edges")
    for operation, status in (("sgd_step", 2), ("sgd_update", 1)):
        law = kernlaw.check(*run, "--require", operation, status=status)["sgd_rate_edges"]
        assert law["answers"] == {"valid": ["sgd_step"], "invalid": ["sgd_step"], "declined": ["sgd_update"]}
        assert "Checked through sgd_step" in (kernlaw.folder / "out/index.html").read_text()
        kernlaw("merge", *shards(kernlaw, *run, "--require", operation, count=2), status=status)


def test_required_operation_that_only_validates_fails(kernlaw):
    (kernlaw.folder / "k.py").write_text("def add(a, b):\n    a + b\n    raise NotImplementedError\n")
    run = ("--subject", "k.py", "--law", "add_*", "--cases", 50)
    kernlaw.check(*run, status=2)
    kernlaw.check(*run, "--require", "add", status=1)
    refusals = ("--subject", "impl", "--law", "sgd_negative_rate_refused", "--cases", 50)
    kernlaw.check(*refusals, "--require", "sgd_step", status=0)


@pytest.mark.parametrize(("law", "status"), [("sgd_update_cells", 0), ("sgd_rate_edges", 1)])
def test_shard_without_answers_credits_only_a_sole_operation(kernlaw, law, status):
    shards(kernlaw, "--subject", "impl", "--law", law, "--cases", 20, "--require", "sgd_update", count=1)
    report = kernlaw.report("s1")
    del report["laws"][0]["answers"]
    (kernlaw.folder / "s1/report.json").write_text(json.dumps(report))
    kernlaw("merge", "s1", status=status)


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [
        ("", "check --subject absent.py --out out"),
        ("", "check --require slcie --out out"),
        ("", "check --sede 3 --out out"),
        ("", "check --cases 1 --time 1s --out out"),
        ("", "check --out out --seed"),
        ("alow = 'fma'\nout = 'out'", "check"),
        ("law = [", "check --out out"),
        ("", "merge absent --out out"),
        ("", "merge --out out"),
    ],
)
def test_run_without_a_report_leaves_no_earlier_verdict_and_loses_nothing(kernlaw, settings, arguments):
    out = kernlaw.folder / "out"
    run = ("--subject", "fault:div-by-reciprocal", "--law", "div_cells", "--cases", 20, "--config", "none")
    kernlaw.check(*run, status=1)
    (out / "notes.txt").write_text("mine")
    before = files_in(out)
    reports = ("report.json", "junit.xml", "index.html", "summary.md")
    (kernlaw.folder / "kernlaw.toml").write_text(settings)
    for _ in range(2):
        kernlaw(*arguments.split(), status=2)
        assert files_in(out) == {name + ".stale" * (name in reports): data for name, data in before.items()}
    kernlaw.check(*run, status=1)
    assert files_in(out).keys() == before.keys()


def test_what_is_not_set_aside(kernlaw):
    shards(kernlaw, *FEW, count=1)
    out = kernlaw.folder / "s1"
    (out / "junit.xml.stale").write_text("mine")
    before = files_in(out)
    kernlaw("check", "--out", "s1", "--help", status=0)
    assert "would be lost" in kernlaw("merge", "s1", "--out", "s1", status=2).stderr
    assert files_in(out) == before
    kernlaw("check", "--law", "none", "--out", "s1", status=2)
    assert not (out / "junit.xml").exists()
    kernlaw.check(*FEW, out="s1", status=0)
    assert (out / "junit.xml.stale").read_text() == "mine"


def test_audit_rejects_each_glob_that_matches_nothing(kernlaw):
    run = ("audit", "--quick", "--only", "fault:div-by-reciprocal", "--out", "out")
    kernlaw(*run, status=0)
    assert "'fault:nothing-*'" in kernlaw(*run, "--only", "fault:nothing-*", status=2).stderr
    assert files_in(kernlaw.folder / "out").keys() == {"audit.json.stale", "audit.html.stale"}
    kernlaw(*run, status=0)
    assert files_in(kernlaw.folder / "out").keys() == {"audit.json", "audit.html"}


def test_replay_says_that_it_ignores_the_allow_of_the_settings_file(kernlaw):
    run = ("--subject", "fault:div-by-reciprocal", "--law", "div_cells", "--cases", 20)
    case = kernlaw.case(kernlaw.check(*run, status=1)["div_cells"])
    (kernlaw.folder / "kernlaw.toml").write_text("allow = 'reciprocal'")
    said = kernlaw("replay", case, status=1).stderr
    assert "only python, timeout and max-memory" in said and "give --allow reciprocal" in said
    assert "ignores" not in kernlaw("replay", case, "--allow", "reciprocal", status=0).stderr


def test_no_freedom_is_said_to_pass_a_run_that_lacks_a_required_operation(kernlaw):
    run = ("--subject", "fault:div-by-reciprocal", "--law", "div_cells", "--cases", 20)
    assert "It would pass" in kernlaw("check", *run, status=1).stdout
    assert "It would pass" not in kernlaw("check", *run, "--require", "bmm", status=1).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_interrupted_run_leaves_an_incomplete_report(kernlaw, number):
    run = subprocess.Popen([kernlaw.program, "check", "--time", "1h", "--out", "out"], cwd=kernlaw.folder)
    while not (kernlaw.folder / "out").exists():
        time.sleep(0.05)
    time.sleep(0.5)
    run.send_signal(number)
    assert run.wait(timeout=300) == 2
    assert kernlaw.report()["incomplete"] is True


def test_full_disk_spoils_no_earlier_file(kernlaw):
    kernlaw.check(*FEW, status=0)
    before = files_in(kernlaw.folder / "out")
    done = subprocess.run(
        [kernlaw.program, "check", *map(str, FEW), "--seed", "2", "--out", "out"],
        cwd=kernlaw.folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    assert done.returncode == 2 and "cannot write" in done.stderr
    assert files_in(kernlaw.folder / "out") == {f"{name}.stale": data for name, data in before.items()}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("index.html", '<!doctype html>\n<a href="kernlaw-out/index.html">Our kernels</a>'),
        ("report.json", '{"lint": "passed", "kernlaw": "passed"}'),
        ("junit.xml", '<testsuites><testsuite name="kernlaw"/></testsuites>'),
        ("summary.md", "<!-- kernlaw -->\nMy notes on kernlaw"),
    ],
)
def test_out_never_replaces_a_file_of_the_users(kernlaw, name, text):
    mine = kernlaw.folder / name
    mine.write_text(text)
    assert "not written by kernlaw" in kernlaw("check", *FEW, "--out", ".", status=2).stderr
    assert mine.read_text() == text
    mine.unlink()
    for _ in range(2):
        kernlaw("check", *FEW, "--out", ".", status=0)


def test_exhaustive_run_says_what_it_enumerated(kernlaw):
    run = ("--subject", "impl", "--law", "permute_cells", "--cases", 64, "--exhaustive")
    law = kernlaw.check(*run, status=0)["permute_cells"]
    assert "rank up to 4 and extents up to 3" in law["exhaustive"]
    assert law["cases"] == 64 + 1 + 4 + 4**2 * 2 + 4**3 * 6 + 4**4 * 24


def test_fail_fast_ends_the_run_at_its_first_failure(kernlaw):
    fast = kernlaw.check(*ANY_TAIL, *SMALL, "--fail-fast", "--jobs", 1, status=1)
    assert sum(law["failures"] for law in fast.values()) == 1
