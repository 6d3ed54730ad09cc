"""What a kernel allocates itself is guarded and poisoned, and behaves as any other tensor."""

import ctypes
import pickle
import subprocess
import sys
import threading
import warnings

import cloudpickle
import kernlaw
import numpy as np
import pytest
import torch

FEW = {"cases": 30, "max_cells": 256, "law": "tanh_cells", "dtype": torch.float32}
#: "cpu:0" takes the path to a device.
DEVICES = ["cpu", "cpu:0"]
ALLOCATORS = {
    "torch.empty": lambda x: torch.empty(x.shape, dtype=x.dtype),
    "torch.empty_like": lambda x: torch.empty_like(x),
    "torch.empty_strided": lambda x: torch.empty_strided(x.shape, (1, len(x)), dtype=x.dtype),
    "torch.zeros_like": lambda x: torch.zeros_like(x),
    "torch.full": lambda x: torch.full(x.shape, 2.0, dtype=x.dtype),
    "new_empty": lambda x: x.new_empty(x.shape),
    "new_zeros": lambda x: x.new_zeros(x.shape),
}


def check(kernel, **options):
    return kernlaw.check("tanh", kernel, **FEW | options)


def store_zero(tensor, cell):
    if tensor.numel():
        ctypes.memset(tensor.data_ptr() + cell * tensor.itemsize, 0, tensor.itemsize)


def overrunning(x):
    y = torch.empty_like(x).copy_(x.tanh())
    store_zero(y, y.numel())
    return y


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_store_past_the_end_fails(allocator, device):
    def kernel(x, cells_past=0):
        y = ALLOCATORS[allocator](x).copy_(x.tanh())
        if cells_past:
            store_zero(y, y.numel() - 1 + cells_past)
        return y

    check(kernel, device=device)
    with pytest.raises(kernlaw.Nonconformance, match="stray-write") as failure:
        check(lambda x: kernel(x, 3), device=device)
    assert "written 3 cells past the end of a tensor that the kernel allocated" in str(failure.value)
    assert f"float32 of shape [1, 1], from {allocator} at test_allocations.py:" in str(failure.value)


@pytest.mark.parametrize("dtype", [torch.bool, torch.float16, torch.int32, torch.float64, torch.complex64])
def test_a_store_before_a_temporary_fails(dtype):
    def kernel(x):
        store_zero(torch.empty(5, dtype=dtype), -1)
        return x.tanh()

    with pytest.raises(kernlaw.Nonconformance, match="1 cell before a tensor that the kernel allocated"):
        check(kernel)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float8_e5m2])
def test_a_cell_that_should_be_zero_and_is_left_alone_fails(dtype, device):
    def kernel(x):
        y, right = torch.empty_like(x), x.float().tanh()
        y.view(carrier)[right != 0] = right.to(dtype).view(carrier)[right != 0]
        return y

    carrier = getattr(torch, f"int{8 * dtype.itemsize}")
    with pytest.raises(kernlaw.Nonconformance, match="was never written"):
        check(kernel, dtype=dtype, device=device)


@pytest.mark.parametrize("device", DEVICES)
def test_a_guarded_tensor_is_as_it_would_be(device):
    def facts(t):
        storage = t.untyped_storage()
        layout = t.shape, t.stride(), t.storage_offset(), t.data_ptr() % 64, storage.nbytes()
        return layout, t.dtype, t.requires_grad, t.is_leaf, t._base, t.is_inference() or t._version

    def made():
        images = torch.empty(2, 3, 4, 5, memory_format=torch.channels_last)
        with torch.inference_mode():
            inferred = torch.empty(3)
        with torch.device("meta"):
            assert torch.empty(3).is_meta and torch.empty(3, device="cpu").is_cpu
        filled = (
            torch.full((3, 2), 7, dtype=torch.int16),
            torch.ones((), dtype=torch.bool),
            images.new_zeros(3),
        )
        negated = torch.ones_like(torch.ones(2, dtype=torch.complex64).conj().imag)
        assert torch.zeros(3, 3, layout=torch.sparse_coo).is_sparse
        others = (
            images,
            inferred,
            torch.empty_like(images),
            torch.empty(4, requires_grad=True),
            torch.empty(0),
        )
        return [facts(t) for t in (*others, *filled)], [t.tolist() for t in (*filled, negated)]

    def kernel(x):
        assert made() == usual
        return x.tanh()

    usual = made()
    assert check(kernel, device=device).conforms


def test_it_can_grow():
    workspace = []

    def kernel(x):
        workspace[:] = workspace or [torch.empty(1)]
        workspace[0].resize_(workspace[0].numel() + 3000).fill_(1)
        torch.empty(3).untyped_storage().resize_(0)
        grown = torch.ones(2).resize_(5000)
        assert grown[:2].tolist() == [1, 1]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return torch.tanh(x, out=torch.empty(1))

    assert check(kernel).conforms


class Tanh(torch.autograd.Function):
    cells_past = 0

    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return torch.empty_like(x).copy_(x.tanh())

    @staticmethod
    def backward(context, dy):
        (x,) = context.saved_tensors
        dx = torch.empty_like(x).copy_(torch.ops.aten.tanh_backward(dy, x.tanh()))
        if Tanh.cells_past:
            store_zero(dx, dx.numel())
        return dx


