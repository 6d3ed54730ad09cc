"""Joins the two paths that a flag takes through a reference."""

import functools
from dataclasses import replace

from .graph import CONDITIONS, Node, Read, recording, step
from .values import Value, where


def _are_alike(a: Node, b: Node) -> bool:
    """Whether they are the same step, but for operands that a `where` can choose between."""
    if not a.reads or (a.op, a.axes, a.reduced) != (b.op, b.axes, b.reduced):
        return False
    return all(
        x == y or (x.loops == y.loops and x.node.op not in CONDITIONS)
        for x, y in zip(a.reads, b.reads, strict=True)
    )


def joined(flag: str, on: Value, off: Value) -> Value:
    """Puts the `where` at the steps that differ, so that what follows them is written once."""
    test = Value(step("flag", flag))

    @functools.cache
    def join(a: Node, b: Node) -> Node:
        if a is b:
            return a
        if _are_alike(a, b):
            pairs = zip(a.reads, b.reads, strict=True)
            reads = tuple(Read(join(x.node, y.node), x.loops) for x, y in pairs)
            node = step(a.op, a.text, a.axes, a.reduced, reads)
        else:
            dims = tuple(range(len(a.axes)))
            node = where(test, Value(a, dims), Value(b, dims)).node
        current = recording()
        for kind in (current.products, current.variances):
            if a in kind or b in kind:
                kind.add(node)
        if a in current.names:
            current.names.setdefault(node, current.names[a])
        return node

    return replace(on, node=join(on.node, off.node)) if on.dims == off.dims else where(test, on, off)
