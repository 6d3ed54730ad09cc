import json
import subprocess
from pathlib import Path

import pytest
from c_subject import build, build_add, check_law

BMM = """
static int bmm(kernlaw_call* call) {
  const kernlaw_tensor *x = kernlaw_get_tensor(call, "x"), *y = kernlaw_get_tensor(call, "y");
  const kernlaw_tensor* out = kernlaw_get_tensor(call, "out");
  const int64_t m = x->shape[1], k = x->shape[2], n = y->shape[2];
  if (k % FACTOR != 0) abort();
  for (int64_t row = 0; n > 0 && row < out->cells / n; ++row) {
    const float *a = (float*)x->data + row * k, *b = (float*)y->data + row / m * k * n;
    float* sums = (float*)out->data + row * n;
    for (int64_t j = 0; j < n; ++j) sums[j] = 0;
    for (int64_t i = 0; i < k; ++i)
      for (int64_t j = 0; j < n; ++j) sums[j] += a[i] * b[i * n + j];
  }
  return KERNLAW_DONE;
}
KERNLAW_SUBJECT(subject) {
  kernlaw_limits* limits = kernlaw_offer(subject, "bmm", bmm);
  limits->layouts = KERNLAW_CONTIGUOUS;
  limits->validates = 0;
  kernlaw_multiple_of(limits, FACTOR, "x", -1);
}
"""

SELECT = """
static int pick(kernlaw_call* call) {
  kernlaw_tensor x = *kernlaw_get_tensor(call, "x");
  const int64_t dim = kernlaw_get_index(call, "dim"), index = kernlaw_get_index(call, "index");
  if (dim >= x.rank) return BAD_AXIS;
  if (index >= x.shape[dim]) return KERNLAW_OUT_OF_RANGE;
  x.data = (float*)x.data + index * x.strides[dim];
  x.shape[dim] = 1;
  int64_t shape[KERNLAW_MAX_RANK];
  int rank = 0;
  for (int axis = 0; axis < x.rank; ++axis) if (axis != dim || KEEPS_AXIS) shape[rank++] = x.shape[axis];
  const kernlaw_tensor* out = kernlaw_result(call, 0, rank, shape);
  for (int64_t i = 0; out && i < out->cells; ++i) *kernlaw_f32(out, i) = *kernlaw_f32(&x, i);
  return KERNLAW_DONE;
}
KERNLAW_SUBJECT(subject) { kernlaw_offer(subject, "select", pick); }
"""

SGD_STEP = """
static int step(kernlaw_call* call) {
  const kernlaw_tape tape = kernlaw_get_tape(call, "tape");
  const kernlaw_list params = kernlaw_get_list(call, "params");
  const float lr = kernlaw_get_scalar(call, "lr");
  for (int64_t i = 0; i < params.count; ++i) {
    const kernlaw_entry* entry = &tape.entries[params.items[i]];
    for (int64_t c = 0; entry->grad && c < entry->value->cells; ++c)
      *kernlaw_f32(entry->value, c) -= lr * *kernlaw_f32(entry->grad, c);
  }
  return KERNLAW_DONE;
}
KERNLAW_SUBJECT(subject) {
  kernlaw_limits* limits = kernlaw_offer(subject, "sgd_step", step);
  limits->same_shape = 1;
  limits->validates = 0;
}
"""

PRINTS_RATE = """
static int adam(kernlaw_call* call) {
  const kernlaw_rational lr = kernlaw_get_rational(call, "lr");
  printf("rate %a %d", lr.nearest, lr.negative);
  for (int64_t i = 0; i < lr.numerator.count; ++i) printf(" n%lu", lr.numerator.items[i]);
  for (int64_t i = 0; i < lr.denominator.count; ++i) printf(" d%lu", lr.denominator.items[i]);
  return KERNLAW_FAILED;
}
KERNLAW_SUBJECT(subject) { kernlaw_offer(subject, "adam_scalars", adam); }
"""


