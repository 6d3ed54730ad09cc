"""Ranges for the tensors that were given none, where a check would otherwise say little or be unfair."""

import math
from collections.abc import Iterator, Sequence

from .graph import ORDERINGS, Node, Recording, beneath

LARGE = 1e15  # As in the shipped layer_norm and attention


def _number(node: Node) -> float:
    return float(node.text) if node.op == "number" else math.nan


def _setting_sign(node: Node) -> Iterator[Node]:
    """The tensors whose sign is the node's, but for an epsilon."""
    pending, seen = [node], set()
    while pending:
        node = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        operands = node.operands
        is_product = node.op in ("*", "/") and not any(_number(x) < 0 for x in operands)
        has_epsilon = node.op == "+" and any(x.op == "scalar" or 0 <= _number(x) <= 0.01 for x in operands)
        if node.op == "tensor":
            yield node
        elif is_product or has_epsilon or node.op in ("cast", "sum", "mean"):
            pending += operands


def _needs_no_sign(node: Node) -> bool:
    return node.op in ("log", "sqrt", "rsqrt") or (node.op == "pow" and _number(node.operands[1]) % 1 != 0)


def ranges(results: Sequence[Node], recording: Recording) -> dict[str, tuple[float, float]]:
    nodes = beneath(results)
    found: dict[str, tuple[float, float]] = {}

    # Kernels scale products in other orders and use Welford's update, and so overflow before the formula.
    risky = [node for node in nodes if node in recording.variances]
    products = [node for node in nodes if node in recording.products]
    plain = {*products, *(x for node in products for x in node.operands)}
    if len(products) > 1 or any(
        node not in plain and node.op not in ("tensor", "+", "cast") for node in nodes
    ):
        risky += products
    found.update({node.text: (-LARGE, LARGE) for node in beneath(risky) if node.op == "tensor"})

    # A reference that compares a tensor has its own answer for negative cells, which should be checked.
    compared = {x for node in nodes if node.op in ORDERINGS for x in node.operands}
    for node in filter(_needs_no_sign, nodes):
        for tensor in _setting_sign(node.operands[0]):
            if tensor not in compared:
                found[tensor.text] = (0, found.get(tensor.text, (0, math.inf))[1])
    return found
