"""Quantised and paged kernels against their PyTorch references: single calls, and whole checks."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import kernlaw
import torch
from kernlaw import indices, lengths, tensor
from ratio import Ratio
from reference_checks import in_a_new_process, measured
from timing import best_seconds

E4M3 = torch.float8_e4m3fn
BLOCK = 128
PAGE = 16


def widened(x: Any) -> Any:
    return x if x.dtype == torch.float64 else x.float()


def quantise(x: Any) -> tuple[Any, Any]:
    groups = widened(x).view(len(x), -1, BLOCK)
    scales = groups.abs().amax(-1, keepdim=True).clamp(min=1e-10) / 448
    return (groups / scales).clamp(-448, 448).to(E4M3).view(x.shape), scales.squeeze(-1)


def block_scaled(a: Any, b: Any, a_scales: Any, b_scales: Any) -> Any:
    left = widened(a) * a_scales.repeat_interleave(BLOCK, 1)
    right = widened(b) * b_scales.repeat_interleave(BLOCK, 0)[: len(b)].repeat_interleave(BLOCK, 1)
    return (left @ right.T).bfloat16()


def paged_attention(q: Any, k: Any, v: Any, table: Any, lens: Any) -> Any:
    out = torch.zeros_like(q)
    for b, length in enumerate(lens.tolist()):
        pages = table[b, : -(-length // PAGE)].long()
        keys, values = (cache[pages].flatten(0, 1)[:length].float() for cache in (k, v))
        scores = torch.einsum("kgd,mkd->kgm", q[b].float().unflatten(0, (k.shape[2], -1)), keys)
        shares = (scores * q.shape[-1] ** -0.5).softmax(-1)
        out[b] = torch.einsum("kgm,mkd->kgd", shares, values).flatten(0, 1)
    return out


def product_arguments(size: int) -> list[Any]:
    (a, a_scales), (b, b_scales) = (quantise(torch.randn(size, size)) for _ in "ab")
    return [a, b, a_scales, b_scales[::BLOCK].contiguous()]


def checks() -> dict[str, tuple[Callable[..., Any], list[Any]]]:
    scales = partial(tensor, dtype=torch.float32, range=(1e-6, 4))
    codes = [tensor(axes, E4M3) for axes in ("n 128*groups", "128*blocks 128*groups")]
    cache = tensor("pool 16 kv d", torch.bfloat16)
    table = indices("batch pages", into="pool", dtype=torch.int32)
    q = tensor("batch kv*group d", torch.bfloat16)
    return {
        "a quantiser": (quantise, [torch.randn(128, 4096).bfloat16()]),
        "a block-scaled product": (block_scaled, [*codes, scales("n groups"), scales("blocks groups")]),
        "paged attention": (paged_attention, [q, cache, cache, table, lengths("batch", at_most="16*pages")]),
    }


def whole_check(name: str) -> tuple[float, float]:
    reference, arguments = checks()[name]
    return measured(partial(kernlaw.check, reference, reference, args=arguments))


def assert_close_to_float64(reference: Callable[..., Any], result: Any, arguments: list[Any]) -> None:
    """assert_close takes no tolerance for 8 bits, so those are widened, as their tests do."""
    wide = reference(*(argument.double() for argument in arguments))
    for ours, theirs in zip(result, wide, strict=True) if isinstance(result, tuple) else [(result, wide)]:
        torch.testing.assert_close(ours.float(), theirs.float(), rtol=0.2, atol=0.1)


def ratios() -> Iterator[Ratio]:
    for name in checks():
        seconds, peak = in_a_new_process(whole_check, name)
        yield Ratio(f"60 s / a check of {name}", 60 / seconds, 1, f"{seconds:.1f} s")
        yield Ratio(f"2 GiB / a check of {name}", 2 / peak, 1, f"{peak:.2f} GiB")
    torch.set_num_threads(1)
    single_calls: list[tuple[str, Callable[..., Any], list[Any]]] = [
        ("a quantiser at 4,096 x 7,168", quantise, [torch.randn(4096, 7168).bfloat16()]),
        ("a block-scaled product at 1,024^3", block_scaled, product_arguments(1024)),
    ]
    for name, reference, arguments in single_calls:
        result = reference(*arguments)
        ours = best_seconds(partial(kernlaw.assert_conforms, reference, result, *arguments), 2)
        theirs = best_seconds(partial(assert_close_to_float64, reference, result, arguments), 1)
        detail = f"ms: {ours * 1e3:.0f} against {theirs * 1e3:.0f}"
        yield Ratio(f"{name} / assert_close", theirs / ours, 1 / 4, detail)
