"""Decodes a request's header into a function's arguments."""

from __future__ import annotations

import struct
from fractions import Fraction
from typing import Any

import numpy as np

from .arrays import NumpyArrays, View
from .elements import FLOAT32, MARKS
from .tape import Entry, WatchedTape

INDEX, SCALAR, SHAPE, IDS, RATIONAL, TENSOR, TAPE, FLAG = range(1, 9)
UNSIGNED = 2**64 - 1


class Request:
    def __init__(self, fields: tuple[int, ...], arrays: NumpyArrays, is_formula: bool) -> None:
        self.fields = fields
        self.at = 2
        self.arrays = arrays
        self.is_formula = is_formula
        self.tape: WatchedTape | None = None
        self.arguments = [self.argument() for _ in range(self.field())]
        self.results = self.views()

    def field(self) -> int:
        self.at += 1
        return self.fields[self.at - 1]

    def naturals(self) -> tuple[int, ...]:
        count = self.field()
        self.at += count
        return tuple([field & UNSIGNED for field in self.fields[self.at - count : self.at]])

    def view(self) -> View:
        fields, at = self.fields, self.at
        element = MARKS.get(fields[at], FLOAT32)
        if element is not FLOAT32:
            at += 1
        strides = at + 2 + fields[at + 1]
        self.at = strides + fields[at + 1]
        return fields[at], fields[at + 2 : strides], fields[strides : self.at], element

    def views(self) -> list[View]:
        return [self.view() for _ in range(self.field())]

    def digits(self) -> int:
        return sum(digit << 64 * place for place, digit in enumerate(self.naturals()))

    def entry(self) -> tuple[Entry, View]:
        operands, _recorded_shape, value, _saved = self.naturals(), self.naturals(), self.view(), self.views()
        grads = [self.arrays.tensor(view) for view in self.views()]
        return Entry(operands, self.arrays.tensor(value), grads[0] if grads else None), value

    def argument(self) -> Any:
        tag = self.field()
        if tag == TENSOR:
            return self.arrays.tensor(self.view())
        if tag == INDEX:
            return self.field() & UNSIGNED
        if tag in (SHAPE, IDS):
            return self.naturals()
        if tag == SCALAR:
            # By way of a Python float, a signalling NaN would turn quiet.
            scalar = np.frombuffer(struct.pack("=I", self.field() & 0xFFFFFFFF), np.float32)[0]
            return float(scalar) if self.is_formula else scalar
        if tag == FLAG:
            return bool(self.field())
        if tag == RATIONAL:
            return Fraction((-1 if self.field() else 1) * self.digits(), self.digits())
        if tag == TAPE:
            self.tape = WatchedTape([self.entry() for _ in range(self.field())], self.arrays)
            return self.tape.entries
        raise ValueError(f"the request has an unknown tag, {tag}")
