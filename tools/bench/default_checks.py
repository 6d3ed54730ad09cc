"""A default check of three formulas, less the kernel's own time, and of the command with no options."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import kernlaw
import torch
import torch.nn.functional as F
from ratio import Ratio
from reference_checks import in_a_new_process, measured


def attention(q: Any, k: Any, v: Any, scale: float, causal: bool) -> Any:
    wide = (tensor.float().contiguous() for tensor in (q, k, v))
    return F.scaled_dot_product_attention(*wide, scale=scale, is_causal=causal, enable_gqa=True).to(q.dtype)


#: Each with the seconds that it may take.
KERNELS: dict[str, tuple[Callable[..., Any], int]] = {
    "softmax": (lambda x: x.contiguous().softmax(-1), 10),
    "matmul": (lambda a, b: (a.float() @ b.float()).to(a.dtype), 20),
    "attention": (attention, 40),
}


def default_check(name: str) -> tuple[float, float]:
    in_kernel = 0.0

    def timed(*arguments: Any) -> Any:
        nonlocal in_kernel
        start = time.perf_counter()
        result = KERNELS[name][0](*arguments)
        in_kernel += time.perf_counter() - start
        return result

    seconds, peak = measured(lambda: kernlaw.check(name, timed, dtype=torch.bfloat16, allow="gpu"))
    return seconds - in_kernel, peak


def ratios(build: Path) -> Iterator[Ratio]:
    for name, (_, most_seconds) in KERNELS.items():
        seconds, peak = in_a_new_process(default_check, name)
        yield Ratio(
            f"{most_seconds} s / a default check of {name}", most_seconds / seconds, 1, f"{seconds:.1f} s"
        )
        yield Ratio(f"2 GiB / a default check of {name}", 2 / peak, 1, f"{peak:.2f} GiB")
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([build / "kernlaw", "check"], cwd=folder, capture_output=True, check=True)
        seconds = time.perf_counter() - start
    yield Ratio("90 s / kernlaw check", 90 / seconds, 1, f"{seconds:.1f} s")
