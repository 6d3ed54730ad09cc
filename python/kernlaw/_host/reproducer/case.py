"""The terms in which an exported program states its case. A word is the bits of a cell, in its own dtype."""

from __future__ import annotations

import base64
import zlib
from typing import Any, NamedTuple

import numpy as np

from ..wire import Segments, Shape

#: A list or an array of words, in row-major order.
Words = Any


class Format(NamedTuple):
    """How a dtype encodes its values. An integer has no exponent bits. An int64's word is its low half."""

    name: str
    size: int
    is_signed: int
    #: What a result holds before the call.
    poison: int
    exponent_bits: int = 0
    fraction_bits: int = 0
    bias: int = 0
    largest: int = 0
    least_nan: int = 0

    def magnitude(self, words: Words) -> Words:
        return words & (1 << self.exponent_bits + self.fraction_bits) - 1

    def is_nan(self, words: Words) -> Words:
        """In some types NaN has the code of -0."""
        return ((words == self.least_nan) | (self.magnitude(words) >= self.least_nan)) & bool(
            self.exponent_bits
        )

    def values(self, words: Words) -> Any:
        """As float64."""
        words = np.asarray(words, np.int64)
        if not self.exponent_bits:
            return words.astype(f"{'i' if self.is_signed else 'u'}{min(self.size, 4)}").astype(np.float64)
        magnitude = self.magnitude(words)
        exponent = np.maximum(magnitude >> self.fraction_bits, min(self.fraction_bits, 1))
        significand = magnitude - (exponent - 1 << self.fraction_bits)
        size = np.ldexp(significand.astype(np.float64), exponent - self.bias - self.fraction_bits)
        size = np.where(self.is_nan(words), np.nan, np.where(magnitude <= self.largest, size, np.inf))
        return np.where(words == magnitude, size, -size)

    def show(self, word: int) -> str:
        return f"{np.float32(self.values(word))!s} (0x{word:0{2 * min(self.size, 4)}x})"


class View(NamedTuple):
    """A tensor in the call's buffer. `first` and the strides count cells."""

    name: str
    dtype: Format
    writable: bool
    first: int
    shape: Shape
    strides: Shape
    words: Words

    def places(self) -> Any:
        """Where each cell lies, in cells from the start of the buffer."""
        at = np.array([] if 0 in self.shape else [self.first], np.int64)
        for extent, stride in zip(self.shape, self.strides) if at.size else ():
            at = (at[:, None] + stride * np.arange(extent)).ravel()
        return at


class Node(NamedTuple):
    """An entry of a tape. A tape is a list of these."""

    operands: tuple[int, ...]
    value: View
    grad: View | None


class Call(NamedTuple):
    """Its tensors lie in one buffer of guard words, which is aligned to 256 bytes."""

    operation: str
    narrowest: Format
    #: The live parts of the buffer, in 32-bit words. The holes between them must not be touched.
    segments: Segments
    #: The words of those parts, without the tensors.
    guards: Words
    #: By the parameter's name.
    arguments: dict[str, Any]
    #: The buffers of the fresh results, or of a tape's values if they change shape.
    results: list[View]


class Whole(NamedTuple):
    """What the accuracy law asks of one output."""

    #: The true values, as words of float32.
    truth: Words
    must_be_finite: Words
    #: The limits on the error, over the cells in which the output and the truth are finite.
    root_mean_square: float
    worst: float
    gain: float


class Right(NamedTuple):
    """What one output must be. Among the other words that pass, a NaN stands for any NaN."""

    name: str
    shape: Shape
    words: Words
    #: By position, the ranges of other words that pass.
    also: dict[int, list[tuple[int, int]]]
    #: For each cell, another word that passes, or the poison.
    second: Words = None
    #: If only the cells in `also` have ranges: for each cell, the word that was rejected, or the poison.
    rejected: Words = None
    #: If so, an output that holds the poison may have been written.
    input_holds_poison: bool = False
    #: For indices, each cell's row. No row may repeat more of them than `words` does.
    rows: Words = None
    #: In place of `also`.
    whole: Whole | None = None


class Case(NamedTuple):
    #: A module's path or a library's name.
    subject: bytes | None
    failure: str
    #: The last one is judged.
    calls: list[Call]
    #: If there are any, the call must be refused, with one of these kinds or with none.
    refusals: list[str]
    may_refuse: bool
    right: list[Right]
    #: For an operation that a reference specifies: how its kernel is called, in JSON.
    convention: str | None = None


def f32(word: int) -> Any:
    return np.array([word], np.uint32).view(np.float32)[0]


def unpack(text: str) -> Words:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<u4")