def follow(kernlaw, printed):
    """Runs the commands that init prints."""
    commands = printed.split("Next:\n")[1].rstrip()
    script = f'set -e; kernlaw() {{ "$0" "$@"; }}\n{commands} --cases 50'
    subprocess.run(["sh", "-c", script, kernlaw.program], cwd=kernlaw.folder, check=True)
    return {law["name"]: law for law in kernlaw.report("kernlaw-out")["laws"]}


@pytest.mark.parametrize("language", ["c", "python"])
@pytest.mark.parametrize("folder", [(), ("my kernel's $HOME",)])
def test_init_writes_a_subject_that_passes(kernlaw, language, folder):
    laws = follow(kernlaw, kernlaw("init", language, *folder, status=0).stdout)
    assert laws["add_cells"]["status"] == "passed"
    assert laws["bmm_cells"]["status"] == "not-offered"


def test_init_never_overwrites(kernlaw):
    (kernlaw.folder / "kernlaw_subject.h").write_text("mine")
    assert "already exists" in kernlaw("init", "c", status=2).stderr
    assert [(path.name, path.read_text()) for path in kernlaw.folder.iterdir()] == [
        ("kernlaw_subject.h", "mine")
    ]
    assert "did you mean 'python'" in kernlaw("init", "pyton", status=2).stderr


@pytest.mark.parametrize("compiler", [("cc", "-xc", "-std=c99"), ("c++", "-xc++", "-std=c++11")])
def test_header_is_strict_c99_and_cpp(root, compiler):
    subprocess.run(
        [*compiler, "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-"],
        input=f'#include "{root}/subjects/include/kernlaw/subject.h"\nKERNLAW_SUBJECT(s) {{ (void)s; }}\n',
        text=True,
        check=True,
    )


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("int other;", "no entry point"),
        ("int kernlaw_subject_protocol(void) { return 2; }", "protocol version 2"),
        ("void absent(void); KERNLAW_SUBJECT(s) { absent(); }", "undefined symbol: absent"),
        ("KERNLAW_SUBJECT(s) {}", "offers no operation"),
        ('KERNLAW_SUBJECT(s) { kernlaw_offer(s, "slcie", 0); }', "did you mean 'slice'"),
        ('KERNLAW_SUBJECT(s) { kernlaw_offer(s, "add", 0); }', "is null"),
        ('KERNLAW_SUBJECT(s) { kernlaw_cannot_start(s, "no device"); }', "no device"),
        ("KERNLAW_SUBJECT(s) { abort(); }", "SIGABRT"),
    ],
)
def test_library_that_cannot_be_checked(kernlaw, source, cause):
    assert cause in kernlaw("check", "--subject", build(kernlaw, source), status=2).stderr


def test_file_that_is_no_library(kernlaw):
    assert "No such file" in kernlaw("check", "--subject", "absent.so", status=2).stderr
    (kernlaw.folder / "text.so").write_text("text " * 100)
    assert "invalid ELF header" in kernlaw("check", "--subject", "text.so", status=2).stderr
    assert "did you mean 'numpy'" in kernlaw("check", "--subject", "nunpy", status=2).stderr


def test_limits_and_details_are_kept_and_reported(kernlaw):
    entry = """limits->layouts = KERNLAW_OFFSET; limits->ranks = 1 << 2; limits->alignment = 32;
        limits->min_extent = 4; limits->max_extent = 12;
        kernlaw_multiple_of(limits, 2, 0, KERNLAW_EVERY_AXIS);
        kernlaw_detail(subject, "library", "mine 1.2");"""
    guard = """if (a->rank != 2 || (uintptr_t)a->data % 32 || a->strides[1] != 1) abort();
        for (int i = 0; i < 2; ++i) if (b->shape[i] < 4 || b->shape[i] > 12 || b->shape[i] % 2) abort();"""
    assert check_law(kernlaw, build_add(kernlaw, guard, entry, "my lib.so.1"), status=0)["cases"] == 40
    assert "mine 1.2" in json.dumps(kernlaw.report())


def test_declined_cases_are_counted(kernlaw):
    law = check_law(kernlaw, build_add(kernlaw, "if (n % 2) return KERNLAW_DECLINED;"), status=0)
    assert law["declined"] > 0 and law["cases"] + law["declined"] == 40


