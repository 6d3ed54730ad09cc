"""`trace`: from a reference to its confirmed formula."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from .._errors import NotChecked
from .._operation import Operation, define
from .confirm import confirm
from .flags import joined
from .graph import RECORDING, Recording, recording, step
from .parameters import RESERVED, Parameter, Reference
from .ranges import ranges
from .refusal import Refusal, place_of
from .samples import failure
from .stand_ins import StandIn, Storage, symbolic_math, unwrap, variables
from .text import formula, identifier
from .values import Precision, Value, shaped


def trace(function: Callable[..., object], /, **parameters: object) -> Operation:
    """The operation that a NumPy or PyTorch reference computes. `str()` of it is its formula.

    Each keyword describes a parameter of `function`:

    - `x="rows n"` is a tensor with those axes, where `1` is an axis of extent 1. The axes may be followed by
      what the language allows, as in `"rows n: float32 in [-1, 1] or -inf"`.
    - `eps=(1e-8, 1e-3)` is a scalar, drawn from that range.
    - `causal=bool` is a flag, on which the reference may branch.

    Parameters that are left out keep their defaults. The kernel gets the others, in the reference's order.

    Raises `NotChecked`, with the call and its line, if the reference does what no formula can, or if the
    formula does not give the reference's own results on random inputs.
    """
    name = _name_of(function)
    try:
        return _traced(name, Reference(function, parameters))
    except Refusal as refusal:
        raise NotChecked(f"cannot trace {name}: {refusal}{place_of(refusal)}") from refusal.__cause__


def _name_of(function: object) -> str:
    function = getattr(function, "func", function)  # A functools.partial
    name = getattr(function, "__name__", type(function).__name__)
    name = "reference" if name == "<lambda>" else identifier(name, "reference")
    return f"{name}_traced" if name in RESERVED else name


def _traced(name: str, reference: Reference) -> Operation:
    # The libraries differ on x.var() and x.max(1), and only a real call shows which one is meant.
    on_numpy = failure(reference, is_torch=False)
    on_torch = failure(reference, is_torch=True) if sys.modules.get("torch") else TypeError()
    is_torch = on_numpy is not None and (
        on_torch is None or _is_foreign(on_numpy) and not _is_foreign(on_torch)
    )

    recorded = Recording(is_torch)
    results = _record(reference, recorded)
    found = ranges([result.node for result in results], recorded)
    parameters = [replace(one, range=one.range or found.get(one.name)) for one in reference.parameters]
    try:
        operation = define(formula(name, parameters, results, recorded.names))
    except NotChecked:
        # The specification's names, such as add, are taken. Any other error comes again.
        operation = define(formula(f"{name}_traced", parameters, results, recorded.names))

    narrows = recorded.converts_to_float32
    advice = "It may be random, keep state, or test the type of an argument. It was traced as:"
    confirm(operation, reference, parameters, is_torch, narrows, advice)
    if not is_torch and on_torch is None and not recorded.calls_numpy:
        advice = (
            "It runs in both libraries, and means another thing in each; say which, as with var's ddof or "
            "correction. For NumPy it was traced as:"
        )
        confirm(operation, reference, parameters, True, narrows, advice)
    return replace(operation, _is_traced=True)


def _is_foreign(error: Exception) -> bool:
    """Whether it is what the other library's arrays would cause."""
    return isinstance(error, TypeError | AttributeError)


def _record(reference: Reference, recorded: Recording) -> list[Value]:
    token = RECORDING.set(recorded)
    try:
        with symbolic_math():
            results = _for_each_setting(reference, {})
        taken = {one.name for one in reference.parameters}
        recorded.names.update({held.node: name for name, held in variables() if name not in taken})
        return results
    except Exception as error:
        raise Refusal(f"on stand-ins it raises {type(error).__name__}: {error}{place_of(error)}") from error
    finally:
        recorded.frames.clear()
        RECORDING.reset(token)


def _for_each_setting(reference: Reference, flags: Mapping[str, bool]) -> list[Value]:
    """The reference gets plain truth values, so that it may branch on them, and `where` joins its paths."""
    unset = [one.name for one in reference.parameters if one.kind == "flag" and one.name not in flags]
    if not unset:
        arguments = [
            flags[one.name] if one.kind == "flag" else _stand_in(one) for one in reference.parameters
        ]
        return _results(reference(arguments))
    on, off = (_for_each_setting(reference, {**flags, unset[0]: setting}) for setting in (True, False))
    if [one.shape for one in on] != [one.shape for one in off]:
        raise Refusal(f"the number or the shapes of its results depend on {unset[0]}")
    return [joined(unset[0], a, b) for a, b in zip(on, off, strict=True)]


def _stand_in(one: Parameter) -> StandIn:
    if one.kind == "scalar":
        return StandIn(Value(step("scalar", one.name)))
    tensor = shaped("tensor", one.name, one.shape, Precision.WIDE if one.is_float32 else Precision.RUN)
    if not one.is_float32:
        recording().of_run_type.add(tensor.node)
    return StandIn(tensor, Storage(one.name))


def _results(returned: object) -> list[Value]:
    results: Sequence[object] = unwrap(returned if isinstance(returned, tuple | list) else [returned])
    values = [one for one in results if isinstance(one, Value)]
    if not values or len(values) < len(results):
        raise Refusal("it must return a tensor that is computed from its parameters, or a tuple of them")
    if any(one.is_condition for one in values):
        raise Refusal("it returns truth values, and a formula's results are floats")
    return [_without_cast(one) for one in values]


def _without_cast(result: Value) -> Value:
    """A result is rounded to its type anyway, and a cast would permit a second rounding."""
    if result.node.op != "cast":
        return result
    node, loops = result.node.reads[0]
    return replace(
        result, node=node, dims=tuple(None if at is None else loops.index(at) for at in result.dims)
    )
