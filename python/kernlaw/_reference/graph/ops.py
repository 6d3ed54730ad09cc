"""What the lowering needs to know of an op of PyTorch's."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch._decomp import decomposition_table

from ..tape import facts_of
from .call import RULES, Rule


class Op(NamedTuple):
    name: str
    rule: Rule | None
    #: The place and the name of each argument that it writes.
    written: tuple[tuple[int, str], ...]
    #: Whether it never makes or changes a cell.
    is_view: bool


def has_kernel(op: Any, key: Any) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), key))


@functools.cache
def about(op: Any) -> Op:
    name, facts = op.overloadpacket.__name__, facts_of(op)
    is_out_variant = any(argument.is_out for argument in op._schema.arguments)
    rule = None
    if op.namespace == "aten" and not is_out_variant:
        rule = RULES.get(f"{name}.{op._overloadname}") or RULES.get(name)
    elif op.namespace == "prims":
        rule = RULES.get(f"prims.{name}")
    # `to`, `reshape` and `contiguous` are composite, claim to be views, and may copy.
    is_view = op.is_view and not has_kernel(op, torch._C.DispatchKey.CompositeImplicitAutograd)
    return Op(name, rule, facts.written, is_view or facts.only_changes_a_view or op.namespace == "profiler")


def signature_of(op: Any) -> list[tuple[str, bool]]:
    return [(str(one.type), one.kwarg_only) for one in op._schema.arguments if not one.is_out]


@functools.cache
def functional_form(op: Any) -> Any:
    """Of an op that works in place or has `out` arguments: the op that gives new tensors instead, or None."""
    name = op.overloadpacket.__name__
    name = f"__{name[3:]}" if name.startswith("__i") else name.removesuffix("_")
    packet = getattr(getattr(torch.ops, op.namespace), name, None)
    overloads = [getattr(packet, overload) for overload in packet.overloads()] if packet else []
    wanted = signature_of(op)
    # A factory's `out` stands for the options that its functional form has at the end.
    alike = [
        one for one in overloads if not one._schema.is_mutable and signature_of(one)[: len(wanted)] == wanted
    ]
    fitting = [one for one in alike if all(is_keyword for _, is_keyword in signature_of(one)[len(wanted) :])]
    return min(fitting, key=lambda one: len(signature_of(one)), default=None)


@functools.cache
def decompositions_of(op: Any) -> list[Callable[..., Any]]:
    """Functions that do the op's work by calling other ops, the best first."""
    keys = torch._C.DispatchKey
    found: list[Callable[..., Any]] = []
    if has_kernel(op, keys.CompositeImplicitAutograd):
        return [functools.partial(op._op_dk, keys.CompositeImplicitAutograd)]
    if facts_of(op).is_random or facts_of(op).is_foreign:
        return []
    if op in decomposition_table:
        found.append(decomposition_table[op])
    for key in (keys.CompositeExplicitAutograd, keys.CompositeExplicitAutogradNonFunctional):
        if has_kernel(op, key):
            found.append(functools.partial(op._op_dk, key))
    return found


def tensors_among(values: Iterable[Any]) -> list[Any]:
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, (list, tuple)):
            found += [item for item in value if isinstance(item, torch.Tensor)]
    return found


def listed(result: Any) -> list[Any]:
    """An op's results, with None for each that is no tensor."""
    if isinstance(result, (list, tuple)):
        return [one for item in result for one in listed(item)]
    return [result if isinstance(result, torch.Tensor) else None]


def written_by(facts: Op, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    return tensors_among(args[at] if at < len(args) else kwargs.get(name) for at, name in facts.written)