@pytest.mark.parametrize(
    ("misuse", "shown"),
    [
        ('kernlaw_get_tensor(call, "otu");', "unknown argument 'otu'"),
        ('kernlaw_get_index(call, "a");', "a must be read with kernlaw_get_tensor"),
        ("kernlaw_result(call, 1, 0, 0);", "no result number 1"),
        ("return 77;", "returned 77"),
    ],
)
def test_misuse_of_the_header_fails(kernlaw, misuse, shown):
    check_law(kernlaw, build_add(kernlaw, misuse), status=1)
    assert shown in kernlaw.last.stdout


def test_mode_set_by_loading(kernlaw):
    law = check_law(kernlaw, build_add(kernlaw, entry="fesetround(FE_TOWARDZERO);"), status=1)
    assert law["status"] == "failed"
    assert "loading the library left" in kernlaw.last.stdout


@pytest.mark.parametrize(
    ("bad_axis", "keeps_axis", "complaint"),
    [
        ("KERNLAW_AXIS_OUT_OF_BOUNDS", 0, None),
        ("KERNLAW_REFUSED", 0, None),
        ("KERNLAW_NOT_LEAF", 0, "refused with not-leaf"),
        ("KERNLAW_REFUSED", 1, "has shape [1], and should have []"),
    ],
)
def test_refusals_and_shapes(kernlaw, bad_axis, keeps_axis, complaint):
    subject = build(kernlaw, SELECT, f"-DBAD_AXIS={bad_axis}", f"-DKEEPS_AXIS={keeps_axis}")
    kernlaw.check("--subject", subject, "--cases", 50, status=1 if complaint else 0)
    assert (complaint or "Conforms") in kernlaw.last.stdout


def test_tape(kernlaw):
    arguments = ("--law", "sgd_*", "--cases", 50)
    kernlaw.check("--subject", build(kernlaw, SGD_STEP, "-ffp-contract=off"), *arguments, status=0)
    kernlaw.check("--subject", build(kernlaw, SGD_STEP.replace("-=", "+=")), *arguments, status=1)


def test_rational(kernlaw):
    subject = build(kernlaw, PRINTS_RATE)
    path = kernlaw.case(check_law(kernlaw, subject, status=1, law="adam_scalars_cells"))
    case = json.loads(path.read_text())
    case["input"]["arguments"]["lr"] = f"{2**64 + 3}/{10 * 2**64}"
    path.write_text(json.dumps(case))
    assert "rate 0x1.999999999999ap-4 0 n3 n1 d0 d10" in kernlaw("replay", path, status=1).stdout


def test_bmm_with_k_a_multiple_of_16_gets_a_full_run(kernlaw):
    subject = build(kernlaw, BMM, "-DFACTOR=16", "-O3", "-ffp-contract=off")
    law = kernlaw.check("--subject", subject, "--law", "bmm_cells", status=0)["bmm_cells"]
    assert (law["status"], law["cases"], law["declined"]) == ("passed", 1000, 0)


@pytest.mark.skipif("fma" not in Path("/proc/cpuinfo").read_text().split(), reason="needs x86's FMA")
def test_fused_bmm_needs_only_fma(kernlaw):
    subject = build(kernlaw, BMM, "-DFACTOR=1", "-O3", "-mfma")
    assert check_law(kernlaw, subject, status=1, law="bmm_cells", cases=100)["explained_by"] == ["fma"]
    kernlaw.check("--subject", subject, "--allow", "fma", "--cases", 200, status=0)


def test_eigen(kernlaw):
    subject = Path(kernlaw.program).with_name("eigen.so")
    laws = kernlaw.check("--subject", subject, "--allow", "common", "--cases", 200, status=0)
    for operation in ("add", "div", "sgd_update", "sum_axis", "mean_all", "transpose", "bmm_dy"):
        assert laws[f"{operation}_cells"]["status"] == "passed"
    assert "Eigen 3." in json.dumps(kernlaw.report())
