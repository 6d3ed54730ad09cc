"""Makes statements from templates and views."""

import functools
import math
import re
from collections.abc import Sequence
from typing import Any

from ..._tensors import dtype_name
from .indices import bare_indices, layout_of, positions_in
from .values import FP8_TYPES, HALF_TYPES, Ref, Shape, Step, Sum, Value, fits_of

#: In a template, `sum(@ {0})` is a sum over the reduced dimensions.
REDUCTION = re.compile(r"\w+\(@ ")


@functools.lru_cache(maxsize=4096)
def broadcast(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(0 if 0 in column else max(column) for column in columns)


def order_of(strides: Sequence[int]) -> Shape:
    """The dimensions, from the outermost in memory."""
    return tuple(sorted(range(len(strides)), key=lambda dim: -strides[dim]))


class Steps:
    def __init__(self) -> None:
        #: The source of the running op.
        self.line = ""
        #: The running op's latest step. Nothing has read it yet, so it can still be rounded in place.
        self.latest: Step | None = None

    def add(
        self,
        shape: Shape,
        body: str,
        reads: Sequence[Value],
        positions: Sequence[tuple[str, ...] | None],
        only_selects: bool = False,
    ) -> Step:
        self.latest = Step(shape, body, reads, positions, self.line, only_selects)
        return self.latest

    def define(
        self,
        template: str,
        operands: Sequence[Ref],
        over: Shape = (),
        *,
        order: Shape | None = None,
        uncut: Shape = (),
        only_selects: bool = False,
        is_product: bool = False,
    ) -> Ref:
        """Broadcasts the operands, and reduces the dimensions `over` to an extent of 1.

        The new cells lie in that `order` of the dimensions. Each of the `uncut` ones stays a single index.
        """
        space = broadcast(*[operand.shape for operand in operands])
        shape = tuple(1 if dim in over else n for dim, n in enumerate(space)) if over else space
        if 0 in space:
            # Operands with no cells read as 0, so one term stands for an empty sum.
            template = template.replace("mean(@ ", "0.0 / (")
            operands = [operand if 0 not in operand.shape else Ref(operand.value) for operand in operands]
            space = tuple(n or 1 for n in space)
        operands = [operand.expand(space) for operand in operands]
        kept = tuple(dim for dim in order or range(len(space)) if shape[dim] > 1)
        layout = layout_of(
            space, kept, over, uncut, tuple([(operand.value.shape, operand.strides) for operand in operands])
        )
        body = template
        if "@" in template:
            # Even of one term, a mean is never exact, and a matrix unit may change a product's factors.
            reduced = layout.reduced or ("k0 in 1" if is_product or "mean(@" in template else "")
            body = body.replace("@", f"{reduced}:") if reduced else REDUCTION.sub("(", body)
        positions = [
            positions_in(operand.value.shape, terms, operand.offset)
            for operand, terms in zip(operands, layout.terms, strict=True)
        ]
        step = self.add(layout.shape, body, [operand.value for operand in operands], positions, only_selects)
        if is_product:
            step.sum = Sum.MATRIX_PRODUCT
        elif layout.reduced and ("sum(@" in template or "mean(@" in template):
            step.sum = Sum.PLAIN
        step.has_codes &= step.sum is None
        return Ref(step, shape, layout.strides)

    def copied(self, ref: Ref, order: Shape | None = None) -> Ref:
        """With a cell of its own for each cell of the view, broadcast or not."""
        kept = tuple(dim for dim in order or range(len(ref.shape)) if ref.shape[dim] > 1)
        # Only the second operand runs along the dimensions that the first is broadcast over.
        operands = ((ref.value.shape, ref.strides), ((), (1,) * len(ref.shape)))
        layout = layout_of(ref.shape, kept, (), (), operands)

        def copy_of(value: Value) -> Step:
            positions = positions_in(value.shape, layout.terms[0], ref.offset)
            step = self.add(layout.shape, "{0}", [value], [positions], only_selects=True)
            step.is_move = True
            return step

        copy = copy_of(ref.value)
        copy.loose = ref.value.loose and copy_of(ref.value.loose)
        copy.unclamped = ref.value.unclamped and copy_of(ref.value.unclamped)
        self.latest = None
        return Ref(copy, ref.shape, layout.strides)

    def reshaped(self, ref: Ref, shape: Shape) -> Ref:
        return ref.view(shape) or Ref.whole(self.copied(ref).value, shape)

    def rounded(self, ref: Ref, dtype: Any) -> Ref:
        """What a kernel may hold once it has stored the cells in that type."""
        if dtype in FP8_TYPES and dtype not in ref.value.fits:
            return self.quantised(ref, dtype)
        if dtype not in HALF_TYPES or dtype in ref.value.fits:
            return ref
        value = ref.value
        if value.rounded is None or dtype not in value.rounded.fits:
            if value.size > math.prod(ref.shape):
                return self.rounded_in_place(self.define("{0}", [ref]), dtype)
            copy = self.add(value.shape, "{0}", [value], [bare_indices(len(value.shape))])
            self.rounded_in_place(ref, dtype)
            if not isinstance(value, Step):
                return ref.of(copy)  # A literal is shared between recordings.
            value.rounded = copy
        return ref.of(value.rounded)

    def quantised(self, ref: Ref, dtype: Any, only_selects: bool = False) -> Ref:
        """Every kernel must round to an 8-bit float, or to an integer."""
        codes = self.define(f"cast({{0}}, {dtype_name(dtype)})", [ref], only_selects=only_selects)
        codes.value.fits = fits_of(dtype) if dtype.is_floating_point or dtype.itemsize > 1 else HALF_TYPES
        codes.value.is_whole, codes.value.has_codes = not dtype.is_floating_point, True
        self.latest = None
        return codes.expand(ref.shape)

    def stored(self, ref: Ref, dtype: Any) -> Ref:
        """As `rounded`, for a result of the running op, whose unrounded cells nothing else needs."""
        if ref.value is self.latest and dtype in HALF_TYPES and dtype not in ref.value.fits:
            return self.rounded_in_place(ref, dtype)
        return self.rounded(ref, dtype)

    def rounded_in_place(self, ref: Ref, dtype: Any) -> Ref:
        step, self.latest = self.latest, None
        assert step is not None
        step.rounding, step.fits, step.is_exact = dtype, frozenset((dtype,)), False
        return ref

    def fitted(self, ref: Ref, shape: Shape) -> Ref:
        """A rule's result may keep reduced dimensions, have split ones, or lack broadcast ones."""
        if ref.shape == shape:
            return ref
        return self.reshaped(ref, shape) if math.prod(ref.shape) == math.prod(shape) else ref.expand(shape)
