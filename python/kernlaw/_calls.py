"""The oracle on one call: its answer, or its verdict on the user's."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._errors import Nonconformance, NotChecked
from ._host.errors import CannotStart
from ._messages import Arrays
from ._operation import Operation, operation_of
from ._options import File, Names, reject_unknown, several, types_apart, value_text
from ._oracle import ask
from ._overlap import require_apart
from ._tensors import is_array, is_torch_tensor, require_one_device, unpacked

if TYPE_CHECKING:
    from ._reference.given import GivenCall


class Call:
    """A call's arguments as the program takes them: as text, in which "/i" stands for the i-th array."""

    def __init__(self, operation: Operation, values: dict[str, Any]) -> None:
        self.operation = operation
        self.arrays: dict[str, Any] = {}
        self.arguments = [f"{name}={self.argument_text(name, value)}" for name, value in values.items()]
        self.inputs = self.arrays.copy()

    def argument_text(self, name: str, value: Any) -> str:
        if name in self.operation._tensors:
            return self.tensor_text(name, value)
        if name in self.operation._axes and value < 0 and self.arrays:
            value += next(iter(self.arrays.values())).ndim
        return value_text(value)

    def tensor_text(self, name: str, value: Any) -> str:
        if is_array(value):
            # Before it is copied, since a view that takes no memory may be of any size.
            if math.prod(value.shape) > (limit := self.operation._max_cells):
                raise NotChecked(
                    f"{name} has shape {list(value.shape)}, which is past the limit. "
                    f"That is 2^32 cells, and the free memory is enough for {limit}"
                )
            self.arrays[name] = value
            return f'"/{len(self.arrays) - 1}"'
        if isinstance(value, (list, tuple)):
            return f"[{','.join(self.tensor_text(f'{name}[{i}]', item) for i, item in enumerate(value))}]"
        if isinstance(value, dict):  # An entry of a tape.
            members = (
                f'"{key}":{self.tensor_text(f"{name}.{key}", item)}'
                for key, item in value.items()
                if item is not None
            )
            return f"{{{','.join(members)}}}"
        if not isinstance(value, (int, float)):
            raise TypeError(f"{name} must be a NumPy array or a torch tensor, not {type(value).__name__}")
        return repr(value)

    def ask(
        self, dtype_of: Mapping[str, Any] | None, **request: object
    ) -> tuple[dict[str, Any], list[bytearray]]:
        require_one_device(self.arrays)
        arrays = Arrays()
        for name, array in self.arrays.items():
            arrays.add(array, name)
        results = {name: array for name, array in self.arrays.items() if name not in self.inputs}
        require_apart(self.operation.name, results, self.inputs)
        request |= {
            "operation": self.operation.name,
            "formula": self.operation._formula,
            "dtype_of": types_apart(dtype_of or {}),
            "arguments": self.arguments,
        }
        return ask(request, arrays)


def bound(
    function: str,
    operation: Operation,
    arguments: Sequence[Any],
    named: Mapping[str, Any],
    options: Sequence[str],
) -> dict[str, Any]:
    """Each parameter's value, in their order."""
    parameters = operation._parameters
    reject_unknown(function, named, (*parameters, *options))
    if len(arguments) + len(named) != len(parameters) or set(named) != set(parameters[len(arguments) :]):
        missing = ", ".join(name for name in parameters[len(arguments) :] if name not in named)
        fault = f"is missing {missing}" if missing else f"got {len(arguments) + len(named)} arguments"
        raise TypeError(f"{function}() {fault} for {operation._signature}")
    return dict(zip(parameters, [*arguments, *map(named.get, parameters[len(arguments) :])], strict=True))


def raise_unless_conforming(status: int, message: str, arguments: Iterable[Any]) -> None:
    """`status` is that of `verify`."""
    __tracebackhide__ = True
    if status == 1:
        error = Nonconformance(message)
        error.arguments = tuple(arguments)
        raise error
    if status != 0:
        raise NotChecked(message)


