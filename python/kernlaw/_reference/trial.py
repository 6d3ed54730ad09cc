"""Runs the reference while a check is set up, and finds what it returns, writes and differentiates."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import _disable_current_modes

from .._errors import NotChecked
from .._host.arrays import type_name
from .._host.convention import Call, Convention, Outcome, same_bits
from .._host.scratch import copy_of
from .._host.templates import extent_of
from .._tensors import dtype_name
from .cells import Cells, shape_of
from .inputs import MOST_WHOLE, Inputs
from .model import places_in
from .tape import Tape, Unrecordable, facts_of, plain_ops, record

Run = Callable[[], list[Any]]
#: No trial is larger than this, or than four times the examples.
MOST_CELLS = 2**24
MOST_LIGHT_CELLS = 2**20


class Behaviour(NamedTuple):
    #: The dtype of each tensor that is returned, and the shape and dtype of those and of the call's own.
    results: dict[str, str]
    tensors: dict[str, tuple[list[int], Any]]
    written: list[str]
    #: The outputs that depend on a tensor whose gradient is taken.
    differentiable: list[str]
    holds_constant: bool


def leaves_under(output: Any) -> set[int]:
    """The ids of the tensors that autograd would give gradients to."""
    if output.grad_fn is None:
        return {id(output)} if output.requires_grad else set()
    seen, waiting = {output.grad_fn}, [output.grad_fn]
    while waiting:
        found = {node for node, _ in waiting.pop().next_functions if node is not None} - seen
        seen |= found
        waiting += found
    return {id(node.variable) for node in seen if hasattr(node, "variable")}


def is_copy_of(tensor: Any, leaf: Any) -> bool:
    sources = tensor.grad_fn.next_functions if tensor.grad_fn else ()
    return any(getattr(node, "variable", None) is leaf for node, _ in sources)


def writes_elsewhere(tape: Tape) -> bool:
    written = [
        step.args[at] if at < len(step.args) else step.kwargs.get(name)
        for step in tape.steps
        for at, name in facts_of(step.op).written
    ]
    storages = (tape.storages[place.storage] for place in places_in(written))
    return any(storage.initial is not None and not storage.is_input for storage in storages)


def is_wide(value: Any) -> bool:
    """The engine holds integers as float32, which has only so many."""
    if value.is_floating_point() or value.is_complex() or value.itemsize < 4 or not value.numel():
        return False
    with _disable_current_modes():
        return bool(value.double().abs().max() >= MOST_WHOLE)


def check_result(label: str, value: Any) -> None:
    if not isinstance(value, torch.Tensor):
        raise NotChecked(f"the reference's {label} is {type_name(value)}, and results must be tensors")
    if value.is_complex():
        raise NotChecked(f"the reference's {label} is complex; return torch.view_as_real of it on both sides")


class Trial:
    def __init__(self, reference: Any, inputs: Inputs, convention: Convention, varies: bool) -> None:
        self.reference = reference
        self.inputs = inputs
        self.convention = convention
        self.description = convention.description
        self.places = convention.places_in(reference)
        #: The value of each one_of, by its identifier, where it is not the first.
        self.choices: dict[str, int] = {}
        self.varies = varies
        #: Whether the reference writes a tensor that it is not given, such as one in its closure.
        self.writes_elsewhere = False
        self.has_unordered_topk = False
        #: Whether runs are cheap, once the examples are cut down.
        held = [
            slot
            for slot in inputs.slots
            if slot.example is not None and (slot.role != "argument" or not varies)
        ]
        self.is_light = sum(slot.example.numel() for slot in held) < MOST_LIGHT_CELLS
        self.most_cells = max(
            [MOST_CELLS, *(4 * slot.example.numel() for slot in inputs.slots if slot.example is not None)]
        )

    def flat(self, extents: Mapping[str, int]) -> list[Any]:
        cells = Cells(self.inputs.device)
        return [cells.plain(slot, extents, self.choices) for slot in self.inputs.slots]

    def staged(self, flat: Sequence[Any], copies: bool = True) -> tuple[list[Any], Run]:
        """The tensors that the reference reads, and what gives its flat outputs. Those stay as they are."""
        convention, device = self.convention, self.inputs.device
        arguments, given = convention.call_of(
            [one.to(device) if torch.is_tensor(one) else one for one in flat]
        )
        tensors = {label: copy_of(one) if copies else one.contiguous() for label, one in given.items()}
        written = dict(self.description["written"])

        def run() -> list[Any]:
            own = {label: one.clone() if label in written else one for label, one in tensors.items()}
            versions = [one._version for one in own.values()]
            outputs, outcome = convention.outputs(self.reference, self.places, Call(arguments, own), False)
            for (label, tensor), version in zip(own.items(), versions, strict=True):
                if tensor._version != version and label not in written:
                    raise RuntimeError(f"the reference changes {label} in place, and did not on the examples")
            for label, value in (
                outcome.returned | {label: outcome.tensors[label] for label in written}
            ).items():
                if label not in self.description["wide"] and is_wide(value):
                    raise OverflowError(f"{label} reaches 2^24, and in a small call it is far from that")
            return outputs + [
                outcome.tensors[label].detach() for label, at in written.items() if at is not None
            ]

        return list(tensors.values()), run

    def behaviour(self, flat: Sequence[Any]) -> Behaviour:
        """Records the forward pass, so that a random or foreign reference raises Unrecordable."""
        arguments, before = self.convention.call_of(flat)
        tensors = {label: copy_of(one) for label, one in before.items()}
        gradients = self.description["gradients"]
        outcomes: list[Outcome] = []

        def run() -> list[Any]:
            call = Call(arguments, tensors)
            with (
                torch.enable_grad(),
                self.convention.running(self.reference, self.places, call, before) as outcome,
            ):
                outcomes.append(outcome)
            return []

        tape = record(run, list(tensors.values()))[0]
        self.writes_elsewhere |= writes_elsewhere(tape)
        self.has_unordered_topk |= tape.has_unordered_topk
        returned, after, leaves = outcomes[0]
        for label, value in returned.items():
            check_result(label, value)
        parameters = {label for label, _, _, is_parameter, _ in self.description["members"] if is_parameter}
        written = [
            label
            for label, tensor in tensors.items()
            # Making a tensor no leaf writes it once.
            if tensor._version > (label in gradients and label not in parameters)
            or not same_bits(after[label], before[label])
        ]
        for label in written:
            if (after[label].shape, after[label].dtype) != (before[label].shape, before[label].dtype):
                raise NotChecked(f"the reference changes the shape or the dtype of {label} in place")
        outputs = returned | {
            label: after[label]
            for label in written
            if label not in parameters and not any(after[label] is one for one in returned.values())
        }
        ours = set(map(id, leaves.values()))
        # An optimizer's step writes under no_grad, and so leaves only the gradient that we attached.
        stepped = [
            after[label] for label in written if label in leaves and is_copy_of(after[label], leaves[label])
        ]
        under = {
            label: set() if any(output is one for one in stepped) else leaves_under(output)
            for label, output in outputs.items()
        }
        return Behaviour(
            {label: dtype_name(value.dtype) for label, value in returned.items()},
            {label: (list(one.shape), one.dtype) for label, one in (after | returned).items()},
            written,
            [label for label in outputs if under[label] & ours],
            any(ids - ours for ids in under.values()),
        )

    def fits(self, extents: Mapping[str, int]) -> bool:
        for slot in self.inputs.slots:
            shape = shape_of(slot, extents)
            if (
                min(shape, default=1) < (2 if slot.kind == "offsets" else 1)
                or math.prod(shape) > self.most_cells
            ):
                return False
            if (
                slot.into
                and slot.range
                and not 1 <= extent_of(slot.into, extents) <= slot.range[1] + (slot.kind == "index")
            ):
                return False
        return True

    def run(self, inputs: Sequence[Any], run: Run) -> list[Any]:
        """Recording is slower, but it restores the user's tensors."""
        if self.writes_elsewhere or not self.description["results"]:
            return record(run, inputs)[1]
        with plain_ops():
            return run()

    def shapes(self, extents: Mapping[str, int], knows_results: bool = True) -> dict[str, list[int]] | None:
        """Those of the call's tensors and of the results, or None if the reference refuses the extents."""
        convention, written = self.convention, dict(self.description["written"])
        found: dict[str, list[int]] = {}

        def run() -> list[Any]:
            with convention.running(
                self.reference, self.places, Call(arguments, tensors), written
            ) as outcome:
                if knows_results:
                    convention.check_results(outcome.returned)
                    found.update(
                        {label: list(one.shape) for label, one in (tensors | outcome.returned).items()}
                    )
            return []

        try:
            if not self.fits(extents):
                return None
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                arguments, tensors = convention.call_of(self.flat(extents))
                for label, tensor in tensors.items():
                    tensors[label] = (
                        tensor.contiguous() if knows_results and label not in written else copy_of(tensor)
                    )
                self.run(list(tensors.values()), run)
        except Unrecordable:
            if not knows_results:
                raise
            return None
        except Exception:
            return None
        return found
