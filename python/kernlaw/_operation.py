"""An operation as a value."""

import functools
import os
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ._errors import NotChecked
from ._host.wire import printable
from ._messages import Arrays
from ._options import File
from ._oracle import ask


@dataclass(frozen=True)
class Operation:
    """What `define` and `trace` give. `str()` of it is its formula, fit to save as a .kl file."""

    name: str
    _parameters: tuple[str, ...] = field(repr=False)
    #: Those of the parameters that are tensors, and those that are axes.
    _tensors: tuple[str, ...] = field(repr=False)
    _axes: tuple[str, ...] = field(repr=False)
    _signature: str = field(repr=False)
    #: The most that one of its tensors may have.
    _max_cells: int = field(repr=False)
    #: As the program prints it, and as the user wrote it. An operation of the specification has neither.
    _formula: str = field(repr=False)
    _written: str = field(default="", repr=False)
    _is_traced: bool = field(default=False, repr=False)

    def _with_advice(self, failure: str) -> str:
        if not (self._is_traced and "half-steps" in failure):
            return failure
        return (
            f"{failure}\nA traced step counts as float32, even on 16-bit tensors. If the reference "
            "means to round there, say so in it, as in (x + residual).to(x.dtype), and allow nothing."
        )

    def __str__(self) -> str:
        return self._written or self._formula or self._signature

    def __repr__(self) -> str:
        return f"<kernlaw operation {self._signature}>"


@functools.lru_cache(maxsize=256)
def described(name: str = "", formula: str = "", files: tuple[tuple[str, bytes], ...] = ()) -> Operation:
    """`files` has the name and the bytes of each file of formulas."""
    request = {"command": "describe", "operation": name, "formula": formula}
    texts = Arrays()
    for file, text in files:
        texts.add_bytes(file, memoryview(text))
    found, _ = ask(request, texts)
    parameters, tensors, axes = (tuple(found[key]) for key in ("parameters", "tensors", "axes"))
    return Operation(
        found["name"], parameters, tensors, axes, found["signature"], found["max_cells"], found["formula"]
    )


def define(text: str) -> Operation:
    """The operation that one formula states, in the language of docs/formulas.md.

    Raises NotChecked, with the line and the column, if the text has an error.
    """
    if not isinstance(text, str):
        raise TypeError(f"define takes the text of a formula, not {text!r}")
    if not text.strip():
        raise NotChecked("the text has no operation")
    written = textwrap.dedent(text)
    return replace(described(formula=written), _written=written.strip("\n") + "\n")


def operation_of(op: str | Operation, formulas: File | Iterable[File] = ()) -> Operation:
    if not isinstance(op, (str, Operation)) or not op:
        found = repr(op) if isinstance(op, (str, type(None))) else f"a {type(op).__name__}"
        raise TypeError(
            "the first argument is a PyTorch function or module, an operation's name, or comes from define "
            f"or trace, as in assert_conforms(reference, result, *arguments); got {found}"
        )
    paths = [formulas] if isinstance(formulas, (str, os.PathLike)) else formulas
    try:
        files = tuple((printable(os.fspath(path)), Path(path).read_bytes()) for path in paths)
    except OSError as error:
        raise NotChecked(str(error)) from None
    if isinstance(op, str):
        return described(op, "", files)
    if files:
        described(op.name, op._formula, files)  # For their errors.
    return op
