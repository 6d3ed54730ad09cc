"""Kernels with index structures: paged and ragged attention, a sum over segments, and a write to a cache."""

import itertools
import math
from typing import Any

import torch
from kernlaw import indices, lengths, offsets, tensor

from ..entry import Entry, normal

PAGE = 16
SPLIT = 2 * PAGE
SCALE = 0.25


def paged(q: Any, k: Any, v: Any, table: Any, lens: Any) -> Any:
    out = torch.zeros_like(q)
    for b, length in enumerate(lens.tolist()):
        pages = table[b, : -(-length // PAGE)].long()
        keys, values = (
            cache[pages].flatten(0, 1)[:length].float().repeat_interleave(q.shape[1] // k.shape[2], 1)
            for cache in (k, v)
        )
        shares = (torch.einsum("hd,mhd->hm", q[b].float(), keys) * SCALE).softmax(-1)
        out[b] = torch.einsum("hm,mhd->hd", shares, values)
    return out


def paged_kernel(q: Any, k: Any, v: Any, table: Any, lens: Any, fault: str = "") -> Any:
    """Each split of the keys gets a softmax of its own, and their results are merged."""
    batch, heads, d = q.shape
    if fault == "page-stride-assumed" and k.stride(0) > k[0].numel() and k[0].is_contiguous():
        k = k.as_strided(k.shape, (k[0].numel(), *k.stride()[1:]))
    if fault == "pages-taken-as-consecutive":
        table = (table[:, :1] + torch.arange(table.shape[1])) % len(k)
    ends = {
        "last-page-read-whole": -(-lens // PAGE) * PAGE,
        "full-page-lost": lens - (lens % PAGE == 0) * PAGE,
    }
    lens = ends.get(fault, lens).clamp_min(0)
    table = torch.nn.functional.pad(table.long(), (0, table.shape[1] % 2))
    keys, values = (cache[table].float().reshape(batch, -1, SPLIT, *k.shape[2:]) for cache in (k, v))
    grouped = q.float().reshape(batch, k.shape[2], -1, d) * SCALE
    is_live = (torch.arange(table.shape[1] * PAGE) < lens[:, None]).view(batch, 1, 1, -1, SPLIT)
    scores = torch.einsum("bkgd,bsmkd->bkgsm", grouped, keys)
    scores = scores.masked_fill(~is_live, -1e4 if fault == "mask-too-small" else -math.inf)
    tops = scores.amax(-1, keepdim=True)
    weights = (scores - (tops if fault == "masked-split" else tops.clamp_min(-3e38))).exp()
    parts = torch.einsum("bkgsm,bsmkd->bkgsd", weights, values)
    shares = (tops - tops.amax(-2, keepdim=True).clamp_min(-3e38)).exp()
    shares = (tops > -math.inf).float() if fault == "splits-not-rescaled" else shares
    total = (shares * weights.sum(-1, keepdim=True)).sum(-2)
    out = (shares * parts).sum(-2) / (total if fault == "empty-sequence" else total.clamp_min(1e-30))
    return out.reshape(batch, heads, d).to(q.dtype)


def varlen(q: Any, k: Any, v: Any, starts: Any) -> Any:
    out = torch.empty_like(q)
    for first, end in itertools.pairwise(starts.tolist()):
        rows = (one[first:end].transpose(0, 1).float() for one in (q, k, v))
        out[first:end] = torch.nn.functional.scaled_dot_product_attention(
            *rows, is_causal=True, scale=SCALE
        ).transpose(0, 1)
    return out


def varlen_kernel(q: Any, k: Any, v: Any, starts: Any, fault: str = "") -> Any:
    out = torch.zeros_like(q)
    bounds = starts.tolist()
    for first, end in itertools.pairwise(bounds):
        if first == end and fault == "stops-at-empty-sequence":
            break
        start = first - first % 16 if fault == "start-rounded-to-tile" else first
        end = min(end, first + bounds[1]) if fault == "first-length-is-longest" else end
        scores = torch.einsum("nhd,mhd->hnm", q[first:end].float() * SCALE, k[start:end].float())
        scores = scores.masked_fill(torch.arange(start, end) > torch.arange(first, end)[:, None], -math.inf)
        if first < end:
            weights = (scores - scores.amax(-1, keepdim=True)).exp()
            mixed = torch.einsum("hnm,mhd->nhd", weights, v[start:end].float())
            out[first:end] = mixed / weights.sum(-1).T[..., None]
    return out


def segment_sums(x: Any, starts: Any) -> Any:
    return torch.stack(
        [x[first:end].float().sum(0) for first, end in itertools.pairwise(starts.tolist())]
    ).to(x.dtype)


def segment_sums_kernel(x: Any, starts: Any, fault: str = "") -> Any:
    segment = (
        torch.searchsorted(starts.contiguous(), torch.arange(len(x)), right=fault != "boundary-goes-left") - 1
    )
    sums = torch.zeros(len(starts) - 1, x.shape[1]).index_add_(0, segment.clamp_min(0), x.float())
    if fault == "empty-sequence":
        sums = sums.where((starts.diff() > 0)[:, None], x[starts[:-1].clamp_max(len(x) - 1)].float())
    return sums.to(x.dtype)


def cache_write(cache: Any, new: Any, slots: Any) -> None:
    is_live = slots >= 0
    cache[slots[is_live]] = new[is_live].float().clamp(-448, 448).to(cache.dtype)


def cache_write_kernel(cache: Any, new: Any, slots: Any, fault: str = "") -> None:
    codes = new.float().clamp(-448, 448).to(cache.dtype)
    for row, slot in enumerate(slots.tolist()):
        if slot >= (1 if fault == "slot-0-skipped" else -1 if fault == "padding-written" else 0):
            cache[slot] = codes[row]


def paged_examples() -> tuple[Any, ...]:
    table, lens = (
        torch.randperm(32, dtype=torch.int32).view(4, 8),
        torch.randint(100, 129, (4,), dtype=torch.int32),
    )
    return *normal((4, 4, 16), (32, PAGE, 2, 16), (32, PAGE, 2, 16)), table, lens


def paged_descriptions(dtype: Any) -> tuple[Any, ...]:
    cache = tensor("pool 16 kv 16", dtype)
    table = indices("batch pages", into="pool", dtype=torch.int32)
    return tensor("batch kv*group 16", dtype), cache, cache, table, lengths("batch", at_most="16*pages")


STARTS = torch.tensor([0, 64, 96, 128], dtype=torch.int32)

ENTRIES = [
    Entry(
        "paged-attention",
        paged,
        paged_kernel,
        paged_examples,
        faults_in={
            "bfloat16": (
                "empty-sequence",
                "masked-split",
                "page-stride-assumed",
                "last-page-read-whole",
                "full-page-lost",
                "pages-taken-as-consecutive",
                "splits-not-rescaled",
                "mask-too-small",
            ),
        },
        descriptions=paged_descriptions,
    ),
    Entry(
        "varlen-attention",
        varlen,
        varlen_kernel,
        lambda: (*normal(*[(128, 2, 16)] * 3), STARTS),
        faults=("stops-at-empty-sequence", "start-rounded-to-tile", "first-length-is-longest"),
        descriptions=lambda dtype: (*[tensor("total heads 16", dtype)] * 3, offsets("batch", "total")),
        types=("bfloat16",),
    ),
    Entry(
        "segment-sums",
        segment_sums,
        segment_sums_kernel,
        lambda: (*normal((128, 64)), STARTS.long()),
        faults=("empty-sequence", "boundary-goes-left"),
        descriptions=lambda dtype: (tensor("total n", dtype), offsets("batch", "total", torch.int64)),
        types=("float32",),
    ),
    Entry(
        "cache-write",
        cache_write,
        cache_write_kernel,
        lambda: (torch.randn(256, 64).to(torch.float8_e4m3fn), torch.randn(16, 64), torch.randperm(256)[:16]),
        faults=("padding-written", "slot-0-skipped"),
        descriptions=lambda dtype: (
            tensor("slots d", torch.float8_e4m3fn),
            tensor("tokens d", dtype),
            indices("tokens", into="slots", also=-1, distinct=True),
        ),
        types=("bfloat16",),
    ),
]
