"""A failure loses no work, and says enough."""

import resource
import subprocess

import pytest

WRONG_ADD = "def add(a, b):\n    return a - b\n"


@pytest.fixture
def case(kernlaw):
    (kernlaw.folder / "kernels.py").write_text(WRONG_ADD)
    laws = kernlaw.check("--subject", "kernels.py", "--law", "add_cells", "--cases", 50, status=1)
    return kernlaw.case(laws["add_cells"])


@pytest.mark.parametrize(
    ("command", "written", "status"),
    [
        ("export CASE --as python --out target", "target", 0),
        ("export CASE --as c --out target", "target", 0),
        ("export CASE --as npy --out target", "target/verify.sh", 0),
        ("export CASE --as npy --out target", "target/a.npy", 0),
        ("eval add a=1 b=2 --out target", "target/expected.out.npy", 0),
        ("shrink CASE --out target", "target", 1),
    ],
)
def test_an_edited_file_is_replaced_only_on_request(kernlaw, case, command, written, status):
    arguments = [case if part == "CASE" else part for part in command.split()]
    kernlaw(*arguments, status=status)
    kernlaw(*arguments, status=status)
    file = kernlaw.folder / written
    original = file.read_bytes()
    file.write_bytes(original + b"\n")
    assert "--overwrite" in kernlaw(*arguments, status=2).stderr
    assert file.read_bytes() == original + b"\n"
    kernlaw(*arguments, "--overwrite", status=status)
    assert file.read_bytes() == original


def check_within(kernlaw, mebibytes, *arguments):
    return subprocess.run(
        [kernlaw.program, "check", "--out", "out", *arguments],
        cwd=kernlaw.folder,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (mebibytes << 20,) * 2),
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("mebibytes", [100, 150, 200])
def test_running_out_of_memory_keeps_the_report(kernlaw, mebibytes):
    done = check_within(kernlaw, mebibytes, "--op", "add,bmm", "--cases", "1000", "--jobs", "2")
    assert done.returncode == 2, done.stderr
    assert "Memory ran out" in done.stdout
    assert "--max-cells" in done.stdout
    assert "own" not in done.stderr
    assert kernlaw.report()["incomplete"]
    assert sum(law["cases"] for law in kernlaw.report()["laws"]) > 0


def test_running_out_of_memory_keeps_the_cases(kernlaw):
    options = ("--subject", "fault:sgd-tail-skipped", "--op", "sgd_update,add_backward")
    done = check_within(kernlaw, 120, *options, "--jobs", "1")
    assert done.returncode == 2, done.stdout
    failed = next(law for law in kernlaw.report()["laws"] if law["name"] == "sgd_update_cells")
    kernlaw("replay", kernlaw.case(failed), status=1)


@pytest.mark.parametrize("parameters", ["a", "a, b, c", "a, b, *, alpha", "a, out"])
def test_a_wrong_signature_is_told_before_any_case(kernlaw, parameters):
    text = f"def add({parameters}):\n    return a\ndef mul(a, b, scale=1):\n    return a * b\n"
    (kernlaw.folder / "kernels.py").write_text(text)
    done = kernlaw("check", "--subject", "kernels.py", status=2)
    assert "kernlaw calls add(a, b" in done.stderr
    assert f"takes ({parameters})" in done.stderr
    # A helper that happens to have an operation's name does not stop the other laws.
    kernlaw.check("--subject", "kernels.py", "--law", "mul_cells", "--cases", 20, status=0)
    assert [item["operation"] for item in kernlaw.report()["not_checked"]] == ["add"]


@pytest.mark.parametrize(
    ("operation", "cells", "said"),
    [
        ("mean_all", "[]", "a mean of no cells is 0 / 0, which is NaN in any order"),
        ("sum_all", "[]", "the exact value is 0, and any order permits 0 (0x00000000)"),
        ("sum_all", "[inf, -inf]", "any order permits nan"),
        ("mean_all", "[inf, 1]", "any order permits inf"),
        ("sum_all", "[3e38, 3e38]", "the exact value is 6.0000000109955115e+38, and any order permits inf"),
    ],
)
def test_what_is_permitted_is_said_in_full(kernlaw, operation, cells, said):
    assert f"  {said}\n" in kernlaw("verify", operation, f"x={cells}", "--result", 1, status=1).stdout


def test_the_last_lines_of_a_failing_run_say_what_to_do(kernlaw, case):
    last = "\n".join(kernlaw.last.stdout.splitlines()[-10:])
    for said in (
        "Checked: add,",
        "Not checked: 68 operations",
        "most sizes of real models",
        "Failed: add_cells.",
        "Next: fix add_cells",
    ):
        assert said in last
    assert f"kernlaw replay {case.relative_to(kernlaw.folder)}" in last.partition("Next:")[2]


def test_the_next_step_names_the_exception(kernlaw):
    (kernlaw.folder / "k.py").write_text("def flatten(x):\n    return {}['cells']\n")
    kernlaw.check("--subject", "k.py", "--law", "flatten_cells", "--cases", 5, status=1)
    assert "Next: fix flatten_cells (KeyError: 'cells')" in kernlaw.last.stdout


@pytest.mark.parametrize(
    ("shape", "condition", "shown"),
    [
        ("0=4,-1=8", "x[3, 6] != 0", "{[3, 6] = 1, and 0 in the other 31}"),
        ("0=4,-1=8", "True", "{0 in all 32 cells}"),
        ("0=3,-1=2000", "x[2, 1999] != 0", "{[2, 1999] = 1, and 0 in the other 5999}"),
    ],
)
def test_a_shrunk_tensor_shows_its_live_cell(kernlaw, shape, condition, shown):
    (kernlaw.folder / "k.py").write_text(
        "LIMITS = {'flatten': {'ranks': [2], 'layouts': ['contiguous']}}\n"
        f"def flatten(x): return x.flatten().astype('f8' if {condition} else 'f4')"
    )
    kernlaw.check("--subject", "k.py", "--axis", shape, "--law", "flatten_cells", "--cases", 20, status=1)
    assert shown in kernlaw.last.stdout
