"""Fills in what a convention says of the reference: its results, its writes and its gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from .._errors import NotChecked
from .._host.convention import Call
from .._host.errors import summary
from .._host.scratch import copy_of
from .._host.trees import labelled_arguments, mapped_arguments
from .cells import Cells
from .probing import Extents
from .refusals import refusing
from .trial import Behaviour, Trial


def wanted_gradients(trial: Trial, flat: Sequence[Any], call: Call, backward: bool | None) -> list[str]:
    inputs, convention = trial.inputs, trial.convention
    if backward is False or not (backward or inputs.marked):
        return []
    members = {slot.label: slot.role for slot in inputs.slots if slot.role != "argument"}
    floats = [
        label for label, tensor in call.tensors.items() if tensor.is_floating_point() and tensor.numel()
    ]
    arguments = [label for label in floats if label not in members and call.tensors[label].itemsize > 1]
    if not backward and convention.prepare:
        marked = [
            copy_of(value).requires_grad_().clone() if slot.label in inputs.marked else value
            for slot, value in zip(inputs.slots, flat, strict=True)
        ]
        names = trial.description["names"]
        drawn = mapped_arguments(
            convention.drawn(marked), names, lambda _, one: one.clone() if torch.is_tensor(one) else one
        )
        prepared = labelled_arguments(convention.apply_prepare(drawn), names)
        # A prepare that detaches, or that works under no_grad, leaves only the name to go by.
        arguments = [label for label in arguments if prepared[label].requires_grad or label in inputs.marked]
    elif not backward:
        arguments = [label for label in arguments if label in inputs.marked]
    return arguments + [
        label for label, role in members.items() if role == "parameter" and label not in inputs.frozen
    ]


def error_with(trial: Trial, flat: Sequence[Any], gradients: list[str]) -> Exception | None:
    trial.description["gradients"] = gradients
    try:
        trial.behaviour(flat)
    except NotChecked:
        raise
    except Exception as error:
        return error
    return None


def first_behaviour(trial: Trial, flat: Sequence[Any], gradients: list[str], notes: list[str]) -> Behaviour:
    """Leaves out the gradients that PyTorch refuses, such as that of a running mean."""
    trial.description["gradients"] = gradients
    try:
        return trial.behaviour(flat)
    except RuntimeError:
        if not gradients or error_with(trial, flat, []):
            raise
        errors = {label: error for label in gradients if (error := error_with(trial, flat, [label]))}
        if len(errors) == len(gradients):
            raise
    notes += [
        f"The reference has no gradient of {label} ({summary(error)})." for label, error in errors.items()
    ]
    trial.description["gradients"] = [label for label in gradients if label not in errors]
    return trial.behaviour(flat)


def under_each_choice(trial: Trial, extents: Extents, behaviour: Behaviour, on: str) -> Behaviour:
    """Probes then use the choices with the most axes in the results, as reduction='none' has."""

    def rank(one: Behaviour) -> int:
        return sum(len(one.tensors[label][0]) for label in one.results)

    for slot in trial.inputs.slots:
        best = 0
        for place, value in list(enumerate(slot.choices))[1:]:
            trial.choices[slot.name] = place
            with refusing("the reference", f"{on} with {slot.label}={value!r}"):
                other = trial.behaviour(trial.flat(extents))
            if other.results != behaviour.results:
                raise NotChecked(
                    f"the reference returns other tensors or dtypes with {slot.label}={value!r} than with "
                    f"{slot.choices[0]!r}, so check each value by itself"
                )
            if rank(other) > rank(behaviour):
                best, behaviour = place, behaviour._replace(tensors=other.tensors)
            behaviour = merged(behaviour, other)
        trial.choices[slot.name] = best
    return behaviour


def merged(first: Behaviour, second: Behaviour) -> Behaviour:
    return first._replace(
        written=list(dict.fromkeys(first.written + second.written)),
        differentiable=list(dict.fromkeys(first.differentiable + second.differentiable)),
    )


def with_unseen_writes(trial: Trial, flat: list[Any], behaviour: Behaviour) -> Behaviour:
    """A write through `.data` shows only in the values, and constant examples may come out as they were."""
    cells, changed = Cells(trial.inputs.device), list(flat)
    for place, slot in enumerate(trial.inputs.slots):
        if (
            slot.example is not None
            and slot.example.itemsize > 1
            and slot.example.min() == slot.example.max()
        ):
            shape = slot.example.shape
            changed[place] = flat[place] + cells.tensor(slot, cells.uniform(shape) / 2 + 0.25, shape)
    if all(one is other for one, other in zip(flat, changed, strict=True)) or not trial.is_light:
        return behaviour
    try:
        return merged(behaviour, trial.behaviour(changed))
    except Exception:
        return behaviour


def learn_behaviour(trial: Trial, extents: Extents, backward: bool | None, notes: list[str]) -> Behaviour:
    inputs, description = trial.inputs, trial.description
    shown = ", ".join(f"{inputs.names.labels[name]}={extents[name]}" for name in inputs.described)
    has_integers = any(slot.kind == "whole" for slot in inputs.slots)
    advice = "shapes= gives it one" + (", and indices() describes positions" if has_integers else "")
    on = f"every size that was tried, such as {shown} ({advice})" if shown else "the examples"
    if not trial.fits(extents):
        raise NotChecked(f"found no extents for the descriptions that are all from 1 to 2^24 cells: {shown}")
    flat = trial.flat(extents)
    with refusing("prepare", on):
        call = trial.convention.call_of(flat)
        gradients = wanted_gradients(trial, flat, call, backward)
    for label, tensor in call.tensors.items():
        if tensor.is_complex() or tensor.dtype == torch.float64:
            raise TypeError(f"prepare makes {label} {tensor.dtype}, which kernlaw does not check")
    if any(label.partition("[")[0] == "out" for label in call.tensors):
        description["root"] = "returned"
    with refusing("the reference", on):
        behaviour = first_behaviour(trial, flat, gradients, notes)
    behaviour = with_unseen_writes(trial, flat, under_each_choice(trial, extents, behaviour, on))

    if not behaviour.results and not behaviour.written:
        raise NotChecked("the reference returns no tensor, and changes none in place")
    if backward and not behaviour.differentiable:
        raise NotChecked("backward=True, but no result of the reference has a gradient")
    if gradients and not behaviour.differentiable:
        description["gradients"] = []
        notes.append("No result of the reference has a gradient, so only the forward pass is checked.")
    if description["gradients"] and inputs.frozen:
        notes.append(f"No gradient is checked for the frozen parameters: {', '.join(inputs.frozen)}.")
    if trial.writes_elsewhere:
        notes.append(
            "The reference writes a tensor that is no argument or buffer of its own. That is not checked."
        )
    if behaviour.holds_constant:
        notes.append(
            "The reference uses a tensor that requires a gradient and is no argument or parameter of its "
            "own. It is held constant, and its gradient is not checked."
        )
    notes += [kept_note(label, tensor) for label, tensor in inputs.kept.items() if tensor.numel()]

    places = {
        slot.label: place
        for place, slot in enumerate(inputs.slots)
        if slot.kind == "float" and (slot.role != "argument" or not trial.convention.prepare)
    }
    description["results"] = [list(item) for item in behaviour.results.items()]
    description["written"] = [
        [label, places.get(label)] for label in call.tensors if label in behaviour.written
    ]
    return behaviour


def kept_note(label: str, tensor: Any) -> str:
    if tensor.dtype == torch.bool:
        return (
            f"{label} is an example of booleans, so it keeps its values and its extents. "
            "To vary them, describe it with tensor(axes, torch.bool)."
        )
    return (
        f"{label} is an example of integers, so it keeps its values, and the examples keep their shapes. "
        f"To vary them, describe it with {likely_description(tensor)}."
    )


def likely_description(tensor: Any) -> str:
    if tensor.itemsize == 1:
        return f"tensor(axes, {tensor.dtype})"
    cells = tensor.long()
    if cells.ndim == 1 and len(cells) > 1 and cells[0] == 0 < cells[-1] and (cells.diff() >= 0).all():
        return "offsets(count, total), which it looks like, or else with indices() or lengths()"
    if cells.ndim == 2 and cells.min() >= -1:
        return "indices(axes, into), since it looks like a table, or else with tensor()"
    return "indices(), lengths() or tensor()"
