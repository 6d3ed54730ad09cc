"""References that are loops: a gated recurrence with its gradient, and linear attention as a chunked scan."""

from typing import Any

import torch

from ..entry import Entry, normal
from ..fused import Launch, fused

CHUNK = 16
DECAY = 0.875


def gated_recurrence(x: Any, gate: Any) -> Any:
    state, states = torch.zeros(x.shape[1:]), []
    for term, kept in zip(x.float(), gate.float().sigmoid(), strict=True):
        state = kept * state + term
        states.append(state)
    return torch.stack(states).to(x.dtype)


def gated_forward(launch: Launch, x: Any, gate: Any) -> Any:
    """A parallel scan, whose reach doubles in each round."""
    states, kept, reach = x.clone(), gate.sigmoid(), 1
    while reach < len(x):
        states[reach:] = states[reach:] + kept[reach:] * states[:-reach]
        kept[reach:] = kept[reach:] * kept[:-reach]
        reach *= 2
    launch.saved = (states,)
    return states


def gated_backward(launch: Launch, grad: Any, x: Any, gate: Any) -> tuple[Any, ...]:
    fault, (states,), kept = launch.fault, launch.saved, gate.sigmoid()
    of_x = grad.clone()
    for step in reversed(range(1, len(x))):
        carry = of_x[step] * kept[step - 1 if fault == "gate-off-by-one" else step]
        if fault != "carry-lost-between-chunks" or step % CHUNK:
            of_x[step - 1] += carry.bfloat16() if fault == "bfloat16-carry" else carry
    before = states if fault == "stale-state" else torch.cat([torch.zeros_like(x[:1]), states[:-1]])
    return of_x, of_x * before * kept * (1 - kept)


def linear_attention(q: Any, k: Any, v: Any) -> Any:
    state = torch.zeros(k.shape[-1], v.shape[-1])
    out = torch.empty_like(v)
    for step in range(len(q)):
        state = DECAY * state + k[step, :, None].float() * v[step].float()
        out[step] = q[step].float() @ state
    return out


def chunked_scan(q: Any, k: Any, v: Any, fault: str = "") -> Any:
    state = torch.zeros(k.shape[-1], v.shape[-1])
    parts = []
    for queries, keys, values in zip(*(one.float().split(CHUNK) for one in (q, k, v)), strict=True):
        steps = torch.arange(len(queries), dtype=torch.float32)[:, None]
        scores = ((queries @ keys.T) * DECAY ** (steps - steps.T)).tril()
        since_state = steps if fault == "decay-off-by-one" else steps + 1
        parts.append(scores @ values + (queries * DECAY**since_state) @ state)
        kept = 0 if fault == "older-chunks-lost" else DECAY ** len(steps)
        state = kept * state + (keys * DECAY ** steps.flip(0)).T @ values
    return torch.cat(parts).to(v.dtype)


ENTRIES = [
    Entry(
        "recurrence",
        gated_recurrence,
        fused(gated_forward, gated_backward),
        lambda: normal((32, 64), (32, 64)),
        faults=("stale-state", "gate-off-by-one", "carry-lost-between-chunks"),
        faults_in={"float32": ("bfloat16-carry",)},
        gradients=(0, 1),
    ),
    Entry(
        "chunked-scan",
        linear_attention,
        chunked_scan,
        lambda: normal(*[(64, 16)] * 3),
        faults=("decay-off-by-one", "older-chunks-lost"),
    ),
]