def recorded_call(
    reference: Callable[..., Any],
    arguments: Sequence[Any],
    named: Mapping[str, Any],
    allowed: Sequence[str] | None,
    result: Any = None,
    **others: Any,
) -> GivenCall:
    """`others` are the keywords that only a named operation takes."""
    __tracebackhide__ = True
    if given := [keyword for keyword, value in others.items() if value]:
        raise TypeError(f"{given[0]} is for a named operation, and this is a reference")
    if "torch" not in sys.modules:
        raise TypeError("a reference takes torch tensors; for one in NumPy, use trace")
    from ._reference.given import GivenCall

    return GivenCall(reference, arguments, named, allowed, result)


def assert_conforms(
    op: str | Operation | Callable[..., Any],
    result: Any,
    /,
    *arguments: Any,
    allow: Names = (),
    worst_case: bool = False,
    dtype_of: Mapping[str, Any] | None = None,
    formulas: File | Sequence[File] = (),
    **named: Any,
) -> None:
    """Asserts that `result` is right for `op` on these arguments. It takes the place of `assert_close`.

    `op` is a PyTorch function or module, which is called with the arguments, or an operation. The tensors are
    PyTorch's, or for an operation also NumPy's, in any layout and on any one device. Several results go in a
    tuple, followed by the new values of any tensors that are updated in place, whose old values are the
    arguments. No result may share memory with an argument, unless `op` may give a view.

    Raises Nonconformance if the result is wrong, and NotChecked if the arguments do not fit or cannot tell.
    """
    __tracebackhide__ = True
    if callable(op):
        given = recorded_call(
            op, arguments, named, several(allow), result, dtype_of=dtype_of, formulas=formulas
        )
        status, text = given.verdict_on(result, several(allow), worst_case)
        return raise_unless_conforming(status, f"{given.name}: {text.rstrip()}", arguments)
    operation = operation_of(op, formulas)
    values = bound(
        "assert_conforms", operation, arguments, named, ("allow", "worst_case", "dtype_of", "formulas")
    )
    call = Call(operation, values)
    is_several = isinstance(result, tuple) or (isinstance(result, list) and any(map(is_array, result)))
    results = {f"result {i}": one for i, one in enumerate(result)} if is_several else {"the result": result}
    texts = [call.tensor_text(name, one) for name, one in results.items()]
    reply, _ = call.ask(
        dtype_of, command="verify", results=texts, allow=several(allow), worst_case=worst_case
    )
    message = f"{operation.name}: {reply['text'].rstrip()}"
    raise_unless_conforming(reply["status"], operation._with_advice(message), values.values())


def expected(
    op: str | Operation | Callable[..., Any],
    /,
    *arguments: Any,
    dtype_of: Mapping[str, Any] | None = None,
    formulas: File | Sequence[File] = (),
    **named: Any,
) -> Any:
    """The oracle's answer, in the arguments' library and on their device. For a formula it is the true value.

    Several results come as a tuple, followed by the new values of any tensors that are updated in place. The
    arguments are left as they are. Raises NotChecked if they do not fit.
    """
    __tracebackhide__ = True
    if callable(op):
        return recorded_call(op, arguments, named, None, dtype_of=dtype_of, formulas=formulas).expected()
    operation = operation_of(op, formulas)
    call = Call(operation, bound("expected", operation, arguments, named, ("dtype_of", "formulas")))
    reply, files = call.ask(dtype_of, command="eval")
    like = max(call.arrays.values(), key=lambda array: (is_torch_tensor(array), array.ndim), default=None)
    try:
        results = [unpacked(file, dtype, like) for file, dtype in zip(files, reply["dtypes"], strict=True)]
    except CannotStart as error:
        raise NotChecked(str(error)) from None
    return results[0] if len(results) == 1 else tuple(results)
