"""Decodes a request's header into a function's arguments.

Each reader takes the fields and a place in them, and gives what it has read with the place after that.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from .arrays import NumpyArrays, View
from .dtypes import DEFAULT, TABLE
from .tape import Entry, WatchedTape

INDEX, SCALAR, SHAPE, IDS, RATIONAL, TENSOR, TAPE, FLAG = range(1, 9)
UNSIGNED = 2**64 - 1

Fields = tuple[int, ...]


def decode(
    fields: Fields, arrays: NumpyArrays, is_formula: bool
) -> tuple[list[Any], list[View], WatchedTape | None]:
    """The arguments, the output buffers, and the tape among the arguments if there is one."""
    arguments: list[Any] = []
    value: Any
    tape = None
    at = 3
    for _ in range(fields[2]):
        tag = fields[at]
        at += 1
        if tag == INDEX:
            value = fields[at] & UNSIGNED
            at += 1
        elif tag == TENSOR:
            view, at = read_view(fields, at)
            value = arrays.tensor(view)
        elif tag == SCALAR:
            value = arrays.scalar(fields[at])
            value = float(value) if is_formula else value
            at += 1
        elif tag in (SHAPE, IDS):
            value, at = read_naturals(fields, at)
        elif tag == FLAG:
            value = bool(fields[at])
            at += 1
        elif tag == RATIONAL:
            value, at = read_rational(fields, at)
        elif tag == TAPE:
            tape, at = read_tape(fields, at, arrays)
            value = tape.entries
        else:
            raise ValueError(f"the request has an unknown tag, {tag}")
        arguments.append(value)
    return arguments, read_views(fields, at)[0], tape


def read_naturals(fields: Fields, at: int) -> tuple[tuple[int, ...], int]:
    end = at + 1 + fields[at]
    return tuple([field & UNSIGNED for field in fields[at + 1 : end]]), end


def read_view(fields: Fields, at: int) -> tuple[View, int]:
    dtype = DEFAULT
    if fields[at] < 0:
        dtype = TABLE[-fields[at]]
        at += 1
    rank = fields[at + 1]
    strides = at + 2 + rank
    return (fields[at], fields[at + 2 : strides], fields[strides : strides + rank], dtype), strides + rank


def read_views(fields: Fields, at: int) -> tuple[list[View], int]:
    views: list[View] = []
    count = fields[at]
    at += 1
    while len(views) < count:
        view, at = read_view(fields, at)
        views.append(view)
    return views, at


def read_digits(fields: Fields, at: int) -> tuple[int, int]:
    digits, at = read_naturals(fields, at)
    return sum(digit << 64 * place for place, digit in enumerate(digits)), at


def read_rational(fields: Fields, at: int) -> tuple[Fraction, int]:
    sign = -1 if fields[at] else 1
    numerator, at = read_digits(fields, at + 1)
    denominator, at = read_digits(fields, at)
    return Fraction(sign * numerator, denominator), at


def read_tape(fields: Fields, at: int, arrays: NumpyArrays) -> tuple[WatchedTape, int]:
    entries = []
    count = fields[at]
    at += 1
    for _ in range(count):
        operands, at = read_naturals(fields, at)
        _recorded_shape, at = read_naturals(fields, at)
        value, at = read_view(fields, at)
        _saved, at = read_views(fields, at)
        grads, at = read_views(fields, at)
        grad = arrays.tensor(grads[0]) if grads else None
        entries.append((Entry(operands, arrays.tensor(value), grad), value))
    return WatchedTape(entries, arrays), at
