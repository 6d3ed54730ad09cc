"""A GPU's habits, given to PyTorch's "cpu:0", with the kernel in the test's own process."""

import contextlib
import json

import kernlaw
import pytest
import torch

FEW = {"cases": 40, "max_cells": 256, "device": "cpu:0"}
MISALIGNED = "CUDA error: misaligned address"


def check(kernel, **options):
    return kernlaw.check("tanh", kernel, law="tanh_cells", **FEW | options)


@pytest.fixture
def errors(monkeypatch):
    """Whatever is put in this list is raised by every later wait, as in a context that has died."""
    found = []

    def synchronize(device):
        if found:
            raise RuntimeError(found[0])

    monkeypatch.setattr(torch.cpu, "synchronize", synchronize)
    return found


@pytest.mark.parametrize("by_reference", [False, True])
@pytest.mark.parametrize("is_seen_by_kernel", [False, True])
def test_a_fatal_error_is_shown_with_its_case(errors, by_reference, is_seen_by_kernel):
    def reference(x):
        torch.cpu.synchronize(x.device)
        return x.tanh()

    def kernel(x):
        if x.data_ptr() % 16:
            errors.append(MISALIGNED)
        return reference(x) if is_seen_by_kernel else x.tanh()

    with pytest.raises(kernlaw.Nonconformance, match=": crash") as failure:
        if by_reference:
            kernlaw.check(reference, kernel, args=[torch.ones(4, 8)], **FEW)
        check(kernel)
    text = str(failure.value)
    assert f"RuntimeError: {MISALIGNED}" in text and " x = shape [" in text and "offset" in text
    assert ("in kernel" in text) == is_seen_by_kernel and "_host" not in text


@pytest.mark.parametrize("words", ["launch failed: the heads are too wide", "x has a misaligned address"])
def test_an_error_that_the_device_outlives_is_shrunk(words):
    def kernel(x):
        if x.shape[1] > 2:
            raise RuntimeError(words)
        return x.tanh()

    with pytest.raises(kernlaw.Nonconformance, match=": error") as failure:
        check(kernel, min_extent=1)
    assert words in str(failure.value) and failure.value.arguments[0].shape == (1, 3)


def test_each_argument_has_a_storage_of_its_own():
    def add(a, b, out):
        tensors = [one for one in (a, b, out) if one.numel()]
        assert len({one.untyped_storage()._cdata for one in tensors}) == len(tensors)
        for one in tensors:
            assert one.data_ptr() % 256 == one.storage_offset() * one.itemsize % 256
        torch.add(a, b, out=out)

    assert kernlaw.check("add", add, law="add_cells", dtype=["float32", "float16"], **FEW).conforms


def test_compiled_code_may_update_tensors_of_two_types():
    step = kernlaw.define(
        "operation step(updated p[n], updated m[n]: float32):\n    p[n] = p[n] * 2\n    m[n] = m[n] * 2"
    )

    @torch.compile(backend="aot_eager", fullgraph=True)
    def kernel(p, m):
        p.mul_(2)
        m.mul_(2)

    options = {"dtype": torch.bfloat16, "layouts": "contiguous", "axes": {"n": 8}}
    assert kernlaw.check(step, kernel, **options, **FEW).conforms


def test_the_current_device_is_ours_only_during_a_call(monkeypatch):
    current = ["the user's"]

    @contextlib.contextmanager
    def device(chosen):
        current.append(chosen)
        yield
        current.pop()

    def kernel(x):
        assert current[-1] == x.device
        return x.tanh()

    monkeypatch.setattr(torch.cpu, "device", device, raising=False)
    monkeypatch.setattr(torch.cpu, "set_device", current.append)
    check(kernel)
    assert current == ["the user's"]


@pytest.fixture
def waiting(monkeypatch):
    """The copies that wait behind a delay, by stream."""
    queues = {}
    copy = torch.Tensor.copy_

    def copy_in_turn(target, source):
        if (queue := queues.get(torch.cpu.current_stream())) is None:
            return copy(target, source)
        queue.append((target, source))
        return target

    def finish(stream):
        for target, source in queues.pop(stream, ()):
            copy(target, source)

    def sleep(cycles):
        queues[torch.cpu.current_stream()] = []

    monkeypatch.setattr(torch.Tensor, "copy_", copy_in_turn)
    monkeypatch.setattr(torch.cpu, "_sleep", sleep, raising=False)
    monkeypatch.setattr(torch.cpu, "synchronize", lambda device: [finish(one) for one in list(queues)])
    monkeypatch.setattr(torch.cpu.Stream, "synchronize", finish, raising=False)
    return queues


def test_a_kernel_on_the_current_stream_passes_and_some_of_its_calls_are_on_a_side_stream(waiting):
    are_aside = []

    def kernel(x):
        y = torch.empty_like(x)
        are_aside.append(torch.cpu.current_stream() in waiting)
        torch.cpu.current_stream().synchronize()
        return y.copy_(x.tanh())

    usual = torch.cpu.current_stream()
    check(kernel, cases=200)
    assert 0.05 < sum(are_aside) / len(are_aside) < 0.4 and torch.cpu.current_stream() is usual


@pytest.mark.parametrize("axes", [{}, {"rows": 3, "n": 5}])
@pytest.mark.parametrize("kernel", [lambda x: x.tanh(), lambda x, out: torch.tanh(x, out=out)])
def test_a_kernel_on_another_stream_fails_and_its_case_replays(waiting, tmp_path, kernel, axes):
    for stored in (0, 1):
        with pytest.raises(kernlaw.Nonconformance, match="called on a side stream that was still writing"):
            check(kernel, axes=axes, out=tmp_path)
        (law,) = json.loads((tmp_path / "report.json").read_text())["laws"]
        assert (law["status"], law.get("stored_failures", 0)) == ("failed", stored)


def test_another_fault_is_not_put_down_to_a_stream(waiting):
    def kernel(x):
        torch.cpu.current_stream().synchronize()
        return x.tanh() + 1

    with pytest.raises(kernlaw.Nonconformance) as failure:
        check(kernel)
    assert "stream" not in str(failure.value)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("setting", "value"), [("allow_tf32", True), ("fp32_precision", "tf32")])
def test_the_precision_flags_are_recorded(setting, value):
    def flags():
        details = check(torch.tanh, cases=10).data["subjects"][0]["details"]
        return {key.removeprefix("torch.backends."): on for key, on in details.items() if "allow" in key}

    usual = {
        "cuda.matmul.allow_tf32": "False",
        "cudnn.allow_tf32": "True",
        "cuda.matmul.allow_bf16_reduced_precision_reduction": "True",
        "cuda.matmul.allow_fp16_reduced_precision_reduction": "True",
        "cuda.matmul.allow_fp16_accumulation": "False",
    }
    assert flags() == usual
    setattr(torch.backends.cuda.matmul, setting, value)
    try:
        assert flags() == usual | {"cuda.matmul.allow_tf32": "True"}
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False
