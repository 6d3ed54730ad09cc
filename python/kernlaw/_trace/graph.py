"""The steps that a trace records."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import NamedTuple

from .refusal import Refusal, is_users

ORDERINGS = ("<", "<=", ">", ">=")
CONDITIONS = (*ORDERINGS, "==", "!=", "and", "or", "not", "flag")
REDUCTIONS = ("sum", "mean", "max", "min")


class Read(NamedTuple):
    """An operand: for each of its axes, which of the reader's loops indexes it."""

    node: Node
    loops: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Node:
    """One step. Its loops are its `axes` and then those `reduced`; axes of extent 1 are left out."""

    op: str  # An operator or function of the language, or: tensor, scalar, flag, number, size, position, neg
    text: str = ""  # A leaf's name or digits
    axes: tuple[str, ...] = ()
    reduced: tuple[str, ...] = ()
    reads: tuple[Read, ...] = ()

    @property
    def operands(self) -> list[Node]:
        return [read.node for read in self.reads]


@dataclass
class Recording:
    is_torch: bool
    calls_numpy: bool = False
    converts_to_float32: bool = False
    names: dict[Node, str] = field(default_factory=dict)  # What to call a step, if it gets a statement
    of_run_type: set[Node] = field(default_factory=set)  # The tensors with no type of their own
    products: set[Node] = field(default_factory=set)  # From `@` and `einsum`
    variances: set[Node] = field(default_factory=set)
    frames: dict[FrameType, None] = field(default_factory=dict)  # The user's, for their variables' names
    nodes: dict[tuple[object, ...], Node] = field(default_factory=dict)


RECORDING: ContextVar[Recording] = ContextVar("recording")


def recording() -> Recording:
    current = RECORDING.get(None)
    if current is None:
        raise Refusal("a stand-in is used after its trace, or on another thread")
    return current


def step(
    op: str,
    text: str = "",
    axes: tuple[str, ...] = (),
    reduced: tuple[str, ...] = (),
    reads: tuple[Read, ...] = (),
) -> Node:
    """Equal steps are one node, so that what the reference repeats is computed once."""
    current = recording()
    frame = inspect.currentframe()
    while frame is not None and not is_users(frame):
        frame = frame.f_back
    if frame is not None:
        current.frames[frame] = None
    key = (op, text, axes, reduced, reads)
    return current.nodes.setdefault(key, Node(*key))


def beneath(roots: Iterable[Node]) -> list[Node]:
    """The roots and all that they read, each after its operands."""
    done: dict[Node, None] = {}
    stack = list(roots)[::-1]
    while stack:
        waiting = [operand for operand in stack[-1].operands if operand not in done]
        if waiting:
            stack += waiting[::-1]
        else:
            done[stack.pop()] = None
    return list(done)
