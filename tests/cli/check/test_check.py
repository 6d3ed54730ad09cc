import json

import pytest

TAIL = ("--subject", "fault:sgd-tail-skipped")


def test_default_run_passes_every_law_with_every_class_reached(kernlaw):
    kernlaw("check", "--cases", 1000, "--out", "out", status=0)
    laws = kernlaw.report()["laws"]
    assert {law["subject"] for law in laws} == {"oracle", "impl"}
    for law in laws:
        assert (law["status"], law["uncovered"], law["declined"]) == ("passed", [], 0), law
        assert law["cases"] == (10 if law["name"] == "sgd_rate_edges" else 1000), law


@pytest.mark.parametrize(
    ("fault", "law"),
    [
        ("slice-stop-not-clamped", "slice_stop_clamped"),
        ("slice-length-rounds-down", "slice_length_reaches"),
        ("slice-ceiling-overflows", "slice_cells"),
        ("narrow-end-wraps", "narrow_out_of_range"),
        ("slice-backward-adds-to-zero", "slice_scatter_hit"),
        ("slice-backward-leaves-misses", "slice_scatter_miss"),
        ("sgd-negative-rate-accepted", "sgd_negative_rate_refused"),
        ("sgd-negative-zero-refused", "sgd_rate_edges"),
        ("sgd-tail-skipped", "sgd_descend_scalar"),
        ("sgd-updates-before-checking", "sgd_step_refused"),
    ],
)
def test_stored_case_fails_on_its_fault_and_passes_on_impl(kernlaw, fault, law):
    case = kernlaw.case(kernlaw.check("--subject", f"fault:{fault}", "--law", law, status=1)[law])
    kernlaw("replay", case, status=1)
    kernlaw("replay", case, "--subject", "impl", status=0)


@pytest.mark.parametrize("seed", range(5))
def test_skipped_tail_shrinks_to_nine_cells(kernlaw, seed):
    law = kernlaw.check(*TAIL, "--law", "sgd_update_cells", "--seed", seed, "--cases", 100, status=1)
    assert law["sgd_update_cells"]["counterexample"]["cells"] == 9
    assert "p[8] is" in kernlaw.last.stdout
    assert "kernlaw replay out/cases/fault-sgd-tail-skipped/sgd_update_cells.json" in kernlaw.last.stdout


def test_jobs_change_nothing(kernlaw):
    run = (*TAIL, "--law", "sgd_*", "--max-cells", 2**14)
    one, two = (kernlaw.check(*run, "--jobs", n, status=1, out=f"out{n}") for n in (1, 2))
    assert one == two
    for law in one.values():
        if law["counterexample"]:
            assert kernlaw.case(law, "out1").read_text() == kernlaw.case(law, "out2").read_text()


def test_short_run_lists_what_it_missed_and_is_not_vacuous(kernlaw):
    law = kernlaw.check("--subject", "impl", "--law", "slice_cells", "--cases", 5, status=0)["slice_cells"]
    assert "over 2^16 cells" in law["uncovered"]


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["check", "--law", "slice_start_clampd"], "did you mean 'slice_start_clamped'"),
        (["check", "--subject", "imlp"], "did you mean 'impl'"),
        (["check", "--subject", "fault:sgd-tail-skiped"], "did you mean 'sgd-tail-skipped'"),
        (["check", "--sede", "3"], "did you mean '--seed'"),
        (["check", "--allow", "fam"], "did you mean 'fma'"),
        (["check", "--require", "slcie"], "did you mean 'slice'"),
        (["check", "--require", "mm"], "did you mean 'matmul'"),
        (["check", "--require", "ADD"], "did you mean 'add'"),
        (["check", "--require", "conv_bias"], "did you mean 'conv_bias_backward'"),
        (["check", "--subject", "subject.c"], "compile it to a shared library"),
        (["check", "--allow", "everything"], "the choices are fma, "),
        (["check", "--cases", "-1"], "--cases takes a whole number"),
        (["check", "--skip", "*"], "no law"),
        (["chekc"], "did you mean 'check'"),
        (["replay", "absent.json"], "absent.json: No such file"),
    ],
)
def test_bad_usage_names_the_cause(kernlaw, arguments, hint):
    assert hint in kernlaw(*arguments, status=2).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "check --subject subject.c",
        "check --subject kernels",
        "check --subject fault:x",
        "check --require dropout",
        "check --law relu*",
        "check --verbose",
        "eval add a=1 c=1",
        "run",
    ],
)
def test_no_far_name_is_offered(kernlaw, arguments):
    assert "did you mean" not in kernlaw(*arguments.split(), status=2).stderr


def test_python_module_with_mm_is_pointed_to_matmul(kernlaw):
    (kernlaw.folder / "k.py").write_text("def mm(x, y): pass\ndef relu(x): pass\n")
    said = kernlaw("check", "--subject", "k.py", status=2).stderr
    assert "'mm'; did you mean 'matmul'" in said and "relu" not in said


def test_usage_of_the_commands_that_take_cases(kernlaw):
    assert "[OPTIONS] CASE...\n" in kernlaw("replay", "--help", status=0).stdout
    assert "[OPTIONS] CASE\n" in kernlaw("shrink", "--help", status=0).stdout


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "not JSON"),
        (lambda text: text.replace('"format": 1', '"format": 4'), "format 4"),
        (lambda text: text.replace("sgd_update_cells", "sgd_update_cell"), "did you mean 'sgd_update_cells'"),
        (lambda text: text.replace('"shape": [9]', '"shape": [8]', 1), "9 words"),
        (lambda text: text.replace('"shape": [9]', '"shape": [65536, 65537]', 1), "2^32 cells"),
        (lambda text: text.replace('"lr": "0x3f800000"', '"lr": "0xbf800000"'), "premise"),
        (lambda text: text.replace('"lr":', '"lr": 1, "lr":'), "twice"),
        (lambda text: text.replace('"lr":', '"rl":'), "unknown key 'rl'"),
        (lambda text: "[" * 100_000, "limit of 64"),
    ],
)
def test_damaged_case_file(kernlaw, root, damage, cause):
    text = (root / "tests/fixtures/case-format-1.json").read_text()
    (kernlaw.folder / "bad.json").write_text(damage(text))
    error = kernlaw("replay", "bad.json", status=2).stderr
    assert "bad.json" in error and cause in error


def test_laws_against_a_document(kernlaw):
    stated = [
        law["name"]
        for law in json.loads(kernlaw("laws", "--json").stdout)["laws"]
        if law["origin"] == "stated"
    ]
    document = kernlaw.folder / "laws.bend"
    document.write_text("".join(f"law {name}:\n  for x: Nat\n" for name in stated))
    assert f"{len(stated)} of {len(stated)}" in kernlaw("laws", "--against", document, status=0).stdout
    document.write_text("1 law sgd_no_params: 2 for x: Nat 3 law sgd_is_new: 4 for x: Nat")
    assert "no property for sgd_is_new" in kernlaw("laws", "--against", document, status=1).stdout


def test_law_reference_is_current(kernlaw, root):
    assert kernlaw("laws", "--markdown").stdout == (root / "docs/laws.md").read_text()
