"""kernlaw.check, on kernels in the test's own process."""

import ctypes
import functools
import os
import re
import tempfile
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kernlaw
import numpy as np
import pytest


def softmax(x):
    e = np.exp(x.astype("f4") - x.max(-1, keepdims=True))
    return (e / e.sum(-1, keepdims=True)).astype(x.dtype)


def crashes_on_wide_rows(x):
    return ctypes.string_at(0) if x.shape[1] > 4 else softmax(x)


def children():
    tasks = Path("/proc/self/task").iterdir()
    ids = [pid for task in tasks for pid in (task / "children").read_text().split()]
    return [pid for pid in ids if b"answer-package" not in Path(f"/proc/{pid}/cmdline").read_bytes()]


def process_state():
    handlers = re.findall("SigCgt.*", Path("/proc/self/status").read_text())
    # glibc takes signals 32 and 33 when the first thread starts.
    caught = int(handlers[0].split()[1], 16) & ~(3 << 31)
    return np.geterr(), list(warnings.filters), os._exit, caught, threading.active_count()


@pytest.fixture(autouse=True)
def leaves_nothing_behind(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.chdir(scratch)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    state = process_state()
    yield
    assert (os.listdir(scratch), children()) == ([], [])
    assert process_state() == state


def test_a_closure_passes_and_the_report_says_what_was_checked():
    calls = []
    report = kernlaw.check(
        "softmax", lambda x: calls.append(x.dtype) or softmax(x), dtype=np.float16, cases=50
    )
    assert report.conforms and set(calls) == {np.dtype("f2")} and len(calls) > 100
    assert "of the permitted error" in str(report) and str(report).endswith("Conforms.")
    assert 'srcdoc="&lt;!doctype html' in report._repr_html_()


def test_a_failure_is_short_and_has_its_arguments_in_their_layout():
    def ignores_strides(x):
        return softmax(np.lib.stride_tricks.as_strided(x, strides=(x.strides[0], 4)))

    with pytest.raises(kernlaw.Nonconformance) as caught:
        kernlaw.check("softmax", ignores_strides, cases=100, layouts="stepped")
    lines = str(caught.value).splitlines()
    assert lines[0] == "softmax_cells on ignores_strides: wrong-value" and len(lines) < 12
    (x,) = caught.value.arguments
    assert x.size == 2 and x.strides[1] != 4
    with pytest.raises(kernlaw.Nonconformance):
        kernlaw.assert_conforms("softmax", ignores_strides(x), x)


@pytest.mark.parametrize("error", [KeyError, ValueError])
def test_a_kernels_own_traceback_is_shown(error):
    def raises(x):
        raise error("no such tile")

    with pytest.raises(
        kernlaw.Nonconformance, match=r'(?s)test_check_function.py", line \d+, in raises'
    ) as caught:
        kernlaw.check("softmax", raises, cases=10)
    assert "no such tile" in str(caught.value) and "calls.py" not in str(caught.value)


def test_keywords_narrow_the_calls():
    seen = set()

    def rms_norm(x, w, eps):
        seen.add((x.shape[1], eps, x.flags.c_contiguous))
        return x / np.sqrt(np.mean(x * x, 1, keepdims=True) + np.float32(eps)) * w

    options = {"axes": {"n": range(16, 65, 16)}, "set": {"eps": 2**-10}, "layouts": ["contiguous"]}
    report = kernlaw.check("rms_norm", rms_norm, cases=100, shapes=[{"rows": 3, "n": 48}], seed=5, **options)
    assert seen == {(n, 2**-10, True) for n in (16, 32, 48, 64)} and report.data["seed"] == 5


def test_a_raw_kernel_gets_only_valid_calls_unless_it_validates():
    kernlaw.check("add", lambda a, b: a + b, cases=30, validates=True, max_cells=4096)
    with pytest.raises(kernlaw.Nonconformance, match="should be refused"):
        kernlaw.check("add", lambda a, b: np.zeros(0, "f4"), cases=30, validates=True, law="add_refusals")
    with pytest.raises(kernlaw.NotChecked):
        kernlaw.check("add", lambda a, b: np.zeros(0, "f4"), cases=30, law="add_refusals")


def declines(x):
    raise NotImplementedError


@pytest.mark.parametrize(
    ("op", "kernel", "options", "error", "message"),
    [
        ("sofmax", softmax, {}, kernlaw.NotChecked, "did you mean 'softmax'"),
        ("softmax", softmax, {"dtpye": "f"}, TypeError, "did you mean 'dtype'"),
        ("softmax", softmax, {"axes": {"row": 2}}, kernlaw.NotChecked, "did you mean 'rows'"),
        ("softmax", softmax, {"shapes": [(2, 3)]}, TypeError, "names its axes"),
        ("softmax", softmax, {"dtype": np.float64}, TypeError, "float64, and kernlaw checks only"),
        ("softmax", softmax, {"layouts": ["steped"]}, kernlaw.NotChecked, "did you mean 'stepped'"),
        ("softmax", softmax, {"cases": 0}, kernlaw.NotChecked, "cases takes a whole number"),
        ("rms_norm", softmax, {}, kernlaw.NotChecked, r"kernlaw calls rms_norm\(x, w, eps\)"),
        ("softmax", np.zeros(2), {}, TypeError, "assert_conforms takes a result"),
        ("softmax", declines, {"cases": 20}, kernlaw.NotChecked, "declined"),
        ("softmax", softmax, {"jobs": 2}, TypeError, "jobs needs isolate=True"),
        ("softmax", softmax, {"max_memory": "1G"}, TypeError, "max_memory needs isolate=True"),
    ],
)
def test_bad_input_is_never_a_pass(op, kernel, options, error, message):
    with pytest.raises(error, match=message):
        kernlaw.check(op, kernel, **options)


def test_an_interrupt_stops_the_check(capfd):
    def interrupted(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        kernlaw.check("softmax", interrupted)
    assert capfd.readouterr() == ("", "")


def test_an_isolated_crash_is_shrunk():
    with pytest.raises(kernlaw.Nonconformance, match="on crashes_on_wide_rows: crash") as caught:
        options = {"law": "*_cells", "axes": {"rows": 1, "n": "1..8"}, "layouts": "contiguous"}
        kernlaw.check(
            "softmax", functools.partial(crashes_on_wide_rows), isolate=True, cases=30, jobs=1, **options
        )
    assert caught.value.arguments[0].shape == (1, 5)


def test_a_kept_case_runs_first_and_can_be_known(tmp_path):
    def unshifted(x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    with pytest.raises(kernlaw.Nonconformance):
        kernlaw.check("softmax", unshifted, cases=200, law="*_cells", out=tmp_path / "out")
    with pytest.raises(kernlaw.Nonconformance) as caught:
        kernlaw.check("softmax", unshifted, cases=1, law="*_cells", out=tmp_path / "out")
    assert caught.value.report.data["laws"][0]["stored_failures"] == 1
    report = kernlaw.check("softmax", unshifted, cases=200, law="*_cells", known=tmp_path / "out/cases")
    assert report.data["laws"][0]["status"] == "known"


def test_checks_that_share_a_folder_keep_their_own_findings(tmp_path):
    def findings(offset):
        try:
            kernel = lambda x: np.tanh(x) + np.float32(offset)  # noqa: E731
            width = {"axes": {"n": offset + 1}, "law": "*_cells"}
            return kernlaw.check("tanh", kernel, cases=5, out=tmp_path / "out", **width).html, None
        except kernlaw.Nonconformance as error:
            return error.report.html, error.arguments[0].shape[-1]

    offsets = [0, 1, 0, 2] * 4
    with ThreadPoolExecutor(4) as pool:
        for offset, (page, width) in zip(offsets, pool.map(findings, offsets), strict=True):
            assert width == (offset + 1 if offset else None)
            assert ("Does not conform" in page) == bool(offset)


def test_a_report_that_is_asked_for_and_cannot_be_written_is_no_pass(tmp_path):
    def spoils_the_folder(x):
        (tmp_path / "out/index.html").mkdir(exist_ok=True)
        return softmax(x)

    with pytest.raises(kernlaw.NotChecked, match="cannot write"):
        kernlaw.check("softmax", spoils_the_folder, cases=5, out=tmp_path / "out")


def spins(x):
    while True:
        pass


def sleeps(x):
    time.sleep(600)


@pytest.mark.parametrize(("kernel", "is_in_a_thread"), [(spins, False), (sleeps, False), (spins, True)])
def test_a_hang_is_a_failure_with_its_case_and_the_kernels_traceback(kernel, is_in_a_thread):
    check = functools.partial(kernlaw.check, "softmax", kernel, timeout=0.05)
    with pytest.raises(kernlaw.Nonconformance, match=": hang") as caught, ThreadPoolExecutor() as pool:
        pool.submit(check).result() if is_in_a_thread else check()
    (frame,) = re.findall("File .*", str(caught.value))
    assert frame.endswith(f" in {kernel.__name__}") and caught.value.arguments[0].ndim == 2


def test_a_torch_dtype_or_a_device_implies_tensors():
    torch = pytest.importorskip("torch")
    for options in ({"dtype": torch.bfloat16}, {"device": "cpu:0"}):
        report = kernlaw.check("softmax", torch.nn.Softmax(-1), cases=20, **options)
        assert "layouts" not in str(report)
    report = kernlaw.check("add", lambda a, b: a + b, arrays="torch", max_cells=256, law="*_cells")
    assert not re.search("Not tried.*(reversed|declined)", str(report))
    with pytest.raises(kernlaw.Nonconformance, match='add arrays="torch"'):
        kernlaw.check("softmax", torch.nn.Softmax(-1), cases=2)