def test_a_backward_pass_is_guarded_and_a_reference_is_not(monkeypatch):
    def reference(x):
        assert torch.empty is original
        return x.tanh()

    original = torch.empty
    options = {"args": [torch.randn(4, 8)], "backward": True, "cases": 20, "max_cells": 256}
    kernlaw.check(reference, Tanh.apply, **options)
    monkeypatch.setattr(Tanh, "cells_past", 1)
    with pytest.raises(kernlaw.Nonconformance, match="1 cell past the end"):
        kernlaw.check(reference, Tanh.apply, **options)


def test_a_thread_of_the_kernel_is_guarded():
    def kernel(x):
        thread = threading.Thread(target=overrunning, args=(x,))
        thread.start()
        thread.join()
        return x.tanh()

    with pytest.raises(kernlaw.Nonconformance, match="past the end"):
        check(kernel)


def test_checks_in_two_threads_keep_their_blame_apart():
    verdicts = {}
    meeting = threading.Barrier(2, timeout=60)

    def run(kernel):
        met = []

        def in_step(x):
            if met or not x.numel():
                return kernel(x)
            met.append(meeting.wait())
            y = kernel(x)
            meeting.wait()
            return y

        try:
            verdicts[kernel] = check(in_step).conforms
        except kernlaw.Nonconformance:
            verdicts[kernel] = False

    threads = [threading.Thread(target=run, args=(kernel,)) for kernel in (overrunning, torch.tanh)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert verdicts == {overrunning: False, torch.tanh: True}


def allocating(x: torch.Tensor) -> torch.Tensor:
    y = torch.empty_like(x)
    y.copy_(x.new_empty(x.shape).copy_(torch.empty(x.shape).copy_(x.tanh())))
    return y


def breaking(x):
    y = torch.empty_like(unseen(x))
    return unseen(y).copy_(x.new_empty(unseen(x).shape).copy_(x.tanh()))


def falling_back(x):
    for _ in range(2):
        torch._dynamo.graph_break()
        y = allocating(x) + torch.zeros(1) + x.new_zeros(1)
    return y


def in_numpy(x):
    y = np.empty(x.shape, np.float32)
    y[...] = np.tanh(x.numpy())
    return torch.from_numpy(y)


@torch.compiler.disable
def unseen(x):
    return x


@pytest.mark.filterwarnings("ignore:Dynamo does not know")
@pytest.mark.parametrize("function", [allocating, breaking, falling_back, in_numpy])
def test_torch_compile_makes_as_many_graphs_as_without_guards(function):
    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    options = {"layouts": "contiguous", "axes": {"rows": 2, "n": 3}}
    counts = []
    for is_checked in (False, True):
        torch.compiler.reset()
        graphs = []
        compiled = torch.compile(function, backend=backend, fullgraph=function in (allocating, in_numpy))
        if is_checked:
            check(lambda x, compiled=compiled: compiled(x.clone()), **options)
        else:
            compiled(torch.ones(2, 3))
        counts.append(len(graphs))
    assert counts[0] == counts[1] > 0


def test_a_custom_op_is_guarded_within_compiled_code():
    op = torch.library.custom_op(
        "kernlaw_test::tanh", overrunning, mutates_args=(), schema="(Tensor x) -> Tensor"
    )
    op.register_fake(lambda x: torch.empty_like(x))
    compiled = torch.compile(lambda x: op(x), backend="aot_eager", fullgraph=True)
    with pytest.raises(kernlaw.Nonconformance, match="past the end"):
        check(compiled, layouts="contiguous", axes={"rows": 2, "n": 3})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "transform",
    [
        lambda x: torch.jit.script(allocating),
        lambda x: torch.jit.trace(allocating, x, check_trace=False),
        lambda x: torch.fx.experimental.proxy_tensor.make_fx(allocating)(x),
        lambda x: torch.vmap(lambda row: torch.empty_like(row).copy_(row.tanh())),
    ],
    ids=["script", "trace", "make_fx", "vmap"],
)
def test_a_kernel_may_be_transformed_during_its_call(transform):
    assert check(lambda x: transform(x)(x), cases=10, min_extent=1).conforms


def test_pytorch_is_left_as_it_was(monkeypatch):
    def kernel(x):
        assert pickle.loads(cloudpickle.dumps(torch)) is torch
        with monkeypatch.context() as patch:
            patch.setattr(torch, "empty_permuted", lambda: "patched")
            assert torch.empty_permuted() == "patched"
        return allocating(x)

    before = type(torch), dict(vars(torch.Tensor)), torch.empty, torch.empty_permuted
    check(kernel)
    assert (type(torch), dict(vars(torch.Tensor)), torch.empty, torch.empty_permuted) == before


def test_tables_that_are_first_filled_in_a_call_stay_right():
    script = f"""
import sys
sys.path[:] = {sys.path}
import kernlaw, torch

def allocating(x):
    return torch.empty(x.shape).copy_(x.new_empty(x.shape).copy_(x.tanh()))

def use(x):
    with torch.device("meta"):
        assert torch.empty(1).is_meta
    return torch.compile(allocating, backend="eager", fullgraph=True)(x)

assert "torch._dynamo" not in sys.modules
kernlaw.check("tanh", use, layouts="contiguous", axes={{"rows": 2, "n": 3}}, **{FEW})
torch.compiler.reset()
use(torch.ones(2))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
