"""Runs a reference again, with other outcomes of its choices."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_map_only

from .graph.choices import Occurrence, Occurrences
from .graph.ops import about, tensors_among, written_by
from .tape import Tape, record

#: Makes fresh inputs, and gives them with the function that runs the reference on them.
Stage = Callable[[], tuple[Sequence[Any], Callable[[], Sequence[Any]]]]
#: Takes an op's occurrence, its arguments and its result, and may change that result in place.
AfterOp = Callable[[Occurrence, Sequence[Any], dict[str, Any], Any], None]
#: By an op's occurrence and the place of one of its tensors: gives other cells for that one's storage.
Replacements = Mapping[tuple[Occurrence, int], Callable[[Any], Any]]


class Rerun(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, replacements: Replacements, after_op: AfterOp | None) -> None:
        super().__init__()
        self.replacements = replacements
        self.after_op = after_op
        self.occurrences = Occurrences()

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """The default would import Dynamo, which takes seconds."""
        return False

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        facts, kwargs = about(op), kwargs or {}
        if facts.is_view:
            return op(*args, **kwargs)
        occurrence, written, stand_ins = self.occurrences.next(op), written_by(facts, args, kwargs), {}
        for place, tensor in enumerate(tensors_among((*args, *kwargs.values()))):
            if (replace := self.replacements.get((occurrence, place))) is None:
                continue
            with _disable_current_modes():
                stand_in = tensor.new_empty(0).set_(
                    replace(tensor).untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride()
                )
            if any(tensor is one for one in written):
                tensor.copy_(stand_in)
            else:
                stand_ins[id(tensor)] = stand_in
        if stand_ins:
            args, kwargs = tree_map_only(
                torch.Tensor, lambda one: stand_ins.get(id(one), one), (args, kwargs)
            )
        result = op(*args, **kwargs)
        if self.after_op:
            self.after_op(occurrence, args, kwargs, result)
        return result


def rerun(
    stage: Stage, replacements: Replacements, after_op: AfterOp | None = None
) -> tuple[Tape, list[Any]]:
    inputs, run = stage()
    return record(run, inputs, Rerun(replacements, after_op))
