"""Turns a reference, a kernel and the keywords of `check` into an operation that the engine can draw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .._errors import NotChecked
from .._host.convention import Convention, FlatKernel
from .._host.errors import summary
from .._host.judged import judged_type
from .._host.modules import Unmatched
from .._host.trees import Arguments
from .._operation import described
from .._options import REFERENCE_KEYWORDS, several
from .axes import Axes, first_extents, sources_of_variables
from .behaviour import learn_behaviour
from .cells import Cells, shape_of
from .descriptions import DESCRIPTIONS
from .heading import Result, heading_of
from .inputs import MOST_WHOLE, Inputs
from .keywords import Keywords
from .names import RESERVED, name_of, positional_names, signature_of, unknown
from .refusals import refusing, require_repeatable
from .tape import record
from .trial import Behaviour, Run, Trial
from .unordered import unordered_groups
from .untouched import untouched
from .values import ordinary_cells, values_of

#: The keywords that the heading and the convention take the place of.
ABSORBED = (*REFERENCE_KEYWORDS, "may_overwrite", "dtypes", "dtype_of", "axes", "shapes", "set")
#: A result that reaches this in a small call, as an 8-bit product does, may pass 2^24 in a large one.
LEAST_WIDE = 2**12


def arguments_in(options: Mapping[str, Any]) -> Arguments:
    args, kwargs = options.get("args", ()), options.get("kwargs", {})
    if "args" not in options and "kwargs" not in options:
        raise TypeError("a reference needs examples or descriptions of its arguments, as in args=(x, w)")
    if not isinstance(args, (tuple, list)):
        given = "description" if isinstance(args, DESCRIPTIONS) else type(args).__name__
        raise TypeError(f"args takes a tuple, as in args=(x,), and not a {given}")
    if not isinstance(kwargs, Mapping) or not all(isinstance(key, str) for key in kwargs):
        raise TypeError(f"kwargs takes a dict with strings as its keys, not {kwargs!r}")
    if "prepare" in options and not callable(options["prepare"]):
        raise TypeError(f"prepare takes a function, not {options['prepare']!r}")
    for keyword in ("backward", "vary"):
        if not isinstance(options.get(keyword, True), bool):
            raise TypeError(f"{keyword} takes True or False, not {options[keyword]!r}")
    if options.get("arrays", "torch") != "torch":
        raise TypeError("a reference's kernel gets PyTorch's tensors, so arrays can only be 'torch'")
    return Arguments(tuple(args), dict(kwargs))


def takes_keywords(prepare: Any, given: Arguments) -> bool:
    """If it does not, they go straight to the reference and the kernel."""
    signature = signature_of(prepare)
    try:
        return signature is None or bool(signature.bind(*given.args, **given.kwargs))
    except TypeError:
        return False


def require_fitting_signature(kernel: Any, given: Arguments) -> None:
    # A decorator may supply arguments, so what it wraps says nothing.
    signature = signature_of(kernel, follow_wrapped=False)
    try:
        if signature is not None:
            signature.bind(*given.args, **given.kwargs)
    except TypeError as error:
        raise NotChecked(
            f"the kernel takes {signature}, so it cannot be called as the reference is: {error}. Wrap it"
        ) from None


def operation_name(reference: Any) -> str:
    name = name_of(reference, "reference")
    try:
        described(name)
    except NotChecked:
        return f"{name}_reference" if name in RESERVED else name
    return f"{name}_reference"


class Definition:
    """Flat arguments are the heading's parameters in order: tensors, floats and ints."""

    def __init__(self, reference: Any, kernel: Any, options: Mapping[str, Any]) -> None:
        given, prepare = arguments_in(options), options.get("prepare")
        inputs = self.inputs = Inputs(reference, given, positional_names(prepare or reference), options)
        self.notes: list[str] = []
        self.allowed: list[str] = several(options.get("allow", []))
        description: dict[str, Any] = {
            "device": inputs.device,
            "axes": sources_of_variables(inputs),
            "arguments": inputs.arguments,
            "names": positional_names(reference),
            "members": inputs.members,
            "prepare": takes_keywords(prepare, given) if prepare else None,
            "root": "out",
        } | {
            key: []
            for key in ("gradients", "written", "scratch", "results", "upstream", "ours", "wide", "unordered")
        }
        self.convention = Convention(description, inputs.live, prepare)
        self.trial = Trial(reference, inputs, self.convention, options.get("vary", True))
        keywords = Keywords(inputs, options)
        with refusing("the reference", "the descriptions"):
            start = first_extents(self.trial, keywords.hints())
        behaviour = learn_behaviour(self.trial, start, options.get("backward"), self.notes)
        try:
            self.kernel = FlatKernel(self.convention, kernel, name_of(kernel, "kernel"))
        except Unmatched as error:
            raise NotChecked(str(error)) from None
        require_fitting_signature(kernel, self.convention.call_of(self.trial.flat(start)).arguments)

        self.axes = Axes(self.trial, start, keywords.pinned(), self.notes)
        description["wide"] = self.wide_outputs(behaviour)
        results = self.declare_outputs(behaviour)
        description["scratch"] = self.scratch(options.get("may_overwrite", False), behaviour)
        small = self.axes.extents({})
        with refusing("the reference", "the examples' values"):
            if description["gradients"]:
                inputs_read, run = self.trial.staged(self.trial.flat(small), copies=False)
                record(run, inputs_read)
            require_repeatable(self.trial, self.trial.flat(small))
        self.values = values_of(self.trial, small, self.notes)

        self.takes_drawn_values = True
        if self.trial.is_light:
            self.try_drawn_values()
        self.find_unordered_results()

        restated, own = keywords.restated(self.axes)
        self.name = operation_name(reference)
        self.options = {key: value for key, value in options.items() if key not in ABSORBED} | restated
        self.options |= {"dtype": inputs.dtype, "device": inputs.device, "arrays": "torch"}
        self.free_axes = {
            head: axis.now for head, axis in self.axes.free.items() if head not in self.axes.integers
        }
        self.examples = None if inputs.is_described else self.trial.flat(self.axes.extents({}, start))
        self.document = self.document_of(results, own)

    def try_drawn_values(self) -> None:
        try:
            self.trial.run(*self.staged(self.ordinary({})))
        except Exception as error:
            self.takes_drawn_values = False
            self.notes.append(
                f"The reference raises on drawn values ({summary(error)}), and such cases are discarded. "
                "prepare= can make them valid."
            )

    def wide_outputs(self, behaviour: Behaviour) -> list[str]:
        """The integers that may well pass 2^24, going by a small call. A selection's indices do not."""
        labels = [
            *behaviour.results,
            *(label for label, at in self.convention.description["written"] if at is None),
        ]
        wide = [
            one
            for one in labels
            if not behaviour.tensors[one][1].is_floating_point and behaviour.tensors[one][1].itemsize > 2
        ]
        if not wide:
            return []
        self.convention.description["wide"] = wide
        with refusing("the reference", "the examples' values"):
            inputs, run = self.trial.staged(self.trial.flat(self.axes.extents({})))
            gradients, self.convention.description["gradients"] = self.convention.description["gradients"], []
            tape, results = record(run, inputs)
            self.convention.description["gradients"] = gradients
        least = MOST_WHOLE if tape.selects else LEAST_WIDE
        return [
            label
            for label, cells in zip(labels, results, strict=False)
            if label in wide
            and cells.numel()
            and cells.view(behaviour.tensors[label][1]).double().abs().max() >= least
        ]

    def find_unordered_results(self) -> None:
        description = self.convention.description
        labels = [label for label, _ in description["results"]]
        with refusing("the reference", "the examples' values"):
            description["unordered"] = (
                unordered_groups(lambda: self.staged(self.ordinary({})), labels)
                if self.trial.has_unordered_topk
                else []
            )
        for _, members in description["unordered"]:
            self.notes.append(
                f"Any order is right, so {', '.join(members)} are shown in the order of {members[0]}."
            )

    def declare_outputs(self, behaviour: Behaviour) -> list[Result]:
        """Adds the upstream gradients to the parameters, and gives the heading's results."""
        inputs, axes, description = self.inputs, self.axes, self.convention.description
        axes.sample()
        shapes = self.trial.shapes(axes.extents({})) or {
            label: one[0] for label, one in behaviour.tensors.items()
        }
        drawn = {} if self.convention.prepare else {slot.label: slot for slot in inputs.slots}

        def expressions(label: str) -> list[str]:
            if label in drawn and drawn[label].is_tensor:
                return [axes.in_free_axes(text) for text in drawn[label].axes]
            return axes.of_result(label, shapes, behaviour.tensors[label][0])

        def result(label: str, of: str) -> Result:
            names = [axes.named(text, f"{of}.{axis}") for axis, text in enumerate(expressions(of))]
            dtype = behaviour.tensors[of][1]
            if of in description["wide"]:
                return Result(
                    inputs.names.fresh(f"bytes of {label}"), [*names, str(dtype.itemsize)], torch.uint8
                )
            return Result(inputs.names.fresh(label), names, judged_type(dtype))

        results = [result(label, label) for label in behaviour.results]
        results += [result(f"new {label}", label) for label, place in description["written"] if place is None]
        results += [result(f"grad of {label}", label) for label in description["gradients"]]
        stem = "upstream" if any(label.partition("[")[0] == "grad" for label in behaviour.tensors) else "grad"
        upstream = []
        for output in behaviour.differentiable if description["gradients"] else ():
            suffix = output[len(description["root"]) :] if output in behaviour.results else f"[{output}]"
            label = stem + (suffix if len(behaviour.differentiable) > 1 else "")
            texts = expressions(output)
            place = inputs.add(label, "upstream", dtype=judged_type(behaviour.tensors[output][1]), axes=texts)
            axes.of_slot[inputs.slots[place].name] = [
                axes.named(text, f"{output}.{at}") for at, text in enumerate(texts)
            ]
            upstream.append([output, label, place])
        description["upstream"] = upstream
        return results

    def scratch(self, given: Any, behaviour: Behaviour) -> list[str]:
        description = self.convention.description
        upstream = [label for _, label, _ in description["upstream"]]
        members = [label for label, *_ in description["members"]]
        tensors = [label for label in behaviour.tensors if label not in behaviour.results] + upstream
        found = [label for label in tensors if label not in members] if given is True else []
        for name in [] if isinstance(given, bool) else several(given):
            meant = [label for label in tensors if label == name or label.startswith(f"{name}[")]
            if not meant and name != "grad":
                raise unknown("may_overwrite", "tensor", name, dict.fromkeys([*tensors, "grad"]))
            found += meant + (upstream if name == "grad" else [])
        return [label for label in dict.fromkeys(found) if label not in dict(description["written"])]

    def document_of(self, results: list[Result], own: Mapping[str, list[int] | None]) -> dict[str, Any]:
        inputs, description = self.inputs, self.convention.description
        sites = {name: (place, axis) for name, place, axis, _ in description["axes"]}
        example_extents = {}
        for head, axis in self.axes.free.items():
            extents = own[head]
            if extents is not None and all(name in inputs.example_extents for name in axis.terms):
                name = head if head in axis.terms else next(iter(axis.terms))
                description["ours"].append([*sites[name], [axis.at(n)[name] for n in extents]])
                example_extents[name] = inputs.example_extents[name]
        draws = {}
        for slot in inputs.slots:
            if slot.name in self.values:
                draws[slot.name] = self.values[slot.name].draw(is_contiguous=slot.role != "argument")
            elif slot.is_bytes:
                draws[slot.name] = {"contiguous": True}
            elif slot.kind == "choice":
                draws[slot.name] = {"choices": [repr(value) for value in slot.choices]}
        updated = [place for _, place in description["written"]]
        heading = heading_of(self.name, self.axes, self.values, updated, results)
        words = set(heading.translate(str.maketrans("[](),:*/+-", " " * 10)).split())
        return {
            "heading": heading,
            "labels": {
                name: label for name, label in inputs.names.labels.items() if name != label and name in words
            },
            "draws": draws,
            "example_extents": example_extents,
            "convention": description,
            "notes": self.notes,
        }

    def staged(self, flat: Sequence[Any]) -> tuple[list[Any], Run]:
        """The tensors that the reference reads, and what runs it on them, which leaves them as they are.

        That gives the flat outputs: the heading's results, and then the new values of updated parameters.
        """
        return self.trial.staged(flat)

    def ordinary(self, extents: Mapping[str, int]) -> list[Any]:
        """Seeded flat arguments, with these extents for some free axes, and small ones for the others."""
        at = self.axes.extents(extents)
        cells, flat = Cells(self.inputs.device, seed=1, is_costliest=True), self.trial.flat(at)
        for place, slot in enumerate(self.inputs.slots):
            if slot.kind in ("offsets", "lengths"):
                flat[place] = cells.plain(slot, at, {})
            if slot.name in self.values and self.takes_drawn_values:
                shape = shape_of(slot, at)
                flat[place] = cells.tensor(slot, ordinary_cells(self.values[slot.name], cells, shape), shape)
        return flat

    def users_arguments(self, flat: Sequence[Any]) -> tuple[Any, ...]:
        """What the kernel was called with. Keywords follow by position, as far as it takes them so."""
        (args, kwargs), _ = self.convention.call_of(flat)
        signature = signature_of(self.kernel.kernel)
        if not kwargs or signature is None:
            return args
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError:
            return args
        bound.apply_defaults()
        return bound.args


def define_reference(reference: Any, kernel: Any, options: Mapping[str, Any]) -> Definition:
    """`options` are the keywords of `check`. Raises TypeError for a wrong one, and else NotChecked."""
    with untouched():
        return Definition(
            reference, kernel, {key: value for key, value in options.items() if value is not None}
        )
