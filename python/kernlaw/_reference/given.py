"""A reference on the user's own arguments: assert_conforms and expected."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import keystr, tree_flatten, tree_flatten_with_path, tree_leaves, tree_unflatten

from .._errors import Nonconformance, NotChecked
from .._host.dtypes import dtype_named, unknown_type
from .._host.judged import as_judged, bytes_of, in_one_order
from .._messages import Arrays
from .._oracle import ask
from .._overlap import require_apart
from .._tensors import dtype_name, holds_floats, is_array, require_one_device
from .descriptions import DESCRIPTIONS
from .forks import ForkedRecording
from .refusals import line_that_draws, random_state, refusing
from .tape import Unrecordable, record
from .trial import is_wide
from .unordered import unordered_groups
from .untouched import untouched

#: What users may pass in the belief that it is ours, and what to tell them.
MISPLACED_KEYWORDS = {
    "backward": "only kernlaw.check takes gradients: check(reference, kernel, args=..., backward=True)",
    **dict.fromkeys(("rtol", "atol"), "kernlaw has no tolerance to set"),
}


def labelled(tree: Any, root: str) -> dict[str, Any]:
    return {root + keystr(path): leaf for path, leaf in tree_flatten_with_path(tree)[0] if leaf is not None}


def rounded_once(wide: Any, dtype: Any) -> Any:
    """PyTorch narrows a float64 by way of float32. Rounding to odd there keeps the second rounding right."""
    if not holds_floats(dtype) or dtype == torch.float32:
        return wide.to(dtype, copy=True)
    single = wide.float()
    is_even = single.view(torch.int32) & 1 == 0
    moves = is_even & single.isfinite() & (single != wide)
    beyond = torch.where(wide > single, torch.inf, -torch.inf).float()
    return torch.where(moves, single.nextafter(beyond), single).to(dtype)


class GivenCall:
    """One recorded call. Its outputs are what it returns, and then the arguments that it changes."""

    def __init__(
        self,
        reference: Callable[..., Any],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        allowed: Sequence[str] | None,
        result: Any = None,
    ) -> None:
        """With no `allowed` there is no `result` to judge, and the true values will do."""
        likely = [leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)]
        self.is_judged = allowed is not None
        self.reference = reference
        named = getattr(reference, "func", reference)  # That of a partial.
        self.name = str(getattr(named, "__name__", type(named).__name__))
        self.leaves, self.structure = tree_flatten((tuple(args), dict(kwargs)))
        self.tensors: dict[str, Any] = {}
        for name, argument in [*((f"argument {i}", one) for i, one in enumerate(args)), *kwargs.items()]:
            self.add_tensors(name, argument)
        require_one_device(self.tensors)
        #: What the reference returned in its latest run, and the names of the arguments that it changed.
        self.returned: Any = None
        self.changed: list[str] = []
        #: Its outputs' types, those that are judged by their bytes, and those that may come in any order.
        self.dtypes: list[Any] = []
        self.wide: list[int] | None = None
        self.unordered: list[Any] = []
        try:
            with untouched(), refusing(f"{self.name}: the reference", "these arguments"):
                before = random_state()
                self.recording = ForkedRecording(self.stage, self.is_judged, allowed or (), likely)
                if allowed is not None and self.recording.tape.has_unordered_topk:
                    self.unordered = unordered_groups(self.stage, list(map(str, range(len(self.dtypes)))))
                    self.recording = ForkedRecording(self.stage, True, allowed, likely)
                # Numbers from NumPy's or Python's generator reach the tape as constants.
                if before != (between := random_state()):
                    line = line_that_draws(self.run_again)
                    if between != random_state():
                        raise NotChecked(f"the reference is random: it draws random numbers{line}")
        except NotChecked as error:
            for keyword in (
                kwargs.keys() & MISPLACED_KEYWORDS.keys() if isinstance(error.__cause__, TypeError) else ()
            ):
                raise TypeError(
                    f"the reference takes no {keyword}, and {MISPLACED_KEYWORDS[keyword]}"
                ) from None
            raise

    def add_tensors(self, root: str, argument: Any) -> None:
        for name, leaf in labelled(argument, root).items():
            if isinstance(leaf, torch.Tensor):
                if leaf.is_complex() or (leaf.is_floating_point() and not dtype_named(leaf.dtype)):
                    raise TypeError(f"{name} is {unknown_type(leaf.dtype)}")
                self.tensors[name] = leaf
            elif isinstance(leaf, DESCRIPTIONS):
                raise TypeError(f"{name} is a description, which only kernlaw.check takes. Give a tensor")
            elif is_array(leaf) and leaf.ndim:
                raise TypeError(f"{name} is a NumPy array. A reference takes tensors; for NumPy, use trace")

    def stage(self) -> tuple[list[Any], Callable[[], list[Any]]]:
        # The reference may take gradients itself.
        copies = {
            name: tensor.detach()
            .clone(memory_format=torch.contiguous_format)
            .requires_grad_(tensor.requires_grad)
            for name, tensor in self.tensors.items()
        }
        unused = iter(copies.values())
        leaves = [next(unused) if isinstance(leaf, torch.Tensor) else leaf for leaf in self.leaves]
        args, kwargs = tree_unflatten(leaves, self.structure)

        def run() -> list[Any]:
            self.returned = self.reference(*args, **kwargs)
            results = [leaf for leaf in tree_leaves(self.returned) if leaf is not None]
            if others := [type(leaf).__name__ for leaf in results if not isinstance(leaf, torch.Tensor)]:
                raise Unrecordable(f"the reference gives a {others[0]}, and only tensors can be judged")
            self.changed = [
                name
                for name, copy in copies.items()
                if copy._version and all(copy is not one for one in results)
            ]
            if not results and not self.changed:
                raise Unrecordable("the reference gives no tensor, and changes none")
            results += [copies[name] for name in self.changed]
            self.dtypes = [one.dtype for one in results]
            if self.wide is None:
                self.wide = [i for i, one in enumerate(results) if is_wide(one)]
            return self.as_judged(results) if self.is_judged else results

        return list(copies.values()), run

    def as_judged(self, results: Sequence[Any]) -> list[Any]:
        by_place = {str(i): one for i, one in enumerate(results)}
        by_place |= in_one_order(by_place, self.unordered)
        return [
            bytes_of(one) if i in (self.wide or ()) else one if one.dtype == torch.float64 else as_judged(one)
            for i, one in enumerate(by_place.values())
        ]

    def run_again(self) -> list[Any]:
        inputs, run = self.stage()
        return record(run, inputs)[1]

    def expected(self) -> Any:
        recording = self.recording
        values = [
            rounded_once(wide, own.dtype) for wide, own in zip(recording.truth, recording.own, strict=True)
        ]
        leaves, structure = tree_flatten(self.returned)
        returned = tree_unflatten([None if leaf is None else values.pop(0) for leaf in leaves], structure)
        if not values:
            return returned
        both = [
            *(returned if isinstance(returned, tuple) else [] if returned is None else [returned]),
            *values,
        ]
        return both[0] if len(both) == 1 else tuple(both)

    def matched(self, result: Any) -> dict[str, Any]:
        """The user's tensors, by the labels of the outputs and in their order."""
        labels = [*labelled(self.returned, "out"), *(f"the new {name}" for name in self.changed)]
        if callable(result):
            raise TypeError(
                "assert_conforms takes your kernel's result. To give the kernel, use kernlaw.check"
            )
        given = labelled(result, "out")
        if set(given) != set(labels):
            if len(given) != len(labels) or isinstance(result, Mapping):
                found, due = ", ".join(given) or "nothing", ", ".join(labels)
                raise Nonconformance(f"{self.name}: the result has {found}, and should have {due}")
            given = dict(zip(labels, given.values(), strict=True))
        for label, dtype in zip(labels, self.dtypes, strict=True):
            if not isinstance(given[label], torch.Tensor):
                raise TypeError(f"{label} must be a torch tensor, not {type(given[label]).__name__}")
            if given[label].dtype != dtype:
                found, due = dtype_name(given[label].dtype), dtype_name(dtype)
                raise Nonconformance(f"{self.name}: {label} is {found}, and should be {due}")
        return {label: given[label] for label in labels}

    def require_old_values(self, results: Mapping[str, Any]) -> None:
        """A result may be a view of an argument only where the reference's own is."""
        tape = self.recording.tape
        written = {place.storage for step in tape.steps for place in step.results if place}
        fresh = {
            label: result
            for (label, result), place in zip(results.items(), tape.results, strict=True)
            if place.storage in written
        }
        require_apart(self.name, fresh, self.tensors)

    def answer_request(self, request: dict[str, Any]) -> Arrays:
        """The program asks only for runs of the model kernel."""
        return Arrays(self.recording.noisy_run(request["run"], request["allowed"]))

    def verdict_on(self, result: Any, allow: list[str], worst_case: bool) -> tuple[int, str]:
        """The status and the text, as `verify` gives them."""
        results = self.matched(result)
        require_one_device(self.tensors | results)
        self.require_old_values(results)
        arrays = Arrays()
        request = self.recording.message(arrays) | {
            "command": "verify_by_reference",
            "labels": [
                f"bytes of {label}" if i in (self.wide or ()) else label for i, label in enumerate(results)
            ],
            "results": list(map(arrays.add, self.as_judged([one.detach() for one in results.values()]))),
            "allow": allow,
            "worst_case": worst_case,
        }
        reply, _ = ask(request, arrays, self.answer_request)
        why = self.recording.why_no_formula
        return reply["status"], reply["text"] + (f"The cells have no bound: {why}." if why else "")
