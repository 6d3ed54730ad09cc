"""A PyTorch reference as the specification: whole checks, single calls, and a long loop."""

import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import kernlaw
import torch
import torch.nn.functional as F
from kernlaw import _oracle
from ratio import Ratio
from timing import best_seconds

Shapes = list[tuple[int, ...]]


def rms_norm(x: Any, weight: Any) -> Any:
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def swiglu_mlp(x: Any, gate: Any, up: Any, down: Any) -> Any:
    return F.linear(F.silu(F.linear(x, gate) / 16) * F.linear(x, up), down)


def attention(q: Any, k: Any, v: Any) -> Any:
    scores = q @ k.transpose(-1, -2) * q.shape[-1] ** -0.5
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    return scores.masked_fill(future, -torch.inf).softmax(-1) @ v


def rope(x: Any, cos: Any, sin: Any) -> Any:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat([-second, first], -1) * sin


def cross_entropy(logits: Any) -> Any:
    return F.cross_entropy(logits, torch.arange(len(logits)), reduction="none")


def recurrence(x: Any, decay: Any) -> Any:
    state, states = torch.zeros_like(decay), []
    for step in x:
        state = decay.sigmoid() * state + step
        states.append(state)
    return torch.stack(states)


#: Each with its examples' shapes, and the seconds that a default check may take.
CHECKS: dict[str, tuple[Callable[..., Any], Shapes, int]] = {
    "an RMS norm": (rms_norm, [(128, 4096), (4096,)], 20),
    "a SwiGLU MLP": (swiglu_mlp, [(64, 256), (688, 256), (688, 256), (256, 688)], 60),
    "attention": (attention, [(2, 4, 128, 64)] * 3, 90),
}
EVERYDAY: dict[str, tuple[Callable[..., Any], Shapes]] = {
    "rms_norm": (rms_norm, [(1024, 4096), (4096,)]),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, w.shape, w, b), [(2048, 768), (768,), (768,)]),
    "softmax": (lambda x: x.softmax(-1), [(1024, 2048)]),
    "geglu": (lambda a, b: F.gelu(a, approximate="tanh") * b, [(512, 4096)] * 2),
    "rope": (rope, [(16, 1024, 128), (1024, 128), (1024, 128)]),
    "cross_entropy": (cross_entropy, [(128, 32000)]),
    "linear": (F.linear, [(512, 1024), (1024, 1024), (1024,)]),
    "conv2d": (partial(F.conv2d, padding=1), [(4, 64, 56, 56), (64, 64, 3, 3)]),
    "swiglu_mlp": (swiglu_mlp, [(256, 512), (1376, 512), (1376, 512), (512, 1376)]),
    "attention": (attention, [(1, 8, 512, 64)] * 3),
}


def examples(shapes: Shapes, dtype: Any = torch.bfloat16) -> list[Any]:
    return [torch.randn(shape).to(dtype) for shape in shapes]


def measured(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds, and the peak GiB of this process and of the program, added."""
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    _oracle.end()  # A child counts only once it has ended.
    # This process's ru_maxrss would start at the peak of the process that spawned it.
    own = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    return seconds, (own + resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) / 2**20


def whole_check(name: str) -> tuple[float, float]:
    reference, shapes, _ = CHECKS[name]
    return measured(partial(kernlaw.check, reference, reference, args=examples(shapes), backward=True))


def long_loop(steps: int) -> tuple[float, float]:
    """The memory is what the call adds to that of a short loop."""
    x, decay = examples([(steps, 256), (256,)], torch.float32)
    _, before = measured(partial(kernlaw.assert_conforms, recurrence, recurrence(x[:2], decay), x[:2], decay))
    seconds, peak = measured(partial(kernlaw.assert_conforms, recurrence, recurrence(x, decay), x, decay))
    return seconds, peak - before


def in_a_new_process(work: Callable[..., tuple[float, float]], argument: object) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, argument).result()


def assert_close_to_float64(reference: Callable[..., Any], result: Any, arguments: list[Any]) -> None:
    wide = reference(*(argument.double() for argument in arguments))
    torch.testing.assert_close(result, wide.to(result.dtype), rtol=0.1, atol=float(wide.abs().max()) / 10)


def single_calls(dtype: Any) -> Iterator[Ratio]:
    ratios = []
    for name, (reference, shapes) in EVERYDAY.items():
        arguments = examples(shapes, dtype)
        result = reference(*arguments)
        ours = best_seconds(partial(kernlaw.assert_conforms, reference, result, *arguments), 1)
        theirs = best_seconds(partial(assert_close_to_float64, reference, result, arguments), 0.5)
        ratios.append(theirs / ours)
        detail = f"ms: {ours * 1e3:.0f} against {theirs * 1e3:.0f}"
        yield Ratio(f"reference {name}, {dtype} / assert_close", ratios[-1], 1 / 15, detail)
    yield Ratio(f"the median reference, {dtype} / assert_close", statistics.median(ratios), 1 / 6, "")


def ratios() -> Iterator[Ratio]:
    for name, (_, _, most_seconds) in CHECKS.items():
        seconds, peak = in_a_new_process(whole_check, name)
        yield Ratio(f"{most_seconds} s / a check of {name}", most_seconds / seconds, 1, f"{seconds:.1f} s")
        yield Ratio(f"2 GiB / a check of {name}", 2 / peak, 1, f"{peak:.2f} GiB")
    for dtype in (torch.bfloat16, torch.float32):
        yield from single_calls(dtype)
    (short, small), (long, large) = (in_a_new_process(long_loop, steps) for steps in (1024, 4096))
    yield Ratio(
        "time of a step of 1,024 / of 4,096", 4 * short / long, 2 / 3, f"s: {short:.2f} and {long:.2f}"
    )
    detail = f"MiB: {small * 1024:.0f} and {large * 1024:.0f}"
    yield Ratio("memory of a step of 1,024 / of 4,096", 4 * small / large, 2 / 3, detail)
