"""The tensors of a formula, and strided views of them."""

from __future__ import annotations

import enum
import functools
import itertools
import math
import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch

from ..._host.dtypes import BY_NAME

Shape = tuple[int, ...]
HALF_TYPES = frozenset((torch.bfloat16, torch.float16))
FP8_TYPES = frozenset(
    getattr(torch, name) for name in BY_NAME if name.startswith("float8") and hasattr(torch, name)
)
NARROW_TYPES = HALF_TYPES | FP8_TYPES
#: Four ulp, as a share of the value.
NUMBER_SLACK = 4.8e-7
#: The language's limits.
MOST_AXES = 8
MOST_POSITIONS = 1 << 24


#: These give whole numbers of whole numbers.
WHOLE_ARITHMETIC = frozenset(("{0} + {1}", "{0} - {1}", "{0} * {1}"))


class NoRule(Exception):
    """A step of the reference cannot be stated as a formula."""


class Origin(enum.IntEnum):
    """What a value depends on. A step has the greatest origin among its operands."""

    NUMBERS = 0
    GIVEN_TENSORS = 1
    DIFFERENTIABLE_TENSORS = 2


class Value:
    """A tensor of the formula. Its shape has no extent of 1, and may be finer than the real tensor's."""

    def __init__(
        self,
        shape: Iterable[int],
        *,
        is_exact: bool,
        fits: frozenset[Any] = frozenset(),
        origin: Origin = Origin.NUMBERS,
    ) -> None:
        self.shape = tuple(extent for extent in shape if extent != 1)
        self.size = math.prod(self.shape)
        #: Whether no rounding went into it.
        self.is_exact = is_exact
        #: The narrow types in which it can be stored with no further rounding.
        self.fits = fits
        #: Whether its cells are whole numbers, and whether they are quantised ones that may have been scaled.
        self.is_whole = False
        self.has_codes = False
        self.origin = origin
        #: Of a mask: the same cells, but undecided at a kink. The backward pass reads that in its place.
        self.loose: Value | None = None
        #: Of a ReLU's result: its operand, with the cells in the same order.
        self.unclamped: Value | None = None
        #: The same cells in 16 bits, once something has needed them so.
        self.rounded: Value | None = None


def fits_of(dtype: Any) -> frozenset[Any]:
    """The narrow types that hold every value of this one."""
    if dtype not in FP8_TYPES:
        return HALF_TYPES & {dtype}
    return (HALF_TYPES if dtype.is_signed else frozenset((torch.bfloat16,))) | {dtype}


class Input(Value):
    def __init__(self, name: str, tensor: Any) -> None:
        super().__init__(tensor.shape, is_exact=True, fits=fits_of(tensor.dtype), origin=Origin.GIVEN_TENSORS)
        self.has_codes = tensor.dtype in FP8_TYPES
        self.name = name
        self.declared_shape: Shape = tuple(tensor.shape)
        self.dtype = tensor.dtype


class Constant(Value):
    """Cells that are known as the reference runs: float32 values, or int64 positions."""

    def __init__(
        self, cells: Any, fits: frozenset[Any] = frozenset(), origin: Origin = Origin.NUMBERS
    ) -> None:
        super().__init__((cells.numel(),), is_exact=True, fits=fits, origin=origin)
        self.cells = cells.reshape(-1)


class Literal(Value):
    def __init__(self, number: float) -> None:
        is_exact = is_float32(number)
        cell = torch.tensor(number, dtype=torch.float64, device="cpu")
        fits = frozenset(to for to in NARROW_TYPES if math.isnan(number) or cell.to(to).item() == number)
        super().__init__((), is_exact=is_exact, fits=fits)
        self.number = number
        self.is_whole = number.is_integer()
        self.text = "(0.0 / 0.0)" if math.isnan(number) else f"({number!r})" if number < 0 else repr(number)
        if not is_exact:
            # Kernels work out a number such as 1 / sqrt(d) in float32.
            self.text = f"within({self.text}, {NUMBER_SLACK}, 0)"


class Sum(enum.Enum):
    PLAIN = enum.auto()
    MATRIX_PRODUCT = enum.auto()


