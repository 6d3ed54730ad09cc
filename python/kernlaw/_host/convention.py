"""Turns the engine's flat arguments into the user's call, takes its gradients, and gives flat outputs.

The reference and the kernel are both called through this, by one description, which case files hold:

    device, axes    for templates.Filler
    arguments       the templates of the positional arguments and of the keywords
    names           the reference's positional parameters, as trees.name_at takes them
    members         for each tensor of the module: its label, its template, and the fields of a Member
    prepare         None, or whether `prepare` takes the keywords
    gradients       the labels of the tensors whose gradients are taken
    written         the label of each tensor that the reference changes, with its flat place if it has one
    scratch         the labels of those that the kernel may overwrite
    root, results   the name of what is returned; the label and the dtype of each tensor in it
    wide            the labels of the outputs that are judged by their bytes
    unordered       for each top-k with sorted=False: its axis, and the results in its order, the key first
    upstream        the label of each differentiable output, its gradient's label, and that one's flat place
    ours            for each axis that only kernlaw varies: a flat place, an axis, and the user's own extents
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .arrays import type_name
from .errors import BadResult, is_incidental, summary
from .judged import as_judged, bytes_of, in_one_order
from .modules import Member, matched, module_of, swapped, with_own_buffers
from .scratch import copy_of, detached_results, lent
from .templates import Filler
from .trees import Arguments, labelled_arguments, labelled_results, mapped_arguments

Function = Callable[..., Any]


class Call(NamedTuple):
    arguments: Arguments
    #: By label: those among the arguments, the module's, and the upstream gradients.
    tensors: dict[str, Any]


class Outcome(NamedTuple):
    """All by label."""

    returned: dict[str, Any]
    #: Each tensor of the call, as the forward pass left it.
    tensors: dict[str, Any]
    #: What the gradients are taken by.
    leaves: dict[str, Any]


def same_bits(first: Any, second: Any) -> bool:
    if (first.shape, first.dtype) != (second.shape, second.dtype):
        return False
    torch = sys.modules["torch"]
    one, other = (copy_of(tensor).reshape(-1).view(torch.uint8) for tensor in (first, second))
    # A kernel under test may have patched Tensor.equal.
    return bool(torch.ops.aten.equal(one, other))


def fitted(gradient: Any, result: Any) -> Any:
    """An upstream gradient is drawn before the result's shape is known for sure."""
    if gradient.shape != result.shape:
        copies = -(-result.numel() // gradient.numel())
        gradient = gradient.reshape(-1).repeat(copies)[: result.numel()].reshape(result.shape)
    return gradient


def callable_of(torch: Any, function: Any) -> Function:
    is_class = isinstance(function, type) and issubclass(function, torch.autograd.Function)
    found: Function = function.apply if is_class else function
    return found


class Convention:
    def __init__(
        self, description: dict[str, Any], live: Sequence[Any] = (), prepare: Function | None = None
    ) -> None:
        self.description = description
        self.live = live
        self.prepare = prepare

    @property
    def torch(self) -> Any:
        import torch

        return torch

    def places_in(self, function: Function) -> dict[str, int]:
        """For each tensor of its module, which member it is. Raises Unmatched."""
        members = [Member(*fields) for _, _, *fields in self.description["members"]]
        return matched(members, module_of(self.torch, function))

    def filled(self, template: list[Any], flat: Sequence[Any]) -> Any:
        return Filler(self.torch, self.description["device"], self.description["axes"], self.live).filled(
            template, flat
        )

    def drawn(self, flat: Sequence[Any]) -> Arguments:
        return Arguments(*self.filled(self.description["arguments"], flat))

    def apply_prepare(self, drawn: Arguments) -> Arguments:
        assert self.prepare is not None
        made = self.prepare(*drawn.args, **(drawn.kwargs if self.description["prepare"] else {}))
        if isinstance(made, dict):
            return Arguments((), made if self.description["prepare"] else drawn.kwargs | made)
        args = tuple(made) if isinstance(made, (tuple, list)) else (made,)
        taken = self.description["names"][: len(args)]
        return Arguments(args, {name: value for name, value in drawn.kwargs.items() if name not in taken})

    def prepared(self, drawn: Arguments) -> Arguments:
        """`prepare` gets contiguous copies, so that both sides get the same bits from it."""
        originals = {}

        def copied(label: str, value: Any) -> Any:
            if not isinstance(value, self.torch.Tensor):
                return value
            copy = copy_of(value)
            originals[id(copy)] = copy, value
            return copy

        def passed_on(label: str, value: Any) -> Any:
            _, original = originals.get(id(value), (None, None))
            return original if original is not None and same_bits(value, original) else value

        names = self.description["names"]
        return mapped_arguments(self.apply_prepare(mapped_arguments(drawn, names, copied)), names, passed_on)

    def call_of(self, flat: Sequence[Any]) -> Call:
        description = self.description
        arguments = self.prepared(self.drawn(flat)) if self.prepare else self.drawn(flat)
        values = labelled_arguments(arguments, description["names"])
        tensors = {label: value for label, value in values.items() if isinstance(value, self.torch.Tensor)}
        for label, template, *_ in description["members"]:
            tensors[label] = self.filled(template, flat).contiguous()
        for _, label, place in description["upstream"]:
            tensors[label] = flat[place]
        return Call(arguments, tensors)

    @contextlib.contextmanager
    def running(
        self, function: Function, places: Mapping[str, int], call: Call, writable: Collection[str]
    ) -> Iterator[Outcome]:
        """The module has our tensors until this ends. Those in `writable` may be written in place."""
        torch, description = self.torch, self.description
        parameters = {label for label, _, _, is_parameter, _ in description["members"] if is_parameter}
        tensors, leaves = dict(call.tensors), {}
        for label, tensor in call.tensors.items():
            is_leaf = label in description["gradients"]
            if label in parameters:
                tensors[label] = torch.nn.Parameter(tensor.detach(), requires_grad=is_leaf)
            elif is_leaf and label in writable:
                # Autograd lets nobody write a leaf. This is none, and lies where the tensor does.
                leaves[label] = copy_of(tensor).requires_grad_()
                tensors[label] = tensor.detach().copy_(leaves[label])
            elif is_leaf:
                tensors[label] = tensor.detach().requires_grad_()
            if is_leaf:
                leaves.setdefault(label, tensors[label])
        args, kwargs = mapped_arguments(call.arguments, description["names"], tensors.get)
        labels = [label for label, *_ in description["members"]]
        with swapped(module_of(torch, function), places, [tensors[label] for label in labels]) as members_now:
            returned = callable_of(torch, function)(*args, **kwargs)
            tensors.update(zip(labels, members_now()))
            yield Outcome(labelled_results(returned, description["root"]), tensors, leaves)

    def check_results(self, returned: Mapping[str, Any]) -> None:
        wanted = dict(self.description["results"])
        if returned.keys() != wanted.keys():
            found, right = (", ".join(labels) or "nothing" for labels in (returned, wanted))
            raise BadResult(f"it returns {found}, and the reference returns {right}")
        for label, value in returned.items():
            if not isinstance(value, self.torch.Tensor):
                raise BadResult(f"{label} is {type_name(value)}, and should be a tensor")
            if str(value.dtype) != f"torch.{wanted[label]}":
                raise BadResult(
                    f"{label} has dtype {value.dtype}, and the reference's has torch.{wanted[label]}"
                )

    def gradients(self, outcome: Outcome, is_kernel: bool) -> list[Any]:
        outputs, upstream = [], []
        for label, gradient, _ in self.description["upstream"]:
            output = outcome.returned[label] if label in outcome.returned else outcome.tensors[label]
            if output.requires_grad:
                outputs.append(output)
                upstream.append(fitted(outcome.tensors[gradient], output))
            elif is_kernel:
                raise BadResult(
                    f"{label} does not require a gradient, and the reference's does. A kernel with a "
                    "backward pass is an autograd.Function, or a custom op with register_autograd"
                )
        leaves = [outcome.leaves[label] for label in self.description["gradients"]]
        found = self.torch.autograd.grad(outputs, leaves, upstream, allow_unused=True) if outputs else []
        return [
            self.torch.zeros_like(leaf) if gradient is None else gradient.to_dense()
            for leaf, gradient in zip(leaves, found or [None] * len(leaves))
        ]

    def outputs(
        self, function: Function, places: Mapping[str, int], call: Call, is_kernel: bool
    ) -> tuple[list[Any], Outcome]:
        """What is returned, then the new values that have no flat place, then the gradients."""
        torch, description = self.torch, self.description
        written = dict(description["written"])
        scratch = description["scratch"] if is_kernel else []
        grad_mode = torch.enable_grad() if description["gradients"] else contextlib.nullcontext()
        with grad_mode, self.running(function, places, call, {*written, *scratch}) as outcome:
            self.check_results(outcome.returned)
            outcome.returned.update(in_one_order(outcome.returned, description["unordered"]))
            labelled = [(label, outcome.returned[label]) for label, _ in description["results"]]
            labelled += [(label, outcome.tensors[label]) for label, place in written.items() if place is None]
            results = [bytes_of(one) if label in description["wide"] else one for label, one in labelled]
            # The backward pass may overwrite what a result views.
            results = list(detached_results(tuple(results))) if scratch else results
            results += self.gradients(outcome, is_kernel) if description["gradients"] else []
        return [as_judged(result.detach()) for result in results], outcome


def is_refusal(error: Exception) -> bool:
    """TORCH_CHECK raises a plain RuntimeError."""
    is_of_a_check = isinstance(error, (AssertionError, ValueError)) or type(error) is RuntimeError
    return is_of_a_check and not is_incidental(error)


class FlatKernel:
    """The user's kernel as the host calls a formula's."""

    takes_flat_arguments = True

    def __init__(self, convention: Convention, kernel: Function, name: str) -> None:
        self.convention = convention
        self.kernel = kernel
        self.places = convention.places_in(kernel)
        self.__name__ = name

    def __call__(self, *flat: Any) -> tuple[Any, ...]:
        try:
            return self.outputs(flat)
        except Exception as error:
            ours = self.convention.description["ours"]
            if not is_refusal(error) or all(flat[place].shape[axis] in own for place, axis, own in ours):
                raise
            if self.takes_contiguous_copies(flat) or self.takes_plain_values(flat):
                raise
            raise NotImplementedError(
                f"it refuses extents that are not the examples': {summary(error)}"
            ) from None

    def takes_contiguous_copies(self, flat: Sequence[Any]) -> bool:
        try:
            self.outputs(
                [copy_of(one) if isinstance(one, self.convention.torch.Tensor) else one for one in flat]
            )
        except Exception as error:
            return not is_refusal(error) and not isinstance(error, NotImplementedError)
        return True

    def takes_plain_values(self, flat: Sequence[Any]) -> bool:
        """If it does, it refused the case's values and not its extents, as a check for NaN would."""
        torch = self.convention.torch

        def plain(value: Any) -> Any:
            if not isinstance(value, torch.Tensor):
                return value
            if not value.is_floating_point() or value.itemsize == 1:
                return copy_of(value)
            cells = torch.linspace(0.25, 0.75, value.numel(), device=value.device)
            return cells.to(value.dtype).reshape(value.shape)

        try:
            self.outputs(list(map(plain, flat)))
        except Exception:
            return False
        return True

    def outputs(self, flat: Sequence[Any]) -> tuple[Any, ...]:
        description = self.convention.description
        arguments, tensors = self.convention.call_of(flat)
        written, scratch = dict(description["written"]), description["scratch"]
        for label in tensors.keys() & {label for label, place in written.items() if place is None}:
            tensors[label] = copy_of(tensors[label])
        # The engine guards its own memory, and these lie outside it.
        drawn = set(map(id, flat))
        unguarded = {
            label: copy_of(tensor)
            for label, tensor in tensors.items()
            if id(tensor) not in drawn and label not in written and label not in scratch
        }
        places = [place for place, label in enumerate(tensors) if label in scratch]
        with lent(list(tensors.values()), places) as given, contextlib.ExitStack() as stack:
            for value in self.convention.live:
                if isinstance(value, self.convention.torch.nn.Module):
                    stack.enter_context(with_own_buffers(value))
            call = Call(arguments, dict(zip(tensors, given)))
            outputs, outcome = self.convention.outputs(self.kernel, self.places, call, is_kernel=True)
            results: tuple[Any, ...] = detached_results(tuple(outputs)) if scratch else tuple(outputs)
        for label, *_ in description["members"]:
            now = outcome.tensors[label]
            if label not in written and label not in scratch and now.data_ptr() != tensors[label].data_ptr():
                unguarded.setdefault(label, tensors[label])
        for label, before in unguarded.items():
            if not same_bits(outcome.tensors[label], before):
                raise BadResult(
                    f"it changed {label}, which the reference leaves alone. may_overwrite allows that"
                )
        for label, place in written.items():
            if place is not None and outcome.tensors[label].data_ptr() != flat[place].data_ptr():
                flat[place].detach().copy_(outcome.tensors[label].detach())
        return results
