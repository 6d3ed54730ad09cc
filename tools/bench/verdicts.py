"""Single verdicts on one core: rejecting beside accepting, and the forms of formula that are cheap."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import checker
import kernlaw
import numpy as np
import torch
from ratio import Ratio
from single_calls import assert_close_to_float64
from timing import best_seconds
from torch.nn import functional

ROWS, HEADS = (2048, 4096), (1, 8, 1024, 64)
#: PyTorch's function, the shapes of its operands, and the other arguments.
REJECTED: dict[str, tuple[Callable[..., Any], dict[str, tuple[int, ...]], dict[str, Any]]] = {
    "softmax": (partial(torch.softmax, dim=-1), {"x": ROWS}, {}),
    "layer_norm": (
        lambda x, w, b: functional.layer_norm(x, w.shape, w, b),
        {"x": ROWS, "w": ROWS[1:], "b": ROWS[1:]},
        {"eps": 1e-5},
    ),
    "matmul": (torch.matmul, dict.fromkeys("ab", (1024, 1024)), {}),
    "attention": (
        partial(functional.scaled_dot_product_attention, scale=0.5),
        dict.fromkeys("qkv", HEADS),
        {"scale": 0.5, "causal": False},
    ),
}


def seconds_to_judge(operation: Any, result: torch.Tensor, *operands: Any, **others: Any) -> float:
    return best_seconds(partial(kernlaw.assert_conforms, operation, result, *operands, **others), 1.5)


def reject(*arguments: Any, **others: Any) -> None:
    with suppress(AssertionError):
        kernlaw.assert_conforms(*arguments, **others)
        raise RuntimeError("a wholly wrong result was accepted")


def peak_memory(name: str, tensors: dict[str, torch.Tensor], others: dict[str, Any]) -> int:
    """Of `kernlaw verify`, in KiB."""
    with tempfile.TemporaryDirectory() as folder:
        for key, tensor in tensors.items():
            bits = tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor
            np.save(Path(folder, f"{key}.npy"), bits.numpy())
        command = [os.environ["KERNLAW"], "verify", name, "--result", "out.npy"]
        command += ["--dtype", str(tensors["out"].dtype).removeprefix("torch.")]
        command += [f"{key}={key}.npy" for key in tensors if key != "out"]
        command += [f"{key}={str(value).lower()}" for key, value in others.items()]
        return checker.peak_memory(command, folder)


def rejecting() -> Iterator[Ratio]:
    for name, (function, shapes, others) in REJECTED.items():
        for dtype in (torch.float32, torch.bfloat16):
            operands = {key: torch.randn(shape).to(dtype) for key, shape in shapes.items()}
            right = function(*(operand.float() for operand in operands.values())).to(dtype)
            wrong = torch.randn(right.shape).to(dtype)
            accepted = seconds_to_judge(name, right, **operands, **others)
            rejected = best_seconds(partial(reject, name, wrong, **operands, **others), 1.5)
            label = f"accept / reject {name} {str(dtype).removeprefix('torch.')}"
            yield Ratio(label, accepted / rejected, 0.5, f"ms: {accepted * 1e3:.0f} and {rejected * 1e3:.0f}")
            low, high = (peak_memory(name, {**operands, "out": out}, others) for out in (right, wrong))
            yield Ratio(f"{label}, memory", low / high, 0.5, f"KiB: {low:,} and {high:,}")


def against(name: str, theirs: float, ours: float, most_times: float) -> Ratio:
    return Ratio(name, theirs / ours, 1 / most_times, f"ms: {ours * 1e3:.0f} against {theirs * 1e3:.0f}")


def scatter() -> Ratio:
    dy, ids, g = torch.randn(4096, 768), torch.randint(32_000, (4096,)), torch.randn(32_000, 768)
    result = g.index_add(0, ids, dy)
    reference = partial(assert_close_to_float64, lambda g, dy: g.index_add(0, ids, dy), result, g, dy)
    ours = seconds_to_judge("embedding_backward", result, dy, ids, g)
    return against("embedding_backward / index_add and assert_close", best_seconds(reference, 1.5), ours, 3)


def causal_attention() -> Ratio:
    operands = [torch.randn(HEADS) for _ in "qkv"]
    attention = partial(functional.scaled_dot_product_attention, *operands)
    whole, causal = (
        seconds_to_judge("attention", attention(is_causal=flag), *operands, 0.125, flag)
        for flag in (False, True)
    )
    return against("causal attention / unmasked", whole, causal, 0.7)


def named_product() -> Ratio:
    a, b = torch.randn(512, 512), torch.randn(512, 512)
    named = kernlaw.define(
        "operation named(a[n, k], b[k, m]) -> out[n, m]:\n"
        "    p[n, k, m] = a[n, k] * b[k, m]\n"
        "    out[n, m] = sum(k: p[n, k, m])"
    )
    theirs, ours = (seconds_to_judge(operation, a @ b, a, b) for operation in ("matmul", named))
    return against("a named product / one in place", theirs, ours, 1.1)


def long_formula() -> Ratio:
    x = torch.rand(16, 256)

    def seconds_for_a_step(steps: int) -> float:
        lines = ["operation chain(t0[rows, n]) -> out[rows, n]:"]
        lines += [f"t{i + 1}[rows, n] = 0.5 * t{i}[rows, n] + 1" for i in range(steps)]
        operation = kernlaw.define("\n".join([*lines, f"out[rows, n] = t{steps}[rows, n]"]))
        return seconds_to_judge(operation, torch.full_like(x, 2), x) / steps

    return against(
        "1,000 steps among 20,000 / among 2,000",
        1e3 * seconds_for_a_step(2000),
        1e3 * seconds_for_a_step(20_000),
        1.5,
    )


def ratios() -> Iterator[Ratio]:
    torch.set_num_threads(1)
    torch.manual_seed(1)
    with checker.on_one_core():
        yield from rejecting()
        yield from (row() for row in (scatter, causal_attention, named_product, long_formula))