class Step(Value):
    """A statement. In its `body`, {i} stands for `reads[i]` at `positions[i]`."""

    serials = itertools.count()

    def __init__(
        self,
        shape: Shape,
        body: str,
        reads: Sequence[Value],
        positions: Sequence[tuple[str, ...] | None],
        line: str,
        only_selects: bool,
    ) -> None:
        super().__init__(
            shape,
            is_exact=only_selects and all(read.is_exact for read in reads),
            fits=NARROW_TYPES.intersection(*(read.fits for read in reads)) if only_selects else frozenset(),
            origin=max([read.origin for read in reads], default=Origin.NUMBERS),
        )
        self.is_whole = (only_selects or body in WHOLE_ARITHMETIC) and all(read.is_whole for read in reads)
        self.has_codes = any(read.has_codes for read in reads)
        self.serial = next(Step.serials)
        self.body = body
        self.reads = reads
        #: None where the body has the bare name, as in a `pick`.
        self.positions = positions
        self.line = line
        self.sum: Sum | None = None
        #: The 16-bit type to which the body may be rounded.
        self.rounding: Any = None
        #: Whether each of its cells is a cell of something that it reads.
        self.is_move = False
        #: Whether it is an addition of the backward pass, as when autograd adds up the shares of a gradient.
        self.adds_gradients = False


class Missing(Value):
    """What an op with no rule gave. It does no harm unless a result depends on it."""

    def __init__(self, reason: str) -> None:
        super().__init__((), is_exact=False, fits=NARROW_TYPES, origin=Origin.GIVEN_TENSORS)
        self.reason = reason


#: A read of this is the position itself, as a whole number.
POSITION = Value((MOST_POSITIONS**2,), is_exact=True, fits=HALF_TYPES)


def is_float32(number: float) -> bool:
    if not math.isfinite(number):
        return True
    return abs(number) < 3.4028235e38 and struct.unpack("f", struct.pack("f", number))[0] == number


@functools.lru_cache(maxsize=4096)
def row_major(shape: Shape) -> Shape:
    """The strides of a contiguous tensor."""
    return tuple(math.prod(shape[dim + 1 :]) for dim in range(len(shape)))


class Ref(NamedTuple):
    """A view of a value's cells, which lie in row-major order. A stride may be negative."""

    value: Value
    shape: Shape = ()
    strides: Shape = ()
    offset: int = 0

    @staticmethod
    def whole(value: Value, shape: Iterable[int]) -> Ref:
        extents = tuple(shape)
        return Ref(value, extents, row_major(extents) if value.size > 1 else (0,) * len(extents))

    def of(self, value: Value) -> Ref:
        return Ref(value, self.shape, self.strides, self.offset)

    def expand(self, shape: Shape) -> Ref:
        if shape == self.shape:
            return self
        own = tuple(0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True))
        return Ref(self.value, shape, (0,) * (len(shape) - len(own)) + own, self.offset)

    def permute(self, *dims: int) -> Ref:
        shape, strides = (tuple(each[dim] for dim in dims) for each in (self.shape, self.strides))
        return Ref(self.value, shape, strides, self.offset)

    def unsqueeze(self, dim: int, count: int = 1) -> Ref:
        dim %= len(self.shape) + 1
        shape = self.shape[:dim] + (1,) * count + self.shape[dim:]
        return Ref(self.value, shape, self.strides[:dim] + (0,) * count + self.strides[dim:], self.offset)

    def split(self, dim: int, count: int) -> Ref:
        """Makes two dimensions of one, the first of extent `count`."""
        inner, stride = self.shape[dim] // count, self.strides[dim]
        shape = (*self.shape[:dim], count, inner, *self.shape[dim + 1 :])
        strides = (*self.strides[:dim], stride * inner, stride, *self.strides[dim + 1 :])
        return Ref(self.value, shape, strides, self.offset)

    def view(self, shape: Shape) -> Ref | None:
        """The same cells in another shape, if strides can give that."""
        if shape == self.shape:
            return self
        if 0 in shape:
            return Ref(self.value, shape, (0,) * len(shape))
        runs = [(n, stride) for n, stride in zip(self.shape, self.strides, strict=True) if n != 1]
        strides, left, stride = [], 1, 0
        for extent in reversed(shape):
            while left % extent:
                n, next_stride = runs.pop()
                if left == 1:
                    stride = next_stride
                elif next_stride != stride * left:
                    return None
                left *= n
            strides.append(stride)
            left, stride = left // extent, stride * extent
        return Ref(self.value, shape, tuple(reversed(strides)), self.offset)


@functools.lru_cache(maxsize=1024)
def cached_literal(number: float) -> Ref:
    return Ref(Literal(number))


ZERO = Literal(0.0)


def literal(number: float) -> Ref:
    return cached_literal(float(number)) if number != 0 else Ref(ZERO)


def constant(cells: Any) -> Ref:
    """Of a new tensor on the CPU, which holds float32 values or int64 positions."""
    return Ref.whole(Constant(cells), cells.shape)


def position_among(shape: Shape, dims: Sequence[int]) -> Ref:
    """Each cell's row-major position along those dimensions."""
    strides = dict(zip(dims, row_major(tuple(shape[dim] for dim in dims)), strict=True))
    return Ref(POSITION, shape, tuple(strides.get(dim, 0) for dim in range(len(shape))))
